"""Two numbers for each colour (Schmid and Fischer, section 2.6), both on the scale of grey levels."""

import cv2
import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.color_spaces import convert

AXIS_NAMES = {
    "KL": ("first component", "second component"),
    "IS": ("intensity", "saturation"),
    "LAB": ("lightness", "chroma"),
    "LUV": ("lightness", "chroma"),
}
_CIE_TO_GREY_LEVELS = 2.55


@kernel
def _moments(colors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of (N, 3) colours, eq. 3 and 4."""
    a = b = c = aa = ab = ac = bb = bc = cc = 0.0
    for k in range(len(colors)):
        x, y, z = np.float64(colors[k, 0]), np.float64(colors[k, 1]), np.float64(colors[k, 2])
        a, b, c = a + x, b + y, c + z
        aa, ab, ac, bb, bc, cc = aa + x * x, ab + x * y, ac + x * z, bb + y * y, bc + y * z, cc + z * z
    mean = np.array([a, b, c]) / len(colors)
    return mean, np.array([[aa, ab, ac], [ab, bb, bc], [ac, bc, cc]]) / len(colors) - np.outer(mean, mean)


@kernel
def _project(colors: np.ndarray, axes: np.ndarray, origin: np.ndarray) -> np.ndarray:
    plane = np.empty((2, len(colors)), np.float32)
    for axis in range(2):
        p, q, r = axes[axis]
        shift = p * origin[0] + q * origin[1] + r * origin[2]
        for k in range(len(colors)):
            plane[axis, k] = p * colors[k, 0] + q * colors[k, 1] + r * colors[k, 2] - shift
    return plane


def _principal_axes(covariance: np.ndarray) -> np.ndarray:
    """Eigenvectors as rows, largest variance first, each with its largest element positive."""
    axes = np.linalg.eigh(covariance)[1].T[::-1]
    return axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]


def color_plane(
    image: np.ndarray, name: str, inside: np.ndarray | None = None, like: np.ndarray | None = None
) -> np.ndarray:
    """An RGB image as (2, H, W) float32.

    Axes that follow the data are fitted to the pixels `inside` the image, or inside the image `like`.
    """
    if name == "IS":
        red, green, blue = cv2.split(image)
        intensity = (red.astype(np.float32) + green + blue) / 3
        lowest = np.minimum(np.minimum(red, green), blue)
        return np.stack([intensity, 255 * (intensity - lowest) / np.maximum(intensity, 1 / 3)])

    def colors_of(rgb: np.ndarray) -> np.ndarray:
        return (rgb if name == "KL" else convert(rgb, name)).reshape(-1, 3)

    colors = colors_of(image)
    fitted = colors if like is None else colors_of(like)
    origin, covariance = _moments(fitted if inside is None else fitted[inside.ravel()])
    if name == "KL":
        axes = _principal_axes(covariance)[:2]
    else:
        axes = np.array([[1, 0, 0], [0, *_principal_axes(covariance[1:, 1:])[0]]]) * _CIE_TO_GREY_LEVELS
        origin[0] = 0
    return _project(colors, axes.astype(np.float32), origin.astype(np.float32)).reshape(2, *image.shape[:2])
