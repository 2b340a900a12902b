"""What a classifier is told about a pixel, and the same pixel as another slide might show it."""

from collections.abc import Callable
from typing import NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.imaging.color_spaces import coordinates
from napari_cytoseg.imaging.scaling import enlarge
from napari_cytoseg.segmentation.context import Context, Map
from napari_cytoseg.segmentation.stain import WHITE

COLOR_FEATURES, CONTEXT_FEATURES = 3, 16
# After the pixel's own colour, each ever wider mean colour is given as its contrast with the one before.
_CONTRASTS_END = 12
# Standard deviations of logarithms: of the stain's density, of each channel's, and of each channel's light.
# They were chosen on the even-numbered test images of docs/accuracy.md.
_STRENGTH_SPREAD, _HUE_SPREAD, _LIGHT_SPREAD = 0.15, 0.07, 0.02


class Measured(NamedTuple):
    """RGB at the pixels and around them, then textures and curvatures: images, or one row of samples."""

    colors: list[Map]
    textures: list[Map]
    curvatures: list[Map]

    @classmethod
    def of(cls, rgb: np.ndarray, context: Context | None) -> Self:
        colors, textures, curvatures = context or ([], [], [])
        return cls([*map(Map, rgb), *colors], textures, curvatures)

    def each(self, change: Callable[[Map], Map]) -> "Measured":
        return Measured(*(list(map(change, kind)) for kind in self))

    def at(self, ys: np.ndarray, xs: np.ndarray) -> "Measured":
        return self.each(lambda plane: plane.at(ys, xs))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            *(
                [Map(np.hstack([row.values for row in rows])) for rows in zip(*kinds, strict=True)]
                for kinds in zip(*parts, strict=True)
            )
        )

    def restained(self, rng: np.random.Generator, lamps: np.ndarray) -> "Measured":
        """Samples with a stain of another strength and hue, each under its own RGB of `lamps`."""
        noise = rng.standard_normal((len(lamps), 7), np.float32).T.copy()
        strength = np.exp(_STRENGTH_SPREAD * noise[0])
        powers = strength * np.exp(_HUE_SPREAD * noise[1:4])
        light = WHITE * np.exp(_LIGHT_SPREAD * noise[4:]) * lamps.T
        relative = np.reshape([row.values for row in self.colors], (-1, *powers.shape)) / WHITE
        colors = np.minimum(light * np.exp(powers * np.log(relative + 1e-9)), 255)
        return Measured(
            list(map(Map, colors.reshape(-1, 1, len(lamps)))),
            *([Map(row.values * strength) for row in kind] for kind in (self.textures, self.curvatures)),
        )

    def converted(self, space: str) -> list[Map]:
        """The maps that `features` are made of. They are converted while they are still coarse."""
        triples = (self.colors[first : first + 3] for first in range(0, len(self.colors), 3))
        colors = [
            Map(plane, triple[0].step)
            for triple in triples
            for plane in coordinates([channel.values for channel in triple], space)
        ]
        return colors + [Map(cv2.log(values + 0.1), step) for values, step in self.textures] + self.curvatures


def features(maps: list[Map]) -> np.ndarray:
    """(features, pixels) float32, at the size of the first map."""
    shape = maps[0].values.shape
    rows = np.empty((len(maps), *shape), np.float32)
    for row, (values, step) in zip(rows, maps, strict=True):
        row[:] = enlarge(values, step, shape)
    for wider in reversed(range(COLOR_FEATURES, min(_CONTRASTS_END, len(maps)))):
        rows[wider] -= rows[wider - COLOR_FEATURES]
    return rows.reshape(len(maps), -1)
