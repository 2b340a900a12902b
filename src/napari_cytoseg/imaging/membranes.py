"""Each nucleus's membrane: the smooth ring near its contour across which the picture brightens most."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.imaging.rings import (
    COSINES,
    RAYS,
    SINES,
    STEP,
    best_ring,
    box_around,
    middle,
    pixels_on_rays,
    positions_in_row,
    radii_between,
)
from napari_cytoseg.imaging.shape import discs_of
from napari_cytoseg.threads import in_bands, kernel

_ROUNDS = 2
_STIFFNESS = 0.0125
_EDGE_WEIGHT = 0.3
# What enclosing a pixel gains: for its odds at most, and for whose contour it lies in.
_ODDS_WEIGHT, _OWN, _NOBODYS, _ANOTHERS = 0.5, 0.3, -0.4, -1.0
_SOFTNESS_PIXELS = 1.5


class Membranes(NamedTuple):
    """One row for each label, from 1."""

    centers: np.ndarray
    outlines: np.ndarray
    clarity: np.ndarray
    """From -1 to 1: how clearly the picture brightens across the weakest quarter of the ring."""


@kernel
def _trace(
    down: np.ndarray,
    across: np.ndarray,
    odds: np.ndarray,
    labels: np.ndarray,
    shape: tuple[int, int],
    label: int,
    disc: np.ndarray,
    outline: np.ndarray,
) -> float:
    y, x, radius = disc
    radii = radii_between(0.35 * radius, 2.9 * radius)
    gains, slopes = np.empty((RAYS, len(radii)), np.float32), np.empty((RAYS, len(radii)), np.float32)
    for _ in range(_ROUNDS):
        pixels = pixels_on_rays(shape, y, x, radii)
        for ray in range(RAYS):
            enclosed = 0.0
            for j, p in enumerate(pixels[ray]):
                slope = 0.0
                if p >= 0:
                    whose = _OWN if labels[p] == label else _ANOTHERS if labels[p] else _NOBODYS
                    enclosed += STEP * (_ODDS_WEIGHT * odds[p] / (abs(odds[p]) + 2) + whose)
                    if labels[p] == 0 or labels[p] == label:
                        slope = down[p] * SINES[ray] + across[p] * COSINES[ray]
                slopes[ray, j] = slope / (abs(slope) + 1)
                gains[ray, j] = enclosed + _EDGE_WEIGHT * slopes[ray, j]
        ring = best_ring(gains, _STIFFNESS)
        for ray in range(RAYS):
            outline[ray] = radii[ring[ray]]
        disc[0], disc[1] = y, x
        y, x = middle(y, x, outline)
    on_ring = np.empty(RAYS, np.float32)
    for ray in range(RAYS):
        on_ring[ray] = slopes[ray, ring[ray]]
    for _ in range(RAYS // 4):
        on_ring[on_ring.argmin()] = 1
    return on_ring.min()


def trace_membranes(grey: np.ndarray, odds: np.ndarray, labels: np.ndarray, clear_slope: float) -> Membranes:
    """Around each numbered contour. A change in `grey` of `clear_slope` a pixel has a clarity of 0.5."""
    down, across = (cv2.Sobel(grey, -1, *order, scale=1 / 8 / clear_slope) for order in ((0, 1), (1, 0)))
    planes = down.ravel(), across.ravel(), odds.ravel(), labels.ravel(), odds.shape
    discs = discs_of(labels)
    outlines, clarity = np.empty((len(discs), RAYS)), np.empty(len(discs))

    def trace(start: int, stop: int) -> None:
        for i in range(start, stop):
            clarity[i] = _trace(*planes, i + 1, discs[i], outlines[i])

    in_bands(trace, len(discs), 16)
    return Membranes(discs[:, :2], outlines, clarity)


@kernel
def insideness(centers: np.ndarray, outlines: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """1 inside any outline and -1 outside all, with a ramp between."""
    depth = np.full(shape, -1, np.float32)
    distances, borders = np.empty(shape[1], np.float32), np.empty(shape[1], np.float32)
    for i in range(len(centers)):
        y, x = centers[i, 0], centers[i, 1]
        top, bottom, left, right = box_around(y, x, outlines[i] + _SOFTNESS_PIXELS, shape)
        for row in range(top, bottom):
            positions_in_row(outlines[i], row - y, left - x, distances[: max(right - left, 0)], borders)
            for column in range(left, right):
                inside = (borders[column - left] - distances[column - left]) / _SOFTNESS_PIXELS
                depth[row, column] = max(depth[row, column], min(inside, 1))
    return depth
