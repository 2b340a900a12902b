"""The layer that the user paints on, kept equal to the strokes of the image in view."""

from dataclasses import replace

import cv2
import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.core.classes import BACKGROUND, CLASS_COLORS, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.ui import internals
from napari_cytoseg.ui.layers.image_layers import ImageLayers
from napari_cytoseg.ui.layers.overlays import STROKES, Overlays, changed_rows, reveal
from napari_cytoseg.ui.state.signals import deferred
from napari_cytoseg.ui.state.workspace import Workspace

# Neighbours under the left hand, which napari's Labels layers leave free. E is napari's own eraser.
BRUSH_KEYS = {NUCLEUS: "A", CYTOPLASM: "S", BACKGROUND: "D", UNPAINTED: "E"}

_KEY = "Strokes"
_IDLE_MODES = ("pan_zoom", "transform", "pick")
# Until the user chooses a width, the brush grows with the image.
_THINNEST, _PIXELS_A_WIDTH = 3, 200


def _changed_part(new: np.ndarray, old: np.ndarray) -> Window | None:
    if (rows := changed_rows(new, old)).start == rows.stop:
        return None
    left, top, width, height = cv2.boundingRect((new[rows] != old[rows]).view(np.uint8))
    return Window(rows.start + top, left, height, width)


