"""What the networks are told of each pixel, as bytes, at full size and at ever half the size.

The shipped weights fit only these very planes: after a change here, train them again.
"""

from typing import NamedTuple, Self

import numpy as np

from napari_cytoseg.core import classes
from napari_cytoseg.core.threads import kernel, subkernel
from napari_cytoseg.segmentation.pixel_classifier import PixelLogits
from napari_cytoseg.segmentation.stain import WHITE
from napari_cytoseg.segmentation.stroke_pull import stroke_pull
from napari_cytoseg.segmentation.working_image import WorkingImage

RED, GREEN, BLUE, EDGE, CYTOPLASM, NUCLEUS, NUCLEUS_BY_COLOR, NUCLEUS_SIZE = range(8)
"""The bytes of a pixel. The last is filled in only for the network that finds nuclei."""
CODES_A_UNIT, ZERO_CODE = 64, 128
LEVELS = 4
EVEN_BYTES = np.uint64(0x00FF00FF00FF00FF)
"""With every other byte cleared, one sum of whole numbers works out four codes at once."""
_ROUNDING = np.uint64(0x0002000200020002)
_STROKE_WEIGHT = np.float32(4)
# The logarithm of optical density, so that an edge is as clear on a pale slide as on a dark one.
_DENSITIES = np.log(np.log(WHITE / (np.arange(256) + 2.0)).clip(-0.05) + 0.1)
_DENSITY_CODES = np.rint(48 * _DENSITIES + 165).astype(np.uint8).astype(np.uint64)


@subkernel
def _logit_code(logit: np.float32) -> np.uint32:
    return np.uint32(np.int32(np.float32(ZERO_CODE) + np.float32(127) * logit / (abs(logit) + np.float32(4))))


@kernel
def _encode(
    pixels: np.ndarray,
    edges: np.ndarray,
    cytoplasm: np.ndarray,
    nucleus: np.ndarray,
    by_color: np.ndarray,
    words: np.ndarray,
) -> None:
    for y in range(words.shape[0]):
        for x in range(words.shape[1]):
            red, green, blue = pixels[y, 3 * x], pixels[y, 3 * x + 1], pixels[y, 3 * x + 2]
            densities = _DENSITY_CODES[red] | _DENSITY_CODES[green] << 8 | _DENSITY_CODES[blue] << 16
            words[y, x] = densities | np.uint64(green) << 24
        for x in range(words.shape[1]):
            # Against the local brightness, since an edge under another cell is dimmed with it.
            half = np.float32(1.6e-4) * (np.float32(np.int32(words[y, x] >> 24)) + np.float32(50))
            edge = np.uint32(np.int32(np.float32(255) * edges[y, x] / (edges[y, x] + half)))
            rest = edge | _logit_code(cytoplasm[y, x]) << 8 | _logit_code(nucleus[y, x]) << 16
            rest |= _logit_code(by_color[y, x]) << 24
            words[y, x] = words[y, x] & np.uint64(0xFFFFFF) | np.uint64(rest) << 24


@kernel
def _halve(words: np.ndarray, out: np.ndarray) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            a, b = words[2 * y, 2 * x], words[2 * y, 2 * x + 1]
            c, d = words[2 * y + 1, 2 * x], words[2 * y + 1, 2 * x + 1]
            even = (a & EVEN_BYTES) + (b & EVEN_BYTES) + (c & EVEN_BYTES) + (d & EVEN_BYTES)
            odd = (
                (a >> 8 & EVEN_BYTES) + (b >> 8 & EVEN_BYTES) + (c >> 8 & EVEN_BYTES) + (d >> 8 & EVEN_BYTES)
            )
            out[y, x] = (even + _ROUNDING) >> 2 & EVEN_BYTES | ((odd + _ROUNDING) >> 2 & EVEN_BYTES) << 8


def bytes_of(codes: np.ndarray) -> np.ndarray:
    """(H, W, 8) uint8, as a view."""
    return codes[..., None].view(np.uint8)


def framed(codes: np.ndarray, multiple: int) -> np.ndarray:
    """A copy, with the last row and column repeated until its sides are multiples of this."""
    height, width = codes.shape
    out = np.empty((height + -height % multiple, width + -width % multiple), np.uint64)
    out[:height, :width], out[:height, width:] = codes, codes[:, -1:]
    out[height:] = out[height - 1]
    return out


def halved(codes: np.ndarray) -> np.ndarray:
    """The mean of each byte over blocks of four pixels."""
    even = framed(codes, 2) if len(codes) % 2 or codes.shape[1] % 2 else np.ascontiguousarray(codes)
    _halve(even, out := np.empty((len(even) // 2, even.shape[1] // 2), np.uint64))
    return out


class Evidence(NamedTuple):
    codes: np.ndarray
    """(H, W) uint64, which holds a pixel's eight bytes."""
    cytoplasm: np.ndarray
    """Its log-odds, with the pull of the strokes."""
    pull: np.ndarray | None
    """Of the strokes, towards being a nucleus."""


def evidence_of(working: WorkingImage, pixel_logits: PixelLogits, strokes: np.ndarray | None) -> Evidence:
    (nucleus, cytoplasm), pull = pixel_logits.blended, None
    if strokes is not None:
        pull = stroke_pull(working, strokes == classes.NUCLEUS, (strokes > 0) & (strokes < classes.NUCLEUS))
        nucleus = nucleus + _STROKE_WEIGHT * pull
        if len(pixel_logits.classes) == len(classes.CLASS_NAMES):
            stained = stroke_pull(working, strokes > classes.BACKGROUND, strokes == classes.BACKGROUND)
            cytoplasm = cytoplasm + _STROKE_WEIGHT * stained
    codes, pixels = np.empty(working.shape, np.uint64), np.ascontiguousarray(working.pixels)
    by_color = pixel_logits.nucleus_by_color
    _encode(pixels.reshape(len(pixels), -1), working.edges, cytoplasm, nucleus, by_color, codes)
    return Evidence(codes, cytoplasm, pull)


class Pyramid(NamedTuple):
    codes: np.ndarray
    """The pixels of one level after those of another, and then a spare row for interpolation to touch."""
    levels: np.ndarray
    """The start, height and width of each."""

    @classmethod
    def of(cls, codes: np.ndarray) -> Self:
        shapes = -(-np.array(codes.shape) // (1 << np.arange(LEVELS))[:, None])
        ends = np.cumsum(shapes.prod(axis=1))
        flat = np.empty(ends[-1] + codes.shape[1] + 1, np.uint64)
        pyramid = cls(flat, np.column_stack([np.r_[0, ends[:-1]], shapes]))
        for level in range(LEVELS):
            pyramid.level(level)[:] = codes = halved(codes) if level else codes
        return pyramid

    def level(self, level: int) -> np.ndarray:
        """As a view."""
        start, height, width = self.levels[level]
        return self.codes[start : start + height * width].reshape(height, width)
