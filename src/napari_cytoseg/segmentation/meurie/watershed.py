"""The colour watershed: equation 7 of Meurie et al.

    f(p, R) = (1 − α) ‖Ī(R) − I(p)‖ + α ‖∇I(p)‖

Regions grow from seeds, cheapest pixel first. A pixel is priced when a region reaches it, with the region's
mean colour at that moment. Equal prices are served in order of arrival.
"""

import cv2
import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.segmentation.meurie.markers import CROSS

LEVELS_PER_UNIT = 512
LEVELS = 1024
# Of pixels that are summed in single precision.
_LONGEST_RUN = 32


@kernel
def _sum_regions(colors: np.ndarray, regions: np.ndarray, totals: np.ndarray) -> None:
    """The sums of each region's colours, then its area."""
    a = b = c = np.float32(0)
    start = 0
    for p in range(len(regions)):
        a, b, c = a + colors[0, p], b + colors[1, p], c + colors[2, p]
        if p + 1 == len(regions) or regions[p + 1] != regions[p] or p - start == _LONGEST_RUN:
            region = np.uint32(regions[p])
            totals[region, 0] += a
            totals[region, 1] += b
            totals[region, 2] += c
            totals[region, 3] += p + 1 - start
            a = b = c = np.float32(0)
            start = p + 1


@kernel
def _grow(
    colors: np.ndarray,
    gradient: np.ndarray,
    alpha: float,
    width: int,
    shore: np.ndarray,
    regions: np.ndarray,
    totals: np.ndarray,
    best: np.ndarray,
    offers: np.ndarray,
    ends: np.ndarray,
) -> None:
    """`shore` has the seeds' pixels beside an empty one, and `best` the price that an offer has to beat.

    Each level is a linked list of `offers`, each with a pixel, the region that wants it and the next.
    """
    head, tail = ends[0], ends[1]
    count, level, scanned = 0, LEVELS, 0
    while True:
        if scanned < len(shore):
            at = np.uint32(shore[scanned])
            region = np.uint32(regions[at])
            scanned += 1
        else:
            while level < LEVELS and head[level] < 0:
                level += 1
            if level == LEVELS:
                return
            offer = np.uint32(head[level])
            at, region, head[level] = (
                np.uint32(offers[offer, 0]),
                np.uint32(offers[offer, 1]),
                offers[offer, 2],
            )
            if regions[at]:
                continue
            regions[at], best[at] = region, 0
            for c in range(3):
                totals[region, c] += colors[c, at]
            totals[region, 3] += 1
        share, x = 1 / totals[region, 3], at % np.uint32(width)
        mean = totals[region, 0] * share, totals[region, 1] * share, totals[region, 2] * share
        for step in (
            -width * (at >= width),
            -1 * (x > 0),
            1 * (x + 1 < width),
            width * (at + width < len(regions)),
        ):
            q = np.uint32(at + step)
            if best[q] == 0:
                continue
            squared = 0.0
            for c in range(3):
                squared += (mean[c] - colors[c, q]) ** 2
            cost = (1 - alpha) * np.sqrt(squared) + alpha * gradient[q]
            price = np.uint32(min(int(cost * LEVELS_PER_UNIT), LEVELS - 1))
            if price >= best[q]:
                continue
            best[q] = price
            offers[count, 0], offers[count, 1], offers[count, 2] = q, region, -1
            if head[price] < 0:
                head[price] = count
            else:
                offers[tail[price], 2] = count
            tail[price] = count
            count += 1
            level = min(level, int(price))


def color_watershed(colors: np.ndarray, gradient: np.ndarray, seeds: np.ndarray, alpha: float) -> np.ndarray:
    """Grow the numbered `seeds` over the pixels that are 0.

    `colors` is float32 (3, H, W) with black and white 1 apart, and `gradient` is on the same scale.
    """
    regions, empty = seeds.astype(np.int32).ravel(), (seeds == 0).view(np.uint8)
    shore = np.flatnonzero(cv2.dilate(empty, CROSS) > empty)
    colors, totals = colors.reshape(3, -1), np.zeros((regions.max() + 1, 4))
    _sum_regions(colors, regions, totals)
    offers, ends = np.empty((4 * int(totals[0, 3]), 3), np.int32), np.full((2, LEVELS + 1), -1, np.int32)
    best = empty.ravel() * np.int16(LEVELS)
    _grow(colors, gradient.ravel(), float(alpha), seeds.shape[1], shore, regions, totals, best, offers, ends)
    return regions.reshape(seeds.shape)
