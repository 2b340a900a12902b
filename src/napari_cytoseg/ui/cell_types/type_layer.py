"""Each cell's outline in the colour of its type, and the image's regions."""

from typing import NamedTuple

import cv2
import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.cells.drawing import TYPE_COLORS, draw_area
from napari_cytoseg.cells.type_colors import NOT_A_CELL_COLOR
from napari_cytoseg.project.typed_cells import TypedCells
from napari_cytoseg.ui.layers.outline_layer import OutlineLayer
from napari_cytoseg.ui.layers.overlays import LINES, Overlays
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import OnClose, debounced, listen
from napari_cytoseg.ui.state.status import Status

LAYER = "Cell types"
_WHITE, _DARK = (255, 255, 255), (20, 20, 20)
VALUES = {
    color: n for n, color in enumerate(dict.fromkeys([*TYPE_COLORS, NOT_A_CELL_COLOR, _WHITE, _DARK]), 1)
}
"""Of the layer, by colour."""


class TypeStyle(NamedTuple):
    """Workers may use it."""

    thickness: int
    dot: int
    """The radius of the mark on a cell whose type was given."""

    def draw(self, cells: TypedCells) -> "TypeImage":
        """A given type is bold and has a dot. Any other cell is grey if it does not count."""
        window = cells.parts[0].window
        lines, corner = np.zeros(window.shape, np.uint8), np.array((window.left, window.top), np.int32)
        borders = cells.parts[0].borders
        if corner.any():
            borders = [[line - corner for line in own] for own in borders]
        values = np.zeros(len(borders), int)
        for name, color in cells.colors.items():
            values[cells.types == name] = VALUES[color]
        values[(cells.left_out != "") & ~cells.given] = VALUES[NOT_A_CELL_COLOR]
        for is_given, width in ((False, self.thickness), (True, 2 * self.thickness)):
            for value in np.unique(values[values > 0]).tolist():
                rows = np.flatnonzero((values == value) & (cells.given == is_given))
                cv2.polylines(lines, [line for row in rows for line in borders[row]], True, value, width)
        for row in np.flatnonzero(cells.given):
            # On the outline's highest point, where it hides nothing of the nucleus.
            for top in [line[0].tolist() for line in borders[row][:1]]:
                cv2.circle(lines, top, self.dot + self.thickness, VALUES[_WHITE], cv2.FILLED)
                cv2.circle(lines, top, self.dot, int(values[row]), cv2.FILLED)
        for area in cells.regions[0].values():
            for color, width in ((_DARK, 2 * self.thickness + 2), (_WHITE, self.thickness)):
                draw_area(lines, area, window, VALUES[color], width)
        return TypeImage(self, lines)


class TypeImage(NamedTuple):
    style: TypeStyle
    lines: np.ndarray


class TypeLayer(QObject):
    drawn = Signal()
    """The layer holds new colours."""

    def __init__(self, parent: QObject, status: Status, overlays: Overlays, outlines: OutlineLayer) -> None:
        super().__init__(parent)
        self._overlays, self._outlines = overlays, outlines
        self._cells: TypedCells | None = None
        self._drawn = self.style()
        self._drawer = Runner(status, self, quiet=True)
        listen(self, overlays.viewer.scene.camera.events.zoom, debounced(self, self._follow_zoom, 150))
        OnClose(self, lambda: overlays.remove(LAYER))

    def style(self) -> TypeStyle:
        camera = self._overlays.camera
        return TypeStyle(camera.line_thickness(), int(np.clip(round(4.5 / camera.magnification()), 2, 24)))

    def take(self, cells: TypedCells | None, drawing: TypeImage | None = None) -> None:
        """Show the cells in view, as the worker that typed them has drawn them."""
        self._drawer.cancel()
        self._cells = cells
        if cells is None or drawing is None:
            self._overlays.blank(LAYER)
        elif LAYER in self._overlays or cells.types.any() or any(cells.regions) or cells.left_out.any():
            self._show(drawing)

    def _show(self, drawing: TypeImage) -> None:
        self._drawn, lines = drawing
        self._outlines.ensure_layer()  # It would otherwise come to lie on top.
        self._overlays.show_labels(LAYER, lines, {value: color for color, value in VALUES.items()}, 1, LINES)
        self.drawn.emit()
        self._follow_zoom()  # The user may have zoomed while it was drawn.

    def _follow_zoom(self) -> None:
        cells, style = self._cells, self.style()
        if cells is not None and LAYER in self._overlays and style != self._drawn:
            self._drawer.submit(lambda: style.draw(cells), self._show)
