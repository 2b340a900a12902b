"""The radius of painted objects, from how far their colour carries on around the strokes."""

import numpy as np

DISTANCES = 2 ** np.arange(0, 8.5, 1 / 3)
_RAYS = 256


def surroundings(
    image: np.ndarray, ys: np.ndarray, xs: np.ndarray, rays: int = _RAYS
) -> tuple[np.ndarray, np.ndarray]:
    """(distances, rays, 3) colours along rays from the given pixels, and which of them lie in the image."""
    starts = np.linspace(0, len(ys) - 1, rays).astype(int)
    angles = np.arange(rays) * np.pi * (3 - np.sqrt(5))
    y = np.rint(ys[starts] + np.outer(DISTANCES, np.sin(angles))).astype(int)
    x = np.rint(xs[starts] + np.outer(DISTANCES, np.cos(angles))).astype(int)
    inside = (y >= 0) & (y < image.shape[0]) & (x >= 0) & (x < image.shape[1])
    return image[y * inside, x * inside], inside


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
