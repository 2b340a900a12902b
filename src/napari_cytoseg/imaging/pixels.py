"""What a decoded array means: the 8-bit RGB picture that it shows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.imaging.glass import sample_pixels

# Cameras store fewer bits in 16 and seldom say so.
_DEPTHS = (8, 10, 12, 14, 16, 32)
# A picture that reaches this share of a depth's range is taken to have that depth.
_WELL_LIT = 0.5
# A few pixels that outshine all others by more than this share are faults of the sensor.
_HOT = 0.1
# Filtering and resizing leave floats a little outside their range.
_OVERSHOOT = 1.25


class Scale(NamedTuple):
    """Stored values from `black` on, in steps of `step`, are the levels from 0 to 255."""

    black: float
    step: float

    @classmethod
    def between(cls, black: float, white: float) -> "Scale":
        step = ((white - black) or 1) / 255
        return cls(black - step / 2, step)

    @classmethod
    def of_depth(cls, depth: int) -> "Scale":
        return cls(0, 2 ** (depth - 8))

    def levels(self, values: np.ndarray) -> np.ndarray:
        if values.dtype == np.uint8:
            return values
        scaled = np.subtract(values, self.black, dtype=np.promote_types(values.dtype, np.float32))
        scaled /= self.step
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            scaled[~finite] = scaled[np.isnan(values).any(axis=-1)] = 255
        return np.clip(scaled, 0, 255, out=scaled).astype(np.uint8)


def as_rgb8(array: ArrayLike, depth: int | None = None, scale: Scale | None = None) -> np.ndarray:
    """A contiguous (H, W, 3) uint8 picture. An array that already is one is returned as it is.

    Channels may come first or last. Transparent and NaN pixels become white, like bare glass.
    `depth` is how many of 16 bits are used, where that is known. A window takes its whole picture's `scale`.
    """
    pixels = np.asarray(array)
    if pixels.dtype.kind not in "buif":
        raise CytosegError(f"An image must hold real numbers, but this one holds {pixels.dtype}.")
    pixels = _channels_last(pixels)
    colors = (scale or scale_of(pixels, depth)).levels(_colors(pixels))
    if colors.shape[2] < pixels.shape[2]:
        colors = _over_white(colors, pixels[..., -1:])
    if colors.shape[2] == 1:
        return np.repeat(colors, 3, axis=2)
    return np.ascontiguousarray(colors)


def _colors(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., :-1] if pixels.shape[2] in (2, 4) else pixels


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


def scale_of(pixels: np.ndarray, depth: int | None = None) -> Scale:
    """How (H, W, channels) stored values become 8 bits.

    A picture that fills no known range is brightened, because a dim one would keep too few levels to measure.
    """
    colors, kind = _colors(pixels), pixels.dtype.kind
    if pixels.dtype == np.uint8:
        return Scale.of_depth(8)
    values = _telling(sample_pixels(colors))
    if not len(values := values if len(values) else _telling(colors)):
        return Scale.between(0, 1)
    low, high = values.min(), values.max()
    if low < -(_OVERSHOOT - 1) * high:
        if kind == "i" and pixels.itemsize <= 2:
            return Scale(np.iinfo(pixels.dtype).min, 256 ** (pixels.itemsize - 1))
        return Scale.between(float(low), float(high))
    usual = np.quantile(values, 0.999, method="higher")
    bright = float(values[values <= usual + abs(usual) * _HOT].max())
    if high < 2**16 and any(_are_levels(values, step) for step in (256, 257)):
        return Scale.of_depth(16)
    if depth and bright < 2**depth:
        return Scale.of_depth(depth)

    whites = (1, 255) if kind in "bf" else ()
    known = [(Scale.between(0, white), white, white * _OVERSHOOT) for white in whites]
    known += [(Scale.of_depth(bits), 2**bits - 1, 2**bits - 1) for bits in _DEPTHS]
    for scale, white, most in known:
        if _WELL_LIT * white <= bright <= most:
            return scale
    # An 8-bit picture that was only stored more widely comes back as it was, however dark.
    for scale, white, _ in known:
        if bright <= white and any(_are_levels(values, step) for step in (scale.step, white / 255)):
            return scale
    return Scale(0, bright / 256)  # As for a depth that it just filled, so that passing one changes nothing.


def _telling(values: np.ndarray) -> np.ndarray:
    """Black and NaN are the same on every scale."""
    return values[np.isfinite(values) & (values != 0)].astype(float)


def _are_levels(values: np.ndarray, step: float) -> bool:
    """Whether all are multiples of `step`, as nearly as their type could store that."""
    multiples = np.rint(values / step) * step
    if (values == np.rint(values)).all():
        return bool((values == np.rint(multiples)).all())
    return bool((np.abs(values - multiples) < step / 100).all() and multiples.all())


def _over_white(colors: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    # A constant fourth channel is padding, whatever its value: some programs leave it at zero.
    if alpha.min() == alpha.max():
        return colors
    most = float(np.nanmax(alpha))
    opaque = next((full for full in (1, *(2**bits - 1 for bits in _DEPTHS)) if most <= full), most)
    ink = (255 - colors).astype(np.uint16) * Scale.between(0, opaque).levels(alpha)
    return (255 - (ink + 127) // 255).astype(np.uint8)
