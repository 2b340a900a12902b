"""Size and shape of numbered objects."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.imaging.labels import label_bounds, label_moments
from napari_cytoseg.threads import kernel


class Shapes(NamedTuple):
    """One value for each label from 0 up, in pixels. NaN where a label is absent."""

    area: np.ndarray
    y: np.ndarray
    x: np.ndarray
    perimeter: np.ndarray
    circularity: np.ndarray
    eccentricity: np.ndarray
    solidity: np.ndarray


@kernel
def _sums(padded: np.ndarray, count: int) -> np.ndarray:
    """Moments to second order, and the border crossings of straight and of diagonal lines."""
    sums = np.zeros((count, 8))
    for y in range(padded.shape[0] - 2):
        for x in range(padded.shape[1] - 2):
            i = padded[y + 1, x + 1]
            if i > 0:
                terms = (1, y, x, y * y, x * x, x * y)
                for k in range(6):
                    sums[i, k] += terms[k]
                for dy in range(3):
                    for dx in range(3):
                        if padded[y + dy, x + dx] != i:
                            sums[i, 6 if dy == 1 or dx == 1 else 7] += 1
    return sums


def _hull_pixels(mask: np.ndarray) -> float:
    """How many pixel centres the convex hull holds, by Pick's theorem."""
    corners = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))).reshape(-1, 2)
    sides = corners - np.concatenate([corners[1:], corners[:1]])
    return cv2.contourArea(corners) + np.gcd(sides[:, 0], sides[:, 1]).sum() / 2 + 1


def measure_shapes(labels: np.ndarray, count: int) -> Shapes:
    """The perimeter is Crofton's in four directions, which does not overstate round outlines."""
    area, y, x, yy, xx, xy, straight, diagonal = _sums(np.pad(labels, 1), count).T
    pixels = np.where(area > 0, area, np.nan)
    y, x = y / pixels, x / pixels
    yy, xx, xy = yy / pixels - y * y, xx / pixels - x * x, xy / pixels - x * y
    spread = np.hypot(xx - yy, 2 * xy)
    perimeter = np.where(area > 0, np.pi / 8 * (straight + diagonal / np.sqrt(2)), np.nan)
    hull = np.ones(count)
    for label, (top, bottom, left, right) in enumerate(label_bounds(labels, count - 1).tolist()):
        if bottom:
            hull[label] = _hull_pixels(labels[top:bottom, left:right] == label)
    return Shapes(
        area,
        y,
        x,
        perimeter,
        circularity=np.minimum(4 * np.pi * pixels / perimeter**2, 1),
        eccentricity=np.sqrt(np.minimum(2 * spread / np.maximum(xx + yy + spread, 1e-9), 1)),
        solidity=pixels / hull,
    )


def discs_of(labels: np.ndarray) -> np.ndarray:
    """A row of y, x and the radius of a disc of the same area, for each of the consecutive labels from 1."""
    area, y, x = label_moments(labels, int(labels.max()))[1:].T
    return np.stack([y / area, x / area, np.sqrt(area / np.pi)], axis=1)
