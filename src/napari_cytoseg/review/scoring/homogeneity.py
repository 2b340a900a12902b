"""Scores that need no truth: how even in colour a result's regions are. Lower is better.

After Liu and Yang (IEEE PAMI 16, 1994), and Borsotti et al. (Pattern Recognition Letters 19, 1998).
"""

from dataclasses import dataclass

import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.labels import connected


@dataclass(frozen=True, eq=False)
class Homogeneity:
    liu: float
    """Eq. 8 of Meurie et al., as printed: √R / (1000 N) Σ e² / (1 + ln A), with e the sum of distances."""
    borsotti: float
    """√R / (10000 N) Σ [e² / (1 + ln A) + (R(A) / A)²], with e² the sum of squared distances."""
    regions: np.ndarray
    """(H, W), numbered from 0."""
    shares: np.ndarray
    """Each region's share of Liu's score."""

    @property
    def scores(self) -> dict[str, float]:
        return {"liu": self.liu, "borsotti": self.borsotti}


@kernel
def _color_errors(pixels: np.ndarray, regions: np.ndarray, count: int) -> np.ndarray:
    """Each region's area, and the sum of its pixels' distances from its mean colour, plain and squared."""
    sums = np.zeros((count, 4), np.int64)
    for i in range(len(regions)):
        for channel in range(3):
            sums[regions[i], channel] += pixels[i, channel]
        sums[regions[i], 3] += 1
    errors, means = np.zeros((count, 3)), np.zeros((count, 3))
    for region in range(count):
        errors[region, 0] = sums[region, 3]
        for channel in range(3):
            means[region, channel] = sums[region, channel] / sums[region, 3]
    for i in range(len(regions)):
        squared = 0.0
        for channel in range(3):
            squared += (pixels[i, channel] - means[regions[i], channel]) ** 2
        errors[regions[i], 1] += np.sqrt(squared)
        errors[regions[i], 2] += squared
    return errors


def homogeneity(image: np.ndarray, classes: np.ndarray) -> Homogeneity:
    """A region is a connected part of one class. Colours are RGB from 0 to 255."""
    regions, count = np.zeros(classes.shape, np.int32), 0
    for value in range(int(classes.min()), int(classes.max()) + 1):
        mask = classes == value
        parts = connected(mask)
        np.add(parts, count - 1, out=regions, where=mask)
        count += int(parts.max())
        del parts  # Or two would be held while the next is made.
    pixels = np.ascontiguousarray(image).reshape(-1, 3)
    area, distances, squares = _color_errors(pixels, regions.ravel(), count).T
    _, same_area, equals = np.unique(area, return_inverse=True, return_counts=True)
    damping, scale = 1 + np.log(area), np.sqrt(count) / classes.size
    terms = distances**2 / damping
    return Homogeneity(
        liu=float(scale / 1000 * terms.sum()),
        borsotti=float(scale / 10000 * (squares / damping + (equals[same_area] / area) ** 2).sum()),
        regions=regions,
        shares=terms / (terms.sum() or 1),
    )
