"""Corrections that add a missed cell or nucleus, by a click or by drawing round it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
import shapely.affinity

from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.polygons import Area
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.project.click import free_around, nucleus_around, usual_radius_of
from napari_cytoseg.project.draft import Draft
from napari_cytoseg.project.gestures import (
    Point,
    lobes,
    nearer_to,
    shared_area,
    union,
    without,
)

_NUCLEI_TRIED = 3


def _is_same(one: Area, other: Area) -> bool:
    return shared_area(one, other) > min(one.area, other.area) / 2


class Adding(Draft):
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
