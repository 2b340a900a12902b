"""An image as the model sees it: on the working grid, simplified, and with its stain evened out."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.core.cache import StageCache, Value, fingerprint
from napari_cytoseg.core.memory import keep_freed_memory
from napari_cytoseg.core.settings.segmentation import SegmentationSettings, SimplifySettings
from napari_cytoseg.core.window import Box
from napari_cytoseg.imaging.color_spaces import coordinates
from napari_cytoseg.imaging.planes import planes_of
from napari_cytoseg.imaging.scaling import blur, enlarge, shrink, shrink_strokes
from napari_cytoseg.segmentation.context import Context, context_of
from napari_cytoseg.segmentation.distinct_colors import distinct_colors
from napari_cytoseg.segmentation.meurie.gradient import color_gradient
from napari_cytoseg.segmentation.meurie.pde import simplify
from napari_cytoseg.segmentation.stain import StainNormalization
from napari_cytoseg.segmentation.tiled import ALIGNMENT

SMALLEST_RADIUS, LARGEST_RADIUS = 2.0, 400.0
_LARGEST_WORKING_RADIUS = 24
_MEMBRANE_RADII = 0.06
_SHARPENING = 0.8


class WorkingGrid(NamedTuple):
    """The working grid: `factor` pixels a side to each of its own, in which a nucleus has this `radius`."""

    factor: int
    radius: float
    is_doubled: bool = False
    """Whether it is twice as fine as the image instead, with a `factor` of 1."""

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
        return self.factor * ALIGNMENT

    @property
    def scale(self) -> float:
        """The side of one of its pixels, in the image's."""
        return 0.5 if self.is_doubled else self.factor

    def pixels(self, image: np.ndarray) -> np.ndarray:
        if self.is_doubled:
            doubled = cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
            # The networks take a soft edge for a nucleus that is out of focus.
            return cv2.addWeighted(doubled, 1 + _SHARPENING, blur(doubled, 1.5), -_SHARPENING, 0)
        return shrink(image, self.factor)

    def marks(self, strokes: np.ndarray) -> np.ndarray:
        """An image's strokes, or any other uint8 mask, on this grid."""
        if self.is_doubled:
            return enlarge(strokes, 2, (2 * len(strokes), 2 * strokes.shape[1]))
        return shrink_strokes(strokes, self.factor)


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
        keep_freed_memory()
        small = grid.pixels(image)
        key = fingerprint(small), s.key(SimplifySettings)
        pde = s.pde_iterations, s.pde_edge, s.pde_attachment, s.pde_shock
        simplified = (
            cache.get(("simplified", key), lambda: simplify(small, *pde)) if s.pde_iterations else small
        )
        matching = normalization._replace(backdrop=None) if s.match_stain else None
        return cls((*key, matching), cache, grid, simplified, matching)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.simplified.shape[:2]

    def scratch(self) -> "WorkingImage":
        """The same pixels. What is worked out for the copy is let go with it."""
        return replace(self, _made={})

    def part(self, window: Box) -> "WorkingImage":
        """A window as an image of its own, unless it is the whole."""
        simplified = self.simplified[window]
        if simplified.shape == self.simplified.shape:
            return self
        key = *self.key, *((side.start, side.stop) for side in window)
        return replace(self, key=key, simplified=simplified, _made={})

    def _kept(self, name: Hashable, compute: Callable[[], Value]) -> Value:
        if name not in self._made:
            self._made[name] = self.cache.get((name, self.key, self.grid.radius), compute)
        return self._made[name]

    @property
    def pixels(self) -> np.ndarray:
        """With the stain evened out."""
        matching = self.normalization
        return (
            self.simplified
            if matching is None
            else self._kept("pixels", lambda: matching.matched(self.simplified))
        )

    @property
    def rgb(self) -> np.ndarray:
        """The pixels as planes."""
        return self._kept("rgb", lambda: planes_of(self.pixels))

    @property
    def palette(self) -> tuple[np.ndarray, np.ndarray]:
        return self._kept("palette", lambda: distinct_colors(self.pixels))

    def context(self) -> Context:
        """Not kept with the field, since it is large and only classifying needs it."""
        radius = self.grid.radius
        return self.cache.get(("context", self.key, radius), lambda: context_of(self.rgb, radius))

    @property
    def edges(self) -> np.ndarray:
        """The RGB gradient, at the scale of a nucleus's membrane."""
        sigma = max(_MEMBRANE_RADII * self.grid.radius, 0.5)
        return self._kept(
            "edges", lambda: color_gradient([blur(plane, sigma) for plane in self.rgb], 1 / 255)
        )

    def colors(self, space: str) -> np.ndarray:
        """The planes of the pixels in a colour space."""
        return self._kept(("colors", space), lambda: coordinates(self.rgb, space))

    def gradient(self, space: str) -> np.ndarray:
        return self._kept(("gradient", space), lambda: color_gradient(self.colors(space)))
