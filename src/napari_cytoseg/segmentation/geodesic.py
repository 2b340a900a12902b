"""Cheapest paths from numbered seeds over a map of costs."""

import cv2
import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.fast_exp import decay
from napari_cytoseg.imaging.labels import looked_up

# Whole-number lengths of a straight and of a diagonal step.
_STRAIGHT, _DIAGONAL = 5, 7
_RUN = 16
# A path is one number, its cost in the high half and its seed in the low, so the cheapest is the smallest.
_HALF, _DEAREST = 32, 1e7


@kernel
def _relax(paths: np.ndarray, costs: np.ndarray, stale: np.ndarray, too_far: int) -> None:
    """Sweeps down and up over the runs of pixels that are `stale`, until none is. All three have a frame.

    Unlike a priority queue, this reads memory in order and has no branch to mispredict.
    """
    rows, runs = stale.shape
    new, prices = np.empty(_RUN, np.int64), np.empty(_RUN, np.int64)
    busy, downwards = True, False
    while busy:
        busy, downwards = False, not downwards
        for row in range(1, rows - 1):
            y = np.uint32(row if downwards else rows - 1 - row)
            above, below = np.uint32(y - 1), np.uint32(y + 1)
            for place in range(1, runs - 1):
                run = place if downwards else runs - 1 - place
                if not stale[y, run]:
                    continue
                left = np.uint32((run - 1) * _RUN)
                for i in range(_RUN):
                    x = left + i
                    cost = np.int64(costs[y, x + 1]) << _HALF if costs[y, x + 1] else too_far
                    prices[i] = cost * _STRAIGHT
                    straight = min(paths[above, x + 1], paths[below, x + 1])
                    slanted = min(paths[above, x], paths[above, x + 2], paths[below, x], paths[below, x + 2])
                    new[i] = min(paths[y, x + 1], straight + prices[i], slanted + cost * _DIAGONAL)
                from_left, from_right, changed = paths[y, left], paths[y, left + _RUN + 1], 0
                for i in range(_RUN):
                    k = _RUN - 1 - i
                    from_left = new[i] = min(new[i], from_left + prices[i])
                    from_right = new[k] = min(new[k], from_right + prices[k])
                first, last = new[0] < paths[y, left + 1], new[_RUN - 1] < paths[y, left + _RUN]
                for i in range(_RUN):
                    changed |= paths[y, left + i + 1] ^ new[i]
                    paths[y, left + i + 1] = new[i]
                if changed:
                    busy = True
                    for near in (above, y, below):
                        stale[near, run] = True
                        stale[near, run - 1] |= first
                        stale[near, run + 1] |= last
                stale[y, run] = False


def _cheapest_paths(seeds: np.ndarray, costs: np.ndarray, limit: float) -> np.ndarray:
    """With their frame."""
    (height, width), too_far = seeds.shape, int(limit * _STRAIGHT + 1) << _HALF
    runs, inside, is_seed = -(-width // _RUN), np.s_[1:-1, 1 : width + 1], seeds > 0
    paths = np.full((height + 2, runs * _RUN + 2), too_far)
    np.copyto(paths[inside], seeds, where=is_seed)
    framed, stale = np.zeros(paths.shape, np.uint8), np.zeros((height + 2, runs + 2), np.uint8)
    framed[inside] = costs
    y, x = np.divmod(np.flatnonzero(is_seed), width)
    stale[y + 1, x // _RUN + 1] = 1
    _relax(paths, framed, cv2.dilate(stale, None).view(bool), too_far)
    return paths


def nearest_seeds(seeds: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """For each pixel, the number of the seed with the cheapest path to it, or 0 if there is no path.

    `costs` is the uint8 price of crossing each pixel, and 0 is a wall.
    """
    return _cheapest_paths(seeds, costs, _DEAREST)[1:-1, 1 : seeds.shape[1] + 1].astype(np.int32)


@kernel
def _fade(paths: np.ndarray, rate: np.float32, near: np.ndarray) -> None:
    for y in range(len(near)):
        for x in range(near.shape[1]):
            near[y, x] = decay(min(np.float32(np.int32(paths[y + 1, x + 1] >> _HALF)) * rate, np.float32(4)))


def nearness(seeds: np.ndarray, costs: np.ndarray, fade: float) -> np.ndarray:
    """exp(-cost / `fade`) of the cheapest path from any seed. It falls no lower than exp(-4)."""
    near = np.empty(seeds.shape, np.float32)
    _fade(_cheapest_paths(seeds, costs, 4 * fade), np.float32(1 / (_STRAIGHT * fade)), near)
    return near


def crossing_costs(edges: np.ndarray, flat: int, linear: float, squared: float) -> np.ndarray:
    """The uint8 price of each pixel, as a polynomial of its edge's strength."""
    costs = edges * np.float32(squared) + np.float32(linear)
    costs *= edges
    return costs.clip(max=255 - flat, out=costs).astype(np.uint8) + np.uint8(flat)


def distance_to(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance to the nearest one of a bool mask, as the crow flies."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def joined_to(anchors: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The connected parts of a bool mask that hold one of the `anchors`."""
    count, parts = cv2.connectedComponents(mask.view(np.uint8))
    anchored = np.zeros(count, bool)
    anchored[parts[anchors & mask]] = True
    return looked_up(anchored, parts)
