"""The colour of empty glass, which optical density is measured against."""

import numpy as np

SAMPLE_PIXELS = 20_000
_BRIGHTEST_SHARE = 0.1
UNEVEN_GLASS = 0.035
_BLACK, _CLEARLY_UNDER_WHITE = 16, 0.95 * 765


def sample_step(shape: tuple[int, ...], count: float) -> int:
    return max(int(np.sqrt(shape[0] * shape[1] / count)), 1)


def sample_pixels(array: np.ndarray, count: float = SAMPLE_PIXELS) -> np.ndarray:
    """An even grid of pixels, by default enough for a stable quantile."""
    step = sample_step(array.shape, count)
    return array[step // 2 if len(array) > step else 0 :: step, ::step].reshape(-1, *array.shape[2:])


def brightness_of(pixels: np.ndarray) -> np.ndarray:
    """R + G + B of (N, 3) pixels."""
    return pixels[:, 0].astype(np.float32) + pixels[:, 1] + pixels[:, 2]


def quantile(values: np.ndarray, share: float) -> float:
    """As NumPy's, which takes five times as long over a sample of pixels."""
    below, part = divmod(share * (len(values) - 1), 1)
    ends = np.sort(values)[int(below) : int(below) + 2]
    return float(ends[0] + part * (ends[-1] - ends[0]))


def unevenness(pixels: np.ndarray) -> float:
    """How much the brightest of (N, 3) pixels differ, which on glass is next to nothing."""
    brightness = brightness_of(pixels)
    bright, brighter = quantile(brightness, 1 - _BRIGHTEST_SHARE), quantile(brightness, 0.99)
    return (brighter - bright) / (brighter + 1)


def lit_pixels(pixels: np.ndarray) -> np.ndarray:
    """Those of (N, 3) pixels that are not black."""
    return pixels.compress(np.maximum(np.maximum(pixels[:, 0], pixels[:, 1]), pixels[:, 2]) > _BLACK, axis=0)


def slide_pixels(pixels: np.ndarray) -> np.ndarray:
    """(N, 3) pixels without what is not the slide: a black surround or scale bar, and a white margin.

    Glass may be burnt out to white too, but then no even, dimmer glass lies below it.
    """
    lit = lit_pixels(pixels)
    if len(lit) == 0:
        return pixels
    brightness = brightness_of(lit)
    rest = brightness < 765
    if 0.5 < rest.mean() < 1 and quantile(brightness[rest], 0.99) < _CLEARLY_UNDER_WHITE:
        return lit[rest] if unevenness(lit[rest]) < UNEVEN_GLASS else lit
    return lit


def glass_color(pixels: np.ndarray) -> np.ndarray:
    """From a sample of an image's (N, 3) pixels."""
    return brightest_color(slide_pixels(pixels))


def brightest_color(pixels: np.ndarray) -> np.ndarray:
    """The median RGB of the brightest tenth of (N, 3) pixels."""
    brightness = brightness_of(pixels)
    bright = pixels.compress(brightness >= quantile(brightness, 1 - _BRIGHTEST_SHARE), axis=0)
    return np.array([max(quantile(channel, 0.5), 1) for channel in bright.T.astype(np.float32)], np.float32)


def density_table(glass: np.ndarray) -> np.ndarray:
    """(256, 3) optical density, log₁₀(glass / value), of each 8-bit value. Black counts as 1."""
    return np.log10(glass / np.maximum(np.arange(256), 1)[:, None]).astype(np.float32)
