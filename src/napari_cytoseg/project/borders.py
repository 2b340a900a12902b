"""Corrections that move the border of a cell or a nucleus with a drag."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import shapely
import shapely.affinity

from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.polygons import Area, area_mask
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.draft import Draft
from napari_cytoseg.project.gestures import (
    Point,
    line,
    loop,
    onwards,
    shared_area,
    union,
    without,
)
from napari_cytoseg.project.reshaping import marks_after, marks_along, marks_at_border, radius_of, redrawn

Part = Literal["nucleus", "cell"]

_HOW_TO_DRAG = {
    "cell": "Drag from a cell's nucleus to where the cell should end.",
    "nucleus": "Brush across the border of a nucleus.",
}
# In radii of a nucleus: the half width of a notch that a brush fills as it passes.
_NOTCH = 0.2
_RIM = 0.25


def _part_of(cell: CellOutline, part: Part) -> Area | None:
    return cell.nucleus if part == "nucleus" else cell.extent


class MovingBorders(Draft):
    def move_border(self, points: Sequence[Point], width: float, part: Part) -> str:
        """A drag out of a cell or nucleus gives it what is dragged over, and a drag into one takes that off.

        A drag between a nucleus and a place in its own cytoplasm says that the cell ends there.
        A loop round one cell's nucleus is that cell's new outline.
        """
        if part == "cell" and (drawn := loop(points)) and len(inside := self._inside(drawn)) == 1:
            return self._outline_again(inside[0], self._snapped_or_refused(drawn))
        path = line(points)
        brushed = self._snapped_or_refused(path.buffer(max(width / 2, 0.75)))
        if part == "cell" and not self._pulled_in(points) and self._pulled_in(points[::-1]):
            points = points[::-1]
        if part == "cell" and (cell := self._pulled_in(points)):
            grows, path = False, onwards(points, cell.extent)
            brushed = path.buffer(max(width / 2, 0.75), cap_style="flat")
            said = marks_at_border(points, cell)
        else:
            cell, grows = self._dragged(points, brushed, part)
            said = marks_along(path, cell, grows) if part == "cell" and path.length else []
        marks = self._annotation.marks.get(cell.id, ())
        if said and self._cell_outliner:
            marks = marks_after(marks, said, path, grows, radius_of(cell.extent))
            whole = redrawn(
                self._cell_outliner, cell, self._neighbours(cell), marks, said, self._cells.window
            )
            changed = replace(cell, cell=whole)
            if grows and self._pixels(whole) <= self._pixels(cell.extent):
                changed = self._brushed(cell, brushed, part, grows)
        else:
            changed = self._brushed(cell, brushed, part, grows)
        if changed.cell is None and changed.nucleus is None:
            raise CytosegError(f"That would leave nothing of cell {cell.id}. Use Delete for that.")
        if not (change := self._pixels(_part_of(changed, part)) - self._pixels(_part_of(cell, part))):
            raise CytosegError(f"Nothing moved. {_HOW_TO_DRAG[part]}")
        self._commit([changed], marks={cell.id: marks})
        whose = f"Cell {cell.id}" if part == "cell" else f"The nucleus of cell {cell.id}"
        return f"{whose} {'gained' if change > 0 else 'gave up'} {abs(change):,} px."

    def _pulled_in(self, points: Sequence[Point]) -> CellOutline | None:
        """The cell, if there is one, from whose nucleus a drag goes into its own cytoplasm."""
        start, end = shapely.Point(points[0]), shapely.Point(points[-1])
        for cell in self._touching(start.buffer(1)):
            if cell.nucleus is None or not (start.intersects(cell.nucleus) and end.within(cell.cell)):
                continue
            # An eccentric nucleus is itself the cell's border, so a drag may end just within it.
            rim = _RIM * radius_of(cell.nucleus)
            reaches_rim = end.distance(cell.nucleus.boundary) < rim < start.distance(end) / 2
            if reaches_rim or not end.intersects(cell.nucleus):
                return cell
        return None

    def _dragged(self, points: Sequence[Point], brushed: Area, part: Part) -> tuple[CellOutline, bool]:
        """The cell that a drag is about, and whether it grows."""
        start, end = shapely.Point(points[0]), shapely.Point(points[-1])
        areas = {cell: area for cell in self._touching(brushed) if (area := _part_of(cell, part)) is not None}
        holding = [cell for cell, area in areas.items() if area.covers(start)]
        left = [cell for cell in holding if not areas[cell].covers(line(points))]
        entered = [cell for cell, area in areas.items() if cell not in holding and shared_area(area, brushed)]
        if left or (holding and not entered):
            # Of overlapping cells, it is the one whose nucleus the drag comes from.
            return min(left or holding, key=lambda cell: start.distance(cell.nucleus or cell.extent)), True
        if entered:
            return min(entered, key=lambda c: (end.distance(areas[c]), start.distance(areas[c]))), False
        raise CytosegError(f"There is no {part} there. {_HOW_TO_DRAG[part]}")

    def _brushed(self, cell: CellOutline, brushed: Area, part: Part, grows: bool) -> CellOutline:
        """No brush takes a neighbour's nucleus, and a cell's border stops at its own."""
        if not grows and part == "nucleus":
            return replace(cell, nucleus=without(cell.nucleus, brushed))
        if not grows:
            return replace(cell, cell=cell.cell and union([without(cell.cell, brushed), cell.nucleus]))
        if part == "nucleus":
            notch = _NOTCH * radius_of(cell.nucleus)
            closed = shapely.union(cell.nucleus, brushed).buffer(notch).buffer(-notch)
            brushed = shapely.union(brushed, closed & brushed.buffer(2 * notch))
        gain = without(brushed, union(o.nucleus for o in self._touching(brushed) if o.id != cell.id))
        if part == "cell":
            return replace(cell, cell=union([cell.extent, gain]))
        return replace(cell, cell=cell.cell and union([cell.cell, gain]), nucleus=union([cell.nucleus, gain]))

    def _pixels(self, area: Area | None) -> int:
        return 0 if area is None else int(area_mask(area, Window.of(self._entry.shape))[1].sum())
