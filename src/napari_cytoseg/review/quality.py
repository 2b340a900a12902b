"""Signs that an image itself is the trouble: blur, an empty field, or colours that the model has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_cytoseg.imaging.glass import glass_color, sample_pixels

BLURRED, EMPTY, OTHER_COLORS = "blurred", "empty", "unlike colours"

_FINE, _COARSE = 1.0, 3.0
_STAINED_LEVELS = 15
_LEAST_STAINED_SHARE = 0.0005
_BLURRED_TIMES = 1.7
# Edges narrower than the first are never blurred, and those wider than the second always are.
_EDGE_WIDTHS = (1.5, 6.0)
_UNLIKE_DELTA_E = 20.0


@dataclass(frozen=True, eq=False)
class ImageQuality:
    edge_width: float
    """The σ, in pixels, of the blur that the strongest edges have."""
    stained_share: float
    colors: np.ndarray
    """(2, 3) CIELAB of the glass and of the darkest stain."""


def quality_of(image: np.ndarray) -> ImageQuality:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (_FINE, _COARSE))
    pixels = sample_pixels(image)
    brightness = pixels.sum(axis=1)
    stain = np.median(pixels[brightness <= np.quantile(brightness, 0.01)], axis=0)
    colors = np.array([[glass_color(pixels), stain]], np.float32) / 255
    return ImageQuality(
        _edge_width(fine, coarse),
        _stained_share(fine),
        cv2.cvtColor(colors, cv2.COLOR_RGB2LAB)[0],
    )


def flags_of(batch: Sequence[ImageQuality], trained_on: Sequence[ImageQuality]) -> list[tuple[str, ...]]:
    """Blur is judged against the training images, or else the batch, since magnification widens edges too."""
    usual = np.median([quality.edge_width for quality in trained_on or batch] or [0])
    widest = np.clip(_BLURRED_TIMES * usual, *_EDGE_WIDTHS)
    known = np.array([quality.colors for quality in trained_on])

    def flags(quality: ImageQuality) -> tuple[str, ...]:
        if quality.stained_share < _LEAST_STAINED_SHARE:
            return (EMPTY,)
        distance = np.linalg.norm(known - quality.colors, axis=2).max(axis=1).min() if trained_on else 0
        raised = {BLURRED: quality.edge_width > widest, OTHER_COLORS: distance > _UNLIKE_DELTA_E}
        return tuple(flag for flag, is_raised in raised.items() if is_raised)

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
