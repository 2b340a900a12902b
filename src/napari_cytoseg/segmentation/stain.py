"""What belongs to a whole image or slide, so that every window of it is treated alike."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.slides.slide import Slide
from napari_cytoseg.imaging.backdrop import Backdrop, Overview
from napari_cytoseg.imaging.glass import (
    SAMPLE_PIXELS,
    UNEVEN_GLASS,
    brightest_color,
    brightness_of,
    lit_pixels,
    quantile,
    sample_pixels,
    slide_pixels,
    unevenness,
)
from napari_cytoseg.imaging.shading import Shading

# Glass is mapped to a little under white, which leaves room for what is brighter still.
WHITE = 235
# Of the stained pixels, so that the amount of glass does not count.
_DARKEST_SHARE = 0.01
# Densities: a pixel is stained from this, and from this share of the darkest pixels'.
_FAINTEST_STAIN, _FAINTEST_SHARE = 0.06, 0.1
_FEWEST_STAINED, _FINEST_SAMPLE = SAMPLE_PIXELS // 5, 40 * SAMPLE_PIXELS
# A row of a slide's patch that is this dark throughout in some channel lies under ink.
_UNDER_INK = 0.25
# Keeps the density of a channel that has gone black finite and steady.
_BLACK = 4
# Bright pixels this much less even than the painted slides' may not be glass.
_UNEVEN_TIMES = 1.5
# Nuclei differ between fields too, so only this share of a difference in density is put down to the stain.
_STAINS_SHARE = 0.95
# Logarithms: the widest difference in strength and in hue, and the paleness from which a field has no nuclei.
_WIDEST_STRENGTH, _WIDEST_HUE, _EMPTY_FROM, _EMPTY_AT = 0.7, 0.4, -1.3, -1.8
_MANY, _STEP = 16, 0.04


class StainNormalization(NamedTuple):
    glass: tuple[float, ...]
    """The RGB of the empty slide."""
    strength: tuple[float, ...] = (1.0, 1.0, 1.0)
    """Each channel's optical density, against that of the painted slides."""
    backdrop: Backdrop | None = None
    """None for a slide that is too large to survey whole."""

    @property
    def shading(self) -> Shading | None:
        return None if self.backdrop is None else self.backdrop.shading

    def part(self, window: Window) -> Self:
        """That of a window of the image."""
        return self._replace(backdrop=self.backdrop and self.backdrop.part(window))

    def on(self, pixels: np.ndarray) -> Self:
        """With a backdrop for these pixels. Unless it is known where they lie, they are surveyed alone."""
        if self.backdrop is not None and self.backdrop.window.shape == pixels.shape[:2]:
            return self
        return self._replace(backdrop=Backdrop.of(Overview.of(pixels), np.array(self.glass)))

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
    backdrop: Backdrop | None = None
    """Of one image. The rest is measured under even light, and without what is not specimen."""

    @classmethod
    def of(cls, image: np.ndarray | Slide) -> Self:
        if isinstance(image, Slide) and not image.is_field:
            rows = image.sample
            clear = rows[(rows.max(axis=1) > _UNDER_INK * rows.max(axis=(0, 1))).all(axis=1)]
            return cls._measured(partial(sample_pixels, clear if len(clear) else rows), None)
        overview = Overview.of(image.levels[0] if isinstance(image, Slide) else image)
        backdrop = Backdrop.of(overview)
        return cls._measured(partial(backdrop.sample, overview), backdrop)

    @classmethod
    def _measured(cls, sample: Callable[[float], np.ndarray], backdrop: Backdrop | None) -> Self:
        pixels = slide_pixels(sample(SAMPLE_PIXELS))
        brightest = brightest_color(pixels)
        stained = _stained(pixels, brightest)
        if len(stained) < _FEWEST_STAINED <= len(pixels):
            finer = min(SAMPLE_PIXELS * _FEWEST_STAINED / (len(stained) + 1), _FINEST_SAMPLE)
            stained = _stained(sample(finer), brightest)
        stained = stained if len(stained) else pixels
        brightness = brightness_of(stained)
        darkest = stained.compress(brightness <= quantile(brightness, _DARKEST_SHARE), axis=0)
        density = np.log(brightest / (darkest.mean(0) + _BLACK)).clip(0.01)
        return cls(brightest, density, np.array(unevenness(pixels)), backdrop)

    def part(self, window: Window) -> Self:
        """For a window of the image."""
        return self._replace(backdrop=self.backdrop and self.backdrop.part(window))

    def arrays(self) -> dict[str, np.ndarray]:
        """What a model's file holds."""
        return {"brightest": self.brightest, "density": self.density, "unevenness": self.unevenness}

    @property
    def key(self) -> Hashable:
        return *map(fingerprint, self.arrays().values()), self.backdrop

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
        medians = [
            np.asarray(np.median(values, axis=0))
            for values in zip(*(s.arrays().values() for s in stains), strict=True)
        ]
        if len(stains) > _MANY:
            medians = [np.asarray(np.exp(np.rint(np.log(value + 1e-6) / _STEP) * _STEP)) for value in medians]
        return cls(medians[0], medians[1], medians[2])

    @property
    def _headroom(self) -> np.ndarray:
        """From 1, where more stain would show in a channel's density in full, to near 0 where it is black."""
        return np.clip(1 - _BLACK * np.exp(self.density) / self.brightest, 0.05, 1) ** 1.5

    def normalization(self, usual: "StainStatistics") -> StainNormalization:
        """Against the `usual` look of the painted slides."""
        # Where a clump fills the field the brightest pixels are cytoplasm, so the usual glass is the guess.
        limit = max(UNEVEN_GLASS, _UNEVEN_TIMES * float(usual.unevenness))
        filled = np.clip(self.unevenness / limit - 1, 0, 1)
        glass = self.brightest + filled * (np.maximum(usual.brightest, self.brightest) - self.brightest)
        density = self.density + np.log(glass / self.brightest)
        # A channel that has gone black is denser than it reads, and there the others speak for it.
        own, usually = self._headroom, usual._headroom
        weights = np.minimum(own, usually)
        overall = np.log(weights @ density / (weights @ usual.density))
        hue = np.log(density / usual.density) - overall
        hue *= np.where(hue < 0, own, usually)
        trust = np.interp(overall, (_EMPTY_AT, _EMPTY_FROM), (0, _STAINS_SHARE))
        strength = np.exp(
            trust * (overall.clip(-_WIDEST_STRENGTH, _WIDEST_STRENGTH) + hue.clip(-_WIDEST_HUE, _WIDEST_HUE))
        )
        return StainNormalization(tuple(glass.tolist()), tuple(strength.tolist()), self.backdrop)


def _stained(pixels: np.ndarray, glass: np.ndarray) -> np.ndarray:
    """Those of (N, 3) pixels that are clearly darker than the glass."""
    brightness = brightness_of(pixels)
    darkest = np.log(glass.sum() / (brightness.min() + 3 * _BLACK))
    least = max(_FAINTEST_STAIN, _FAINTEST_SHARE * darkest)
    stained = pixels.compress(brightness < glass.sum() * np.exp(-least), axis=0)
    return lit_pixels(stained)
