"""The outline of the cytoplasm around each nucleus, from odds, edges and the cell's own colours."""

import cv2
import numpy as np

from napari_cytoseg.core.threads import in_bands, kernel
from napari_cytoseg.imaging.shape import discs_of
from napari_cytoseg.segmentation.shapes.own_colors import TABLE_SIZE, color_bins, learn_own_colors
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

_ROUNDS = 2
_STIFFNESS, _EDGE_WEIGHT = 0.01, np.float32(0.094)
_HALF_EDGE_A_RADIUS = 0.3
# Evidence that a pixel is the cell's, while tracing. The bias keeps an outline from wandering through doubt.
_LOGITS_WEIGHT, _BIAS = np.array([0.625, -0.5], np.float32)
# What enclosing a pixel gains. A nucleus near this one may be its lobe; one further off is another cell's.
_OWN_NUCLEUS, _FAR_NUCLEUS, _PAST_THE_FRAME, _OUT_OF_REACH = np.array([1, -2, -0.1, -2], np.float32)
_LOBE_RADII = 1.5
# A nucleus's own edge and blurred rim must not pass for the cell's.
_RIM_RADII = 0.06
# The support, which turns over within `_BAND` of the outline's radius and ends at `_MARGIN` times it.
_INSIDE_WEIGHT, _OWN_COLOR_WEIGHT, FAR_FROM_ANY_CELL = np.array([2, 0.8, -3.6], np.float32)
_BAND, _MARGIN = np.array([0.1, 1.35], np.float32)
_ZERO, _ONE = np.array([0, 1], np.float32)


@kernel
def _trace(
    logits: np.ndarray,
    edges: np.ndarray,
    rgb: np.ndarray,
    nuclei: np.ndarray,
    label: int,
    disc: np.ndarray,
    usual_radius: float,
    reach: float,
    outline: np.ndarray,
    frame: np.ndarray,
    table: np.ndarray,
) -> None:
    """Each round starts from the middle and the colours of the one before."""
    y, x, radius = disc
    radii = radii_between(0.6 * radius, radius + reach)
    gains, bins = np.empty((len(radii), RAYS), np.float32), np.zeros((len(radii), RAYS), np.uint32)
    counted, half_edge = np.empty(gains.shape, np.bool_), _HALF_EDGE_A_RADIUS / usual_radius
    table[0], nucleus_y, nucleus_x, furthest = 0, y, x, radii[-1] * radii[-1] * np.float32(1.001)
    for attempt in range(_ROUNDS):
        pixels = pixels_on_rays(logits.shape, y, x, radii)
        colors = sampled(rgb[0], pixels), sampled(rgb[1], pixels), sampled(rgb[2], pixels)
        if attempt:
            color_bins(colors[0].ravel(), colors[1].ravel(), colors[2].ravel(), frame, bins.ravel())
        likely, own = sampled(logits, pixels), sampled(table, bins)
        strengths, owners = sampled(edges, pixels), sampled(nuclei, pixels)
        enclosed, down, across = (
            np.zeros(RAYS, np.float32),
            np.float32(y - nucleus_y),
            np.float32(x - nucleus_x),
        )
        for j in range(len(radii)):
            another = _FAR_NUCLEUS if radii[j] > _LOBE_RADII * usual_radius else _ZERO
            for ray in range(RAYS):
                within, owner = pixels[j, ray] != OUTSIDE, owners[j, ray]
                evidence = soft_sign(_LOGITS_WEIGHT * likely[j, ray] + own[j, ray] + _BIAS, 2)
                gain = _OWN_NUCLEUS if owner == np.float32(label) else another if owner else evidence
                dy, dx = down + radii[j] * SINES[ray], across + radii[j] * COSINES[ray]
                gain = gain if dy * dy + dx * dx < furthest else _OUT_OF_REACH
                enclosed[ray] += STEP * (gain if within else _PAST_THE_FRAME)
                counted[j, ray] = free = within & (owner == 0)
                edge = _EDGE_WEIGHT * soft_sign(strengths[j, ray], half_edge)
                gains[j, ray] = enclosed[ray] + (edge if free else _ZERO)
        ring = best_ring(gains, _STIFFNESS)
        learn_own_colors(colors, counted, ring, frame, table)
        for ray in range(RAYS):
            outline[ray] = radii[ring[ray]]
        disc[0], disc[1] = y, x
        y, x = middle(y, x, outline)


@kernel
def _draw(
    rgb: np.ndarray,
    discs: np.ndarray,
    widest: np.ndarray,
    outlines: np.ndarray,
    frames: np.ndarray,
    tables: np.ndarray,
    support: np.ndarray,
    start: int,
    stop: int,
) -> None:
    width = support.shape[1]
    distances, own = np.empty(width, np.float32), np.empty(width, np.float32)
    bins, angles = np.empty(width, np.uint32), np.empty(width, np.uint32)
    for i in range(len(discs)):
        y, x, outline, frame, table = discs[i, 0], discs[i, 1], outlines[i], frames[i], tables[i]
        if not start - 1 - _MARGIN * widest[i] < y < stop + _MARGIN * widest[i]:
            continue
        top, spans = row_spans(y, x, outline * _MARGIN, support.shape)
        inverses = _ONE / finely(outline)
        for row in range(max(top, start), min(top + len(spans), stop)):
            left, right = spans[row - top]
            part = support[row, left:right]
            positions_in_row(row - y, left - x, distances[: len(part)], angles)
            color_bins(rgb[0, row, left:right], rgb[1, row, left:], rgb[2, row, left:], frame, bins)
            for k in range(len(part)):
                own[k] = table[bins[k]]
                distances[k] *= inverses[angles[k]]
            for k in range(len(part)):
                position = distances[k]
                depth = min(max((_ONE - position) / _BAND, -_ONE), _ONE)
                value = _INSIDE_WEIGHT * depth + _OWN_COLOR_WEIGHT * own[k]
                part[k] = max(part[k], value if position < _MARGIN else FAR_FROM_ANY_CELL)


def outline_support(
    logits: np.ndarray, edges: np.ndarray, rgb: np.ndarray, nuclei: np.ndarray, radius: float, reach: float
) -> np.ndarray:
    """What to add to the cytoplasm's `logits`: positive inside the outline around each numbered nucleus."""
    discs, side = discs_of(nuclei), 2 * round(_RIM_RADII * radius) + 1
    planes = logits, edges, rgb, cv2.dilate(nuclei.astype(np.float32), np.ones((side, side), np.uint8))
    outlines, frames = np.empty((len(discs), RAYS), np.float32), np.empty((len(discs), 3, 4), np.float32)
    tables = np.empty((len(discs), TABLE_SIZE), np.float32)

    def trace(start: int, stop: int) -> None:
        for i in range(start, stop):
            _trace(*planes, i + 1, discs[i], radius, reach, outlines[i], frames[i], tables[i])

    in_bands(trace, len(discs), 8)
    support, widest = np.full(logits.shape, FAR_FROM_ANY_CELL, np.float32), outlines.max(axis=1)
    in_bands(
        lambda start, stop: _draw(rgb, discs, widest, outlines, frames, tables, support, start, stop),
        len(logits),
        64,
    )
    return support
