"""What the finders share. Their masks are uint8, and 0 where there is nothing."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from napari_cytoseg.core.window import Box
from napari_cytoseg.imaging.labels import label_extents

_WIDEST_FRINGE = 16


def square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def depth_in(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the nearest that is not in the mask. The frame is no border."""
    return cv2.distanceTransform(mask, cv2.DIST_L2, 5)


def distance_from(mask: np.ndarray) -> np.ndarray:
    return depth_in((mask == 0).view(np.uint8))


def long_parts(mask: np.ndarray, length: float, margin: int = 0) -> Iterator[tuple[Box, np.ndarray]]:
    """The connected parts whose box has a diagonal of this length."""
    return parts_of(mask, lambda width, height, _: np.hypot(width, height) >= length, margin)


def parts_of(
    mask: np.ndarray, is_wanted: Callable[..., np.ndarray], margin: int
) -> Iterator[tuple[Box, np.ndarray]]:
    """The connected parts that are wanted for their widths, heights and areas, each in its box and margin."""
    if not cv2.countNonZero(mask):
        return
    # OpenCV's own statistics take three times as long.
    count, labels = cv2.connectedComponents(mask)
    bounds, moments = label_extents(labels, count - 1)
    heights, widths = (bounds[1:, 1::2] - bounds[1:, ::2]).T
    for label in (np.flatnonzero(is_wanted(widths, heights, moments[1:, 0])) + 1).tolist():
        top, bottom, left, right = bounds[label].tolist()
        box = np.s_[max(top - margin, 0) : bottom + margin, max(left - margin, 0) : right + margin]
        yield box, (labels[box] == label).view(np.uint8)


def with_fringe(mask: np.ndarray, small: np.ndarray) -> np.ndarray:
    """The mask, and the blurred edge over which its colour fades into that of the picture."""
    rings = np.minimum(np.rint(distance_from(mask)), _WIDEST_FRINGE + 1).astype(np.intp).ravel()
    counts = np.bincount(rings)
    means = np.array([np.bincount(rings, small[..., c].ravel()) for c in range(3)]) / counts.clip(1)
    change = np.abs(means - means[:, :1]).sum(axis=0)[: _WIDEST_FRINGE + 1]
    # The fringe ends where two more rings would add little.
    settled = np.flatnonzero(change[1:-2] >= 0.93 * change[3:])
    width = max(settled[0], 1) if len(settled) else max(len(change) - 3, 1)
    return (rings <= width).reshape(mask.shape).view(np.uint8)
