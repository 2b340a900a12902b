"""The colour watershed: equation 7 of Meurie et al.

    f(p, R) = (1 − α) ‖Ī(R) − I(p)‖ + α ‖∇I(p)‖

Regions grow from seeds, cheapest pixel first. A pixel is priced when a region reaches it, with the region's
mean colour at that moment. Equal prices are served in order of arrival.
"""

import numpy as np

from napari_cytoseg.threads import kernel

LEVELS_PER_UNIT = 512
LEVELS = 1024


@kernel
def _grow(colors: np.ndarray, gradient: np.ndarray, regions: np.ndarray, width: int, alpha: float) -> None:
    size = len(regions)
    totals = np.zeros((regions.max() + 1, 4))
    free = 0
    for p in range(size):
        region = regions[p]
        if region > 0:
            for c in range(3):
                totals[region, c] += colors[p, c]
            totals[region, 3] += 1
        free += region == 0
    # Each level is a linked list of offers: the pixel, the region that wants it, and the next offer.
    offers = np.empty((4 * free, 3), np.int32)
    head, tail = np.full(LEVELS + 1, -1, np.int32), np.empty(LEVELS, np.int32)
    best = np.full(size, LEVELS, np.int16)
    count, level, scanned = 0, LEVELS, 0
    while True:
        if scanned < size:
            p = scanned
            scanned += 1
            if regions[p] <= 0:
                continue
        else:
            while level < LEVELS and head[level] < 0:
                level += 1
            if level == LEVELS:
                return
            offer = head[level]
            p, head[level] = offers[offer, 0], offers[offer, 2]
            if regions[p] != 0:
                continue
            regions[p] = offers[offer, 1]
            for c in range(3):
                totals[regions[p], c] += colors[p, c]
            totals[regions[p], 3] += 1
        region = regions[p]
        for side in range(4):
            q = p - width if side == 0 else p - 1 if side == 1 else p + 1 if side == 2 else p + width
            if (
                q < 0
                or q >= size
                or regions[q] != 0
                or (0 < side < 3 and max(p, q) % width == 0 and width > 1)
            ):
                continue
            squared = 0.0
            for c in range(3):
                squared += (totals[region, c] / totals[region, 3] - colors[q, c]) ** 2
            cost = (1 - alpha) * np.sqrt(squared) + alpha * gradient[q]
            price = min(int(cost * LEVELS_PER_UNIT), LEVELS - 1)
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
            level = min(level, price)


def color_watershed(colors: np.ndarray, gradient: np.ndarray, seeds: np.ndarray, alpha: float) -> np.ndarray:
    """Grow the numbered `seeds` over the pixels that are 0. Negative pixels are walls, and stay as they are.

    `colors` is float32 (H, W, 3) with black and white 1 apart, and `gradient` is on the same scale.
    """
    regions = seeds.astype(np.int32, order="C")
    if regions.max() > 0:
        _grow(colors.reshape(-1, 3), gradient.ravel(), regions.ravel(), regions.shape[1], float(alpha))
    return regions
