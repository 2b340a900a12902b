"""Colour images as one float32 plane a channel, which is the layout that loops can be vectorised over."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_cytoseg.core.threads import kernel

Planes = Sequence[np.ndarray] | np.ndarray
GREY = np.full((1, 3), 1 / 3, np.float32)


def planes_of(image: np.ndarray) -> np.ndarray:
    """(3, H, W) from (H, W, 3)."""
    return np.array(cv2.split(image), np.float32)


@kernel
def _mix(a: np.ndarray, b: np.ndarray, c: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(out)):
        of_a, of_b, of_c = matrix[k, 0], matrix[k, 1], matrix[k, 2]
        for i in range(len(a)):
            out[k, i] = of_a * a[i] + of_b * b[i] + of_c * c[i]


def mixed(planes: Planes, matrix: np.ndarray) -> np.ndarray:
    """A plane for each row of weights."""
    out = np.empty((len(matrix), *planes[0].shape), np.float32)
    a, b, c = (plane.ravel() for plane in planes)
    _mix(a, b, c, np.asarray(matrix, np.float32), out.reshape(len(matrix), -1))
    return out
