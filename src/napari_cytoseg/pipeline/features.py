"""What a classifier is told about a pixel, and the same pixel as another slide might show it."""

from itertools import pairwise
from typing import NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.imaging.color_spaces import coordinates
from napari_cytoseg.imaging.context import Context, Map
from napari_cytoseg.imaging.scaling import enlarge_rows
from napari_cytoseg.pipeline.survey import WHITE

COLOR_FEATURES, CONTEXT_FEATURES = 3, 16
# Standard deviations of logarithms: of the stain's density, of each channel's, and of each channel's light.
_STRENGTH_SPREAD, _HUE_SPREAD, _LIGHT_SPREAD = 0.15, 0.07, 0.02


class Measured(NamedTuple):
    """RGB at the pixels and around them, then textures and curvatures: images, or (1, N) rows of samples."""

    colors: list[np.ndarray]
    textures: list[np.ndarray]
    curvatures: list[np.ndarray]

    @classmethod
    def in_rows(cls, pixels: np.ndarray, context: Context | None, start: int, stop: int) -> Self:
        def rows(maps: list[Map]) -> list[np.ndarray]:
            return [enlarge_rows(values, step, start, stop, pixels.shape[1]) for values, step in maps]

        colors, textures, curvatures = map(rows, context or ([], [], []))
        return cls([pixels[start:stop].astype(np.float32), *colors], textures, curvatures)

    def at(self, ys: np.ndarray, xs: np.ndarray) -> "Measured":
        return Measured(*([plane[ys, xs][None] for plane in kind] for kind in self))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            *(
                [np.hstack(planes) for planes in zip(*kinds, strict=True)]
                for kinds in zip(*parts, strict=True)
            )
        )

    def restained(self, rng: np.random.Generator, lamps: np.ndarray) -> "Measured":
        """Samples with a stain of another strength and hue, each under its own RGB of `lamps`."""
        count = self.colors[0].shape[1]
        noise = rng.standard_normal((count, 7), np.float32).T
        strength = np.exp(_STRENGTH_SPREAD * noise[0])
        powers = strength[:, None] * np.exp(_HUE_SPREAD * noise[1:4].T)
        light = np.exp(_LIGHT_SPREAD * noise[4:].T) * lamps
        return Measured(
            [(WHITE * light * (color / WHITE) ** powers).clip(0, 255) for color in self.colors],
            *([plane * strength for plane in kind] for kind in (self.textures, self.curvatures)),
        )

    def features(self, space: str) -> np.ndarray:
        """(features, pixels) float32. The pixel's own colour comes first."""
        colors = [coordinates(color, space) for color in self.colors]
        contrasts = [wide - narrow for narrow, wide in pairwise(colors)]
        planes = [plane for color in (colors[0], *contrasts) for plane in cv2.split(color)]
        planes += [cv2.log(texture + 0.1) for texture in self.textures] + self.curvatures
        return np.stack(planes).reshape(len(planes), -1)
