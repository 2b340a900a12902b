"""Scores that need no truth: how even in colour a result's regions are. Lower is better.

After Liu and Yang (IEEE PAMI 16, 1994), and Borsotti et al. (Pattern Recognition Letters 19, 1998).
"""

from collections.abc import Iterator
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
    classes: np.ndarray
    shares: np.ndarray
    """Each region's share of Liu's score."""

    @property
    def scores(self) -> dict[str, float]:
        return {"liu": self.liu, "borsotti": self.borsotti}

    @property
    def regions(self) -> np.ndarray:
        """(H, W), numbered from 0 as the `shares` are."""
        regions, count = np.zeros(self.classes.shape, np.int32), 0
        for mask in _masks(self.classes):
            parts = connected(mask)
            np.add(parts, count - 1, out=regions, where=mask)
            count += int(parts.max())
        return regions


def _masks(classes: np.ndarray) -> Iterator[np.ndarray]:
    return (classes == value for value in range(int(classes.min()), int(classes.max()) + 1))


@kernel
def _color_errors(pixels: np.ndarray, parts: np.ndarray, count: int) -> np.ndarray:
    """Each part's area, and the sum of its pixels' distances from its mean colour, plain and squared."""
    sums = np.zeros((count, 4), np.int64)
    for i in range(len(parts)):
        if parts[i]:
            for channel in range(3):
                sums[parts[i] - 1, channel] += pixels[i, channel]
            sums[parts[i] - 1, 3] += 1
    errors, means = np.zeros((count, 3)), np.zeros((count, 3))
    for region in range(count):
        errors[region, 0] = sums[region, 3]
        for channel in range(3):
            means[region, channel] = sums[region, channel] / sums[region, 3]
    for i in range(len(parts)):
        if parts[i]:
            region, squared = parts[i] - 1, 0.0
            for channel in range(3):
                squared += (pixels[i, channel] - means[region, channel]) ** 2
            errors[region, 1] += np.sqrt(squared)
            errors[region, 2] += squared
    return errors


def homogeneity(image: np.ndarray, classes: np.ndarray) -> Homogeneity:
    """A region is a connected part of one class. Colours are RGB from 0 to 255."""
    pixels = np.ascontiguousarray(image).reshape(-1, 3)

    def errors_of(mask: np.ndarray) -> np.ndarray:
        parts = connected(mask)
        return _color_errors(pixels, parts.ravel(), int(parts.max()))

    area, distances, squares = np.concatenate(list(map(errors_of, _masks(classes)))).T
    _, same_area, equals = np.unique(area, return_inverse=True, return_counts=True)
    damping, scale = 1 + np.log(area), np.sqrt(len(area)) / classes.size
    terms = distances**2 / damping
    return Homogeneity(
        liu=float(scale / 1000 * terms.sum()),
        borsotti=float(scale / 10000 * (squares / damping + (equals[same_area] / area) ** 2).sum()),
        classes=classes,
        shares=terms / (terms.sum() or 1),
    )
