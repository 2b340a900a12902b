"""Which neighbouring nuclei are lobes, or the several nuclei, of one cell."""

import numpy as np

from napari_cytoseg.imaging.splitting import find_root
from napari_cytoseg.threads import kernel

# The border between the parts of one round cell is at least this long, in diameters of the smaller part.
# Between cells that only touch it is shorter: 0.55 in a honeycomb.
_LEAST_BORDER = 0.85
_WIDEST_GAP_RADII = 0.7
_MOST_NUCLEUS_AREAS = 2.0


@kernel
def _borders(cells: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """A row for each pair of neighbouring pixels of two cells: both cells, direction, and distance."""
    rows = [(0.0, 0.0, 0.0, 0.0)]
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            a = cells[y, x]
            for down in range(2 if a else 0):
                b = cells[max(y - down, 0), max(x - 1 + down, 0)]
                if b and b != a:
                    rows.append((1.0 * min(a, b), 1.0 * max(a, b), 1.0 * down, 1.0 * distance[y, x]))
    return np.array(rows)[1:]


def join_lobes(cells: np.ndarray, nuclei: np.ndarray, distance: np.ndarray, radius: float) -> np.ndarray:
    """`cells` bear their nuclei's numbers, and `distance` is to the nearest nucleus. Numbers stay consecutive."""
    count = int(nuclei.max()) + 1
    first, second, down, gap = _borders(cells, distance).T
    pairs, pair_of = np.unique(first.astype(np.int64) * count + second.astype(np.int64), return_inverse=True)
    lengths = np.hypot(np.bincount(pair_of, down), np.bincount(pair_of, 1 - down))
    gaps = np.full(len(pairs), np.inf)
    np.minimum.at(gaps, pair_of, 2 * gap)
    pairs = np.stack(np.divmod(pairs, count), axis=1)
    areas, nucleus_areas = (np.bincount(labels.ravel(), minlength=count) for labels in (cells, nuclei))
    borders = lengths / np.sqrt(4 / np.pi * areas[pairs].min(axis=1))
    likely = np.flatnonzero((borders >= _LEAST_BORDER) & (gaps <= _WIDEST_GAP_RADII * radius))
    if len(likely) == 0:
        return cells
    parents = np.arange(count, dtype=np.int32)
    for pair in pairs[likely[np.argsort(-borders[likely], kind="stable")]].tolist():
        a, b = sorted(find_root(parents, cell) for cell in pair)
        if a != b and nucleus_areas[a] + nucleus_areas[b] <= _MOST_NUCLEUS_AREAS * np.pi * radius**2:
            parents[b] = a
            nucleus_areas[a] += nucleus_areas[b]
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1].astype(np.int32).take(cells)
