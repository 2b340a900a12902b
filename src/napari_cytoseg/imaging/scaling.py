"""Changing scale: blurring, and moving between an image and a grid a whole number of times coarser.

Grids start at the image's corner, so a window that starts on a grid line shrinks as the whole image does.
"""

import cv2
import numpy as np

from napari_cytoseg.core.threads import in_bands, kernel, subkernel

_BAND = 96
# Offsets of rows and of columns.
_SELF_THEN_NEIGHBOURS = np.array([[0, 0, 0, -1, 1, -1, -1, 1, 1], [0, -1, 1, 0, 0, -1, 1, -1, 1]])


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


def spread_over(length: int, count: int) -> np.ndarray:
    """Of `length` pixels, those under the centres of `count` that cover the same span."""
    return ((np.arange(count) + 0.5) * length / count).astype(int)


def fitted(array: np.ndarray, side: int) -> np.ndarray:
    """A picture or label image with this longer side. Only a picture's values are blended."""
    scale = side / max(array.shape[:2])
    height, width = (max(round(length * scale), 1) for length in array.shape[:2])
    if array.ndim == 2:
        return array[spread_over(array.shape[0], height)][:, spread_over(array.shape[1], width)]
    return cv2.resize(array, (width, height), interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)


@subkernel
def _between(place: int, factor: int, length: int) -> tuple[np.uint32, np.uint32, np.float32]:
    """The coarse pixels on either side of a fine one, and the share of the second."""
    position = max(
        (np.float32(place) + np.float32(0.5)) / np.float32(factor) - np.float32(0.5), np.float32(0)
    )
    before = np.uint32(np.int32(position))
    return before, np.uint32(before + (before + 1 < length)), position - np.float32(before)


@kernel
def _interpolate(plane: np.ndarray, factor: int, ys: np.ndarray, xs: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(ys)):
        top, bottom, down = _between(ys[i], factor, plane.shape[0])
        left, right, across = _between(xs[i], factor, plane.shape[1])
        upper = plane[top, left] + across * (plane[top, right] - plane[top, left])
        lower = plane[bottom, left] + across * (plane[bottom, right] - plane[bottom, left])
        values[i] = upper + down * (lower - upper)


def enlarged_at(plane: np.ndarray, factor: int, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    """Some pixels of the enlarged plane, without making the others."""
    _interpolate(plane, factor, ys, xs, values := np.empty(len(ys), np.float32))
    return values


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian cut at 2.5 σ, which bounds how far a pixel's influence reaches."""
    side = 2 * round(2.5 * sigma) + 1
    return image if side == 1 else cv2.GaussianBlur(image, (side, side), sigma)


@kernel
def _enlarge_labels(
    labels: np.ndarray,
    factor: int,
    classes: np.ndarray,
    least: int,
    start: int,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    (height, width), blocks, spread, widened = labels.shape, spare[0], spare[1], spare[2]
    for y in range(start, start + len(out)):
        if y == start or y % factor == 0:
            for x in range(width):
                spread[x] = labels[y // factor, x]
            for near in range(1, 9):
                dy, dx = _SELF_THEN_NEIGHBOURS[0, near], _SELF_THEN_NEIGHBOURS[1, near]
                if 0 <= y // factor + dy < height:
                    row, other = spread[max(-dx, 0) :], labels[y // factor + dy, max(dx, 0) :]
                    for x in range(width - abs(dx)):
                        row[x] |= other[x] * (row[x] == 0)
            for x in range(len(widened)):
                widened[x] = spread[np.uint32(blocks[x])]
        for x in range(len(widened)):
            out[y - start, x] = widened[x] * (classes[y, x] >= least)


def enlarge_labels(labels: np.ndarray, factor: int, classes: np.ndarray, least: int) -> np.ndarray:
    """The enlarged numbers, where the class is at least `least`.

    The classes were enlarged smoothly, so a pixel may have to take a neighbouring block's number.
    """
    if factor == 1:
        return labels * (classes >= least)
    out, blocks = np.empty(classes.shape, np.int32), np.arange(classes.shape[1], dtype=np.int32) // factor

    def enlarge_band(start: int, stop: int) -> None:
        _enlarge_labels(labels, factor, classes, least, start, np.tile(blocks, (3, 1)), out[start:stop])

    in_bands(enlarge_band, len(out), _BAND * factor)
    return out
