"""What the networks are told of each pixel, as bytes, at full size and at ever half the size.

The shipped weights fit only these very planes: after a change here, train them again.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.core import classes
from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.scaling import shrink
from napari_cytoseg.segmentation.pixel_classifier import PixelLogits
from napari_cytoseg.segmentation.stain import WHITE
from napari_cytoseg.segmentation.stroke_pull import stroke_pull
from napari_cytoseg.segmentation.working_image import WorkingImage

RED, GREEN, BLUE, EDGE, CYTOPLASM, NUCLEUS, NUCLEUS_BY_COLOR = range(7)
CODES_A_UNIT, ZERO_CODE = 64, 128
LEVELS = 4
_STROKE_WEIGHT = np.float32(4)
# The logarithm of optical density, so that an edge is as clear on a pale slide as on a dark one.
_DENSITIES = np.log(np.log(WHITE / (np.arange(256) + 2.0)).clip(-0.05) + 0.1)
_DENSITY_CODES = np.rint(48 * _DENSITIES + 165).astype(np.uint8)


@kernel
def _edge_codes(edges: np.ndarray, green: np.ndarray, out: np.ndarray) -> None:
    """Against the local brightness, since an edge under another cell is dimmed with it."""
    for i in range(len(out)):
        half = np.float32(1.6e-4) * (np.float32(green[i]) + np.float32(50))
        out[i] = np.int32(np.float32(255) * edges[i] / (edges[i] + half))


@kernel
def _logit_codes(logits: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = np.int32(
            np.float32(ZERO_CODE) + np.float32(127) * logits[i] / (abs(logits[i]) + np.float32(4))
        )


class Evidence(NamedTuple):
    codes: np.ndarray
    """(7, H, W) uint8."""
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
    codes, channels = np.empty((NUCLEUS_BY_COLOR + 1, *working.shape), np.uint8), cv2.split(working.pixels)
    for channel, plane in zip(channels, codes, strict=False):
        cv2.LUT(channel, _DENSITY_CODES, plane)
    _edge_codes(working.edges.ravel(), channels[GREEN].ravel(), codes[EDGE].ravel())
    for logits, plane in zip(
        (cytoplasm, nucleus, pixel_logits.nucleus_by_color), codes[CYTOPLASM:], strict=True
    ):
        _logit_codes(logits.ravel(), plane.ravel())
    return Evidence(codes, cytoplasm, pull)


class Pyramid(NamedTuple):
    codes: np.ndarray
    """A row for each plane, with the pixels of one level after those of another."""
    levels: np.ndarray
    """The start, height and width of each."""

    @classmethod
    def of(cls, planes: np.ndarray | list[np.ndarray]) -> Self:
        shapes = -(-np.array(planes[0].shape) // (1 << np.arange(LEVELS))[:, None])
        ends = np.cumsum(shapes.prod(axis=1))
        pyramid = cls(
            np.empty((len(planes), ends[-1]), np.uint8), np.column_stack([np.r_[0, ends[:-1]], shapes])
        )
        for index, plane in enumerate(planes):
            for level in range(LEVELS):
                pyramid.level(level)[index] = plane = shrink(plane, 2) if level else plane
        return pyramid

    def level(self, level: int) -> np.ndarray:
        """(planes, height, width), as a view."""
        start, height, width = self.levels[level]
        return self.codes[:, start : start + height * width].reshape(-1, height, width)
