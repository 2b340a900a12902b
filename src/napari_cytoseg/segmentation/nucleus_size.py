"""The radius of painted objects, from how far their colour carries on around the strokes."""

from functools import cache

import numpy as np

DISTANCES = 2 ** np.arange(0, 8.5, 1 / 3)
_RAYS = 256


@cache
def _offsets(rays: int) -> np.ndarray:
    """(2, distances, rays) rows and columns. Each ray turns by the golden angle from the one before."""
    angles = np.arange(rays) * np.pi * (3 - np.sqrt(5))
    return np.rint([np.outer(DISTANCES, part(angles)) for part in (np.sin, np.cos)]).astype(int)


def surroundings(
    image: np.ndarray, ys: np.ndarray, xs: np.ndarray, rays: int = _RAYS
) -> tuple[np.ndarray, np.ndarray]:
    """(distances, rays, 3) colours along rays from the given pixels, and which of them lie in the image."""
    starts = np.linspace(0, len(ys) - 1, rays).astype(int)
    down, across = _offsets(rays)
    y, x = ys[starts] + down, xs[starts] + across
    inside = (y >= 0) & (y < image.shape[0]) & (x >= 0) & (x < image.shape[1])
    return image.reshape(-1, 3).take((y * image.shape[1] + x) * inside, axis=0), inside


def fading_distance(shares: np.ndarray) -> float:
    """Where the share of rays still on such an object has fallen by two thirds: about a disc's radius.

    In crowded tissue the share levels off at the neighbours', so the fall is measured to that level.
    """
    falling = np.minimum.accumulate(shares)
    # Four times as far out, a ray has left its own object.
    level = np.concatenate([falling[6:], np.zeros(6)])
    excess = falling - (falling[0] + 2 * level) / 3
    crossed = np.flatnonzero((excess <= 0) & (falling < 0.8 * falling[0]))
    if len(crossed) == 0:
        return float(DISTANCES[-1])
    last = crossed[0]
    part = np.clip(excess[last - 1] / max(excess[last - 1] - excess[last], 1e-9), 0, 1)
    return float(DISTANCES[last - 1] * (DISTANCES[last] / DISTANCES[last - 1]) ** part)
