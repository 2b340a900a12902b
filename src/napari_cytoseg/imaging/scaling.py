"""Changing scale: blurring, and moving between an image and a grid a whole number of times coarser.

Grids start at the image's corner, so a window that starts on a grid line shrinks as the whole image does.
"""

import cv2
import numpy as np

from napari_cytoseg.core.threads import kernel

_SELF_THEN_NEIGHBOURS = np.array(
    [(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1)]
)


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


@kernel
def _between(place: int, factor: int, length: int) -> tuple[np.uint32, np.uint32, np.float32]:
    """The coarse pixels on either side of a fine one, and the share of the second."""
    position = max(
        (np.float32(place) + np.float32(0.5)) / np.float32(factor) - np.float32(0.5), np.float32(0)
    )
    before = np.uint32(np.int32(position))
    return before, np.uint32(before + (before + 1 < length)), position - np.float32(before)


@kernel
def enlarged_at(plane: np.ndarray, factor: int, ys: np.ndarray, xs: np.ndarray) -> np.ndarray:
    """Some pixels of the enlarged plane, without making the others."""
    values = np.empty(len(ys), np.float32)
    for i in range(len(ys)):
        top, bottom, down = _between(ys[i], factor, plane.shape[0])
        left, right, across = _between(xs[i], factor, plane.shape[1])
        upper = plane[top, left] + across * (plane[top, right] - plane[top, left])
        lower = plane[bottom, left] + across * (plane[bottom, right] - plane[bottom, left])
        values[i] = upper + down * (lower - upper)
    return values


@kernel
def _widen(row: np.ndarray, factor: int, out: np.ndarray) -> None:
    """`factor` is even, so the pixels from one coarse centre to the next are a run of that many."""
    runs, half = np.uint32(max(min(len(row) - 1, (len(out) - factor // 2) // factor), 0)), factor // 2
    for phase in range(factor):
        share, target = np.float32((phase + 0.5) / factor), out[half + phase :]
        for x in range(runs):
            target[np.uint32(x * factor)] = row[x] + share * (row[np.uint32(x + 1)] - row[x])
    for first, last in ((0, min(half, len(out))), (half + runs * factor, len(out))):
        for x in range(first, last):
            left, right, share = _between(x, factor, len(row))
            out[x] = row[left] + share * (row[right] - row[left])


@kernel
def enlarge_rows(plane: np.ndarray, factor: int, start: int, out: np.ndarray) -> None:
    """Fill `out` with the rows from `start` of the plane enlarged by a power of 2."""
    width, widened = out.shape[1], -2
    upper, lower = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(len(out)):
        if factor == 1:
            for x in range(width):
                out[y, x] = plane[start + y, x]
            continue
        top, bottom, share = _between(start + y, factor, len(plane))
        if top != widened:
            if top != widened + 1:
                _widen(plane[top], factor, lower)
            upper, lower, widened = lower, upper, int(top)
            _widen(plane[bottom], factor, lower)
        for x in range(width):
            out[y, x] = upper[x] + share * (lower[x] - upper[x])


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian cut at 2.5 σ, which bounds how far a pixel's influence reaches."""
    side = 2 * round(2.5 * sigma) + 1
    return image if side == 1 else cv2.GaussianBlur(image, (side, side), sigma)


@kernel
def enlarge_labels(
    labels: np.ndarray, factor: int, classes: np.ndarray, least: int, start: int, out: np.ndarray
) -> None:
    """Fill the rows from `start` with the enlarged numbers, where the class is at least `least`.

    The classes were enlarged smoothly, so a pixel may have to take a neighbouring block's number.
    """
    height, width = labels.shape
    blocks, spread = np.arange(out.shape[1]).astype(np.uint32) // np.uint32(factor), np.empty(width, np.int32)
    widened = np.empty(out.shape[1], np.int32)
    for y in range(start, start + len(out)):
        if y == start or y % factor == 0:
            spread[:] = 0
            for dy, dx in _SELF_THEN_NEIGHBOURS[: 9 if factor > 1 else 1]:
                if 0 <= y // factor + dy < height:
                    row, other = spread[max(-dx, 0) :], labels[y // factor + dy, max(dx, 0) :]
                    for x in range(width - abs(dx)):
                        row[x] |= other[x] * (row[x] == 0)
            for x in range(len(widened)):
                widened[x] = spread[blocks[x]]
        for x in range(len(widened)):
            out[y - start, x] = widened[x] * (classes[y, x] >= least)
