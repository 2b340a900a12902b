"""Reads the pixels to work on: of a very large image or a stack, the part and the plane in view."""

from collections.abc import Sequence

import numpy as np
from qtpy.QtCore import QObject

from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.ui.internals import import_for_layers
from napari_cytoseg.ui.layers.image_layers import ImageLayers
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.layers.placement import from_world, plane_affine, plane_in_view
from napari_cytoseg.ui.layers.pyramid import pyramid_of
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import debounced
from napari_cytoseg.ui.state.workspace import NO_IMAGE, View, Workspace

_WINDOW, _WINDOW_STEP = 2048, 512


class ViewLoader(QObject):
    def __init__(self, workspace: Workspace, overlays: Overlays, images: ImageLayers) -> None:
        super().__init__(workspace)
        self._workspace, self._overlays, self._images = workspace, overlays, images
        self._loader = Runner(workspace.status, quiet=True)
        self._after_move = debounced(self, self._follow, 150)
        workspace.view_requested.connect(self._load)
        workspace.view_changed.connect(self._blank)
        overlays.viewer.dims.events.point.connect(self._moved)
        overlays.viewer.scene.camera.events.center.connect(self._moved)

    def _load(self, around: Sequence[float] | None) -> None:
        entry, status, cache = self._workspace.entry, self._workspace.status, self._workspace.cache
        if entry is None:
            self._loader.cancel()
            status.say(NO_IMAGE)
            return
        if status.text == NO_IMAGE:
            status.say("Getting ready. The very first start compiles for about half a minute.")
        window, note = (
            self._window_in_view(entry, around) if entry.is_windowed else None,
            self._images.intake.notes.get(entry, ""),
        )
        if entry.is_windowed and self._images.layer_of(entry) is None:
            status.say(f"Opening {entry.record.name}. Without a pyramid, a slide takes a while.")

        def read() -> View:
            pixels = entry.pixels(window, cache)
            entry.load_afresh()
            import_for_layers()
            if entry.is_windowed and entry.source is None:
                pyramid_of(entry.slide()).read_overview()
            return View(entry, window or Window.of(pixels.shape), pixels, note)

        def fail(problem: str) -> None:
            self._show(None)
            status.fail(problem)

        self._loader.submit(read, self._show, failed=fail)

    def _show(self, view: View | None) -> None:
        self._images.present(view)
        self._workspace.set_view(view)

    def _blank(self) -> None:
        if self._workspace.view is None:
            self._overlays.blank_all(for_now=self._workspace.entry is not None)

    def _window_in_view(self, entry: Entry, around: Sequence[float] | None = None) -> Window:
        """A window around a point of the world, by default the middle of the view.

        It moves in steps, so that small pans leave it alone.
        """
        layer, shape = self._images.layer_of(entry), np.array(entry.shape)
        centre = shape / 2
        if layer is not None:
            centre = from_world(plane_affine(layer), around or self._overlays.camera.centre)
        corner = np.rint((centre - _WINDOW / 2) / _WINDOW_STEP).astype(int) * _WINDOW_STEP
        furthest = np.maximum(-((_WINDOW - shape) // _WINDOW_STEP) * _WINDOW_STEP, 0)
        top, left = np.clip(corner, 0, furthest).tolist()
        return Window(top, left, _WINDOW, _WINDOW).overlap(Window.of(entry.shape))

    def _moved(self, _: object) -> None:
        entry = self._workspace.entry
        if entry is not None and (entry.is_windowed or entry.record.planes > 1):
            self._after_move()

    def _follow(self) -> None:
        workspace, entry = self._workspace, self._workspace.entry
        if entry is None or (layer := self._images.layer_of(entry)) is None:
            return
        dims = self._overlays.viewer.dims
        plane = entry.record.plane if entry.record.state == "approved" else plane_in_view(dims, layer, entry)
        is_in_place = workspace.view is not None and workspace.view.window == self._window_in_view(entry)
        if (entry.is_windowed and not is_in_place) or plane != entry.record.plane:
            entry.update(plane=plane)
            workspace.show(entry)
