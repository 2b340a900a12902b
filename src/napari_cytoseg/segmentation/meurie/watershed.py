"""The colour watershed: equation 7 of Meurie et al.

    f(p, R) = (1 − α) ‖Ī(R) − I(p)‖ + α ‖∇I(p)‖

Regions grow from seeds, cheapest pixel first. A pixel is priced when a region reaches it, with the region's
mean colour at that moment. Equal prices are served in order of arrival.
"""

import numpy as np

from napari_cytoseg.core.threads import kernel

LEVELS_PER_UNIT = 512
LEVELS = 1024
# Of pixels that are summed in single precision.
_LONGEST_RUN = 32


@kernel
def _totals(colors: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """The sums of each region's colours, then its area."""
    totals = np.zeros((regions.max() + 1, 4))
    a = b = c = np.float32(0)
    start = 0
    for p in range(len(regions)):
        a, b, c = a + colors[0, p], b + colors[1, p], c + colors[2, p]
        if p + 1 == len(regions) or regions[p + 1] != regions[p] or p - start == _LONGEST_RUN:
            run = (np.float64(a), np.float64(b), np.float64(c), np.float64(p + 1 - start))
            for k in range(4):
                totals[np.uint32(regions[p]), k] += run[k]
            a = b = c = np.float32(0)
            start = p + 1
    return totals


@kernel
def _shore(seeds: np.ndarray) -> np.ndarray:
    """The seeds' pixels that have an empty one beside them, in reading order."""
    (height, width), count = seeds.shape, np.uint32(0)
    shore, exposed = np.empty(seeds.size, np.uint32), np.empty(width, np.bool_)
    for y in range(height):
        above, row, below = seeds[max(y - 1, 0)], seeds[y], seeds[min(y + 1, height - 1)]
        for x in range(width):
            exposed[x] = (above[x] == 0) | (below[x] == 0)
        for x in range(width - 1):
            exposed[x] |= row[x + 1] == 0
        for x in range(width - 1):
            exposed[x + 1] |= row[x] == 0
        for x in range(width):
            shore[count] = y * width + x
            count = np.uint32(count + (exposed[x] & (row[x] > 0)))
    return shore[:count]


@kernel
def _grow(colors: np.ndarray, gradient: np.ndarray, seeds: np.ndarray, alpha: float) -> None:
    regions, width, shore = seeds.ravel(), seeds.shape[1], _shore(seeds)
    totals = _totals(colors, regions)
    # Each level is a linked list of offers: the pixel, the region that wants it, and the next offer.
    offers = np.empty((4 * int(totals[0, 3]), 3), np.int32)
    head, tail = np.full(LEVELS + 1, -1, np.int32), np.empty(LEVELS, np.int32)
    # The price that an offer has to beat. None can, once a pixel is taken.
    best = np.empty(len(regions), np.int16)
    for p in range(len(regions)):
        best[p] = LEVELS * (regions[p] == 0)
    count, level, scanned = 0, LEVELS, 0
    while True:
        if scanned < len(shore):
            at = shore[scanned]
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
    regions = seeds.astype(np.int32, order="C")
    _grow(colors.reshape(3, -1), gradient.ravel(), regions, float(alpha))
    return regions
