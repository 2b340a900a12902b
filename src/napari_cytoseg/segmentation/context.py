"""What surrounds each pixel, at scales that follow the size of a nucleus."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.imaging.planes import GREY, mixed
from napari_cytoseg.imaging.scaling import blur, enlarge, enlarged_at, shrink

_FINEST_STEP, COARSEST_STEP = 2, 8
# Each blur is applied to the one before. All are in radii, and none is under `_LEAST_BLUR` pixels.
_DETAIL, _NEAR, _MIDDLE, _FAR = 1 / 12, 0.15, 0.5, 1.0
_LEAST_BLUR = 0.8


class Map(NamedTuple):
    """A smooth float32 plane, kept at every `step`th pixel."""

    values: np.ndarray
    step: int = 1

    def at(self, ys: np.ndarray, xs: np.ndarray) -> "Map":
        """One row with what `enlarge` would give at these pixels."""
        return Map(enlarged_at(self.values, self.step, ys, xs)[None])

    def halved(self) -> "Map":
        """The same for the image at half its size."""
        return Map(self.values, self.step // 2) if self.step > 1 else Map(shrink(self.values, 2))


class Context(NamedTuple):
    colors: list[Map]
    """Mean R, G and B, for each of ever wider surroundings."""
    textures: list[Map]
    """Mean size of the details in brightness."""
    curvatures: list[Map]
    """The Hessian's eigenvalues: both are positive on a dark spot, and only one along a fold."""


def _smoothed(source: Map, sigma: float) -> Map:
    step = min(max(2 ** math.floor(math.log2(sigma / 1.2)), source.step, _FINEST_STEP), COARSEST_STEP)
    return Map(blur(shrink(source.values, step // source.step), sigma / step), step)


def wide_mean(image: np.ndarray, sigma: float) -> np.ndarray:
    """A float32 image under a Gaussian, worked out on a coarse grid."""
    return enlarge(*_smoothed(Map(image), sigma), image.shape)


def _curvatures(color: list[Map], sigma: float) -> list[Map]:
    grey, step = mixed([channel.values for channel in color], GREY)[0], color[0].step
    scale = (sigma / step) ** 2 / 4
    xx, yy, xy = (cv2.Sobel(grey, -1, *order, scale=scale) for order in ((2, 0), (0, 2), (1, 1)))
    spread = cv2.magnitude(xx - yy, 2 * xy)
    return [Map(xx + yy + spread, step), Map(xx + yy - spread, step)]


def context_of(rgb: np.ndarray, radius: float) -> Context:
    """The surroundings in the planes of an image whose nuclei have about this radius."""
    near = [_smoothed(Map(plane), max(_NEAR * radius, _LEAST_BLUR)) for plane in rgb]
    middle = [_smoothed(channel, _MIDDLE * radius) for channel in near]
    far = [_smoothed(channel, _FAR * radius) for channel in middle]
    grey = mixed(rgb, GREY)[0]
    detail = Map(cv2.absdiff(grey, blur(grey, max(_DETAIL * radius, _LEAST_BLUR)), grey))
    fine = _smoothed(detail, max(_NEAR * radius, _LEAST_BLUR))
    textures = [fine, _smoothed(fine, _MIDDLE * radius)]
    return Context(near + middle + far, textures, _curvatures(middle, _MIDDLE * radius))
