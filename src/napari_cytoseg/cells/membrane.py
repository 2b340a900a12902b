"""How irregular the nuclear membrane is."""

import numpy as np

from napari_cytoseg.cells.runs import Runs


def irregularity(runs: Runs, count: int) -> np.ndarray:
    """The share of each object outside the ellipse with its area, centre, direction and elongation.

    Unlike circularity, it is near 0 for every smooth oval, and hardly depends on the size of the pixels.
    """
    length, middle, own = runs.length, (runs.first + runs.last) / 2, runs.cell
    area = runs.sums(length, count)
    area[area == 0] = np.nan

    def mean(values: np.ndarray) -> np.ndarray:
        return (runs.sums(length * values, count) / area)[own]

    y, x = runs.row - mean(runs.row), middle - mean(middle)
    yy, xx, xy = mean(y * y) + 1 / 12, mean(x * x + length**2 / 12), mean(x * y)
    spread = np.sqrt(yy * xx - xy * xy)
    # Where each run's row crosses the ellipse.
    centre = y * xy / yy
    half = spread * np.sqrt(np.maximum(area[own] / (np.pi * spread) - y * y / yy, 0) / yy)
    shared = np.minimum(x + length / 2, centre + half) - np.maximum(x - length / 2, centre - half)
    return 1 - runs.sums(np.maximum(shared, 0), count) / area
