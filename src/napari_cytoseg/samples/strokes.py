"""The strokes that a user might paint, simulated from the truth."""

import cv2
import numpy as np

from napari_cytoseg.core.classes import CLASS_NAMES

_STEP = 1.5
_TRIES = 8


def simulate_strokes(
    truth: np.ndarray,
    per_class: int = 3,
    *,
    seed: int = 0,
    width: int = 3,
    length: int = 40,
    image: np.ndarray | None = None,
) -> np.ndarray:
    """(H, W) uint8 class values: gently curved lines that stay clear of their class's border.

    They are spread over the picture or, given the `image`, over each class's different colours.
    """
    rng = np.random.default_rng(seed)
    strokes = np.zeros(truth.shape, np.uint8)
    for value in CLASS_NAMES:
        region = (truth == value).astype(np.uint8)
        if not region.any():
            continue
        depth = cv2.distanceTransform(np.pad(region, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
        safe = depth >= min(width / 2 + 1.5, depth.max())
        starts = np.argwhere(safe)
        painted = np.zeros_like(region)
        used: list[np.ndarray] = []
        for _ in range(per_class):
            candidates = starts[rng.integers(len(starts), size=_TRIES if image is None else 4 * _TRIES)]
            traits = (candidates if image is None else image[*candidates.T]).astype(float)
            chosen = _least_like(used, traits)
            used.append(traits[chosen])
            line = max((_wander(candidates[chosen], safe, length, rng) for _ in range(_TRIES)), key=len)
            # OpenCV draws a line of thickness t about t + 1 pixels wide.
            cv2.polylines(painted, [line[:, ::-1].round().astype(np.int32)], False, 1, max(width - 1, 1))
        strokes[(painted & region) > 0] = value
    return strokes


def _least_like(used: list[np.ndarray], traits: np.ndarray) -> int:
    if not used:
        return 0
    return int(np.linalg.norm(traits[:, None] - np.array(used), axis=2).min(axis=1).argmax())


def _wander(start: np.ndarray, safe: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """A smooth line from `start`, cut where it first leaves the safe pixels."""
    steps = max(round(length / _STEP), 1)
    bend = rng.normal(0, 0.9 / steps) + np.cumsum(rng.normal(0, 0.012, steps))
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(bend)
    line = start + _STEP * np.cumsum(np.column_stack([np.sin(heading), np.cos(heading)]), axis=0)
    pixels = line.round().astype(int)
    inside = np.clip(pixels, 0, np.array(safe.shape) - 1)
    kept = np.logical_and.accumulate(safe[*inside.T] & (pixels == inside).all(axis=1))
    return np.vstack([start, start, line[kept]])
