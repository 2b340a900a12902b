"""Corrections: each is one gesture, and one step of undo."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import shapely
import shapely.affinity

from napari_cytoseg.cells.annotation import Mark, Verdict, now
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.overlaps import patches_of, trace_patches
from napari_cytoseg.cells.polygons import Area, area_mask, trace_mask
from napari_cytoseg.core.classes import CYTOPLASM
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.click import free_around, nucleus_around, usual_radius_of
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.gestures import (
    Point,
    halves,
    line,
    lobes,
    loop,
    nearer_to,
    onwards,
    shared_area,
    union,
    within,
    without,
)
from napari_cytoseg.project.giving import give_types
from napari_cytoseg.project.reshaping import marks_after, marks_along, marks_at_border, radius_of, redrawn
from napari_cytoseg.segmentation.shapes.outliner import SIGHT, Outliner

Part = Literal["nucleus", "cell"]

_CLICK_TOLERANCE = 2.0
_NUCLEI_TRIED = 3
_HOW_TO_DRAG = {
    "cell": "Drag from a cell's nucleus to where the cell should end.",
    "nucleus": "Brush across the border of a nucleus.",
}
# In radii of a nucleus: the half width of a notch that a brush fills as it passes.
_NOTCH = 0.2
_RIM = 0.25
# In its radii: how far around a deleted nucleus the model may not find it again.
_CLEARED_MARGIN = 0.5


def _part_of(cell: CellOutline, part: Part) -> Area | None:
    return cell.nucleus if part == "nucleus" else cell.extent


def _is_same(one: Area, other: Area) -> bool:
    return shared_area(one, other) > min(one.area, other.area) / 2


class Editor:
    """Makes one correction to the cells on show, and says in a sentence what it did.

    A cell of the model's that is corrected becomes the annotation's own, and no retraining changes it again.
    Its neighbours stay the model's. With no `outliner`, borders follow the brush and not the image.
    """

    def __init__(
        self, entry: Entry, cells: Cells, author: str = "", outliner: Outliner | None = None
    ) -> None:
        self._entry, self._cells, self._author = entry, cells, author
        self._annotation = cells.annotation
        # A reading from nothing must owe nothing to the model.
        self._outliner = None if self._annotation.origin == "drawn" else outliner
        self._cell_outliner = self._outliner if CYTOPLASM in cells.taught else None

    def cell_at(self, point: Point) -> CellOutline:
        spot = shapely.Point(point)
        near = self._touching(spot.buffer(_CLICK_TOLERANCE))
        if not near:
            raise CytosegError("There is no cell there: click inside an outline.")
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
        """A cell for the nucleus under a click, even if another cell has it as a second nucleus.

        With no outliner, it takes the `spare` cytoplasm around it, or its share of the cell that it lies in.
        """
        spot = shapely.Point(point)
        for cell in self._touching(spot.buffer(1)):
            if pointed := [lobe for lobe in lobes(cell.nucleus) if lobe.covers(spot)]:
                return self._separate(cell, pointed[0], spare)
        nucleus = self._nucleus_beside(point) or self._nucleus_at(point, pixels)
        if self._owners(nucleus):
            return self.add_nucleus(nucleus)
        return self._add_around(nucleus, spare)

    def add_nucleus_at(self, point: Point, pixels: np.ndarray, spare: np.ndarray | None = None) -> str:
        return self.add_nucleus(self._nucleus_at(point, pixels), spare)

    def add_nucleus(self, drawn: Area, spare: np.ndarray | None = None) -> str:
        """It replaces nuclei that it mostly covers, joins the cell that it lies in, or else is a new cell."""
        nucleus = self._snapped_or_refused(drawn)
        owners = self._owners(nucleus) or self._hosts(nucleus)[:1]
        if not owners:
            return self._add_around(nucleus, spare)
        kept = [lobe for cell in owners for lobe in lobes(cell.nucleus) if not _is_same(lobe, nucleus)]
        whole = union(cell.cell for cell in owners)
        nuclei = union([nucleus, *kept])
        cell = replace(owners[0], cell=whole and union([whole, nuclei]), nucleus=nuclei)
        self._commit([cell], deleted=owners[1:])
        if len(lobes(nuclei)) > max(len(lobes(owners[0].nucleus)), 1):
            return f"Cell {cell.id} now has {len(lobes(nuclei))} nuclei."
        return f"Outlined the nucleus of cell {cell.id}."

    def _nucleus_at(self, point: Point, pixels: np.ndarray) -> Area:
        if not self._cells.window.holds(point[1], point[0]):
            raise CytosegError("That is outside the image.")
        if self._outliner and (found := self._snapped(self._outliner.nucleus_at(point))):
            return found
        top, left = self._cells.window[:2]
        curve = nucleus_around(pixels, point[0] - left, point[1] - top, usual_radius_of(self._cells.nuclei))
        return self._snapped_or_refused(shapely.affinity.translate(curve, left, top))

    def _nucleus_beside(self, point: Point) -> Area | None:
        """The missed nucleus of the cytoplasm under a click, unless a nucleus itself lies there."""
        outliner, spot = self._cell_outliner, shapely.Point(point)
        if outliner is None or not self._cells.window.holds(point[1], point[0]):
            return None
        if outliner.nucleus_at(point) is not None:
            return None
        for nucleus in outliner.nuclei_near(point)[:_NUCLEI_TRIED]:
            bare = CellOutline(0, None, nucleus)
            if not self._owners(nucleus) and outliner.cell_around(bare, self._neighbours(bare)).covers(spot):
                return self._snapped(nucleus)
        return None

    def _owners(self, nucleus: Area) -> list[CellOutline]:
        """The cells that have this very nucleus or else, if it lies in one that has none, that cell."""
        near = self._touching(nucleus)
        owners = [cell for cell in near if any(_is_same(lobe, nucleus) for lobe in lobes(cell.nucleus))]
        return owners or [cell for cell in self._hosts(nucleus) if cell.nucleus is None][:1]

    def _hosts(self, nucleus: Area) -> list[CellOutline]:
        """The cells that a nucleus lies in, the smallest first."""
        hosts = [
            cell for cell in self._touching(nucleus) if shared_area(cell.cell, nucleus) > nucleus.area / 2
        ]
        return sorted(hosts, key=lambda cell: cell.extent.area)

    def _separate(self, cell: CellOutline, lobe: Area, spare: np.ndarray | None) -> str:
        if (rest := without(cell.nucleus, lobe)) is not None:
            return self._add_around(lobe, spare, replace(cell, nucleus=rest))
        whole = None if cell.cell is not None else self._cytoplasm_around(cell, [], spare)
        if whole is None:
            raise CytosegError(f"That is the nucleus of cell {cell.id}, which is outlined already.")
        self._commit([replace(cell, cell=whole)])
        return f"Outlined the cytoplasm of cell {cell.id}."

    def _add_around(self, drawn: Area, spare: np.ndarray | None, giver: CellOutline | None = None) -> str:
        """A new cell. A `giver` is what is left of the cell that had this nucleus."""
        others = [other for other in self._touching(drawn) if giver is None or other.id != giver.id]
        nucleus = without(drawn, union(other.nucleus for other in others)) or drawn
        hosts = [giver] if giver else self._hosts(nucleus)
        cell = CellOutline(self._new_id(), None, nucleus)
        if self._cell_outliner is None and hosts and hosts[0].cell and hosts[0].nucleus:
            host = hosts[0]
            share = self._snapped(nearer_to(host.extent, nucleus, hosts[0].nucleus))
            whole = union([without(share, host.nucleus), nucleus])
            changed = [replace(host, cell=without(host.cell, whole))]
        else:
            whole, changed = self._cytoplasm_around(cell, hosts, spare), []
            if giver is not None:
                bare = replace(giver, cell=None)
                changed = [replace(giver, cell=giver.cell and self._cytoplasm_around(bare, [cell], None))]
        self._commit([replace(cell, cell=whole), *changed])
        return f"Added cell {cell.id}." if giver is None else f"Cell {cell.id} is now apart from {giver.id}."

    def _cytoplasm_around(
        self, bare: CellOutline, yielding: Sequence[CellOutline], spare: np.ndarray | None
    ) -> Area | None:
        """The whole of a cell that is only a nucleus, if it has any cytoplasm."""
        if self._cell_outliner is None:
            found = None if spare is None else free_around(bare.extent, self._cells, spare)
        else:
            fixed = [other for other in self._neighbours(bare) if all(other.id != y.id for y in yielding)]
            found = self._snapped(self._cell_outliner.cell_around(bare, fixed, yielding=yielding))
        return without(found, bare.extent) and union([found, bare.extent])

    def _neighbours(self, cell: CellOutline) -> list[CellOutline]:
        """Those that could sway its outline."""
        assert self._outliner is not None
        reach = self._outliner.reach * self._outliner.factor
        sight = reach if cell.cell is None else (SIGHT - 1) * radius_of(cell.extent)
        near = self._touching(cell.extent.envelope.buffer(sight, join_style="mitre"))
        return [other for other in near if other.id != cell.id]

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
            return self._outline_again(best, area)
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
            marks, window = marks_after(marks, said, radius_of(cell.extent)), self._cells.window
            whole = redrawn(self._cell_outliner, cell, self._neighbours(cell), marks, said, window)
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

    def _outline_again(self, cell: CellOutline, area: Area) -> str:
        self._commit([replace(cell, cell=union([area, cell.nucleus]))])
        return f"Outlined cell {cell.id} again."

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

    def _pixels(self, area: Area | None) -> int:
        return 0 if area is None else int(area_mask(area, Window.of(self._entry.shape))[1].sum())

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
        marks: Mapping[int, tuple[Mark, ...]] | None = None,
        **more: object,
    ) -> None:
        annotation = self._annotation
        if annotation.approved:
            raise CytosegError("This image is approved. Press Reopen to change it.")
        # Traced from their pixels as the model's cells are, so that they are as smooth and have no slivers.
        patches = patches_of([c for c in changed if c.cell or c.nucleus], Window.of(self._entry.shape))
        kept = {cell.id: cell for cell in trace_patches(patches, (0, 0))}
        gone = {cell.id for cell in (*deleted, *changed)} - kept.keys()
        if annotation.follows_model:
            more["cleared"] = (*annotation.cleared, *filter(None, [cleared, *self._vacated(gone, kept)]))
        # An outline that was made in another way owes nothing to earlier drags.
        unmarked = gone | kept.keys()
        self._save(
            cells={i: cell for i, cell in {**annotation.cells, **kept}.items() if i not in gone},
            types={
                i: name for i, name in {**annotation.types, **(types or {})}.items() if name and i not in gone
            },
            verdicts={i: said for i, said in annotation.verdicts.items() if i not in gone},
            marks={i: m for i, m in annotation.marks.items() if i not in unmarked}
            | {i: m for i, m in (marks or {}).items() if m},
            **more,
        )

    def _vacated(self, gone: Iterable[int], kept: Mapping[int, CellOutline]) -> Iterator[Area | None]:
        """Where the model must not find these cells again: at their nuclei, but clear of all others."""
        staying = union(cell.nucleus for cell in kept.values())
        for number in (*gone, *kept):
            if number in self._annotation.cells or number in self._cells.proposed:
                cell = self._cells.outline(number)
                if number in kept:
                    yield self._snapped(without(cell.nucleus, staying))
                elif (core := self._snapped(without(cell.nucleus or cell.extent, staying))) is not None:
                    area = (
                        core.buffer(_CLEARED_MARGIN * radius_of(core), 2).simplify(0.5)
                        if cell.nucleus
                        else core
                    )
                    others = (other.nucleus for other in self._touching(area) if other.id != number)
                    yield without(area, union(others))

    def _save(self, **changes: object) -> None:
        author = self._annotation.author or self._author
        if changes.get("cells", self._annotation.cells) != self._annotation.cells:
            changes["are_patches"] = False  # Whoever mends the cells can tell them apart.
        annotation = replace(self._annotation, author=author, date=now(), **changes)  # type: ignore[arg-type]
        self._entry.change(self._entry.work.with_annotation(annotation))


Correction = Callable[[Editor], str]
