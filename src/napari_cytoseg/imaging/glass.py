"""The colour of empty glass, which optical density is measured against."""

import numpy as np

_SAMPLE_PIXELS = 20_000
_BRIGHTEST_SHARE = 0.1


def sample_pixels(array: np.ndarray) -> np.ndarray:
    """An even grid of pixels, enough for a stable quantile."""
    step = max(int(np.sqrt(array.shape[0] * array.shape[1] / _SAMPLE_PIXELS)), 1)
    return array[step // 2 if len(array) > step else 0 :: step, ::step].reshape(-1, *array.shape[2:])


def glass_color(pixels: np.ndarray) -> np.ndarray:
    """The median RGB of the brightest tenth of (N, 3) pixels."""
    brightness = pixels @ np.ones(3, np.float32)
    bright = pixels[brightness >= np.quantile(brightness, 1 - _BRIGHTEST_SHARE)]
    return np.maximum(np.median(bright, axis=0), 1).astype(np.float32)


def density_table(glass: np.ndarray) -> np.ndarray:
    """(256, 3) optical density, log₁₀(glass / value), of each 8-bit value. Black counts as 1."""
    return np.log10(glass / np.maximum(np.arange(256), 1)[:, None]).astype(np.float32)
