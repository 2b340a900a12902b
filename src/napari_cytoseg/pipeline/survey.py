"""What belongs to a whole image or slide, so that every window of it is treated alike."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.imaging.glass import glass_color, sample_pixels

# Glass is mapped to a little under white, which leaves room for what is brighter still.
WHITE = 235


class Survey(NamedTuple):
    glass: tuple[float, ...]
    """The RGB of the empty slide."""
    strength: tuple[float, ...] = (1.0, 1.0, 1.0)
    """Each channel's optical density, against that of the painted slides."""

    def matched(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 RGB as it would look under white light, with the painted slides' strength of stain."""
        table = WHITE * (np.arange(256)[:, None] / np.array(self.glass)) ** (1 / np.array(self.strength))
        return cv2.LUT(pixels, np.rint(table).clip(0, 255).astype(np.uint8)[None])


class Look(NamedTuple):
    """How an image was lit and stained."""

    glass: np.ndarray
    density: np.ndarray
    """Each channel's optical density in the darkest pixels."""

    @classmethod
    def of(cls, image: np.ndarray) -> Self:
        pixels = sample_pixels(image)
        glass, brightness = glass_color(pixels), pixels @ np.ones(3, np.float32)
        darkest = pixels[brightness <= np.quantile(brightness, 0.003)].mean(0)
        return cls(glass, np.log(glass / (darkest + 4)).clip(0.01))

    @classmethod
    def checked(cls, arrays: dict[str, np.ndarray]) -> Self:
        """From a model file's arrays."""
        look = cls(*(arrays[name].reshape(3) for name in cls._fields))
        if np.min(look) <= 0:
            raise ValueError("Light and density are positive.")
        return look

    @classmethod
    def usual(cls, looks: Sequence[Self]) -> Self:
        return cls(*np.median(looks, axis=0))

    def survey(self, usual: "Look") -> Survey:
        ratio = np.log(self.density / usual.density)
        overall = np.log(self.density.sum() / usual.density.sum())
        strength = np.exp(0.7 * np.clip(overall, -0.7, 0.7) + 0.7 * np.clip(ratio - overall, -0.4, 0.4))
        return Survey(tuple(self.glass.tolist()), tuple(strength.tolist()))
