"""Moving between an image and a grid a whole number of times coarser.

Grids start at the image's corner, so a window that starts on a grid line shrinks as the whole image does.
"""

import cv2
import numpy as np

from napari_cytoseg.threads import kernel


def shrink(image: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each block. The border is repeated to fill the last ones."""
    if factor == 1:
        return image
    below, right = (-side % factor for side in image.shape[:2])
    if below or right:
        image = cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REPLICATE)
    size = image.shape[1] // factor, image.shape[0] // factor
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def shrink_strokes(strokes: np.ndarray, factor: int) -> np.ndarray:
    """The highest class painted in each block, so that the smallest dot survives."""
    if factor == 1:
        return strokes
    highest = cv2.dilate(strokes, np.ones((factor, factor), np.uint8), anchor=(0, 0))
    return np.ascontiguousarray(highest[::factor, ::factor])


def enlarge(image: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    """Floats are interpolated and whole numbers repeated, then cut to `shape`."""
    if factor > 1:
        how = cv2.INTER_LINEAR if image.dtype.kind == "f" else cv2.INTER_NEAREST_EXACT
        image = cv2.resize(image, None, fx=factor, fy=factor, interpolation=how)
    return image[: shape[0], : shape[1]]


def enlarge_rows(image: np.ndarray, factor: int, start: int, stop: int, width: int) -> np.ndarray:
    """Some rows of the enlarged image, without making the others."""
    first = max(start // factor - 1, 0)
    rows = enlarge(image[first : stop // factor + 2], factor, (stop - first * factor, width))
    return rows[start - first * factor :]


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian cut at 2.5 σ, which bounds how far a pixel's influence reaches."""
    side = 2 * round(2.5 * sigma) + 1
    return image if side == 1 else cv2.GaussianBlur(image, (side, side), sigma)


@kernel
def spread_labels(labels: np.ndarray) -> np.ndarray:
    """Empty pixels take a neighbour's number, so that a smoothly enlarged mask finds one everywhere."""
    spread = labels.copy()
    height, width = labels.shape
    for y in range(height):
        for dy, dx in ((0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)):
            if 0 <= y + dy < height:
                row, other = spread[y, max(-dx, 0) :], labels[y + dy, max(dx, 0) :]
                for x in range(width - abs(dx)):
                    row[x] = row[x] if row[x] else other[x]
    return spread
