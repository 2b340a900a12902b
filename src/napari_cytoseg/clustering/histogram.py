"""The 2-D histogram of a colour plane, its smoothing and its peaks (Schmid and Fischer, section 2.3)."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_cytoseg.clustering.filters import closed, opened
from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.labels import find_root

BINS = 256
# Finer bins would only resolve the rounding of 8-bit colours, and find clusters in a flat image's noise.
_NARROWEST_BIN = 0.5
# A summit is part of a higher one unless the pass between them is below this fraction of its height.
_HIGHEST_PASS = 0.9


@dataclass(frozen=True)
class Histogram:
    """Square bins, at most `BINS` along each axis, that just cover the colours."""

    counts: np.ndarray  # indexed by the first component's bin, then the second's
    origin: np.ndarray  # the lower corner of bin (0, 0)
    bin_width: float
    points: np.ndarray  # (2, occupied bins): the mean colour in each, in the order of counts.nonzero()
    weights: np.ndarray  # the pixels in each occupied bin


@kernel
def _tally(samples: np.ndarray, origin: np.ndarray, scale: np.float32, rows: int, columns: int) -> np.ndarray:
    """Each bin's count, and the sums of its samples' two components."""
    sums = np.zeros((rows * columns, 3))
    for k in range(samples.shape[1]):
        x, y = samples[0, k], samples[1, k]
        row, column = int((x - origin[0]) * scale), int((y - origin[1]) * scale)
        index = np.uint32(min(row, rows - 1) * columns + min(column, columns - 1))
        sums[index, 0] += 1
        sums[index, 1] += x
        sums[index, 2] += y
    return sums


def count_colors(samples: np.ndarray) -> Histogram:
    """The histogram of (2, N) samples. Bins are square, so an axis that holds only noise stays narrow."""
    origin = samples.min(axis=1)
    extent = samples.max(axis=1) - origin
    width = max(float(extent.max()) / BINS, _NARROWEST_BIN)
    rows, columns = np.minimum((extent / width).astype(int) + 1, BINS)
    sums = _tally(samples, origin, np.float32(1 / width), rows, columns)
    weights, *totals = sums[np.flatnonzero(sums[:, 0])].T.copy()
    counts = sums[:, 0].reshape(rows, columns).astype(np.float32)
    return Histogram(counts, origin, width, np.array(totals) / weights, weights)


def smooth_counts(counts: np.ndarray, closing: int, opening: int, blur: float) -> np.ndarray:
    """Closing, then opening, with flat discs of these diameters. Peaks come out as plateaus."""
    if blur > 0:
        counts = cv2.GaussianBlur(counts, (0, 0), blur, borderType=cv2.BORDER_CONSTANT)
    filled = closed(counts, closing)
    levelled = opened(filled, opening)
    # A flat colour is an island narrower than the disc, however many pixels have it. It must not vanish.
    number, islands = cv2.connectedComponents((filled > 0).view(np.uint8))
    survives = np.bincount(islands[levelled > 0], minlength=number) > 0
    return np.where(survives[islands], levelled, filled)


@kernel
def _flood(
    heights: np.ndarray, order: np.ndarray, mass: np.ndarray, columns: int, least: float
) -> np.ndarray:
    """Lower a water level through the bins in `order`, and give each bin's summit, or -1 if it is empty.

    Where two hills meet, the lower is absorbed unless it stands clear and holds `least` pixels. `mass`
    starts as each bin's count and ends as each summit's.
    """
    parent = np.full(len(heights), -1)
    rows = len(heights) // columns
    for index in order:
        row, column = divmod(index, columns)
        parent[index] = index
        for near_row in range(max(row - 1, 0), min(row + 2, rows)):
            for near_column in range(max(column - 1, 0), min(column + 2, columns)):
                if parent[near_row * columns + near_column] < 0:
                    continue
                low, high = find_root(parent, index), find_root(parent, near_row * columns + near_column)
                if heights[low] > heights[high]:
                    low, high = high, low
                if low != high and (mass[low] < least or heights[index] > _HIGHEST_PASS * heights[low]):
                    parent[low] = high
                    mass[high] += mass[low]
    for index in order:
        parent[index] = find_root(parent, index)
    return parent


def find_peaks(histogram: Histogram, smoothed: np.ndarray, least_share: float) -> np.ndarray:
    """The dominant peaks as (peaks, 2) colours, the one with most pixels first. There is always one."""
    heights, mass = smoothed.ravel(), histogram.counts.astype(np.float64).ravel()
    filled = np.flatnonzero(heights)
    order = filled[np.argsort(-heights[filled], kind="stable")]
    least = least_share * histogram.weights.sum()
    summit_of = _flood(heights, order, mass, smoothed.shape[1], least)

    summits = order[summit_of[order] == order]
    summits = summits[np.argsort(-mass[summits], kind="stable")]
    occupied = np.flatnonzero(histogram.counts)
    peaks = []
    for summit in summits[: max(np.count_nonzero(mass[summits] >= least), 1)]:
        hill = summit_of[occupied] == summit
        if hill.any():
            plateau = hill & (heights[occupied] == heights[occupied[hill]].max())
            peaks.append(np.average(histogram.points[:, plateau], axis=1, weights=histogram.weights[plateau]))
    return np.array(peaks or [np.average(histogram.points, axis=1, weights=histogram.weights)])
