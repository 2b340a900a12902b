"""An image as the model sees it: on the working grid, simplified, and with its stain evened out."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.imaging.color_spaces import coordinates
from napari_cytoseg.imaging.context import COARSEST_STEP, GREY, Context, context_of
from napari_cytoseg.imaging.distinct import distinct_colors
from napari_cytoseg.imaging.gradient import color_gradient
from napari_cytoseg.imaging.pde import simplify
from napari_cytoseg.imaging.scaling import blur, shrink
from napari_cytoseg.pipeline.cache import StageCache, fingerprint
from napari_cytoseg.pipeline.survey import Survey
from napari_cytoseg.settings.segmentation import SegmentationSettings, SimplifySettings

SMALLEST_RADIUS, LARGEST_RADIUS = 2.0, 400.0
_LARGEST_WORKING_RADIUS = 24
_MEMBRANE_RADII = 0.06


class Grid(NamedTuple):
    """The working grid: `factor` pixels a side to each of its own, in which a nucleus has this `radius`."""

    factor: int
    radius: float

    @classmethod
    def of(cls, radius: float, zoom: float, settings: SegmentationSettings) -> Self:
        """Large nuclei are shrunk, so time and every stage's sizes follow the cells, not the camera."""
        by_pixel = settings.features == "color" and not settings.shapes
        factor = (
            max(round(zoom), 1) if by_pixel else math.ceil(radius * zoom / _LARGEST_WORKING_RADIUS - 1e-6)
        )
        return cls(factor, max(radius * zoom / factor, SMALLEST_RADIUS))

    @property
    def alignment(self) -> int:
        return self.factor * COARSEST_STEP


@dataclass(frozen=True)
class Field:
    key: tuple[object, ...]
    """Names these pixels in the cache."""
    cache: StageCache
    grid: Grid
    simplified: np.ndarray
    pixels: np.ndarray

    @classmethod
    def of(
        cls, image: np.ndarray, grid: Grid, survey: Survey, s: SegmentationSettings, cache: StageCache
    ) -> Self:
        small = shrink(image, grid.factor)
        key = fingerprint(small), s.key(SimplifySettings)
        simplified = cache.get(
            ("simplified", key),
            lambda: simplify(small, s.pde_iterations, s.pde_edge, s.pde_attachment, s.pde_shock),
        )
        pixels = survey.matched(simplified) if s.match_stain else simplified
        return cls((*key, survey if s.match_stain else None), cache, grid, simplified, pixels)

    @cached_property
    def palette(self) -> tuple[np.ndarray, np.ndarray]:
        return self.cache.get(("palette", self.key), lambda: distinct_colors(self.pixels))

    def context(self) -> Context:
        radius = self.grid.radius
        return self.cache.get(("context", self.key, radius), lambda: context_of(self.pixels, radius))

    @cached_property
    def _membrane_scale(self) -> tuple[np.ndarray, np.ndarray]:
        def compute() -> tuple[np.ndarray, np.ndarray]:
            colors = np.multiply(self.pixels, 1 / 255, dtype=np.float32)
            smooth = blur(colors, max(_MEMBRANE_RADII * self.grid.radius, 0.5))
            return cv2.transform(smooth, GREY), color_gradient(smooth)

        return self.cache.get(("edges", self.key, self.grid.radius), compute)

    @property
    def grey(self) -> np.ndarray:
        """Brightness from 0 to 1, smoothed to the scale of a nucleus's membrane."""
        return self._membrane_scale[0]

    @property
    def edges(self) -> np.ndarray:
        """The RGB gradient at that scale."""
        return self._membrane_scale[1]

    def colors(self, space: str) -> tuple[np.ndarray, np.ndarray]:
        """The pixels in a colour space, and their gradient there."""

        def compute() -> tuple[np.ndarray, np.ndarray]:
            colors = coordinates(self.pixels, space)
            return colors, color_gradient(colors)

        return self.cache.get(("colors", self.key, space), compute)
