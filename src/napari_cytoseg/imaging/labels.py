"""Quick passes over label images, which release the GIL."""

import numpy as np

from napari_cytoseg.threads import kernel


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


@kernel
def renumbered(labels: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """`numbers[labels]`, for which NumPy first widens every label to 64 bits."""
    new = np.empty(labels.shape, np.int32)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            new[y, x] = numbers[labels[y, x]]
    return new


def on_labels(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The value of each label, from 1, on its pixels, and 0 elsewhere."""
    return np.pad(values, (1, 0)).take(labels)
