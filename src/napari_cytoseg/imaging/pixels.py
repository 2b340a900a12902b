"""What a decoded array means: the 8-bit RGB picture that it shows."""

import numpy as np
from numpy.typing import ArrayLike

from napari_cytoseg.errors import CytosegError

# Cameras store fewer bits in 16 and seldom say so. Each depth has the share of its range that the
# brightest pixel must reach: 10 and 14 bits look like a dim 12 or 16, unless the glass is at their very top.
_DEPTHS = {8: 0, 10: 0.98, 12: 0, 14: 0.98, 16: 0}
# Filtering and resizing leave floats a little outside their range.
_OVERSHOOT = 1.25


def as_rgb8(array: ArrayLike, depth: int | None = None) -> np.ndarray:
    """A contiguous (H, W, 3) uint8 picture. An array that already is one is returned as it is.

    Channels may come first or last. Transparent and NaN pixels become white, like bare glass.
    `depth` is how many of 16 bits are used, where that is known.
    """
    pixels = np.asarray(array)
    if pixels.dtype.kind not in "buif":
        raise CytosegError(f"An image must hold real numbers, but this one holds {pixels.dtype}.")
    pixels = _channels_last(pixels)
    has_alpha = pixels.shape[2] in (2, 4)
    colors = _to_8_bits(pixels[..., :-1] if has_alpha else pixels, depth)
    if has_alpha:
        colors = _over_white(colors, pixels[..., -1:])
    if colors.shape[2] == 1:
        return np.repeat(colors, 3, axis=2)
    return np.ascontiguousarray(colors)


def _channels_last(pixels: np.ndarray) -> np.ndarray:
    shape = pixels.shape
    if pixels.size == 0:
        raise CytosegError(f"The image has no pixels: its shape is {shape}.")
    while pixels.ndim > 3 and 1 in pixels.shape:
        pixels = pixels.squeeze(pixels.shape.index(1))
    if pixels.ndim == 2:
        return pixels[..., None]
    if pixels.ndim == 3:
        first, _, last = pixels.shape
        if last in (3, 4):
            return pixels
        if first in (1, 3, 4) and last > 2:
            return np.moveaxis(pixels, 0, 2)
        if last in (1, 2):
            return pixels
    raise CytosegError(
        f"An array of shape {shape} is not one grey or colour picture: choose a single plane of it."
    )


def _to_8_bits(values: np.ndarray, stated_depth: int | None = None) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    if values.dtype == bool:
        return np.where(values, np.uint8(255), np.uint8(0))
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        scaled = np.full(values.shape, 255, np.uint8)
        if finite.any():
            scaled[finite] = _to_8_bits(values[finite])
        scaled[np.isnan(values).any(axis=2)] = 255
        return scaled

    low, high = float(values.min()), float(values.max())
    if low < -(_OVERSHOOT - 1) * high:
        if values.dtype.kind == "i" and values.itemsize <= 2:
            return ((values >> (8 * values.itemsize - 8)).astype(np.int16) + 128).astype(np.uint8)
        return _stretch(values, low, high)
    if values.dtype.kind == "f":
        for white in (1, 255):
            if high <= white * _OVERSHOOT:
                return _stretch(values, 0, white)
    for depth, least in [*([(stated_depth, 0)] if stated_depth else []), *_DEPTHS.items()]:
        if least * 2**depth <= high < 2**depth:
            whole = values if values.dtype.kind == "u" else np.maximum(values, 0).astype(np.uint16)
            return (whole >> (8 if _is_widened(whole, high) else depth - 8)).astype(np.uint8)
    is_full_32_bits = values.dtype.kind == "u" and 2**31 <= high < 2**32
    return _stretch(values, 0, 2**32 - 1 if is_full_32_bits else high)


def _is_widened(values: np.ndarray, high: float) -> bool:
    """Whether 8 bits were spread over 16, which shows even in a picture with nothing bright."""
    return high > 255 and any(high % step == 0 and not (values % step).any() for step in (256, 257))


def _stretch(values: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = np.subtract(values, black, dtype=np.promote_types(values.dtype, np.float32))
    scaled *= 255 / ((white - black) or 1)
    scaled += 0.5
    return np.clip(scaled, 0, 255, out=scaled).astype(np.uint8)


def _over_white(colors: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    # A constant fourth channel is padding, whatever its value: some programs leave it at zero.
    if alpha.min() == alpha.max():
        return colors
    ink = (255 - colors).astype(np.uint16) * _to_8_bits(alpha)
    return (255 - (ink + 127) // 255).astype(np.uint8)
