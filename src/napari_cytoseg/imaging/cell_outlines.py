"""The outline of the cytoplasm around each nucleus, from odds, edges and the cell's own colours."""

import cv2
import numpy as np

from napari_cytoseg.imaging.own_colors import TABLE_SIZE, color_bin, learn_own_colors
from napari_cytoseg.imaging.rings import (
    RAYS,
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
_STIFFNESS, _EDGE_WEIGHT = 0.01, 0.094
_HALF_EDGE_A_RADIUS = 0.3
# Evidence that a pixel is the cell's, while tracing. The bias keeps an outline from wandering through doubt.
_ODDS_WEIGHT, _BIAS = 0.625, -0.5
# What enclosing a pixel gains. A nucleus near this one may be its lobe; one further off is another cell's.
_OWN_NUCLEUS, _FAR_NUCLEUS, _PAST_THE_FRAME = 1.0, -2.0, -0.1
_LOBE_RADII = 1.5
# A nucleus's own edge and blurred rim must not pass for the cell's.
_RIM_RADII = 0.06
# The support, which turns over within `_BAND` of the outline's radius and ends at `_MARGIN` times it.
_INSIDE_WEIGHT, _OWN_COLOR_WEIGHT, FAR_FROM_ANY_CELL = 2.0, 0.8, -3.6
_BAND, _MARGIN = 0.1, 1.35


@kernel
def _trace(
    odds: np.ndarray,
    edges: np.ndarray,
    colors: np.ndarray,
    nuclei: np.ndarray,
    shape: tuple[int, int],
    label: int,
    disc: np.ndarray,
    near: float,
    reach: float,
    outline: np.ndarray,
    frame: np.ndarray,
    table: np.ndarray,
) -> None:
    """Each round starts from the middle and the colours of the one before."""
    y, x, radius = disc
    radii = radii_between(0.6 * radius, radius + reach)
    gains = np.empty((RAYS, len(radii)), np.float32)
    for attempt in range(_ROUNDS):
        pixels = pixels_on_rays(shape, y, x, radii)
        for ray in range(RAYS):
            enclosed = 0.0
            for j, p in enumerate(pixels[ray]):
                edge = 0.0
                if p < 0:
                    enclosed += STEP * _PAST_THE_FRAME
                elif nuclei[p]:
                    enclosed += STEP * (
                        _OWN_NUCLEUS if nuclei[p] == label else _FAR_NUCLEUS * (radii[j] > near)
                    )
                else:
                    own = table[color_bin(colors, p, frame)] if attempt else 0
                    evidence = _ODDS_WEIGHT * odds[p] + own + _BIAS
                    enclosed += STEP * evidence / (abs(evidence) + 2)
                    edge = edges[p]
                gains[ray, j] = enclosed + _EDGE_WEIGHT * edge
        ring = best_ring(gains, _STIFFNESS)
        learn_own_colors(colors, nuclei, pixels, ring, frame, table)
        for ray in range(RAYS):
            outline[ray] = radii[ring[ray]]
        disc[0], disc[1] = y, x
        y, x = middle(y, x, outline)


@kernel
def _draw(
    colors: np.ndarray,
    discs: np.ndarray,
    boxes: np.ndarray,
    outlines: np.ndarray,
    frames: np.ndarray,
    tables: np.ndarray,
    support: np.ndarray,
    start: int,
    stop: int,
) -> None:
    distances, borders = np.empty(support.shape[1], np.float32), np.empty(support.shape[1], np.float32)
    for i in range(len(discs)):
        y, x, outline, frame, table = discs[i, 0], discs[i, 1], outlines[i], frames[i], tables[i]
        top, bottom, left, right = boxes[i]
        for row in range(max(top, start), min(bottom, stop)):
            positions_in_row(outline, row - y, left - x, distances[: max(right - left, 0)], borders)
            for column in range(left, right):
                position = distances[column - left] / borders[column - left]
                if position < _MARGIN:
                    depth = min(max((1 - position) / _BAND, -1), 1)
                    own = table[color_bin(colors, row * support.shape[1] + column, frame)]
                    support[row, column] = max(
                        support[row, column], _INSIDE_WEIGHT * depth + _OWN_COLOR_WEIGHT * own
                    )


def outline_support(
    odds: np.ndarray, edges: np.ndarray, image: np.ndarray, nuclei: np.ndarray, radius: float, reach: float
) -> np.ndarray:
    """Log-odds to add to the cytoplasm's `odds`: positive inside the outline around each numbered nucleus."""
    discs, colors, side = discs_of(nuclei), image.reshape(-1, 3), 2 * round(_RIM_RADII * radius) + 1
    with_rims = cv2.dilate(nuclei.astype(np.float32), np.ones((side, side), np.uint8))
    strengths = edges / (edges + np.float32(_HALF_EDGE_A_RADIUS / radius))
    planes = odds.ravel(), strengths.ravel(), colors, with_rims.ravel(), odds.shape
    outlines, frames = np.empty((len(discs), RAYS)), np.empty((len(discs), 3, 4), np.float32)
    tables = np.empty((len(discs), TABLE_SIZE), np.float32)
    boxes = np.empty((len(discs), 4), np.int64)

    def trace(start: int, stop: int) -> None:
        for i in range(start, stop):
            _trace(*planes, i + 1, discs[i], _LOBE_RADII * radius, reach, outlines[i], frames[i], tables[i])
            boxes[i] = box_around(discs[i, 0], discs[i, 1], outlines[i] * _MARGIN, odds.shape)

    in_bands(trace, len(discs), 4)
    support = np.full(odds.shape, FAR_FROM_ANY_CELL, np.float32)
    in_bands(
        lambda start, stop: _draw(colors, discs, boxes, outlines, frames, tables, support, start, stop),
        len(odds),
        64,
    )
    return support
