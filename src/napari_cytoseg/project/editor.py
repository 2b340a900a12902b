"""Corrections: each is one gesture, and one step of undo."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import shapely
import shapely.affinity

from napari_cytoseg.cells.annotation import Verdict, now
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.polygons import Area, area_mask, trace_mask
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.click import free_around, nucleus_around, usual_radius_of
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.gestures import Point, halves, line, lobes, shared_area, union, within, without

Part = Literal["nucleus", "cell"]

_CLICK_TOLERANCE = 2.0


class Editor:
    """Makes one correction to the cells on show, and says in a sentence what it did.

    A cell of the model's that is touched becomes the annotation's own, and no retraining changes it again.
    """

    def __init__(self, entry: Entry, cells: Cells, author: str = "") -> None:
        self._entry, self._cells, self._author = entry, cells, author
        self._annotation = cells.annotation

    def cell_at(self, point: Point) -> CellOutline:
        spot = shapely.Point(point)
        near = self._touching(spot.buffer(_CLICK_TOLERANCE))
        if not near:
            raise CytosegError("There is no cell there.")
        return min(near, key=lambda c: (spot.distance(c.extent), not spot.within(c.nucleus), c.extent.area))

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

    def add_at(self, point: Point, pixels: np.ndarray, spare: np.ndarray | None = None) -> str:
        """Find the nucleus under a click. It takes any of the `spare` cytoplasm that surrounds it."""
        top, left = self._cells.window[:2]
        if not self._cells.window.holds(point[1], point[0]):
            raise CytosegError("That is outside the image.")
        radius = usual_radius_of(self._cells.nuclei)
        nucleus = shapely.affinity.translate(
            nucleus_around(pixels, point[0] - left, point[1] - top, radius), left, top
        )
        return self.add_nucleus(nucleus, None if spare is None else free_around(nucleus, self._cells, spare))

    def add_nucleus(self, drawn: Area, cytoplasm: Area | None = None) -> str:
        """It replaces nuclei that it mostly covers, joins a cell that has none, or else is a new cell."""
        nucleus = self._snapped_or_refused(drawn)

        def is_replaced(lobe: Area) -> bool:
            return shared_area(lobe, nucleus) > min(lobe.area, nucleus.area) / 2

        near = self._touching(nucleus)
        owners = [cell for cell in near if any(map(is_replaced, lobes(cell.nucleus)))] or [
            cell for cell in near if cell.nucleus is None and is_replaced(cell.extent)
        ][:1]
        if not owners:
            cell = CellOutline(self._new_id(), cytoplasm and union([cytoplasm, nucleus]), nucleus)
            self._commit([cell])
            return f"Added cell {cell.id}."
        kept = [lobe for cell in owners for lobe in lobes(cell.nucleus) if not is_replaced(lobe)]
        whole = union(cell.cell for cell in owners)
        nuclei = union([nucleus, *kept])
        redrawn = replace(owners[0], cell=whole and union([whole, nuclei]), nucleus=nuclei)
        self._commit([redrawn], deleted=owners[1:])
        return f"Outlined the nucleus of cell {redrawn.id}."

    def add_cell(self, drawn: Area) -> str:
        """The new outline of the cell that it fits best, or else a new cell. It may overlap others."""
        area = self._snapped_or_refused(drawn)

        def fit(cell: CellOutline) -> float:
            shared = shared_area(cell.extent, area)
            if cell.cell is None:  # A bare nucleus inside is waiting for its cytoplasm.
                return (
                    0.4 * shared / cell.extent.area - 0.01 * cell.extent.distance(area.centroid) / area.length
                )
            return shared / (cell.extent.area + area.area - shared)

        best = max(self._inside(area), key=fit, default=None)
        if best is not None and fit(best) > 0.3:
            self._commit([replace(best, cell=union([area, best.nucleus]))])
            return f"Outlined cell {best.id} again."
        self._commit([cell := CellOutline(self._new_id(), area)])
        return f"Added cell {cell.id}. Click its nucleus to add that too."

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

    def move_border(self, points: Sequence[Point], width: float, part: Part) -> str:
        """A brush that starts inside pushes the border out, around neighbours. From outside it pushes in."""
        brushed = self._snapped_or_refused(line(points).buffer(max(width / 2, 0.75)))

        def area_of(cell: CellOutline) -> Area | None:
            return cell.nucleus if part == "nucleus" else cell.extent

        near = self._touching(brushed)
        cell = max(near, key=lambda cell: shared_area(area_of(cell), brushed), default=None)
        if cell is None or not shared_area(area_of(cell), brushed):
            raise CytosegError(f"Brush across the border of a {part}.")
        grown = [other for other in near if shapely.Point(points[0]).within(area_of(other))]
        if grown:
            cell = min(grown, key=lambda cell: cell.extent.area)
            # A nucleus may grow into its own cell even where that overlaps another.
            others = union(other.extent for other in near if other.id != cell.id)
            theirs = union([without(others, cell.cell), *(o.nucleus for o in near if o.id != cell.id)])
            gain = without(brushed, theirs)
            nucleus = union([cell.nucleus, gain]) if part == "nucleus" else cell.nucleus
            whole = union([cell.extent, gain]) if cell.cell is not None or part == "cell" else None
        else:
            nucleus = without(cell.nucleus, brushed)
            whole = without(cell.cell, brushed) if part == "cell" else cell.cell
        self._commit([replace(cell, cell=whole, nucleus=nucleus)])
        return f"Moved the border of cell {cell.id}."

    def set_type(self, cells: int | Iterable[int], name: str) -> str:
        """Of one cell or of many. It goes by their lasting numbers, so the outlines stay the model's."""
        ids = list(dict.fromkeys(map(int, cells if isinstance(cells, Iterable) else [cells])))
        if not ids:
            raise CytosegError("Select some cells first.")
        for cell in ids:
            self._check_present(cell)
        if any(self._annotation.types.get(cell, "") != name for cell in ids):
            self._commit(types=dict.fromkeys(ids, name))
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

    def _new_id(self) -> int:
        if self._annotation.follows_model:
            return self._entry.numbering.new_ids()[0]
        return max(self._annotation.cells, default=0) + 1

    def _snapped(self, area: Area | None) -> Area | None:
        """The pixels of the image that an area covers, so that no sliver is left and exports agree."""
        if area is None:
            return None
        window, mask = area_mask(area, Window.of(self._entry.shape))
        return trace_mask(mask, window[:2]) if mask.any() else None

    def _snapped_or_refused(self, area: Area) -> Area:
        if (snapped := self._snapped(area)) is None:
            raise CytosegError("That covers no pixel of the image.")
        return snapped

    def _touching(self, area: Area) -> list[CellOutline]:
        own = list(self._annotation.cells.values())
        meets = shapely.intersects([cell.extent for cell in own], area)
        proposed = map(self._cells.outline, self._cells.proposed_under(area))
        return [*(cell for cell, met in zip(own, meets, strict=True) if met), *proposed]

    def _inside(self, region: Area) -> list[CellOutline]:
        cores = ((cell, cell.nucleus or cell.extent) for cell in self._touching(region))
        return [cell for cell, core in cores if shared_area(core, region) > core.area / 2]

    def _commit(
        self,
        changed: Sequence[CellOutline] = (),
        deleted: Iterable[CellOutline] = (),
        cleared: Area | None = None,
        types: Mapping[int, str] | None = None,
        **more: object,
    ) -> None:
        annotation = self._annotation
        if annotation.approved:
            raise CytosegError("This image is approved. Press Reopen to change it.")
        kept = {cell.id: cell for cell in changed if cell.cell is not None or cell.nucleus is not None}
        gone = {cell.id for cell in (*deleted, *changed)} - kept.keys()
        cells, freed = dict(annotation.cells), [cleared]
        if annotation.follows_model:
            claimed = union(cell.extent for cell in kept.values())
            before = (i for i in (*gone, *kept) if i in cells or i in self._cells.proposed)
            freed += [without(self._cells.outline(i).extent, claimed) for i in before]
            # The model's neighbours would otherwise lose the pixels that are claimed here.
            if area := union([claimed, *freed]):
                cells |= {i: self._cells.outline(i) for i in self._cells.proposed_under(area)}
            more["cleared"] = (*annotation.cleared, *filter(None, freed))
        self._save(
            cells={i: cell for i, cell in (cells | kept).items() if i not in gone},
            types={
                i: name for i, name in {**annotation.types, **(types or {})}.items() if name and i not in gone
            },
            verdicts={i: said for i, said in annotation.verdicts.items() if i not in gone},
            **more,
        )

    def _save(self, **changes: object) -> None:
        author = self._annotation.author or self._author
        annotation = replace(self._annotation, author=author, date=now(), **changes)  # type: ignore[arg-type]
        self._entry.change(self._entry.work.with_annotation(annotation))


Correction = Callable[[Editor], str]
