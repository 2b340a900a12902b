"""Signs that an image itself is the trouble: blur, an empty field, or one unlike those that were painted."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_cytoseg.imaging.glass import sample_pixels
from napari_cytoseg.segmentation.appearance import Appearance, Probe
from napari_cytoseg.segmentation.likeness import Likeness, PaintedLooks

BLURRED, EMPTY = "blurred", "empty"

_FINE, _COARSE = 1.0, 3.0
_STAINED_LEVELS = 15
_LEAST_STAINED_SHARE = 0.0005
_BLURRED_TIMES = 1.7
# Edges narrower than the first are never blurred, and those wider than the second always are.
_EDGE_WIDTHS = (1.5, 6.0)


@dataclass(frozen=True, eq=False)
class ImageQuality:
    edge_width: float
    """The σ, in pixels, of the blur that the strongest edges have."""
    stained_share: float
    appearance: Appearance | None
    likeness: Likeness | None
    """What the model made of it, where its result is at hand."""


def quality_of(image: np.ndarray, likeness: Likeness | None = None) -> ImageQuality:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (_FINE, _COARSE))
    width = _edge_width(fine, coarse) / (likeness.zoom if likeness else 1)
    return ImageQuality(width, _stained_share(fine), Probe.of(image).appearance, likeness)


def flags_of(batch: Sequence[ImageQuality], trained_on: Sequence[ImageQuality]) -> list[tuple[str, ...]]:
    """Blur is judged against the training images, or else the batch, since magnification widens edges too."""
    usual = np.median([quality.edge_width for quality in trained_on or batch] or [0])
    widest = np.clip(_BLURRED_TIMES * usual, *_EDGE_WIDTHS)
    known = PaintedLooks.of([quality.appearance for quality in trained_on if quality.appearance])

    def flags(quality: ImageQuality) -> tuple[str, ...]:
        if quality.stained_share < _LEAST_STAINED_SHARE:
            return (EMPTY,)
        likeness = quality.likeness
        if likeness is None and quality.appearance and len(known.rows):
            # Without the model and its pixel size, only colours can be judged.
            likeness = Likeness(other_colors=known.unlikeness(quality.appearance) > 1)
        return (BLURRED,) * bool(quality.edge_width > widest) + (likeness.flags if likeness else ())

    return list(map(flags, batch))


def _stained_share(grey: np.ndarray) -> float:
    """Uneven lighting is not stain, so pixels are compared with the quadratic surface that fits them best."""
    y, x = (
        sample_pixels(axis) / max(grey.shape)
        for axis in np.broadcast_arrays(*np.indices(grey.shape, sparse=True))
    )
    terms, values = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y]), sample_pixels(grey)
    return float((abs(values - terms @ np.linalg.lstsq(terms, values)[0]) > _STAINED_LEVELS).mean())


def _edge_width(fine: np.ndarray, coarse: np.ndarray) -> float:
    """An edge of blur s, smoothed by σ, has a slope in proportion to 1 / √(s² + σ²). Two σ give s."""
    steep, gentle = (
        cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)) for grey in (fine, coarse)
    )
    strongest = steep >= np.quantile(sample_pixels(steep), 0.995)
    ratio = max(float(steep[strongest].sum() / max(gentle[strongest].sum(), 1e-6)) ** 2, 1.01)
    return float(np.sqrt(max(_COARSE**2 - ratio * _FINE**2, 0) / (ratio - 1)))
