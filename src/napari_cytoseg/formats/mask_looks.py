"""What the shapes in a foreign mask tell about it, where its values alone would mislead.

Each function takes (H, W) positions among the mask's sorted values.
"""

import cv2
import numpy as np

# A stroke is longer than this many times its width, and a nucleus or a cell is not.
_MOST_ELONGATION = 4
# A nucleus that is numbered by its cell has at most this many lobes.
_MOST_PIECES = 6
_LEAST_FLAT_SHARE = 0.2
_WIDEST_BLUR, _MOST_MIDDLE_SHARE = 5, 0.05


def are_single_objects(indices: np.ndarray, count: int, *, plump: bool) -> bool:
    """Whether each of `count` values but the first is one piece with no hole, as strokes seldom are."""
    for index in range(1, count):
        part = np.pad(indices == index, 1).view(np.uint8)
        if len(cv2.findContours(part, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]) != 1:
            return False
        if plump:
            radius = cv2.distanceTransform(part, cv2.DIST_L2, 3).max() - 0.5
            if np.count_nonzero(part) > _MOST_ELONGATION * np.pi * radius**2:
                return False
    return True


def is_blurred(indices: np.ndarray, counts: list[int]) -> bool:
    """Whether most values are specks and threads along edges, with no inside of their own."""
    corner = indices[:-1, :-1]
    is_flat = (corner == indices[1:, :-1]) & (corner == indices[:-1, 1:])
    flat = np.bincount(corner[is_flat], minlength=len(counts))[: len(counts)]
    pixels = np.array(counts)
    # A single pixel may be a numbered point.
    if 2 * np.count_nonzero((flat < _LEAST_FLAT_SHARE * pixels) & (pixels > 1)) <= len(counts):
        return False
    from skimage.measure import label

    # Numbered objects may be thin too, but each is one piece.
    return bool(label(indices).max() > 2 * len(counts))


def sharpened(values: np.ndarray, low: int, high: int) -> np.ndarray | None:
    """A blurred picture of two tones as it was, or None if it has whole areas of a third."""
    quarter = (high - low) / 4
    middle = ((values > low + quarter) & (values < high - quarter)).view(np.uint8)
    is_high = values > low + 2 * quarter
    areas = np.count_nonzero(cv2.erode(middle, np.ones((_WIDEST_BLUR,) * 2, np.uint8)))
    if areas > _MOST_MIDDLE_SHARE * min(np.count_nonzero(is_high), np.count_nonzero(~is_high)):
        return None
    return np.where(values < 0, values, np.where(is_high, high, low).astype(values.dtype))


def is_inverted(indices: np.ndarray) -> bool:
    """Whether the higher of two values is the ground: it lines the frame, and the lower is islands in it."""
    if 2 * np.count_nonzero(_frame(indices) == 1) <= _frame(indices).size:
        return False
    (lows, parts), (highs, _) = (cv2.connectedComponents((indices == i).view(np.uint8)) for i in (0, 1))
    islands = lows - len(np.union1d(_frame(parts), 0))
    return islands >= highs - 1


def are_scattered(objects: np.ndarray) -> bool:
    """Whether numbers stand for kinds and not for objects: they recur all over, or one lies in another."""
    from scipy.ndimage import binary_fill_holes
    from skimage.measure import label

    parts, count = label(objects, return_num=True)
    owners = np.zeros(count + 1, objects.dtype)
    owners[parts] = objects
    numbers, pieces = np.unique(owners[1:], return_counts=True)
    if np.median(pieces) > _MOST_PIECES:
        return True
    if len(numbers) > 3:
        return False
    for number in numbers:
        own = objects == number
        others = (objects > 0) & ~own
        if 2 * np.count_nonzero(binary_fill_holes(own) & others) > np.count_nonzero(others):
            return True
    return False


def _frame(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
