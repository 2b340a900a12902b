"""Quick passes over label images, which release the GIL."""

import cv2
import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.core.window import Box


def connected(mask: np.ndarray) -> np.ndarray:
    """A number for each part. Pixels that touch at a corner are connected."""
    return cv2.connectedComponents(np.ascontiguousarray(mask).view(np.uint8))[1]


@kernel
def _sum_runs(labels: np.ndarray, sums: np.ndarray) -> None:
    for y in range(labels.shape[0]):
        start, width = 0, labels.shape[1]
        for x in range(1, width + 1):
            n = np.int64(labels[y, np.uint64(x - 1)])
            if x == width or labels[y, np.uint64(x)] != n:
                if n > 0:
                    if sums[n, 4] == 0:
                        sums[n, 0], sums[n, 2] = y, start
                    sums[n, 1], sums[n, 2], sums[n, 3] = y + 1, min(sums[n, 2], start), max(sums[n, 3], x)
                    sums[n, 4] += x - start
                    sums[n, 5] += (x - start) * y
                    sums[n, 6] += (x - start) * (start + x - 1) // 2
                start = x


def label_extents(labels: np.ndarray, highest: int) -> tuple[np.ndarray, np.ndarray]:
    """Two rows for each number up to `highest`, which are all 0 for the ground and where it is absent.

    The first has its top, bottom, left and right, and the second its area and its sums of y and of x.
    """
    _sum_runs(labels, sums := np.zeros((highest + 1, 7), np.int64))
    return sums[:, :4].astype(np.int32), sums[:, 4:].astype(float)


def label_bounds(labels: np.ndarray, highest: int) -> np.ndarray:
    return label_extents(labels, highest)[0]


def label_moments(labels: np.ndarray, highest: int) -> np.ndarray:
    return label_extents(labels, highest)[1]


def boxes_of(labels: np.ndarray) -> dict[int, Box]:
    """SciPy's `find_objects` holds the GIL, and with it the window, for as long as it runs."""
    bounds = enumerate(label_bounds(labels, int(labels.max())).tolist())
    return {n: (slice(top, bottom), slice(left, right)) for n, (top, bottom, left, right) in bounds if bottom}


@kernel
def find_root(parents: np.ndarray, item: int) -> int:
    """The representative of `item` in a union-find forest."""
    while parents[np.uint32(item)] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@kernel
def _look_up(table: np.ndarray, labels: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(labels)):
        values[i] = table[np.uint32(labels[i])]


def looked_up(table: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`table[labels]`, for which NumPy first widens every label to 64 bits."""
    values, bits = np.empty(labels.shape, table.dtype), f"u{table.itemsize}"  # One kernel for each width.
    _look_up(table.view(bits), labels.ravel(), values.reshape(-1).view(bits))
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
