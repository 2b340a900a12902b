"""Cheapest paths from numbered seeds over a map of costs."""

import cv2
import numpy as np

from napari_cytoseg.threads import kernel

# Whole-number lengths of a straight and of a diagonal step.
_STRAIGHT, _DIAGONAL = 5, 7
_RING = 2048  # more than the dearest step, 255 × 7
_FAR = np.iinfo(np.int32).max


@kernel
def _dijkstra(owners: np.ndarray, costs: np.ndarray, width: int, limit: int) -> np.ndarray:
    """Dial's algorithm: a ring of doubly linked lists, one for each distance. The frame must be a wall."""
    size = len(owners)
    distances = np.where(owners > 0, np.int32(0), np.int32(_FAR))
    after, before = np.empty(size + _RING, np.int32), np.empty(size + _RING, np.int32)
    after[size:] = before[size:] = np.arange(size, size + _RING)
    steps = np.array([-width, -1, 1, width, -width - 1, -width + 1, width - 1, width + 1])
    waiting = now = scanned = 0
    while True:
        if scanned < size:
            p = scanned
            scanned += 1
            # A seed among seeds has nowhere to go.
            if (
                distances[p] != 0
                or distances[p - 1] == distances[p + 1] == distances[p - width] == distances[p + width] == 0
            ):
                continue
        else:
            if waiting == 0:
                return distances
            while after[size + now % _RING] >= size:
                now += 1
            p = after[size + now % _RING]
            after[before[p]], before[after[p]] = after[p], before[p]
            waiting -= 1
        for side in range(8):
            q = p + steps[side]
            distance = now + np.int64(costs[q]) * (_STRAIGHT if side < 4 else _DIAGONAL)
            if distance >= distances[q] or costs[q] == 0 or distance > limit:
                continue
            if distances[q] == _FAR:
                waiting += 1
            else:
                after[before[q]], before[after[q]] = after[q], before[q]
            distances[q], owners[q] = distance, owners[p]
            head = size + distance % _RING
            after[q], before[q] = head, before[head]
            after[before[head]] = q
            before[head] = q


def nearest_seeds(seeds: np.ndarray, costs: np.ndarray, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the seed with the cheapest path to it (0 past `limit`) and that path's cost (`limit`).

    `costs` is the uint8 price of crossing each pixel, and 0 is a wall.
    """
    owners = np.pad(seeds.astype(np.int32, copy=False), 1)
    distances = _dijkstra(owners.ravel(), np.pad(costs, 1).ravel(), owners.shape[1], int(limit * _STRAIGHT))
    inner = distances.reshape(owners.shape)[1:-1, 1:-1]
    return owners[1:-1, 1:-1].copy(), np.minimum(np.multiply(inner, 1 / _STRAIGHT, dtype=np.float32), limit)


def distance_to(mask: np.ndarray) -> np.ndarray:
    """Each pixel's distance to the nearest one of a bool mask, as the crow flies."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def joined_to(anchors: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The connected parts of a bool mask that hold one of the `anchors`."""
    count, parts = cv2.connectedComponents(mask.view(np.uint8))
    anchored = np.zeros(count, bool)
    anchored[parts[anchors & mask]] = True
    return anchored.take(parts)
