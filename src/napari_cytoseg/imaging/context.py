"""What surrounds each pixel, at scales that follow the size of a nucleus."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.imaging.scaling import blur, enlarge, shrink

COARSEST_STEP = 8
# Each blur is applied to the one before. All are in radii, and none is under `_LEAST_BLUR` pixels.
_DETAIL, _NEAR, _MIDDLE, _FAR = 1 / 12, 0.15, 0.5, 1.0
_LEAST_BLUR = 0.8
GREY = np.full((1, 3), 1 / 3, np.float32)


class Map(NamedTuple):
    """A smooth float32 image, kept at every `step`th pixel."""

    values: np.ndarray
    step: int


class Context(NamedTuple):
    colors: list[Map]
    """Mean RGB over ever wider surroundings."""
    textures: list[Map]
    """Mean size of the details in brightness."""
    curvatures: list[Map]
    """The Hessian's eigenvalues: both are positive on a dark spot, and only one along a fold."""

    def halved(self) -> "Context":
        """The same for the image at half its size."""
        return Context(
            *(
                [Map(values, step // 2) if step > 1 else Map(shrink(values, 2), 1) for values, step in maps]
                for maps in self
            )
        )


def _smoothed(source: Map, sigma: float) -> Map:
    step = int(np.clip(2 ** np.floor(np.log2(sigma / 1.2)), source.step, COARSEST_STEP))
    return Map(blur(shrink(source.values, step // source.step), sigma / step), step)


def wide_mean(image: np.ndarray, sigma: float) -> np.ndarray:
    """A float32 image under a Gaussian, worked out on a coarse grid."""
    return enlarge(*_smoothed(Map(image, 1), sigma), image.shape)


def _grey(colors: Map) -> Map:
    return Map(cv2.transform(colors.values, GREY), colors.step)


def _curvatures(grey: Map, sigma: float) -> list[Map]:
    scale = (sigma / grey.step) ** 2 / 4
    xx, yy, xy = (cv2.Sobel(grey.values, -1, *order, scale=scale) for order in ((2, 0), (0, 2), (1, 1)))
    spread = cv2.magnitude(xx - yy, 2 * xy)
    return [Map(xx + yy + spread, grey.step), Map(xx + yy - spread, grey.step)]


def context_of(image: np.ndarray, radius: float) -> Context:
    """The surroundings in a uint8 RGB image whose nuclei have about this radius."""
    pixels = Map(image.astype(np.float32), 1)
    near = _smoothed(pixels, max(_NEAR * radius, _LEAST_BLUR))
    middle = _smoothed(near, _MIDDLE * radius)
    far = _smoothed(middle, _FAR * radius)
    grey = _grey(pixels).values
    detail = Map(cv2.absdiff(grey, blur(grey, max(_DETAIL * radius, _LEAST_BLUR))), 1)
    fine = _smoothed(detail, max(_NEAR * radius, _LEAST_BLUR))
    textures = [fine, _smoothed(fine, _MIDDLE * radius)]
    return Context([near, middle, far], textures, _curvatures(_grey(middle), _MIDDLE * radius))
