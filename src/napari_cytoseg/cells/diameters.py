"""The longest and shortest diameters, as a calliper measures them (Feret's)."""

import numpy as np

from napari_cytoseg.cells.runs import Runs
from napari_cytoseg.core.threads import kernel

_ANGLES = np.radians(np.arange(-90, 90, 2))
_DOWN, _ACROSS = np.sin(_ANGLES).astype(np.float32), np.cos(_ANGLES).astype(np.float32)
# An outline runs through the middles of its pixels' outer sides, as in scikit-image.
_PIXEL_WIDTHS = np.maximum(np.abs(_DOWN), _ACROSS)


@kernel
def _project(owners: np.ndarray, points: np.ndarray, sign: np.float32, furthest: np.ndarray) -> None:
    """How far each owner's (y, x) points reach along every direction or, with a negative sign, against it."""
    for i in range(len(owners)):
        y, x, row = sign * points[0, i], sign * points[1, i], furthest[owners[i]]
        for k in range(len(_DOWN)):
            row[k] = max(row[k], y * _DOWN[k] + x * _ACROSS[k])


def diameters(runs: Runs, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Longest and shortest, in pixels, for each cell number below `count`. NaN where it has no runs."""
    longest, shortest = np.full((2, count), np.nan)
    starts = np.flatnonzero(np.diff(runs.cell, prepend=0))
    owners = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(runs.cell)))
    # Measured from each object's own first pixel, so that rounding does not depend on its place.
    rows, origins = runs.row - runs.row[starts][owners], runs.first[starts][owners]
    reaches = np.zeros((2, len(starts), len(_ANGLES)), np.float32)
    # Every direction points to the right, so only a run's right end can lie furthest along it.
    for ends, sign, furthest in zip((runs.last, runs.first), (1, -1), reaches, strict=True):
        _project(owners, np.array([rows, ends - origins], np.float32), np.float32(sign), furthest)
    widths = reaches[0] + reaches[1] + _PIXEL_WIDTHS
    longest[runs.cell[starts]], shortest[runs.cell[starts]] = widths.max(1), widths.min(1)
    return longest, shortest
