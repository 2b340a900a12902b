"""Going to a place on the canvas, marking it, and hearing clicks there."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.project.entry import Entry
from napari_cytoseg.ui import keys
from napari_cytoseg.ui.layers.camera import CLICK_PIXELS
from napari_cytoseg.ui.layers.overlays import STROKES, Colors, Overlays, reveal
from napari_cytoseg.ui.state.signals import OnClose
from napari_cytoseg.ui.state.workspace import Workspace

DARK, LIGHT = 1, 2
FRAME_COLORS = {DARK: (20, 20, 20), LIGHT: (255, 255, 255)}


def draw_frames(marks: np.ndarray, boxes: np.ndarray, thickness: int) -> None:
    """Dark around light, which shows on any stain. A box is top, bottom, left and right."""
    top, bottom, left, right = boxes.T
    for value, room in ((DARK, 2 * thickness + 1), (LIGHT, thickness + 1)):
        xs, ys = (left - room, right + room - 1), (top - room, bottom + room - 1)
        corners = np.array([(xs[0], ys[0]), (xs[1], ys[0]), (xs[1], ys[1]), (xs[0], ys[1])], np.int32)
        cv2.polylines(marks, list(np.ascontiguousarray(corners.transpose(2, 0, 1))), True, value, thickness)


class MarkLayer(QObject):
    """A layer of marks. While it is the selected one, clicks and keys are ours and the brush is down."""

    clicked = Signal(float, float, bool)
    """Row and column in the whole image, and whether Shift was held."""
    arrived = Signal()
    """The view has changed, so the marks need drawing again."""

    def __init__(
        self,
        parent: QObject,
        workspace: Workspace,
        overlays: Overlays,
        name: str,
        colors: Colors,
        actions: Mapping[str, Callable[[], object]],
    ) -> None:
        super().__init__(parent)
        self._workspace, self._overlays = workspace, overlays
        self._name, self._colors, self._actions = name, colors, actions
        self._bound: object = None
        self._heading_for: tuple[Entry, Sequence[int], float] | None = None
        workspace.view_changed.connect(self._arrive)
        OnClose(self, lambda: overlays.remove(name))

    def show(self, marks: np.ndarray, *, take_keys: bool = False) -> None:
        layer = self._overlays.show_labels(self._name, marks, self._colors, 1, STROKES)
        if layer is not self._bound:
            self._bound = layer
            layer.mouse_drag_callbacks.append(self._press)
            keys.bind(layer, self._actions)
        if take_keys and self._overlays.viewer.layers.selection.active is not layer:
            reveal(layer)
            self._overlays.viewer.layers.selection.active = layer

    def remove(self) -> None:
        self._heading_for = self._bound = None
        self._overlays.remove(self._name)

    def go_to(self, entry: Entry, box: Sequence[int], span: float) -> None:
        """Centre a box of the whole image, opening that first if need be, and zoom so that `span` fits."""
        self._heading_for = entry, box, span
        if entry is not self._workspace.entry:
            self._workspace.show(entry)
        elif self._workspace.view is not None:
            self._arrive()

    def _arrive(self) -> None:
        if (view := self._workspace.view) is None:
            return
        heading_for, self._heading_for = self._heading_for, None
        if heading_for is not None and heading_for[0] is view.entry:
            _, (top, bottom, left, right), span = heading_for
            row, column = (top + bottom - 1) / 2 - view.window.top, (left + right - 1) / 2 - view.window.left
            self._overlays.camera.go_to(row, column, span)
        self.arrived.emit()

    def _press(self, _: object, event: Any) -> Iterator[None]:
        workspace, start, button = self._workspace, tuple(event.pos), event.button
        yield
        while event.type == "mouse_move":
            yield
        if button == 1 and workspace.view is not None and math.dist(start, event.pos) < CLICK_PIXELS:
            row, column = np.add(self._overlays.camera.pixel_at(event.position), workspace.view.window[:2])
            self.clicked.emit(row, column, "Shift" in event.modifiers)
