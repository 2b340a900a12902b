"""An image as the model sees it: on the working grid, simplified, and with its stain evened out."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from napari_cytoseg.core.cache import StageCache, Value, fingerprint
from napari_cytoseg.core.settings.segmentation import SegmentationSettings, SimplifySettings
from napari_cytoseg.core.window import Box
from napari_cytoseg.imaging.color_spaces import coordinates
from napari_cytoseg.imaging.planes import GREY, mixed, planes_of
from napari_cytoseg.imaging.scaling import blur, shrink
from napari_cytoseg.segmentation.context import COARSEST_STEP, Context, context_of
from napari_cytoseg.segmentation.distinct_colors import distinct_colors
from napari_cytoseg.segmentation.meurie.gradient import color_gradient
from napari_cytoseg.segmentation.meurie.pde import simplify
from napari_cytoseg.segmentation.stain import StainNormalization

SMALLEST_RADIUS, LARGEST_RADIUS = 2.0, 400.0
_LARGEST_WORKING_RADIUS = 24
_MEMBRANE_RADII = 0.06


class WorkingGrid(NamedTuple):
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
class WorkingImage:
    key: tuple[object, ...]
    """Names these pixels in the cache."""
    cache: StageCache
    grid: WorkingGrid
    simplified: np.ndarray
    normalization: StainNormalization | None
    """None where stains are left as they are."""
    _made: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        image: np.ndarray,
        grid: WorkingGrid,
        normalization: StainNormalization,
        s: SegmentationSettings,
        cache: StageCache,
    ) -> Self:
        small = shrink(image, grid.factor)
        key = fingerprint(small), s.key(SimplifySettings)
        pde = s.pde_iterations, s.pde_edge, s.pde_attachment, s.pde_shock
        simplified = (
            cache.get(("simplified", key), lambda: simplify(small, *pde)) if s.pde_iterations else small
        )
        matching = normalization if s.match_stain else None
        return cls((*key, matching), cache, grid, simplified, matching)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.simplified.shape[:2]

    def part(self, window: Box = np.s_[:, :]) -> "WorkingImage":
        """A window as a field of its own. What is worked out for it is let go with it."""
        simplified = self.simplified[window]
        place = (
            () if simplified.shape == self.simplified.shape else [(side.start, side.stop) for side in window]
        )
        return WorkingImage((*self.key, *place), self.cache, self.grid, simplified, self.normalization)

    def _kept(self, name: Hashable, compute: Callable[[], Value]) -> Value:
        if name not in self._made:
            self._made[name] = self.cache.get((name, self.key, self.grid.radius), compute)
        return self._made[name]

    def pixels(self) -> np.ndarray:
        return self.normalization.matched(self.simplified) if self.normalization else self.simplified

    @property
    def rgb(self) -> np.ndarray:
        """The pixels as planes."""
        return self._kept("rgb", lambda: planes_of(self.pixels()))

    @property
    def palette(self) -> tuple[np.ndarray, np.ndarray]:
        return self._kept("palette", lambda: distinct_colors(self.pixels()))

    def context(self) -> Context:
        """Not kept with the field, since it is large and only classifying needs it."""
        radius = self.grid.radius
        return self.cache.get(("context", self.key, radius), lambda: context_of(self.rgb, radius))

    def _at_membrane_scale(self) -> tuple[np.ndarray, np.ndarray]:
        smooth = [blur(plane, max(_MEMBRANE_RADII * self.grid.radius, 0.5)) for plane in self.rgb]
        return mixed(smooth, GREY / 255)[0], color_gradient(smooth, 1 / 255)

    @property
    def grey(self) -> np.ndarray:
        """Brightness from 0 to 1, smoothed to the scale of a nucleus's membrane."""
        return self._kept("edges", self._at_membrane_scale)[0]

    @property
    def edges(self) -> np.ndarray:
        """The RGB gradient at that scale."""
        return self._kept("edges", self._at_membrane_scale)[1]

    def colors(self, space: str) -> np.ndarray:
        """The planes of the pixels in a colour space."""
        return self._kept(("colors", space), lambda: coordinates(self.rgb, space))

    def gradient(self, space: str) -> np.ndarray:
        return self._kept(("gradient", space), lambda: color_gradient(self.colors(space)))
