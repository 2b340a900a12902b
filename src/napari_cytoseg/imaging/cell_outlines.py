"""The outline of the cytoplasm around each nucleus, from the pixels' odds, edges and the cell's own colours."""

import numpy as np

from napari_cytoseg.imaging.own_colors import TABLE_SIZE, color_bin, learn_own_colors
from napari_cytoseg.imaging.rings import (
    RAYS,
    STEP,
    best_ring,
    border_towards,
    middle,
    pixels_on_rays,
    radii_between,
)
from napari_cytoseg.threads import in_bands, kernel

_ROUNDS = 3
_MARGIN = 1.35


@kernel
def _trace(
    odds: np.ndarray,
    edges: np.ndarray,
    colors: np.ndarray,
    nuclei: np.ndarray,
    shape: tuple[int, int],
    disc: np.ndarray,
    reach: float,
    outline: np.ndarray,
    frame: np.ndarray,
    table: np.ndarray,
    w: np.ndarray,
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
                    enclosed -= 0.1 * STEP
                elif nuclei[p]:
                    enclosed += STEP
                else:
                    own = table[color_bin(colors, p, frame)] if attempt else 0
                    evidence = w[5] * odds[p] + w[4] * own + w[3]
                    enclosed += STEP * evidence / (abs(evidence) + 2)
                    edge = edges[p]
                gains[ray, j] = enclosed + w[0] * edge
        ring = best_ring(gains, w[1])
        learn_own_colors(colors, nuclei, pixels, ring, frame, table)
        for ray in range(RAYS):
            outline[ray] = radii[ring[ray]]
        disc[0], disc[1] = y, x
        y, x = middle(y, x, outline)


@kernel
def _draw(
    colors: np.ndarray,
    discs: np.ndarray,
    outlines: np.ndarray,
    frames: np.ndarray,
    tables: np.ndarray,
    support: np.ndarray,
    start: int,
    stop: int,
    w: np.ndarray,
) -> None:
    width = support.shape[1]
    for i in range(len(discs)):
        y, x, extent = discs[i, 0], discs[i, 1], outlines[i].max() * _MARGIN
        outline, frame = outlines[i], frames[i]
        for row in range(max(int(y - extent), start), min(int(y + extent) + 1, stop)):
            half = np.sqrt(max(extent**2 - (row - y) ** 2, 0))
            for column in range(max(int(x - half), 0), min(int(x + half) + 1, width)):
                dy, dx = row - y, column - x
                position = np.sqrt(dy * dy + dx * dx) / border_towards(outline, dy, dx)
                if position < _MARGIN:
                    depth = min(max((1 - position) / w[2], -1), 1)
                    own = tables[i, color_bin(colors, row * width + column, frame)]
                    support[row, column] = max(support[row, column], w[0] * depth + w[1] * own)


def outline_support(
    odds: np.ndarray,
    edges: np.ndarray,
    image: np.ndarray,
    nuclei: np.ndarray,
    discs: np.ndarray,
    reach: float,
) -> np.ndarray:
    """Log-odds to add to the cytoplasm's `odds`: positive inside the outline around a nucleus.

    `edges` run from 0 to 1, `nuclei` is a mask, and `discs` has a row of y, x and radius for each nucleus.
    """
    discs, colors = discs.copy(), image.reshape(-1, 3)
    outlines, frames = np.empty((len(discs), RAYS)), np.empty((len(discs), 3, 4), np.float32)
    tables = np.empty((len(discs), TABLE_SIZE), np.float32)
    planes = odds.ravel(), edges.ravel(), colors, nuclei.ravel()
    w = np.array([0.0938, 0.01, 2.0, (-0.5), 1.0, 0.625])

    def trace(start: int, stop: int) -> None:
        for i in range(start, stop):
            _trace(*planes, odds.shape, discs[i], float(reach), outlines[i], frames[i], tables[i], w)

    in_bands(trace, len(discs), 4)
    support = np.full(odds.shape, -3.6, np.float32)
    v = np.array([2.0, 0.8, 0.1])
    in_bands(lambda *rows: _draw(colors, discs, outlines, frames, tables, support, *rows, v), len(odds), 64)
    return support
