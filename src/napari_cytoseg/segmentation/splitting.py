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
    order: np.ndarray,
    limits: tuple[float, float, float],
    basins: np.ndarray,
    parents: np.ndarray,
    peaks: np.ndarray,
) -> None:
    """Basins of a flat depth map with an empty frame, joined unless a real waist lies between them."""
    (waist, least_dip, least_peak), count = limits, 0
    for p in order:
        around = np.uint32(p - stride), np.uint32(p - 1), np.uint32(p + 1), np.uint32(p + stride)
        own, steepest = 0, np.float32(0)
        for q in around:
            if basins[q] and depth[q] > steepest:
                own, steepest = basins[q], depth[q]
        if own == 0:
            own = count = count + 1
        own = find_root(parents, own)
        for q in around:
            other = own if basins[q] == 0 or basins[q] == own else find_root(parents, basins[q] + 0)
            if other != own:
                lower = min(max(peaks[own], depth[p]), peaks[other])
                if depth[p] >= min(waist * lower, lower - least_dip) or lower < least_peak:
                    own, other = min(own, other), max(own, other)
                    parents[other], peaks[own] = own, max(peaks[own], peaks[other])
        basins[p], peaks[own] = own, max(peaks[own], depth[p])
    for basin in range(count + 1):
        parents[basin] = parents[parents[basin]]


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
    parents, peaks = np.arange(len(places) + 1), np.zeros(len(places) + 1, np.float32)
    limits = float(waist), float(least_dip), float(least_peak)
    _flood(
        depths, framed.shape[1], places[np.argsort(~levels, kind="stable")], limits, basins, parents, peaks
    )
    roots = parents[basins[places]]
    firsts = roots[np.flatnonzero(np.diff(roots, prepend=0))]
    in_order = list(dict.fromkeys(firsts.tolist()))
    parents[in_order] = np.arange(1, len(in_order) + 1)
    basins[places] = parents[roots]
    return np.ascontiguousarray(basins.reshape(framed.shape)[1:-1, 1:-1])


def split_nuclei(mask: np.ndarray, radius: float, eagerness: float = 0.5) -> np.ndarray:
    """Number the nuclei of a bool mask. `eagerness` runs from 0, which never splits, to 1."""
    if eagerness == 0:
        return cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1]
    depth = cv2.GaussianBlur(depth_inside(mask), (5, 5), 0.9)
    depth *= mask
    return split_at_waists(depth, 0.7 + 0.3 * eagerness, 0.05 * radius, 0.35 * radius)
