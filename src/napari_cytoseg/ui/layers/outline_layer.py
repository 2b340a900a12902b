"""The outlines of the cells on show. Drawn by a worker, since napari's own contours stall the GUI thread."""

from typing import NamedTuple

import cv2
import numpy as np
from napari.layers import Labels
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.drawing import GESTURE, OUTLINE_COLORS, draw_outlines
from napari_cytoseg.core.window import Window
from napari_cytoseg.ui.layers.overlays import LINES, Overlays, reveal
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import debounced
from napari_cytoseg.ui.state.workspace import Workspace

CELLS_KEY = "cytoseg_cells"
"""In a layer's metadata, the `Cells` that it shows, for the writers."""

_KEY = "Outlines"


class OutlineStyle(NamedTuple):
    """How outlines are drawn just now. Workers may use it."""

    types: tuple[str, ...]
    thickness: int

    def draw(self, cells: Cells) -> "OutlineImage":
        return OutlineImage(self, cells, draw_outlines(cells, *self))


class OutlineImage(NamedTuple):
    style: OutlineStyle
    cells: Cells
    lines: np.ndarray


class OutlineLayer(QObject):
    drawn = Signal()
    """The layer holds new outlines."""

    def __init__(self, workspace: Workspace, overlays: Overlays) -> None:
        super().__init__(workspace)
        self._workspace, self._overlays = workspace, overlays
        self._cells: Cells | None = None
        self._thickness = 1
        self._ring: tuple[tuple[int, int], int] | None = None
        self._drawer = Runner(workspace.status, quiet=True)
        workspace.view_changed.connect(self._start_over)
        workspace.project_changed.connect(self.redraw)
        overlays.viewer.scene.camera.events.zoom.connect(debounced(self, self._follow_zoom, 150))

    @property
    def layer(self) -> Labels | None:
        return self._overlays.get(_KEY)

    def ensure_layer(self) -> Labels:
        """The layer, made empty if there is none yet. There must be an image in view."""
        assert self._workspace.view is not None
        if self.layer is None:
            self._show(np.zeros(self._workspace.view.window.shape, np.uint8))
            self.redraw()
        return self._overlays.get(_KEY)

    def style(self) -> OutlineStyle:
        return OutlineStyle(tuple(self._workspace.project.types), self._overlays.camera.line_thickness())

    def take(self, drawing: OutlineImage) -> None:
        """Show the new cells, as the worker that made them has drawn them."""
        self._cells, self._ring = drawing.cells, None
        if drawing.style == self.style() and self._is_worth_a_layer(drawing.cells):
            self._drawer.cancel()
            self._thickness = drawing.style.thickness
            self._show(drawing.lines)
        else:
            self.redraw()

    def paste(self, drawing: OutlineImage, part: Window) -> None:
        """Show one part of the image anew, ahead of the rest."""
        assert self._workspace.view is not None
        window = self._workspace.view.window
        self._drawer.cancel()
        if self.layer is None or self.layer.data.shape != window.shape:
            self._show(np.zeros(window.shape, np.uint8))
        self.ensure_layer().data[part.within(window)] = drawing.lines[part.within(drawing.cells.window)]
        self._overlays.refresh(_KEY, Window(part.top - window.top, part.left - window.left, *part.shape))
        self.drawn.emit()

    def redraw(self) -> None:
        cells, types = self._cells, self._workspace.project.types
        if cells is None or not self._is_worth_a_layer(cells):
            self._drawer.cancel()
            return
        self._thickness = thickness = self._overlays.camera.line_thickness()
        ring = self._ring

        def draw() -> np.ndarray:
            lines = draw_outlines(cells, types, thickness)
            return lines if ring is None else cv2.circle(lines, *ring, GESTURE, thickness)

        self._drawer.submit(draw, self._show)

    def draw_gesture(self, start: tuple[float, float], end: tuple[float, float], width: int) -> None:
        """Add a piece of the mouse's trail, which lasts until the next `redraw`."""
        if (layer := self.layer) is not None:
            ends, width = np.rint([start, end]).astype(int), max(width, self._thickness)
            cv2.line(layer.data, *map(tuple, ends[:, ::-1].tolist()), GESTURE, width)
            self._overlays.refresh(
                _KEY, Window(*ends.min(axis=0).tolist(), *np.ptp(ends, axis=0).tolist()).grown(width + 1)
            )

    def ring(self, place: tuple[int, int], radius: int) -> None:
        """Mark a (row, column) of the view until the cells next change."""
        self._ring = place[::-1], radius
        reveal(self.ensure_layer())
        self.redraw()

    def _start_over(self) -> None:
        self._cells = None
        self._drawer.cancel()

    def _is_worth_a_layer(self, cells: Cells) -> bool:
        return bool(len(cells) or cells.annotation.ignored or self.layer is not None)

    def _show(self, lines: np.ndarray) -> None:
        layer = self._overlays.show_labels(_KEY, lines, OUTLINE_COLORS, 1, LINES)
        layer.metadata[CELLS_KEY] = self._cells
        self.drawn.emit()

    def _follow_zoom(self) -> None:
        if self.layer is not None and self._overlays.camera.line_thickness() != self._thickness:
            self.redraw()
