"""Painting on a slide outside the live window, which is all that the strokes' own layer covers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from napari.layers import Image, Labels
from qtpy.QtCore import QObject

from napari_cytoseg.batch.wide_strokes import overview, with_line
from napari_cytoseg.core.classes import CLASS_COLORS
from napari_cytoseg.core.window import Window
from napari_cytoseg.ui.layers.image_layers import ImageLayers
from napari_cytoseg.ui.layers.overlays import LINES, Overlays, label_colormap
from napari_cytoseg.ui.layers.placement import from_world, layer_arguments, move, plane_affine
from napari_cytoseg.ui.layers.stroke_layer import StrokeLayer
from napari_cytoseg.ui.slide.result_layers import squares_affine
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import debounced
from napari_cytoseg.ui.state.workspace import Workspace

_KEY = "far strokes"
_FRAME = 4
_COLORS = {**CLASS_COLORS, _FRAME: (90, 90, 90)}
_SCREEN_PIXELS_A_SQUARE = 2


class OverviewStrokes(QObject):
    """Takes what the brush does there, and shows all strokes in view, coarsely, with the window's frame."""

    def __init__(
        self, workspace: Workspace, overlays: Overlays, images: ImageLayers, strokes: StrokeLayer
    ) -> None:
        super().__init__(workspace)
        self._workspace, self._overlays = workspace, overlays
        self._images, self._strokes = images, strokes
        self._drawer = Runner(workspace.status, quiet=True)
        self._entry = workspace.entry
        self._soon = debounced(self, self._redraw, 100)
        camera = overlays.viewer.scene.camera
        for signal in (
            workspace.view_changed,
            workspace.entry_changed,
            camera.events.center,
            camera.events.zoom,
        ):
            signal.connect(self._redraw_soon)
        overlays.viewer.mouse_drag_callbacks.append(self._drag)

    def _slide(self) -> Image | None:
        entry = self._workspace.entry
        return self._images.layer_of(entry) if entry is not None and entry.is_windowed else None

    def _drag(self, _: object, event: Any) -> Iterator[None]:
        workspace = self._workspace
        view, brush, layer, slide = workspace.view, self._strokes.brush, self._strokes.layer, self._slide()
        if view is None or brush is None or layer is None or slide is None or event.button != 1:
            return
        if layer.mode not in ("paint", "erase") or "Alt" in event.modifiers:
            return
        workspace.commit()
        before, path = view.entry.work.strokes, [tuple(event.position[-2:])]
        yield
        while event.type == "mouse_move":
            path.append(tuple(event.position[-2:]))
            self._trail(path[-2:], brush)
            yield
        points = from_world(plane_affine(slide), path)
        workspace.commit()
        work = view.entry.work
        strokes = with_line(work.strokes, points, self._strokes.brush_size, brush, view.window)
        if strokes != work.strokes:
            # One drag is one step of undo, though the layer has already made that step for its own part.
            view.entry.change(replace(work, strokes=strokes), undoable=work.strokes is before)
            if not view.window.holds(*points[-1]) and view is workspace.view:
                workspace.show(view.entry, path[-1])

    def _trail(self, ends: list[tuple[float, ...]], brush: int) -> None:
        if (layer := self._overlays.get(_KEY)) is not None and layer.data.size > 1:
            cv2.line(
                layer.data,
                *(np.rint(layer.world_to_data(end)[::-1]).astype(int).tolist() for end in ends),
                brush,
            )
            layer.refresh(thumbnail=False, extent=False)

    def _redraw_soon(self, _: object = None) -> None:
        entry = self._workspace.entry
        is_slide = entry is not None and entry.is_windowed
        # The next slide may be in other units, which napari would warn of.
        if entry is not self._entry or not is_slide:
            self._entry = entry
            self._drawer.cancel()
            self._overlays.remove(_KEY)
        if is_slide:
            self._soon()

    def _redraw(self) -> None:
        workspace, slide = self._workspace, self._slide()
        if workspace.view is None or slide is None:
            return
        affine = plane_affine(slide)
        live, strokes = workspace.view.window, workspace.view.entry.work.strokes
        seen = self._overlays.camera.in_sight(affine).overlap(Window.of(strokes.shape))
        if seen.overlap(live).shape == seen.shape or 0 in seen.shape:
            self._drawer.cancel()
            self._overlays.blank(_KEY)
            return
        step = math.ceil(_SCREEN_PIXELS_A_SQUARE / self._overlays.camera.magnification())
        placement = layer_arguments(affine @ squares_affine((step, step), *seen[:2]), slide.units[-2:])

        def draw() -> np.ndarray:
            rows, columns = live.within(seen)
            corners = (columns.start // step, rows.start // step), (columns.stop // step, rows.stop // step)
            return cv2.rectangle(overview(strokes, seen, step), *corners, _FRAME)

        self._drawer.submit(draw, lambda picture: self._show(picture, placement))

    def _show(self, picture: np.ndarray, placement: dict[str, Any]) -> None:
        overlays = self._overlays
        if (layer := overlays.get(_KEY)) is None:
            layer = Labels(
                picture, name="Slide strokes", colormap=label_colormap(_COLORS), opacity=0.85, **placement
            )
            overlays.show_fixed(_KEY, layer, LINES)
        else:
            layer.data = picture
            move(layer, placement)
        layer.editable = False
