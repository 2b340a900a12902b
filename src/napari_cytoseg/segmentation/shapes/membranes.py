"""Each nucleus's membrane: the smooth ring near its contour across which the picture brightens most."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.core.threads import in_bands, kernel
from napari_cytoseg.imaging.shape import discs_of
from napari_cytoseg.segmentation.shapes.rings import (
    COSINES,
    OUTSIDE,
    RAYS,
    SINES,
    STEP,
    best_ring,
    finely,
    middle,
    pixels_on_rays,
    positions_in_row,
    radii_between,
    row_spans,
    sampled,
    soft_sign,
)

_ROUNDS, _LEEWAY = 2, 1.15
_STIFFNESS = 0.0125
_EDGE_WEIGHT = np.float32(0.3)
# What enclosing a pixel gains: for its odds at most, and for whose contour it lies in.
_LOGITS_WEIGHT, _OWN, _NOBODYS, _ANOTHERS = np.array([0.5, 0.3, -0.4, -1], np.float32)
_SOFTNESS_PIXELS = np.float32(1.5)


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
    logits: np.ndarray,
    labels: np.ndarray,
    label: int,
    disc: np.ndarray,
    outline: np.ndarray,
) -> float:
    y, x, radius = disc
    radii = radii_between(0.35 * radius, 2.9 * radius)
    gains, slopes = np.empty((len(radii), RAYS), np.float32), np.empty((len(radii), RAYS), np.float32)
    for attempt in range(_ROUNDS):
        if attempt:
            # From the better centre, only the radii near those just found need another look.
            shift = np.hypot(y - disc[0], x - disc[1])
            radii = radii[
                (radii > (outline.min() - shift) / _LEEWAY) & (radii < (outline.max() + shift) * _LEEWAY)
            ]
        pixels = pixels_on_rays(labels.shape, y, x, radii)
        dy, dx, likely, owners = (
            sampled(down, pixels),
            sampled(across, pixels),
            sampled(logits, pixels),
            sampled(labels, pixels),
        )
        enclosed = np.zeros(RAYS, np.float32)
        for j in range(len(radii)):
            for ray in range(RAYS):
                within, owner = pixels[j, ray] != OUTSIDE, owners[j, ray]
                whose = _OWN if owner == label else _ANOTHERS if owner else _NOBODYS
                enclosed[ray] += (
                    STEP * (_LOGITS_WEIGHT * soft_sign(likely[j, ray], 2) + whose)
                    if within
                    else np.float32(0)
                )
                slope = soft_sign(dy[j, ray] * SINES[ray] + dx[j, ray] * COSINES[ray], 1)
                slopes[j, ray] = slope if within & (whose != _ANOTHERS) else np.float32(0)
                gains[j, ray] = enclosed[ray] + _EDGE_WEIGHT * slopes[j, ray]
        ring = best_ring(gains[: len(radii)], _STIFFNESS)
        for ray in range(RAYS):
            outline[ray] = radii[ring[ray]]
        disc[0], disc[1] = y, x
        y, x = middle(y, x, outline)
    on_ring = np.empty(RAYS, np.float32)
    for ray in range(RAYS):
        on_ring[ray] = slopes[ring[ray], ray]
    for _ in range(RAYS // 4):
        on_ring[on_ring.argmin()] = 1
    return on_ring.min()


def trace_membranes(
    grey: np.ndarray, logits: np.ndarray, labels: np.ndarray, clear_slope: float
) -> Membranes:
    """Around each numbered contour. A change in `grey` of `clear_slope` a pixel has a clarity of 0.5."""
    down, across = (cv2.Sobel(grey, -1, *order, scale=1 / 8 / clear_slope) for order in ((0, 1), (1, 0)))
    discs = discs_of(labels)
    outlines, clarity = np.empty((len(discs), RAYS), np.float32), np.empty(len(discs))

    def trace(start: int, stop: int) -> None:
        for i in range(start, stop):
            clarity[i] = _trace(down, across, logits, labels, i + 1, discs[i], outlines[i])

    in_bands(trace, len(discs), 16)
    return Membranes(discs[:, :2], outlines, clarity)


@kernel
def insideness(centers: np.ndarray, outlines: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """1 inside any outline and -1 outside all, with a ramp between."""
    depth = np.full(shape, -1, np.float32)
    distances, angles = np.empty(shape[1], np.float32), np.empty(shape[1], np.uint32)
    for i in range(len(centers)):
        y, x, borders = centers[i, 0], centers[i, 1], finely(outlines[i])
        top, spans = row_spans(y, x, outlines[i] + _SOFTNESS_PIXELS, shape)
        for row in range(top, top + len(spans)):
            left, right = spans[row - top]
            part = depth[row, left:right]
            positions_in_row(row - y, left - x, distances[: len(part)], angles)
            for k in range(len(part)):
                inside = (borders[angles[k]] - distances[k]) / _SOFTNESS_PIXELS
                part[k] = max(part[k], min(inside, np.float32(1)))
    return depth
