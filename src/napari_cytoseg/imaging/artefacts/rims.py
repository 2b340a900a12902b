"""Thin lines where glass meets air: the rim of a bubble, and the edge of a coverslip.

They bend light of all colours away alike, which no stain does, and they are true circles or straight.
"""

import cv2
import numpy as np

from napari_cytoseg.imaging.artefacts.masks import long_parts, square

# In pixels of the shrunken picture.
_WIDEST, _SHORTEST, _SMALLEST_RADIUS, _OFF_CURVE = 9, 24, 9, 1.5
_LOGS = np.rint(50 * np.log(np.arange(256) / 4 + 1)).astype(np.uint8)
_FAINTEST = 10
# A red cell is a ring too, but a thick one.
_WIDEST_IN_RADII = 0.45
_TRIALS, _POINTS = 48, 200
_LEAST_ON_CURVE, _LEAST_TRACED = 0.4, 0.8


def find_rims(small: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    logs = cv2.LUT(small, _LOGS)
    red, green, blue = cv2.split(cv2.morphologyEx(logs, cv2.MORPH_BLACKHAT, square(_WIDEST)))
    least, most = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    dark = ((least >= _FAINTEST) & (ignored == 0)).view(np.uint8)
    colorless = dark & (least >= cv2.convertScaleAbs(most, alpha=0.7))
    found = np.zeros_like(ignored)
    for box, part in long_parts(cv2.dilate(colorless, square(2)), _SHORTEST):
        points = cv2.findNonZero(part & colorless[box]).reshape(-1, 2) + np.array(
            [box[1].start, box[0].start]
        )
        if found[points[:, 1], points[:, 0]].mean() > 0.5 or (curve := _curve_through(points)) is None:
            continue
        if (rim := _rim_along(curve, dark, colorless, logs, ignored)) is not None:
            found |= rim
    return found


def _fitted(terms: np.ndarray) -> np.ndarray:
    """Taubin's circle or line through rows of (x² + y², x, y, 1), as the weights of those terms.

    Near the curve their weighted sum is the distance from it, and inside a circle it is negative.
    """
    squares, x, y, _ = np.moveaxis(terms, -1, 0)
    mean_square, mean_x, mean_y = (values.mean(axis=-1, keepdims=True) for values in (squares, x, y))
    x, y = x - mean_x, y - mean_y
    spread = (x * x + y * y).mean(axis=-1, keepdims=True) + 1e-9
    rows = np.stack([(x * x + y * y - spread) / (2 * np.sqrt(spread)), x, y], axis=-1)
    weights = np.linalg.svd(rows, full_matrices=False)[2][..., -1, :]
    a, b, c = np.split(weights * np.where(weights[..., :1] < 0, -1, 1), 3, axis=-1)
    a = a / (2 * np.sqrt(spread))
    b, c = b - 2 * a * mean_x, c - 2 * a * mean_y
    return np.concatenate([a, b, c, -a * mean_square - b * mean_x - c * mean_y], axis=-1)


def _curve_through(points: np.ndarray) -> np.ndarray | None:
    """The circle or line that most points lie on, by RANSAC."""
    x, y = points[:: -(-len(points) // _POINTS)].T.astype(float)
    terms, rng = np.column_stack([x * x + y * y, x, y, np.ones_like(x)]), np.random.default_rng(0)
    near = np.abs(_fitted(terms[rng.integers(len(terms), size=(_TRIALS, 3))]) @ terms.T) < _OFF_CURVE
    if (best := near[near.sum(axis=1).argmax()]).mean() < _LEAST_ON_CURVE:
        return None
    for _ in range(2):
        curve = _fitted(terms[best])
        if (best := np.abs(terms @ curve) < 2 * _OFF_CURVE).sum() < 4:
            return None
    return curve


def _rim_along(
    curve: np.ndarray,
    dark: np.ndarray,
    colorless: np.ndarray,
    logs: np.ndarray,
    ignored: np.ndarray,
) -> np.ndarray | None:
    """The line, if it follows the whole curve and has the same on either side. An empty bubble is filled."""
    (a, b, c, d), (y, x) = curve.tolist(), (np.arange(n, dtype=np.float32) for n in dark.shape)
    if a > 0.5 / _SMALLEST_RADIUS:
        return None
    power = (a * y * y + c * y + d)[:, None] + (a * x * x + b * x)
    offset = 2 * power / (1 + np.sqrt(np.maximum(1 + 4 * a * power, 0)))
    on = (np.abs(offset) < 0.5) & (ignored == 0)
    if np.count_nonzero(on) < 2 * _SHORTEST or cv2.dilate(dark, None)[on].mean() < _LEAST_TRACED:
        return None
    # Among crowded nuclei any curve passes near something dark, but so does one beside it.
    beside = np.abs(np.abs(offset) - _WIDEST + 2) < 1
    if not beside.any() or colorless[on].mean() < 0.5 + colorless[beside].mean():
        return None
    # How far the line reaches to either side is where it has faded to a quarter.
    near = np.abs(offset) < _WIDEST + 0.5
    rings = np.rint(offset[near]).astype(int) + _WIDEST
    counts = np.bincount(rings, minlength=2 * _WIDEST + 1)
    profile = np.bincount(rings, logs[near].mean(axis=1), len(counts)) / counts.clip(1)
    inside, outside = profile[1:4].mean(), profile[-4:-1].mean()
    dip = min(inside, outside) - profile[_WIDEST - 1 : _WIDEST + 2].min()
    if counts[1:-1].min() == 0 or dip < 0.8 * _FAINTEST or abs(inside - outside) > 0.3 * dip + 1:
        return None
    faded = np.flatnonzero(profile < min(inside, outside) - dip / 4) - _WIDEST
    if len(faded) * 2 * a > _WIDEST_IN_RADII:
        return None
    rim = (offset > faded.min() - 1.5) & (offset < faded.max() + 1.5)
    within = offset < faded.min() - 1.5
    is_empty_bubble = a > 0.5 / max(dark.shape) and within.any() and logs[within].std(axis=0).max() < 3
    return (rim | within if is_empty_bubble else rim).view(np.uint8)
