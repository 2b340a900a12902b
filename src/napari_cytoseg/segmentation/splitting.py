"""Splitting touching objects at their waists."""

import cv2
import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.flooding import find_root, highest_first, sole_label

_LEVELS_PER_PIXEL = 16


@kernel
def _flood(depth: np.ndarray, waist: float, least_dip: float, least_peak: float) -> np.ndarray:
    """Basins of a depth map, joined unless a real waist lies between them."""
    (height, width), stride = depth.shape, depth.shape[1] + 2
    # With an empty frame. The levels are done with once they are sorted.
    framed, basins = np.zeros((height + 2) * stride, np.float32), np.zeros((height + 2) * stride, np.int32)
    for y in range(height):
        values, levels = framed[(y + 1) * stride + 1 :], basins[(y + 1) * stride + 1 :]
        for x in range(width):
            values[x] = depth[y, x]
            levels[x] = np.int32(depth[y, x] * np.float32(_LEVELS_PER_PIXEL)) + (depth[y, x] > 0)
    order = highest_first(basins)
    basins[:] = 0
    parents, peaks, count = np.empty(len(order) + 1, np.int32), np.empty(len(order) + 1, np.float32), 0
    parents[0] = 0
    for p in order:
        around = np.uint32(p - stride), np.uint32(p - 1), np.uint32(p + 1), np.uint32(p + stride)
        own = sole_label(basins, around)
        if own > 0:
            own = find_root(parents, own)
        elif own == 0:
            count += 1
            own = parents[count] = count
            peaks[own] = 0
        else:
            steepest = np.float32(0)
            for q in around:
                if basins[q] and framed[q] > steepest:
                    own, steepest = find_root(parents, basins[q]), framed[q]
            for q in around:
                other = find_root(parents, basins[q])
                if other and other != own:
                    lower = min(max(peaks[own], framed[p]), peaks[other])
                    if framed[p] >= min(waist * lower, lower - least_dip) or lower < least_peak:
                        own, other = min(own, other), max(own, other)
                        parents[other], peaks[own] = own, max(peaks[own], peaks[other])
        basins[p], peaks[own] = own, max(peaks[own], framed[p])
    numbers, labels, count = np.zeros(count + 1, np.int32), np.zeros(depth.shape, np.int32), 0
    for y in range(height):
        row = basins[(y + 1) * stride + 1 :]
        for x in range(width):
            if row[x]:
                root = find_root(parents, row[x])
                if numbers[root] == 0:
                    count += 1
                    numbers[root] = count
                labels[y, x] = numbers[root]
    return labels


def depth_inside(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance to the outside of a bool mask. Objects are taken to go on past the frame."""
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.minimum(depth, max(mask.shape), out=depth)


def split_at_waists(depth: np.ndarray, waist: float, least_dip: float, least_peak: float) -> np.ndarray:
    """Number the objects of a depth map in reading order.

    Two bulges are separate where the neck is under `waist` times as deep as the smaller one and at least
    `least_dip` shallower, and that bulge is at least `least_peak` deep.
    """
    return _flood(depth, float(waist), float(least_dip), float(least_peak))


def split_nuclei(mask: np.ndarray, radius: float, eagerness: float = 0.5) -> np.ndarray:
    """Number the nuclei of a bool mask. `eagerness` runs from 0, which never splits, to 1."""
    if eagerness == 0:
        return cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1]
    depth = cv2.GaussianBlur(depth_inside(mask), (5, 5), 0.9)
    depth *= mask
    return split_at_waists(depth, 0.7 + 0.3 * eagerness, 0.05 * radius, 0.35 * radius)