class StrokeLayer(QObject):
    """The strokes live in the project. The layer only shows them, so deleting it loses nothing."""

    brush_changed = Signal()
    put_down = Signal()
    """The user asks to drag the image, with nothing in hand."""
    stroke_ended = Signal()

    def __init__(self, workspace: Workspace, overlays: Overlays, images: ImageLayers) -> None:
        super().__init__(workspace)
        self._workspace, self._overlays, self._images = workspace, overlays, images
        self.brush: int | None = None
        """The class being painted, `UNPAINTED` for the eraser, or None."""
        self.brush_size = _THINNEST
        self.last_place: tuple[int, int] | None = None
        """The (row, column) in the view of the latest stroke."""
        self._size_is_chosen = False
        self._shown: Strokes | None = None
        self._committed = np.zeros((0, 0), np.uint8)
        self._filling = False
        # A bare `layer.paint()` tells of a change before making it.
        self._soon = deferred(self, self.commit)
        workspace.view_changed.connect(self._show_view)
        workspace.entry_changed.connect(self._follow_work)
        overlays.changed.connect(self._notice_deletion)
        overlays.viewer.layers.selection.events.active.connect(self._read_brush)
        workspace.commit_requested.connect(self.commit)
        self.layer: Labels | None = None

    def choose(self, brush: int | None) -> None:
        """Take up a brush, making the layer if need be, or put it down."""
        self.brush = brush
        if brush is None:
            self.put_down.emit()
        if self._workspace.view is None:
            if self._workspace.entry is None and not self._images.busy:
                self.brush = None
                self._workspace.status.say("Open an image first, then paint on it.")
        elif self.layer is None:
            self._fill()
        else:
            self._apply_brush()
        self.brush_changed.emit()

    def set_brush_size(self, size: int) -> None:
        self.brush_size, self._size_is_chosen = max(size, 1), True
        if self.layer is not None:
            self.layer.brush_size = self.brush_size

    def widen_brush(self, by: int) -> None:
        self.set_brush_size(self.brush_size + by)

    def add(self, new: Strokes) -> int:
        """Add strokes wherever nothing is painted, as one step of undo. Returns how many pixels that was."""
        self.commit()
        if (view := self._workspace.view) is None:
            raise CytosegError("There is no image to add strokes to.")
        work = view.entry.work
        tiles = {**new.tiles, **work.strokes.tiles}
        strokes = Strokes(work.strokes.shape, tiles)
        for corner in new.tiles.keys() & work.strokes.tiles.keys():
            strokes = strokes.under(new.read(new.tile_window(corner)), *corner)
        if added := sum(strokes.counts.values()) - sum(work.strokes.counts.values()):
            view.entry.change(replace(work, strokes=strokes))
        return added

    def commit(self) -> None:
        """Take what has been painted on the layer into the project."""
        self._soon.stop()
        view, layer = self._workspace.view, self.layer
        if view is None or layer is None or self._shown is None:
            return
        painted = np.asarray(layer.data)
        if painted.shape != self._committed.shape:
            self._refuse("The strokes must have the size of their image, so they were put back.")
            return
        if (changed := _changed_part(painted, self._committed)) is None:
            return
        box = changed.slices
        if painted[box].min() < 0 or painted[box].max() > NUCLEUS:
            self._refuse("Only labels 1, 2 and 3 are classes: paint with one of the three brushes.")
            return
        self._committed[box] = painted[box]
        work = view.entry.work
        top, left = view.window.top + changed.top, view.window.left + changed.left
        self.last_place = changed.top + changed.height // 2, changed.left + changed.width // 2
        self._shown = work.strokes.written(self._committed[box], top, left)
        view.entry.change(replace(work, strokes=self._shown))

    def _refuse(self, reason: str) -> None:
        self._fill()
        self._workspace.status.fail(reason)

    def _show_view(self) -> None:
        self._shown = self.last_place = None
        view = self._workspace.view
        if view is not None and not self._size_is_chosen:
            self.brush_size = max(_THINNEST, min(max(view.window.shape) // _PIXELS_A_WIDTH, 12))
        if view is not None and (self.layer is not None or self.brush is not None or view.entry.work.strokes):
            self._fill()

    def _follow_work(self) -> None:
        view = self._workspace.view
        if view is None or view.entry.work.strokes is self._shown:
            return
        if self.layer is not None or view.entry.work.strokes:
            self._fill()

    def _fill(self) -> None:
        workspace, view = self._workspace, self._workspace.view
        assert view is not None
        self._shown = view.entry.work.strokes
        self._committed = self._shown.read(view.window)
        self._filling = True
        layer = self._overlays.show_labels(_KEY, self._committed.copy(), CLASS_COLORS, 0.85, STROKES)
        internals.forget_history(layer)
        if layer.brush_size != self.brush_size:
            layer.brush_size = self.brush_size
        if layer is not self.layer:
            self.layer = layer
            if workspace.reading:
                layer.visible = False
            for event in (layer.events.paint, layer.events.set_data):
                event.connect(self._commit_soon)
            layer.events.paint.connect(self._stroke_ended)
            for event in (layer.events.mode, layer.events.selected_label, layer.events.brush_size):
                event.connect(self._read_brush)
        self._apply_brush()

    def _apply_brush(self) -> None:
        assert self.layer is not None
        self._filling = True
        if self.brush is None:
            self.layer.mode = "pan_zoom"
        else:
            self._overlays.viewer.layers.selection.active = self.layer
            reveal(self.layer)
            self.layer.selected_label = self.brush or self.layer.selected_label
            self.layer.mode = "paint" if self.brush else "erase"
        self._filling = False

    def _commit_soon(self, _: object) -> None:
        if not self._filling:
            self._soon.start()

    def _stroke_ended(self, _: object) -> None:
        """Set the model to work before napari draws its next frame, and not after."""
        self.commit()
        self.stroke_ended.emit()
        self._soon.start()

    def _read_brush(self, _: object) -> None:
        """Follow what the user does with napari's own controls."""
        layer = self.layer
        if layer is None or self._filling or self._shown is None:
            return
        self._size_is_chosen |= self.brush_size != layer.brush_size
        self.brush_size = layer.brush_size
        if self._overlays.viewer.layers.selection.active is not layer or layer.mode in _IDLE_MODES:
            self.brush = None
        elif layer.mode == "erase":
            self.brush = UNPAINTED
        else:
            self.brush = layer.selected_label if layer.selected_label <= NUCLEUS else None
        self.brush_changed.emit()

    def _notice_deletion(self) -> None:
        if self.layer is not None and _KEY not in self._overlays:
            self.commit()
            self.layer = self.brush = None
            self.brush_changed.emit()
            self._workspace.status.say("Your strokes are kept. Press a brush to see them again.")
