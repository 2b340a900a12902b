"""Splitting touching objects at their waists."""

import cv2
import numpy as np

from napari_cytoseg.threads import kernel

_LEVELS_PER_PIXEL = 16


@kernel
def find_root(parents: np.ndarray, item: int) -> int:
    """The representative of `item` in a union-find forest."""
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@kernel
def _deepest_first(depth: np.ndarray) -> np.ndarray:
    """The pixels of positive depth, by counting sort."""
    starts = np.zeros(int(depth.max() * _LEVELS_PER_PIXEL) + 2, np.int64)
    top = len(starts) - 2
    for value in depth:
        if value > 0:
            starts[top - int(value * _LEVELS_PER_PIXEL) + 1] += 1
    starts = np.cumsum(starts)
    order = np.empty(starts[-1], np.int32)
    for p, value in enumerate(depth):
        if value > 0:
            level = top - int(value * _LEVELS_PER_PIXEL)
            order[starts[level]] = p
            starts[level] += 1
    return order


@kernel
def _flood(depth: np.ndarray, width: int, waist: float, least_dip: float, least_peak: float) -> np.ndarray:
    """Basins of a depth map with an empty frame, joined unless a real waist lies between them."""
    order = _deepest_first(depth)
    basins = np.zeros(len(depth), np.int32)
    parents = np.zeros(len(order) + 1, np.int32)
    peaks = np.zeros(len(order) + 1, np.float32)
    count = 0
    for p in order:
        own = 0
        steepest = np.float32(0)
        for q in (p - width, p - 1, p + 1, p + width):
            if basins[q] and depth[q] > steepest:
                own, steepest = find_root(parents, basins[q]), depth[q]
        if own == 0:
            count += 1
            own = parents[count] = count
        peaks[own] = max(peaks[own], depth[p])
        for q in (p - width, p - 1, p + 1, p + width):
            other = find_root(parents, basins[q])
            if other and other != own:
                lower = min(peaks[own], peaks[other])
                if depth[p] >= min(waist * lower, lower - least_dip) or lower < least_peak:
                    parents[other], peaks[own] = own, max(peaks[own], peaks[other])
        basins[p] = own
    numbers = np.zeros(count + 1, np.int32)
    count = 0
    for p in range(len(basins)):
        if basins[p]:
            root = find_root(parents, basins[p])
            if numbers[root] == 0:
                count += 1
                numbers[root] = count
            basins[p] = numbers[root]
    return basins


def depth_inside(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance to the outside of a bool mask. Objects are taken to go on past the frame."""
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.minimum(depth, max(mask.shape), out=depth)


def split_at_waists(depth: np.ndarray, waist: float, least_dip: float, least_peak: float) -> np.ndarray:
    """Number the objects of a depth map in reading order.

    Two bulges are separate where the neck is under `waist` times as deep as the smaller one and at least
    `least_dip` shallower, and that bulge is at least `least_peak` deep.
    """
    framed = np.pad(depth, 1)
    basins = _flood(framed.ravel(), framed.shape[1], float(waist), float(least_dip), float(least_peak))
    return basins.reshape(framed.shape)[1:-1, 1:-1].copy()


def split_nuclei(mask: np.ndarray, radius: float, eagerness: float = 0.5) -> np.ndarray:
    """Number the nuclei of a bool mask. `eagerness` runs from 0, which never splits, to 1."""
    if eagerness == 0:
        return cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1]
    depth = cv2.GaussianBlur(depth_inside(mask), (5, 5), 0.9) * mask
    return split_at_waists(depth, 0.7 + 0.3 * eagerness, 0.05 * radius, 0.35 * radius)
