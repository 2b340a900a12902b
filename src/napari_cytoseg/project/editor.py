"""Corrections: each is one gesture, and one step of undo."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import shapely
import shapely.affinity

from napari_cytoseg.cells.annotation import Verdict
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.polygons import Area
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.project.adding import Adding
from napari_cytoseg.project.borders import MovingBorders
from napari_cytoseg.project.gestures import (
    Point,
    halves,
    line,
    lobes,
    union,
    within,
    without,
)
from napari_cytoseg.project.giving import give_types


class Editor(Adding, MovingBorders):
    """Makes one correction, and says in a sentence what it did. Those here take whole cells as they are."""

    def delete(self, point: Point) -> str:
        """The cell or, of a cell with several nuclei, only the one that is pointed at."""
        cell = self.cell_at(point)
        pointed = [lobe for lobe in lobes(cell.nucleus) if lobe.covers(shapely.Point(point))]
        if cell.cell is not None and pointed and len(lobes(cell.nucleus)) > 1:
            self._commit([replace(cell, nucleus=without(cell.nucleus, pointed[0]))])
            return f"Deleted a nucleus of cell {cell.id}."
        self._commit(deleted=[cell])
        return f"Deleted cell {cell.id}."

    def delete_region(self, region: Area) -> str:
        inside = self._inside(region)
        self._commit(deleted=inside, cleared=region)
        return f"Deleted {len(inside)} in that region."

    def ignore(self, region: Area) -> str:
        """The cells that it takes are ignored whole, or what is left of them would pass for background."""
        inside = self._inside(region)
        near = (other for cell in inside for other in self._touching(cell.extent))
        staying = union(other.extent for other in near if other not in inside)
        area = union([self._snapped(region) or region, *(without(cell.extent, staying) for cell in inside)])
        own = [cell for cell in inside if cell.id in self._annotation.cells]
        self._commit(deleted=own, ignored=(*self._annotation.ignored, area))
        return "That area counts neither as cells nor as background."

    def stop_ignoring(self, point: Point) -> str:
        kept = tuple(area for area in self._annotation.ignored if not area.covers(shapely.Point(point)))
        if len(kept) == len(self._annotation.ignored):
            raise CytosegError("Draw round an area to ignore it, or click an ignored one to bring it back.")
        self._commit(ignored=kept)
        return "That area counts again."

    def split(self, points: Sequence[Point]) -> str:
        cut = line(points)

        def crossed(cell: CellOutline) -> tuple[bool, float]:
            through_nucleus = cell.nucleus is not None and cut.intersection(cell.nucleus).length > 1
            return through_nucleus, cut.intersection(cell.nucleus if through_nucleus else cell.extent).length

        cell = max(self._touching(cut.buffer(1)), key=crossed, default=None)
        sides = None if cell is None else halves(cell.extent, points)
        first = None if sides is None else self._snapped(sides[0])
        second = None if cell is None or first is None else self._snapped(without(cell.extent, first))
        if cell is None or first is None or second is None:
            raise CytosegError("Draw the line across one cell.")
        parts = {cell.id: first, self._new_id(): second}
        self._commit(
            [CellOutline(n, cell.cell and side, within(cell.nucleus, side)) for n, side in parts.items()],
            types=dict.fromkeys(parts, self._annotation.types.get(cell.id, "")),
        )
        return f"Split cell {cell.id}."

    def merge(self, points: Sequence[Point]) -> str:
        """Join the cells where a drag began and ended."""
        first, second = self.cell_at(points[0]), self.cell_at(points[-1])
        if first.id == second.id:
            raise CytosegError("Drag from one cell to the other.")
        whole = (first.cell or second.cell) and union([first.extent, second.extent])
        nucleus = union([first.nucleus, second.nucleus])
        name = self._annotation.types.get(first.id) or self._annotation.types.get(second.id, "")
        self._commit([CellOutline(first.id, whole, nucleus)], deleted=[second], types={first.id: name})
        return f"Merged cells {first.id} and {second.id}."

    def give_nucleus(self, start: Point, end: Point) -> str:
        giver, taker = self.cell_at(start), self.cell_at(end)
        if giver.nucleus is None or giver.id == taker.id:
            raise CytosegError("Drag from a nucleus to the cell that it belongs to.")
        lobe = min(lobes(giver.nucleus), key=shapely.Point(start).distance)
        left = replace(giver, nucleus=without(giver.nucleus, lobe))
        taken = replace(
            taker, cell=taker.cell and union([taker.cell, lobe]), nucleus=union([taker.nucleus, lobe])
        )
        self._commit([left, taken])
        return f"Cell {taker.id} now has that nucleus."

    def set_type(self, cells: int | Iterable[int], name: str) -> str:
        """Of one cell or of many. It goes by their lasting numbers, so the outlines stay the model's."""
        ids = list(dict.fromkeys(map(int, cells if isinstance(cells, Iterable) else [cells])))
        if not ids:
            raise CytosegError("Select some cells first.")
        for cell in ids:
            self._check_present(cell)
        give_types(self._entry, dict.fromkeys(ids, name), self._author, self._annotation)
        if len(ids) == 1:
            return f"Cell {ids[0]} is {name}." if name else f"Cell {ids[0]} has no type."
        return f"{len(ids):,} cells are {name}." if name else f"{len(ids):,} cells have no type."

    def set_verdict(self, cell: int, verdict: Verdict | None) -> str:
        """A verdict is about this very outline, so it keeps the cell from changing."""
        self._check_present(cell)
        verdicts = {other: said for other, said in self._annotation.verdicts.items() if other != cell}
        cells = {**self._annotation.cells, cell: self._cells.outline(cell)}
        self._save(cells=cells, verdicts=verdicts | ({cell: verdict} if verdict else {}))
        return f"Cell {cell} is {verdict}." if verdict else f"Cell {cell} has no verdict."

    def _check_present(self, cell: int) -> None:
        if cell not in self._cells.proposed and cell not in self._annotation.cells:
            raise CytosegError(f"Cell {cell} is no longer there.")


Correction = Callable[[Editor], str]
