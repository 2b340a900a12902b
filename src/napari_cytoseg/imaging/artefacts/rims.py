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
_POINTS = 128
_TRIALS = np.random.default_rng(0).integers(_POINTS, size=(48, 3))
_LEAST_ON_CURVE, _LEAST_TRACED = 0.4, 0.8


def find_rims(small: np.ndarray, ignored: np.ndarray) -> np.ndarray:
    logs = cv2.LUT(small, _LOGS)
    red, green, blue = cv2.split(cv2.morphologyEx(logs, cv2.MORPH_BLACKHAT, square(_WIDEST)))
    least, most = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    dark = ((least >= _FAINTEST) & (ignored == 0)).view(np.uint8)
    colorless = dark & (least >= cv2.convertScaleAbs(most, alpha=0.7))
    found = np.zeros_like(ignored)
    parts = [
        cv2.findNonZero(part & colorless[box]).reshape(-1, 2) + np.array([box[1].start, box[0].start])
        for box, part in long_parts(cv2.dilate(colorless, square(2)), _SHORTEST)
    ]
    near_dark = cv2.dilate(dark, None)
    for index, curve in _curves_through(parts) if parts else ():
        is_new = found[parts[index][:, 1], parts[index][:, 0]].mean() <= 0.5
        if is_new and (rim := _rim_along(curve, near_dark, colorless, logs, ignored)) is not None:
            found |= rim
    return found


def _through_three(terms: np.ndarray) -> np.ndarray:
    """The circle or line through three rows of (x² + y², x, y, 1), as the weights of those terms.

    Near the curve their weighted sum is the distance from it.
    """
    first, second, third = np.moveaxis(terms[..., :3], -2, 0)
    weights = np.cross(second - first, third - first)
    (a, b, c), d = np.moveaxis(weights, -1, 0), -(weights * first).sum(axis=-1)
    # Points that coincide give a curve that nothing is near.
    slopes = np.sqrt(np.maximum(b * b + c * c - 4 * a * d, 0)) + 1e-9
    return np.stack([a, b, c, np.where(slopes > 1e-6, d, 1)], axis=-1) / slopes[..., None]


def _fitted(terms: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The same for each part's `counted` rows, by Taubin's fit. Inside a circle the sum is negative."""
    shares = counted / counted.sum(axis=1, keepdims=True).clip(1)
    mean_square, mean_x, mean_y, _ = (shares[:, None] @ terms).transpose(2, 0, 1)
    x, y = terms[..., 1] - mean_x, terms[..., 2] - mean_y
    spread = (shares * (x * x + y * y)).sum(axis=1, keepdims=True) + 1e-9
    rows = np.stack([(x * x + y * y - spread) / (2 * np.sqrt(spread)), x, y], axis=1)
    weights = np.linalg.eigh((rows * shares[:, None]) @ rows.swapaxes(1, 2))[1][..., 0]
    a, b, c = (weights * np.where(weights[:, :1] < 0, -1, 1)).T[..., None]
    a = a / (2 * np.sqrt(spread))
    b, c = b - 2 * a * mean_x, c - 2 * a * mean_y
    return np.hstack([a, b, c, -a * mean_square - b * mean_x - c * mean_y])


def _curves_through(parts: list[np.ndarray]) -> list[tuple[int, np.ndarray]]:
    """The index of each part whose points mostly lie on a circle or a line, and that curve, by RANSAC."""
    picks = [part[np.arange(_POINTS) * len(part) // _POINTS] for part in parts]
    x, y = np.transpose(picks, (2, 0, 1)).astype(float)
    terms = np.stack([x * x + y * y, x, y, np.ones_like(x)], axis=2)
    distances = _through_three(terms[:, _TRIALS]) @ terms.swapaxes(1, 2)
    near = np.abs(distances, out=distances) < _OFF_CURVE
    best = near[np.arange(len(parts)), np.count_nonzero(near, axis=2).argmax(axis=1)]
    is_curve = best.mean(axis=1) >= _LEAST_ON_CURVE
    for _ in range(2):
        curves = _fitted(terms, best)
        best = np.abs(terms @ curves[..., None])[..., 0] < 2 * _OFF_CURVE
    is_curve &= curves[:, 0] <= 0.5 / _SMALLEST_RADIUS
    return [(index, curves[index]) for index in np.flatnonzero(is_curve).tolist()]


def _rim_along(
    curve: np.ndarray,
    near_dark: np.ndarray,
    colorless: np.ndarray,
    logs: np.ndarray,
    ignored: np.ndarray,
) -> np.ndarray | None:
    """The line, if it follows the whole curve and has the same on either side. An empty bubble is filled."""
    (a, b, c, d), (y, x) = curve.tolist(), (np.arange(n, dtype=np.float32) for n in ignored.shape)
    power = (a * y * y + c * y + d)[:, None] + (a * x * x + b * x)
    on = cv2.inRange(power, a / 4 - 0.5, a / 4 + 0.5)
    on &= cv2.compare(ignored, 0, cv2.CMP_EQ)
    if cv2.countNonZero(on) < 2 * _SHORTEST or cv2.mean(near_dark, on)[0] < _LEAST_TRACED:
        return None
    offset = 2 * power / (1 + np.sqrt(np.maximum(1 + 4 * a * power, 0)))
    # Among crowded nuclei any curve passes near something dark, but so does one beside it.
    beside = np.abs(np.abs(offset) - _WIDEST + 2) < 1
    if not beside.any() or cv2.mean(colorless, on)[0] < 0.5 + colorless[beside].mean():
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
    is_empty_bubble = a > 0.5 / max(ignored.shape) and within.any() and logs[within].std(axis=0).max() < 3
    return (rim | within if is_empty_bubble else rim).view(np.uint8)
