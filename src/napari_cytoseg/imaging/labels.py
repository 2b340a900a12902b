"""Quick passes over label images, which release the GIL."""

import cv2
import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.core.window import Box


def connected(mask: np.ndarray) -> np.ndarray:
    """A number for each part. Pixels that touch at a corner are connected."""
    return cv2.connectedComponents(np.ascontiguousarray(mask).view(np.uint8))[1]


@kernel
def label_bounds(labels: np.ndarray, highest: int) -> np.ndarray:
    """Top, bottom, left and right for each number up to `highest`, all 0 where it is absent."""
    bounds = np.zeros((highest + 1, 4), np.int32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            n = labels[y, x]
            if n > 0:
                if bounds[n, 1] == 0:
                    bounds[n, 0], bounds[n, 2] = y, x
                bounds[n, 1] = y + 1
                bounds[n, 2], bounds[n, 3] = min(bounds[n, 2], x), max(bounds[n, 3], x + 1)
    return bounds


def boxes_of(labels: np.ndarray) -> dict[int, Box]:
    """SciPy's `find_objects` holds the GIL, and with it the window, for as long as it runs."""
    bounds = enumerate(label_bounds(labels, int(labels.max())).tolist())
    return {n: (slice(top, bottom), slice(left, right)) for n, (top, bottom, left, right) in bounds if bottom}


@kernel
def looked_up(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`table[labels]`, for which NumPy first widens every label to 64 bits."""
    values = np.empty(labels.shape, table.dtype)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            values[y, x] = table[np.uint32(labels[y, x])]
    return values


def renumbered(labels: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    return looked_up(numbers.astype(np.int32, copy=False), labels)


def consecutive(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The objects numbered 1, 2, 3… in their order, and the old number of each, after a 0 for the ground."""
    inside = labels > 0
    values = labels[inside]
    # Runs of equal pixels are far quicker to sort.
    starts = np.flatnonzero(np.diff(values, prepend=0))
    numbers, runs = np.unique(values[starts], return_inverse=True)
    in_order = np.zeros(labels.shape, np.int32)
    in_order[inside] = np.repeat(runs + 1, np.diff(starts, append=len(values)))
    return in_order, np.append(0, numbers).astype(np.int64)


def on_labels(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The value of each label, from 1, on its pixels, and 0 elsewhere."""
    return looked_up(np.concatenate([np.zeros(1, values.dtype), values]), labels)


@kernel
def label_moments(labels: np.ndarray, highest: int) -> np.ndarray:
    """The area and the sums of y and of x, for each number up to `highest`."""
    sums = np.zeros((highest + 1, 3))
    for y in range(labels.shape[0]):
        start = 0
        for x in range(1, labels.shape[1] + 1):
            if x == labels.shape[1] or labels[y, x] != labels[y, x - 1]:
                n, length = labels[y, x - 1], x - start
                sums[n, 0] += length
                sums[n, 1] += length * y
                sums[n, 2] += length * (start + x - 1) / 2
                start = x
    return sums


@kernel
def label_means(labels: np.ndarray, highest: int, others: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each number from 1, the mean over its pixels of `values[others]`."""
    sums = np.zeros((highest + 1, 2))
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x]:
                sums[np.uint32(labels[y, x]), 0] += values[np.uint32(others[y, x])]
                sums[np.uint32(labels[y, x]), 1] += 1
    return sums[1:, 0] / sums[1:, 1]
