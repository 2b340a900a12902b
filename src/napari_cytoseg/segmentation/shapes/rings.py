"""The best closed outline around a point, by dynamic programming along rays.

Radii grow by a fixed share at each step, so an outline is as stiff around a large object as a small one.
"""

import numpy as np

from napari_cytoseg.core.threads import kernel

RAYS = 64
STEP = np.float32(0.035)
OUTSIDE = np.uint32(2**32 - 1)
_ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
SINES, COSINES = np.sin(_ANGLES).astype(np.float32), np.cos(_ANGLES).astype(np.float32)
_LONGEST_JUMP = 4
_ANGLES_A_RAY = 16


@kernel
def soft_sign(value: np.float32, half_at: float) -> np.float32:
    return value / (abs(value) + np.float32(half_at))


@kernel
def radii_between(inner: float, outer: float) -> np.ndarray:
    radii = np.empty(int(np.log(outer / inner) / STEP) + 2, np.float32)
    for j in range(len(radii)):
        radii[j] = inner
        inner *= np.exp(STEP)
    return radii


@kernel
def pixels_on_rays(shape: tuple[int, int], y: float, x: float, radii: np.ndarray) -> np.ndarray:
    """(radii, rays) indices into a flat plane. They are `OUTSIDE` past the image."""
    pixels = np.empty((len(radii), RAYS), np.uint32)
    height, width, top, left = np.uint32(shape[0]), np.uint32(shape[1]), np.int32(y), np.int32(x)
    down, across = np.float32(y - top + 0.5), np.float32(x - left + 0.5)
    for j in range(len(radii)):
        radius = radii[j]
        for ray in range(RAYS):
            row = np.uint32(top + np.int32(np.floor(down + radius * SINES[ray])))
            column = np.uint32(left + np.int32(np.floor(across + radius * COSINES[ray])))
            pixels[j, ray] = np.uint32(row * width + column) if (row < height) & (column < width) else OUTSIDE
    return pixels


@kernel
def sampled(plane: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """A plane's values on the rays. What lies outside the image reads as the last pixel."""
    values, flat, last = np.empty(pixels.shape, plane.dtype), plane.ravel(), np.uint32(plane.size - 1)
    for j in range(len(pixels)):
        for ray in range(RAYS):
            values[j, ray] = flat[min(pixels[j, ray], last)]
    return values


@kernel
def best_ring(gains: np.ndarray, stiffness: float) -> np.ndarray:
    """A step on each ray, for the most (steps, rays) gain less `stiffness` times each squared jump.

    The path makes a turn and a half and the middle turn is kept, so that its ends meet.
    """
    steps, turns = len(gains), RAYS + RAYS // 2
    # Whole vectors only: the steps that fill the last one are too poor to be chosen.
    padded = (steps + 7) // 8 * 8
    along = np.full((RAYS, padded), -1e9, np.float32)
    for j in range(steps):
        for ray in range(RAYS):
            along[ray, j] = gains[j, ray]
    totals = np.full((turns + 1, padded + 2 * _LONGEST_JUMP), -1e9, np.float32)
    totals[0, _LONGEST_JUMP:-_LONGEST_JUMP] = 0
    price = np.float32(stiffness)
    for turn in range(turns):
        for j in range(_LONGEST_JUMP, _LONGEST_JUMP + padded):
            best = totals[turn, j]
            for jump in range(1, _LONGEST_JUMP + 1):
                inner, outer = totals[turn, np.uint64(j - jump)], totals[turn, j + jump]
                other = (inner if inner > outer else outer) - price * np.float32(jump * jump)
                best = other if other > best else best
            totals[turn + 1, j] = best + along[turn % RAYS, np.uint64(j - _LONGEST_JUMP)]
    ring = np.empty(RAYS, np.int64)
    at = totals[turns].argmax()
    for turn in range(turns - 1, RAYS // 4 - 1, -1):
        ring[turn % RAYS] = at - _LONGEST_JUMP
        best, came = np.float32(-np.inf), at
        for jump in range(-_LONGEST_JUMP, _LONGEST_JUMP + 1):
            total = totals[turn, np.uint64(at + jump)] - price * np.float32(jump * jump)
            best, came = (total, at + jump) if total > best else (best, came)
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
def row_spans(y: float, x: float, outline: np.ndarray, shape: tuple[int, int]) -> tuple[int, np.ndarray]:
    """The outline's first row in the image, and slice bounds that hold it in that row and each below."""
    top = max(int(y - outline.max()), 0)
    spans = np.empty((max(min(int(y + outline.max()) + 2, shape[0]) - top, 0), 2), np.int64)
    spans[:, 0], spans[:, 1] = shape[1], 0
    for ray in range(RAYS):
        after = (ray + 1) % RAYS
        # Between two rays the outline is a spiral, which bulges a little past the box of its ends.
        bulge = 0.03 * abs(outline[ray] - outline[after]) + 0.002 * outline[ray]
        ya, yb = y + outline[ray] * SINES[ray], y + outline[after] * SINES[after]
        xa, xb = x + outline[ray] * COSINES[ray], x + outline[after] * COSINES[after]
        left, right = max(int(min(xa, xb) - bulge), 0), min(max(int(max(xa, xb) + bulge) + 1, 0), shape[1])
        for row in range(
            max(int(min(ya, yb) - bulge) - top, 0), min(int(max(ya, yb) + bulge) + 1 - top, len(spans))
        ):
            spans[row, 0], spans[row, 1] = min(spans[row, 0], left), max(spans[row, 1], right)
    return top, spans


@kernel
def finely(outline: np.ndarray) -> np.ndarray:
    """The outline's radius at each of `_ANGLES_A_RAY` angles from one ray to the next, and once more."""
    fine = np.full(RAYS * _ANGLES_A_RAY + 1, outline[0], np.float32)
    for ray in range(RAYS):
        before, change = outline[ray], (outline[(ray + 1) % RAYS] - outline[ray]) / np.float32(_ANGLES_A_RAY)
        for k in range(_ANGLES_A_RAY):
            fine[ray * _ANGLES_A_RAY + k] = before + change * np.float32(k)
    return fine


@kernel
def positions_in_row(dy: float, first_dx: float, distances: np.ndarray, angles: np.ndarray) -> None:
    """For pixels along a row: the distance from an outline's centre, and the place in `finely` that way."""
    # The arctangent is a cubic, good to a tenth of a ray.
    one, y, first = np.float32(1), np.float32(dy), np.float32(first_dx)
    for i in range(len(distances)):
        x = first + np.float32(np.int32(i))
        distances[i] = np.sqrt(y * y + x * x)
        t = (abs(y) - abs(x)) / (abs(y) + abs(x) + np.float32(1e-9))
        turn = np.float32(0.125) + t * (np.float32(0.15625) - np.float32(0.03125) * t * t)
        turn = np.float32(0.5) - turn if x < 0 else turn
        angles[i] = np.int32(
            (one - turn if y < 0 else turn) * np.float32(RAYS * _ANGLES_A_RAY) + np.float32(0.5)
        )
