"""Splitting touching objects at their waists."""

import cv2
import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.labels import find_root

_LEVELS_PER_PIXEL = 16


@kernel
def _flood(
    depth: np.ndarray,
    stride: int,
    places: np.ndarray,
    order: np.ndarray,
    limits: tuple[float, float, float],
    basins: np.ndarray,
    parents: np.ndarray,
    peaks: np.ndarray,
) -> None:
    """Number the basins of a flat depth map with an empty frame, joined unless a real waist parts them."""
    (waist, least_dip, least_peak), count = limits, 0
    for index in order:
        p = np.uint32(places[np.uint32(index)])
        around = np.uint32(p - stride), np.uint32(p - 1), np.uint32(p + 1), np.uint32(p + stride)
        a, b, c, d = basins[around[0]], basins[around[1]], basins[around[2]], basins[around[3]]
        own = max(a, b, c, d) + 0
        if own == 0:
            own = count = count + 1
            parents[own] = own
        # Nearly every pixel joins a single basin. Unsigned, 0 less 1 is the largest number.
        elif min(np.uint32(a - 1), np.uint32(b - 1), np.uint32(c - 1), np.uint32(d - 1)) == own - 1:
            own = find_root(parents, own)
        else:
            steepest = np.float32(0)
            for q in around:
                if basins[q] and depth[q] > steepest:
                    own, steepest = find_root(parents, basins[q] + 0), depth[q]
            for q in around:
                other = find_root(parents, basins[q] + 0)
                if other and other != own:
                    lower = min(max(peaks[own], depth[p]), peaks[other])
                    if depth[p] >= min(waist * lower, lower - least_dip) or lower < least_peak:
                        own, other = min(own, other), max(own, other)
                        parents[other], peaks[own] = own, max(peaks[own], peaks[other])
        basins[p], peaks[own] = own, max(peaks[own], depth[p])
    numbers, count = parents[count + 1 :], 0
    for place in places:
        root = find_root(parents, basins[place] + 0)
        if numbers[root] == 0:
            count = numbers[root] = count + 1
        basins[place] = numbers[root]


def depth_inside(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance to the outside of a bool mask. Objects are taken to go on past the frame."""
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.minimum(depth, max(mask.shape), out=depth)


def split_at_waists(depth: np.ndarray, waist: float, least_dip: float, least_peak: float) -> np.ndarray:
    """Number the objects of a depth map in reading order.

    Two bulges are separate where the neck is under `waist` times as deep as the smaller one and at least
    `least_dip` shallower, and that bulge is at least `least_peak` deep.
    """
    framed = cv2.copyMakeBorder(depth, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    depths, basins = framed.ravel(), np.zeros(framed.size, np.int32)
    places = np.flatnonzero(depths > 0)
    # Short whole numbers are sorted by counting.
    levels = np.minimum(depths[places] * _LEVELS_PER_PIXEL, 0xFFFF).astype(np.uint16)
    # The second half of `parents` has room for the final numbers.
    parents, peaks = np.zeros(2 * len(places) + 2, np.int64), np.zeros(len(places) + 1, np.float32)
    order, limits = np.argsort(~levels, kind="stable"), (float(waist), float(least_dip), float(least_peak))
    _flood(depths, framed.shape[1], places, order, limits, basins, parents, peaks)
    return np.ascontiguousarray(basins.reshape(framed.shape)[1:-1, 1:-1])


def split_nuclei(mask: np.ndarray, radius: float, eagerness: float = 0.5) -> np.ndarray:
    """Number the nuclei of a bool mask. `eagerness` runs from 0, which never splits, to 1."""
    if eagerness == 0:
        return cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1]
    depth = cv2.GaussianBlur(depth_inside(mask), (5, 5), 0.9)
    depth *= mask
    return split_at_waists(depth, 0.7 + 0.3 * eagerness, 0.05 * radius, 0.35 * radius)
