"""The best closed outline around a point, by dynamic programming along rays.

Radii grow by a fixed share at each step, so an outline is as stiff around a large object as a small one.
"""

import numpy as np

from napari_cytoseg.threads import kernel

RAYS = 64
STEP = 0.035
SINES, COSINES = np.sin(np.arange(RAYS) * 2 * np.pi / RAYS), np.cos(np.arange(RAYS) * 2 * np.pi / RAYS)
_LONGEST_JUMP = 4


@kernel
def radii_between(inner: float, outer: float) -> np.ndarray:
    return inner * np.exp(STEP * np.arange(int(np.log(outer / inner) / STEP) + 2))


@kernel
def pixels_on_rays(shape: tuple[int, int], y: float, x: float, radii: np.ndarray) -> np.ndarray:
    """(rays, radii) flat indices, or -1 outside the image."""
    pixels = np.empty((RAYS, len(radii)), np.int64)
    for ray in range(RAYS):
        for j in range(len(radii)):
            row = np.int32(np.floor(y + radii[j] * SINES[ray] + 0.5))
            column = np.int32(np.floor(x + radii[j] * COSINES[ray] + 0.5))
            pixels[ray, j] = row * shape[1] + column if 0 <= row < shape[0] and 0 <= column < shape[1] else -1
    return pixels


@kernel
def best_ring(gains: np.ndarray, stiffness: float) -> np.ndarray:
    """A step on each ray, for the most gain less `stiffness` times each squared jump between rays.

    The path makes a turn and a half and the middle turn is kept, so that its ends meet.
    """
    steps, turns = gains.shape[1], RAYS + RAYS // 2
    totals = np.full((turns + 1, steps + 2 * _LONGEST_JUMP), -1e9, np.float32)
    totals[0, _LONGEST_JUMP:-_LONGEST_JUMP] = 0
    for turn in range(turns):
        before, now = totals[turn], totals[turn + 1, _LONGEST_JUMP:-_LONGEST_JUMP]
        for jump in range(2 * _LONGEST_JUMP + 1):
            price, shifted = np.float32(stiffness * (jump - _LONGEST_JUMP) ** 2), before[jump:]
            for j in range(steps):
                now[j] = max(now[j], shifted[j] - price)
        for j in range(steps):
            now[j] += gains[turn % RAYS, j]
    ring = np.empty(RAYS, np.int64)
    at = totals[turns].argmax()
    for turn in range(turns - 1, RAYS // 4 - 1, -1):
        ring[turn % RAYS] = at - _LONGEST_JUMP
        best, came = -np.inf, at
        for jump in range(-_LONGEST_JUMP, _LONGEST_JUMP + 1):
            total = totals[turn, at + jump] - stiffness * jump**2
            if total > best:
                best, came = total, at + jump
        at = came
    return ring


@kernel
def middle(y: float, x: float, outline: np.ndarray) -> tuple[float, float]:
    """The centroid of the outline that has these radii around a point."""
    down = across = weight = 0.0
    for ray, radius in enumerate(outline):
        down += radius**3 * SINES[ray]
        across += radius**3 * COSINES[ray]
        weight += 1.5 * radius**2
    return y + down / weight, x + across / weight


@kernel
def box_around(y: float, x: float, outline: np.ndarray, shape: tuple[int, int]) -> tuple[int, int, int, int]:
    """Top, bottom, left and right of the outline within the image, as slice bounds."""
    top = bottom = left = right = 0.0
    for ray, radius in enumerate(outline):
        top, bottom = min(top, radius * SINES[ray]), max(bottom, radius * SINES[ray])
        left, right = min(left, radius * COSINES[ray]), max(right, radius * COSINES[ray])
    return (
        max(int(y + top), 0),
        min(int(y + bottom) + 2, shape[0]),
        max(int(x + left), 0),
        min(int(x + right) + 2, shape[1]),
    )


@kernel
def positions_in_row(
    outline: np.ndarray, dy: float, first_dx: float, distances: np.ndarray, borders: np.ndarray
) -> None:
    """For pixels along a row: the distance from the outline's centre, and the outline's radius that way."""
    # Only the first pass can be vectorised. Its arctangent is a cubic, good to a twentieth of a ray.
    one, y = np.float32(1), np.float32(dy)
    for i in range(len(distances)):
        x = np.float32(first_dx) + np.float32(i)
        distances[i] = np.sqrt(y * y + x * x)
        t = (abs(y) - abs(x)) / (abs(y) + abs(x) + np.float32(1e-9))
        turn = np.float32(0.125) + t * (np.float32(0.15625) - np.float32(0.03125) * t * t)
        turn = np.float32(0.5) - turn if x < 0 else turn
        borders[i] = (one - turn if y < 0 else turn) * np.float32(RAYS)
    for i in range(len(distances)):
        ray = np.uint32(np.int32(borders[i]))
        before, after = outline[ray % RAYS], outline[(ray + 1) % RAYS]
        borders[i] = before + (after - before) * (borders[i] - ray)
