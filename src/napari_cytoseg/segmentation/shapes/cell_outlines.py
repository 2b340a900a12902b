"""Each nucleus's own cell, from two small networks that have seen only drawn cells.

The first looks far around a nucleus and guesses its cell. The second looks closely at that guess, beside
those of the neighbours, and mends it. Both also say which nuclei share a cell, and which are no cell at all.
"""

from typing import NamedTuple, Self

import numpy as np

from napari_cytoseg.core.threads import in_bands
from napari_cytoseg.imaging.labels import label_moments
from napari_cytoseg.segmentation.shapes.fitted import CELLS
from napari_cytoseg.segmentation.shapes.networks import Name, run_network
from napari_cytoseg.segmentation.shapes.polar import PolarGrid, PolarViews, Scene, hint_plane
from napari_cytoseg.segmentation.shapes.polar_planes import HINT
from napari_cytoseg.segmentation.shapes.stars import RAYS, Stars, directions, snapped

GRIDS: dict[Name, PolarGrid] = {"wide": PolarGrid(32, 24, 1 / 24, 1), "close": PolarGrid(RAYS, 32, 0.25, 2.5)}
SURE = 6.0
"""The log-odds of a cell that a person vouches for."""
NO_HINTS = np.empty((0, 4))

_CELLS_A_BATCH = 8
_FIRST_GUESS_REACHES, _FIRST_ODDS = 0.25, 3


class CellShapes(NamedTuple):
    cell_of: np.ndarray
    """The cell, from 1, of each nucleus, from 0. It is 0 for what is no cell."""
    stars: Stars
    logits: np.ndarray
    """That each is a cell."""
    fits: np.ndarray
    """The IoU that each outline is expected to have with the true one."""

    @classmethod
    def first_guess(cls, nuclei: np.ndarray, reach: float) -> Self:
        """A circle around each numbered nucleus."""
        area, y, x = label_moments(nuclei, int(nuclei.max()))[1:].T
        stars = cls.circles(np.stack([x / area, y / area], axis=1), reach)
        logits = np.full(len(area), _FIRST_ODDS, np.float32)
        return cls(np.arange(len(area) + 1, dtype=np.int32), stars, logits, np.zeros_like(logits))

    @staticmethod
    def circles(centers: np.ndarray, reach: float) -> Stars:
        """What the first network starts from."""
        radii = np.full((len(centers), RAYS), _FIRST_GUESS_REACHES * reach, np.float32)
        return Stars(snapped(centers), radii)

    @property
    def beliefs(self) -> np.ndarray:
        return _chance(self.logits)


