"""Optical density in each cell's cytoplasm and nucleus, and the texture of its chromatin."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.core.threads import kernel, subkernel
from napari_cytoseg.imaging.glass import density_table

# The nucleus's blurred edge would pass for one wide clump.
_RIM = 2
_ROUNDING = 1e-7


class Densities(NamedTuple):
    """One value or row for each cell number from 0 up. NaN where a cell lacks the part."""

    cytoplasm: np.ndarray
    """The mean in R, G and B, of the part that no other cell shares."""
    nucleus: np.ndarray
    shared: np.ndarray
    """How many of its pixels lie in other cells too."""
    sd: np.ndarray
    contrast: np.ndarray
    coarseness: np.ndarray
    """π times the standard deviation over the root mean square gradient, which is the width of a stripe."""


@subkernel
def _density(image: np.ndarray, table: np.ndarray, y: int, x: int) -> float:
    return (table[image[y, x, 0], 0] + table[image[y, x, 1], 1] + table[image[y, x, 2], 2]) / 3


@kernel
def _sum(
    image: np.ndarray,
    table: np.ndarray,
    cells: np.ndarray,
    nuclei: np.ndarray,
    shared: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The columns are named where `measure_densities` unpacks them."""
    height, width = cells.shape
    for y in range(height):
        for x in range(width):
            cell, own = cells[y, x], nuclei[y, x]
            if cell <= 0:
                continue
            if shared[y, x]:
                sums[cell, 15] += 1
                if own == 0:
                    continue
            for channel in range(3):
                sums[cell, channel + (3 if own else 0)] += table[image[y, x, channel], channel]
            if own == 0:
                sums[cell, 14] += 1
                continue
            density, gradient = _density(image, table, y, x), 0.0
            sums[cell, 6] += 1
            sums[cell, 7] += density * density
            for v, u in ((y - 1, x), (y, x - 1)):
                if min(v, u) >= 0 and nuclei[v, u] == own:
                    step = density - _density(image, table, v, u)
                    gradient += step * step
                    sums[cell, 8] += abs(step)
                    sums[cell, 9] += 1
            if (
                _RIM <= y < height - _RIM
                and _RIM <= x < width - _RIM
                and nuclei[y - _RIM, x] == nuclei[y + _RIM, x] == own
                and nuclei[y, x - _RIM] == nuclei[y, x + _RIM] == own
            ):
                sums[cell, 10] += 1
                sums[cell, 11] += density
                sums[cell, 12] += density * density
                sums[cell, 13] += gradient


def measure_densities(
    image: np.ndarray,
    glass: np.ndarray,
    cells: np.ndarray,
    nuclei: np.ndarray,
    shared: np.ndarray,
    count: int,
) -> Densities:
    """Chromatin that is quite even has a coarseness of 0."""
    _sum(image, density_table(glass), cells, nuclei, shared, sums := np.zeros((count, 16)))
    area, squares, steps, pairs, core, core_sum, core_squares, gradients, alone, overlapped = sums[:, 6:].T
    with np.errstate(invalid="ignore", divide="ignore"):
        cytoplasm, nucleus = sums[:, :3] / alone[:, None], sums[:, 3:6] / area[:, None]
        sd = np.sqrt(np.maximum(squares / area - nucleus.mean(1) ** 2, 0))
        variation = np.maximum(core_squares - core_sum**2 / core, 0)
        coarseness = np.pi * np.sqrt(variation / np.where(gradients > _ROUNDING, gradients, np.inf))
        return Densities(cytoplasm, nucleus, overlapped, sd, steps / pairs, coarseness)
