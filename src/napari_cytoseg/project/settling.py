"""The model's cells beside a correction take up what it freed, and let go of what it claimed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import shapely

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.polygons import Area, covered, trace_mask, windows_around
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.gestures import within, without
from napari_cytoseg.project.proposal import Mask, Proposal
from napari_cytoseg.project.reshaping import change_at, filled, widened, without_slivers
from napari_cytoseg.segmentation.geodesic import joined_to

# In longest sides of a cell's box: how far from that box it sees, and how far others feel it.
_SEES, _FELT = 1.0, 0.25
_MARGIN = 3
_LARGE_SHARE = 0.35


def _grown_boxes(bounds: np.ndarray, by: float) -> np.ndarray:
    sides = (bounds[:, 2:] - bounds[:, :2]).max(axis=1, keepdims=True)
    return shapely.box(*(bounds + by * sides * (-1, -1, 1, 1)).T)


class Settling:
    """`gone` are the proposed cells that gave way, and `nuclei` the nuclei that the others still have.

    A cell's new mask depends only on the proposal and on the corrections in its sight, never on their
    order, so it is remembered until one of those changes.
    """

    def __init__(
        self, proposal: Proposal, annotation: Annotation, gone: Collection[int], nuclei: np.ndarray
    ) -> None:
        self._proposal, self._annotation, self._gone, self._nuclei = proposal, annotation, gone, nuclei
        self._own = list(annotation.cells.values())

    def masks(self, rows: np.ndarray, by_hand: np.ndarray) -> dict[int, Mask]:
        """Of those that change, among these rows of the proposal. `by_hand` is where the own cells are."""
        proposal, annotation = self._proposal, self._annotation
        gone = np.flatnonzero(np.isin(proposal.ids, list(self._gone)))
        areas = [*annotation.cleared, *annotation.ignored]
        bounds = shapely.bounds(np.array([*(cell.extent for cell in self._own), *areas], object))
        tree = shapely.STRtree(_grown_boxes(np.vstack([bounds.reshape(-1, 4), proposal.bounds[gone]]), _FELT))
        causes = [*self._own, *areas]
        names = np.array([*map(id, causes), *proposal.ids[gone]], np.int64)
        viewers, seen = tree.query(_grown_boxes(proposal.bounds[rows], _SEES))
        known, stale = dict(proposal.settled), {}
        groups = np.split(seen, np.searchsorted(viewers, np.arange(1, len(rows))))
        for row, group in zip(rows.tolist(), groups, strict=False):
            cell, key = int(proposal.ids[row]), np.sort(names[group]).tobytes()
            if known.get(cell, (None,))[0] != key:
                stale[cell] = row
                # The causes are kept alive, since the key holds their addresses.
                known[cell] = key, causes, None
        for cell, mask in self._changed(stale, by_hand).items():
            known[cell] = *known[cell][:2], mask
        proposal.settled.update((cell, known[cell]) for cell in stale)
        return {cell: mask for cell in proposal.ids[rows].tolist() if (mask := known[cell][2])}

    def _changed(self, rows: Mapping[int, int], by_hand: np.ndarray) -> dict[int, Mask]:
        if not rows:
            return {}
        proposal, whole = self._proposal, Window.of(by_hand.shape)
        vacated, ignored = np.zeros(whole.shape, bool), covered(self._annotation.ignored, proposal.window)
        for window, mask in map(proposal.whole, self._gone):
            vacated[window.slices] |= mask
        taken = by_hand > vacated

        def situation(cell: int, window: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
            """The cell, what was freed around it, what was claimed of it, and its radius."""
            (own, mask), at, old = proposal.whole(cell), window.slices, np.zeros(window.shape, bool)
            old[own.within(window)] = mask
            radius = float(np.sqrt(np.count_nonzero(mask) / np.pi))
            freed, claimed = vacated[at] & ~by_hand[at] & ~ignored[at], taken[at]
            return old, without_slivers(freed, radius), without_slivers(claimed & old, radius), radius

        def is_disturbed(cell: int) -> bool:
            old, freed, claimed, _ = situation(cell, proposal.whole(cell)[0].grown(_MARGIN).overlap(whole))
            return bool(claimed.any() or (freed & widened(old, _MARGIN)).any())

        disturbed, masks = list(filter(is_disturbed, rows)), {}
        guesses = self._guesses(disturbed, [rows[cell] for cell in disturbed], taken) if disturbed else []
        for cell, guess in zip(disturbed, guesses, strict=True):
            own, guessed = proposal.whole(cell)[0], windows_around([guess], proposal.window)[0]
            corners = np.array([(w[:2], np.add(w[:2], w.shape)) for w in (own, guessed)]).reshape(4, 2)
            window = Window(*corners.min(axis=0).tolist(), *np.ptp(corners, axis=0).tolist())
            window = window.grown(_MARGIN).overlap(whole)
            (old, freed, claimed, radius), at = situation(cell, window), window.slices
            new, stained = covered([guess], window.moved(*proposal.window[:2])), proposal.cells[at] > 0
            nucleus = (proposal.cells[at] == cell) & (self._nuclei[at] > 0)
            gain = change_at(freed, new & ~old & stained & ~ignored[at], radius)
            loss = change_at(claimed, old & ~new & by_hand[at] & ~nucleus, radius)
            mask = (old | gain) & ~loss
            mask = joined_to(nucleus if nucleus.any() else old, mask | (filled(mask) & vacated[at]))
            if mask.any() and not np.array_equal(mask, old):
                masks[cell] = window, mask
        return masks

    def _guesses(self, cells: Sequence[int], rows: Sequence[int], taken: np.ndarray) -> list[Area]:
        """The outlines that these cells would have now. `taken` is what corrections have newly claimed."""
        proposal = self._proposal
        if proposal.outliner is None:
            return [self._hull(cell, taken) for cell in cells]
        views = _grown_boxes(proposal.bounds[list(rows)], _SEES + _FELT)
        near = sorted(set(proposal.ids[proposal.tree.query(views)[1]].tolist()).difference(self._gone, cells))
        own = np.unique(shapely.STRtree([cell.extent for cell in self._own]).query(views)[1])
        moving, still = ([self._as_left(cell, taken) for cell in some] for some in (cells, near))
        return proposal.outliner.settled(moving, [*still, *(self._own[i] for i in own)])

    def _as_left(self, number: int, taken: np.ndarray) -> CellOutline:
        """Without the nuclei that it lost, or a large part that was taken: one look could not shed that."""
        proposal, box = self._proposal, self._proposal.proposed[number]
        window, mask = proposal.whole(number)
        is_bitten = np.count_nonzero(mask & taken[window.slices]) > _LARGE_SHARE * np.count_nonzero(mask)
        lost = (proposal.nuclei[box] != self._nuclei[box]) & (proposal.cells[box] == number)
        if not (is_bitten or lost.any()):
            return proposal.sketch(number)
        cell = proposal.outline(number)
        if is_bitten:
            cell = replace(cell, cell=within(cell.extent, self._hull(number, taken)) or cell.cell)
        if lost.any():
            area = trace_mask(lost, Window.around(box).moved(*proposal.window[:2])[:2])
            cell = replace(cell, cell=cell.extent, nucleus=without(cell.nucleus, area))
        return cell

    def _hull(self, cell: int, taken: np.ndarray) -> Area:
        """What was left to a cell, made convex so that it has no bite."""
        window, mask = self._proposal.whole(cell)
        rest = without_slivers(mask & ~taken[window.slices], np.sqrt(np.count_nonzero(mask) / np.pi))
        rest |= (self._proposal.cells[window.slices] == cell) & (self._nuclei[window.slices] > 0)
        area = trace_mask(rest if rest.any() else mask, window.moved(*self._proposal.window[:2])[:2])
        assert area is not None
        return area.convex_hull
