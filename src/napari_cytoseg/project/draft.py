"""What every correction needs: finding the cells on show, and putting changed ones in their place."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import shapely
import shapely.affinity

from napari_cytoseg.cells.annotation import Mark, now
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.overlaps import patches_of, trace_patches
from napari_cytoseg.cells.polygons import Area, area_mask, trace_mask
from napari_cytoseg.core.classes import CYTOPLASM
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.gestures import (
    Point,
    shared_area,
    union,
    without,
)
from napari_cytoseg.project.reshaping import radius_of
from napari_cytoseg.segmentation.shapes.outliner import SIGHT, Outliner

_CLICK_TOLERANCE = 2.0
# In its radii: how far around a deleted nucleus the model may not find it again.
_CLEARED_MARGIN = 0.5


class Draft:
    """One correction to the cells on show, which becomes one step of undo.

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

    def _touching(self, area: Area) -> list[CellOutline]:
        own = list(self._annotation.cells.values())
        meets = shapely.intersects([cell.extent for cell in own], area)
        proposed = map(self._cells.outline, self._cells.proposed_under(area))
        return [*(cell for cell, met in zip(own, meets, strict=True) if met), *proposed]

    def _inside(self, region: Area) -> list[CellOutline]:
        cores = ((cell, cell.nucleus or cell.extent) for cell in self._touching(region))
        return [cell for cell, core in cores if shared_area(core, region) > core.area / 2]

    def _neighbours(self, cell: CellOutline) -> list[CellOutline]:
        """Those that could sway its outline."""
        assert self._outliner is not None
        reach = self._outliner.reach * self._outliner.factor
        sight = reach if cell.cell is None else (SIGHT - 1) * radius_of(cell.extent)
        near = self._touching(cell.extent.envelope.buffer(sight, join_style="mitre"))
        return [other for other in near if other.id != cell.id]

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

    def _outline_again(self, cell: CellOutline, area: Area) -> str:
        self._commit([replace(cell, cell=union([area, cell.nucleus]))])
        return f"Outlined cell {cell.id} again."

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
