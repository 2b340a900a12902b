"""The longest and shortest diameters, as a calliper measures them (Feret's)."""

import numpy as np

from napari_cytoseg.cells.runs import Runs

_ANGLES = np.radians(np.arange(-90, 90, 2))
_DIRECTIONS = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)]).astype(np.float32)
# An outline runs through the middles of its pixels' outer sides, as in scikit-image.
_PIXEL_WIDTHS = np.abs(_DIRECTIONS).max(1)
_BATCH = 256


def diameters(runs: Runs, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Longest and shortest, in pixels, for each cell number below `count`. NaN where it has no runs."""
    longest, shortest = np.full((2, count), np.nan)
    starts = np.flatnonzero(np.diff(runs.cell, prepend=0, append=0))
    # Measured from each object's own first pixel, so that rounding does not depend on its place.
    origin = np.repeat(starts[:-1], np.diff(starts))
    rows = runs.row - runs.row[origin]
    lefts, rights = (np.array([rows, x - runs.first[origin]], np.float32) for x in (runs.first, runs.last))
    for first in range(0, len(starts) - 1, _BATCH):
        own = starts[first : first + _BATCH + 1]
        part, within = slice(own[0], own[-1]), own[:-1] - own[0]
        # Every direction points to the right, so only a run's right end can lie furthest along it.
        widths = np.maximum.reduceat(rights[:, part].T @ _DIRECTIONS.T, within)
        widths += _PIXEL_WIDTHS - np.minimum.reduceat(lefts[:, part].T @ _DIRECTIONS.T, within)
        longest[runs.cell[own[:-1]]], shortest[runs.cell[own[:-1]]] = widths.max(1), widths.min(1)
    return longest, shortest