def _chance(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def look(
    scene: Scene,
    shapes: CellShapes,
    name: Name,
    cells: np.ndarray,
    reach: float,
    hints: np.ndarray = NO_HINTS,
) -> tuple[CellShapes, np.ndarray]:
    """New shapes for these `cells`, and rows of two cells with the chance that they are one.

    A row of `hints` is a cell, a point (x, y), and 1 if the point is that cell's or -1 if it is not.
    """
    if len(cells) == 0:
        return shapes, np.empty((0, 3))
    grid, stars, beliefs = GRIDS[name], shapes.stars.take(cells), shapes.beliefs
    stars = stars.recentered() if name == "close" else stars
    scales = stars.sizes() if name == "close" else np.full(len(cells), reach)
    rays, radii = directions(grid.rays), grid.radii(scales)
    views = PolarViews(scene, shapes.cell_of, shapes.stars, beliefs, cells, stars.centers, rays, radii)
    hinted = np.searchsorted(cells, hints[:, 0])
    offsets = hints[:, 1:3] - stars.centers[hinted]

    def batch(start: int, stop: int) -> tuple[np.ndarray, ...]:
        planes, owners = views.planes(start, stop)
        for i in np.flatnonzero((start <= hinted) & (hinted < stop)):
            bump = hints[i, 3] * hint_plane(offsets[i], rays, radii[hinted[i]], scales[hinted[i]])
            plane = planes[hinted[i] - start, HINT]
            plane[:] = np.where(np.abs(bump) > np.abs(plane), bump, plane)
        maps, verdicts = run_network(name, planes)
        owners = owners.reshape(stop - start, -1)
        view, point = np.divmod(np.flatnonzero(owners > 0), owners.shape[1])
        votes = maps.reshape(stop - start, 2, -1)[view, 1, point]
        return np.einsum("nij->ni", maps[:, 0]), verdicts, start + view, owners[view, point], votes

    answers = in_bands(batch, len(cells), _CELLS_A_BATCH)
    rings, verdicts, seeing, seen, votes = map(np.concatenate, zip(*answers, strict=True))
    others = cells[seeing] != seen - 1
    found = Stars(
        stars.centers, np.minimum(radii[:, :1] * np.exp(np.float32(grid.step) * (rings - 0.5)), reach)
    )
    found = found.recentered() if name == "wide" else found.obeying(hinted, offsets, hints[:, 3] > 0)
    logits, fits = shapes.logits.copy(), shapes.fits.copy()
    logits[cells] = np.where(logits[cells] >= SURE, SURE, verdicts[:, 0].clip(max=SURE - 1))
    fits[cells] = _chance(verdicts[:, 1])
    new = CellShapes(shapes.cell_of, shapes.stars.replacing(cells, found), logits, fits)
    return new, _chances_of_pairs(cells[seeing[others]], seen[others] - 1, votes[others], beliefs)


def _chances_of_pairs(
    firsts: np.ndarray, seconds: np.ndarray, votes: np.ndarray, beliefs: np.ndarray
) -> np.ndarray:
    """Each cell votes at every point where it sees another's nucleus."""
    count, weights = len(beliefs), beliefs[firsts]
    codes, pair = np.unique(
        np.minimum(firsts, seconds) * count + np.maximum(firsts, seconds), return_inverse=True
    )
    chances = np.bincount(pair, votes * weights) / (np.bincount(pair, weights) + 0.5)
    return np.column_stack([*np.divmod(codes, count), chances])


def _settled(shapes: CellShapes, pairs: np.ndarray, least_odds: float, least_chance: float) -> CellShapes:
    """Without the unlikely cells, and with each likely pair as one, whose surer outline stands for both."""
    groups = np.arange(len(shapes.logits))
    first, second = pairs[pairs[:, 2] > least_chance, :2].astype(int).T
    while (groups[first] != groups[second]).any():
        for side in (first, second):
            np.minimum.at(groups, side, np.minimum(groups[first], groups[second]))
    order = np.argsort(-shapes.beliefs * shapes.fits, kind="stable")
    leaders = order[np.unique(groups[order], return_index=True)[1]]
    groups, logits = np.unique(groups, return_inverse=True)[1], np.full(len(leaders), -np.inf, np.float32)
    np.maximum.at(logits, groups, shapes.logits)
    kept = logits > least_odds
    numbers = np.append(0, (np.cumsum(kept) * kept)[groups]).astype(np.int32)
    return CellShapes(
        numbers[shapes.cell_of], shapes.stars.take(leaders[kept]), logits[kept], shapes.fits[leaders[kept]]
    )


def guess_cells(scene: Scene, shapes: CellShapes, reach: float, join: bool = True) -> CellShapes:
    """The first look, from the `first_guess`. No outline reaches further than `reach` pixels."""
    looked = look(scene, shapes, "wide", np.arange(len(shapes.logits)), reach)
    return _settled(*looked, CELLS.least_first_odds, CELLS.least_first_chance if join else 1)


def mend_cells(scene: Scene, shapes: CellShapes, reach: float, join: bool = True) -> CellShapes:
    """The second look."""
    looked = look(scene, shapes, "close", np.arange(len(shapes.logits)), reach)
    return _settled(*looked, CELLS.least_odds, CELLS.least_chance if join else 1)
