"""What belongs to a whole image or slide, so that every window of it is treated alike."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.imaging.glass import (
    UNEVEN_GLASS,
    brightest_color,
    brightness_of,
    quantile,
    sample_pixels,
    slide_pixels,
    unevenness,
)

# Glass is mapped to a little under white, which leaves room for what is brighter still.
WHITE = 235
_DARKEST_SHARE = 0.005
# Keeps the density of a channel that has gone black finite and steady.
_BLACK = 4
# Bright pixels this much less even than the painted slides' may not be glass.
_UNEVEN_TIMES = 1.5
# Nuclei differ between fields too, so only this share of a difference in density is put down to the stain.
_STAINS_SHARE = 0.7
# Logarithms: the widest difference in strength and in hue, and the paleness from which a field has no nuclei.
_WIDEST_STRENGTH, _WIDEST_HUE, _EMPTY_FROM, _EMPTY_AT = 0.7, 0.4, -1.3, -1.8
_MANY, _STEP = 16, 0.04


class StainNormalization(NamedTuple):
    glass: tuple[float, ...]
    """The RGB of the empty slide."""
    strength: tuple[float, ...] = (1.0, 1.0, 1.0)
    """Each channel's optical density, against that of the painted slides."""

    def matched(self, pixels: np.ndarray) -> np.ndarray:
        """uint8 RGB as it would look under white light, with the painted slides' strength of stain."""
        table = WHITE * (np.arange(256)[:, None] / np.array(self.glass)) ** (1 / np.array(self.strength))
        return cv2.LUT(pixels, np.rint(table).clip(0, 255).astype(np.uint8)[None])


class StainStatistics(NamedTuple):
    """How an image was lit and stained."""

    brightest: np.ndarray
    density: np.ndarray
    """Of the darkest pixels, in each channel, against the brightest."""
    unevenness: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray) -> Self:
        pixels = slide_pixels(sample_pixels(image))
        brightest, brightness = brightest_color(pixels), brightness_of(pixels)
        darkest = pixels.compress(brightness <= quantile(brightness, _DARKEST_SHARE), axis=0)
        density = np.log(brightest / (darkest.mean(0) + _BLACK)).clip(0.01)
        return cls(brightest, density, np.array(unevenness(pixels)))

    @classmethod
    def checked(cls, arrays: dict[str, np.ndarray]) -> Self:
        """From a model file's arrays."""
        stain = cls(
            arrays["brightest"].reshape(3), arrays["density"].reshape(3), arrays["unevenness"].reshape(())
        )
        if stain.brightest.min() < 1 or stain.density.min() <= 0:
            raise ValueError("Light and density are positive.")
        return stain

    @classmethod
    def usual(cls, stains: Sequence[Self]) -> Self:
        """Of many images, the median moves in steps, so that one more changes nothing for the others."""
        medians = [np.asarray(np.median(values, axis=0)) for values in zip(*stains, strict=True)]
        if len(stains) > _MANY:
            medians = [np.asarray(np.exp(np.rint(np.log(value + 1e-6) / _STEP) * _STEP)) for value in medians]
        return cls(*medians)

    def normalization(self, usual: "StainStatistics") -> StainNormalization:
        """Against the `usual` look of the painted slides."""
        # Where a clump fills the field the brightest pixels are cytoplasm, so the usual glass is the guess.
        limit = max(UNEVEN_GLASS, _UNEVEN_TIMES * float(usual.unevenness))
        filled = np.clip(self.unevenness / limit - 1, 0, 1)
        glass = self.brightest + filled * (np.maximum(usual.brightest, self.brightest) - self.brightest)
        density = self.density + np.log(glass / self.brightest)
        overall = np.log(density.sum() / usual.density.sum())
        hue = np.log(density / usual.density) - overall
        trust = np.interp(overall, (_EMPTY_AT, _EMPTY_FROM), (0, _STAINS_SHARE))
        strength = np.exp(
            trust * (overall.clip(-_WIDEST_STRENGTH, _WIDEST_STRENGTH) + hue.clip(-_WIDEST_HUE, _WIDEST_HUE))
        )
        return StainNormalization(tuple(glass.tolist()), tuple(strength.tolist()))
