"""Which neighbouring nuclei are lobes, or the several nuclei, of one cell."""

import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.labels import find_root, label_moments, renumbered

# The border between two parts, in diameters of the smaller: 0.55 in a honeycomb, 1.41 in a halved disc.
_LEAST_BORDER, _BORDER_IN_ONE_ROUND_CELL = 0.75, 1.25
# Together, in areas of one nucleus: lobes add up to one, and only a round cell is taken to have two.
_LOBES_AREA, _TWO_NUCLEI_AREA = 1.25, 2.0
BETWEEN_LOBES_RADII = 0.35
"""The border between two lobes passes at least this near to them."""


@kernel
def _border_pixels(cells: np.ndarray, count: int) -> np.ndarray:
    """A row for each pixel beside another cell: the pair of cells as one number, y and x."""
    rows = [(count, 0, 0)]
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            a = cells[y, x]
            for b in (cells[y, max(x - 1, 0)], cells[max(y - 1, 0), x]):
                if b != a and a and b:
                    rows.append((min(a, b) * count + max(a, b), y, x))
    return np.array(rows)[1:]


def join_lobes(cells: np.ndarray, nuclei: np.ndarray, beside_nuclei: np.ndarray, radius: float) -> np.ndarray:
    """`cells` bear their nuclei's numbers. Numbers stay consecutive."""
    count = int(nuclei.max()) + 1
    rows = _border_pixels(cells, count)
    if len(rows) == 0:
        return cells
    pair_of, ys, xs = rows[np.argsort(rows[:, 0])].T
    codes, starts = np.unique(pair_of, return_index=True)
    pairs = np.stack(np.divmod(codes, count), axis=1)
    spans = np.hypot(*(np.maximum.reduceat(v, starts) - np.minimum.reduceat(v, starts) for v in (ys, xs)))
    are_near = np.logical_or.reduceat(beside_nuclei[ys, xs], starts)
    areas, nucleus_areas = (label_moments(labels, count - 1)[:, 0] for labels in (cells, nuclei))
    borders = spans / np.sqrt(4 / np.pi * areas[pairs].min(axis=1))
    likely = np.flatnonzero((borders >= _LEAST_BORDER) & are_near)
    parents = np.arange(count, dtype=np.int32)
    for pair in likely[np.argsort(-borders[likely], kind="stable")].tolist():
        a, b = sorted(find_root(parents, cell) for cell in pairs[pair].tolist())
        most = _TWO_NUCLEI_AREA if borders[pair] >= _BORDER_IN_ONE_ROUND_CELL else _LOBES_AREA
        if a != b and nucleus_areas[a] + nucleus_areas[b] <= most * np.pi * radius**2:
            parents[b] = a
            nucleus_areas[a] += nucleus_areas[b]
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return renumbered(cells, np.unique(parents, return_inverse=True)[1])
