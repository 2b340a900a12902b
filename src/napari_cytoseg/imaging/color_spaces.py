"""The eleven colour spaces that Meurie et al. compare."""

from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np

from napari_cytoseg.imaging.planes import Planes, mixed, planes_of

_HALF_ROOT_3 = np.sqrt(3) / 2
_WHITE_D65 = np.array([0.95047, 1.0, 1.08883], np.float32)

_XYZ = [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
_LINEAR: dict[str, list[list[float]]] = {
    "RGB": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "YIQ": [[0.299, 0.587, 0.114], [0.595901, -0.274557, -0.321344], [0.211537, -0.522736, 0.311200]],
    "YUV": [[0.299, 0.587, 0.114], [-0.147141, -0.288869, 0.436010], [0.614975, -0.514965, -0.100010]],
    "YCbCr": [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]],
    "YCh1Ch2": [[1 / 3, 1 / 3, 1 / 3], [1, -1 / 2, -1 / 2], [0, -_HALF_ROOT_3, _HALF_ROOT_3]],
    "I1I2I3": [[1 / 3, 1 / 3, 1 / 3], [1 / 2, 0, -1 / 2], [-1 / 4, 1 / 2, -1 / 4]],
}


def _linear(matrix: list[list[float]], rgb: np.ndarray) -> np.ndarray:
    return cv2.transform(rgb, np.array(matrix, np.float32))


def _xyz(rgb: np.ndarray) -> np.ndarray:
    return _linear(_XYZ, np.where(rgb > 0.04045, cv2.pow((rgb + 0.055) / 1.055, 2.4), rgb / 12.92))


def _cie_root(relative: np.ndarray) -> np.ndarray:
    return np.where(relative > 0.008856, np.cbrt(relative), 7.787 * relative + 16 / 116)


def _lab(rgb: np.ndarray) -> np.ndarray:
    # OpenCV's own LAB interpolates a coarse table, and is off by up to half a unit.
    to_lab: list[list[float]] = [[0, 116, 0, -16], [500, -500, 0, 0], [0, 200, -200, 0]]
    return _linear(to_lab, _cie_root(_xyz(rgb) / _WHITE_D65))


def _lch(rgb: np.ndarray) -> np.ndarray:
    lightness, a, b = cv2.split(_lab(rgb))
    return cv2.merge([lightness, np.hypot(a, b), np.degrees(np.arctan2(b, a)) % 360])


_CONVERTERS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **{space: partial(_linear, matrix) for space, matrix in _LINEAR.items()},
    "XYZ": _xyz,
    "LUV": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2Luv),
    "LAB": _lab,
    "LCH": _lch,
    # Near white, saturation is one rounding error over another.
    "HSL": lambda rgb: cv2.cvtColor(rgb.round(5).clip(0, 1), cv2.COLOR_RGB2HLS)[..., [0, 2, 1]],
}

# The channels that hold lightness, radius and hue, and the radius that counts as much as white against black.
_POLAR = {"LCH": (0, 1, 2, 1.0), "HSL": (2, 1, 0, 0.5)}


def convert(image: np.ndarray, space: str) -> np.ndarray:
    """An (H, W, 3) RGB image with values from 0 to 255, as float32 in the space's usual units.

    Hue is in degrees, CIE lightness runs to 100, and everything else is on a scale of 1.
    """
    return _CONVERTERS[space](np.multiply(image, 1 / 255, dtype=np.float32))


def _cartesian(image: np.ndarray, space: str) -> np.ndarray:
    colors = convert(image, space)
    if space not in _POLAR:
        return colors
    lightness, radius, hue, weight = _POLAR[space]
    angle, length = np.radians(colors[..., hue]), colors[..., radius] * np.float32(weight)
    return np.stack([colors[..., lightness], length * np.cos(angle), length * np.sin(angle)], axis=-1)


@cache
def _black_to_white(space: str) -> float:
    black, white = _cartesian(np.array([[[0] * 3, [255] * 3]], np.uint8), space)[0]
    return float(np.linalg.norm(white - black))


def coordinates(rgb: Planes, space: str) -> np.ndarray:
    """Planes of points whose Euclidean distances make sense, with black and white 1 apart.

    A hue becomes a direction, so that the pinks on either side of its cut are neighbours.
    """
    scale = 1 / _black_to_white(space)
    if space in _LINEAR:
        return mixed(rgb, np.multiply(_LINEAR[space], scale / 255))
    return planes_of(_cartesian(cv2.merge(list(rgb)), space) * np.float32(scale))
