"""What a picture looks like as a whole, from its pixels alone: its colours, and the size of what it shows."""

import math
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.backdrop import Backdrop
from napari_cytoseg.imaging.glass import brightness_of, glass_color, quantile
from napari_cytoseg.segmentation.nucleus_size import DISTANCES, surroundings

SIZES = DARK_SIZE, EVEN_SIZE, EDGE_SIZE = range(3)
TRAITS = 15
"""Six hues of two numbers each: of dark, middling and pale stain, of the glass, and of the palette's ends.
Then how vivid and how varied the stain is, and the size of dark objects against that of the rest."""
DARK_HUE, GLASS_HUE = slice(0, 2), slice(6, 8)

_SAMPLE_PIXELS, _MOST_STAINED, _FEWEST_STAINED, _RAYS = 16_000, 2000, 30, 512
# Optical densities: what is not glass, and what the darkest stain must reach for there to be a specimen.
_FAINTEST, _LEAST_PEAK = 0.08, 0.3
# Shares of the darkest stain's density.
_STAINED, _CLEAR, _MIDDLING, _NUCLEAR, _DARK = 0.15, 0.25, 0.45, 0.65, 0.8
# Added to grey levels, so that a channel that has gone black does not decide a hue.
_FLOOR = 20
_BLACK = 48
_LINES, _HALF_A_LINE = 64, 48
# A pixel has a width of its own, so edges widen by only this share of each octave of magnification.
_EDGES_SHARE = 0.7
_PROBED_WHOLE, _WINDOWS, _WINDOW = 4_200_000, 4, 768
_PATCHES, _PATCH, _MARKED_RANGE = 96, 64, 40
_HUE_AXES = np.array([[1, -1, 0], [1, 1, -2]], np.float32).T / np.sqrt([2, 6], dtype=np.float32)


def hue_of(densities: np.ndarray) -> np.ndarray:
    """Two numbers for each row of R, G and B densities, which do not depend on how much stain there is."""
    return densities @ _HUE_AXES / densities.sum(axis=-1, keepdims=True)


class Appearance(NamedTuple):
    """Sizes are log₂ of pixels. What is not known is NaN."""

    traits: np.ndarray
    """What does not change with the magnification."""
    sizes: np.ndarray
    """Three signs of it: how far the darkest objects reach, how far any stain goes on before it changes,
    and how wide edges are. Large nuclei in ordinary cells alter the first, and hardly the others."""

    def at(self, zoom: float) -> Self:
        """As it would be without this magnification."""
        return self._replace(sizes=self.sizes - math.log2(zoom))

    @classmethod
    def of(cls, image: np.ndarray) -> Self | None:
        """None for an empty field. Black counts as lying outside the picture."""
        step = max(int(math.sqrt(image.shape[0] * image.shape[1] / _SAMPLE_PIXELS)), 1)
        sample = image[::step, ::step]
        pixels = sample.reshape(-1, 3)
        glass = glass_color(pixels)
        density = _density(pixels, glass)
        if np.count_nonzero(marked := density > _FAINTEST) < _FEWEST_STAINED:
            return None
        if (peak := quantile(density[marked], 0.98)) < _LEAST_PEAK:
            return None

        def points(share: float, count: int) -> tuple[np.ndarray, np.ndarray]:
            places = np.flatnonzero(density > share * peak)
            ys, xs = np.divmod(places[np.linspace(0, len(places) - 1, count).astype(int)], sample.shape[1])
            return ys * step, xs * step

        def rays(share: float) -> tuple[np.ndarray, np.ndarray]:
            ys, xs = points(share, _RAYS)
            colors, inside = surroundings(image, ys, xs, _RAYS)
            along = _density(colors.reshape(-1, 3), glass).reshape(inside.shape) * inside
            return _density(image[ys, xs], glass), along

        start, along = rays(_NUCLEAR)
        dark_size = _reach(along < 0.6 * start, 0.5)
        start, along = (values + np.float32(0.05) for values in rays(_STAINED))
        even_size = _reach((along > 1.5 * start) | (1.5 * along < start), 0.3)

        places = np.flatnonzero(density > _STAINED * peak)
        places = places[:: -(-len(places) // _MOST_STAINED)]
        shares, stains = (
            density[places] / peak,
            np.log((glass + _FLOOR) / (pixels[places] + np.float32(_FLOOR))),
        )
        stains = stains.clip(0)
        # A band that has no pixels takes the hue of all.
        dark, middling, pale = (
            hue_of(band @ stains + stains.mean(0))
            for band in (shares > _DARK, (shares > _MIDDLING) & (shares <= _DARK), shares <= _MIDDLING)
        )
        hues = hue_of(stains + np.float32(0.03))
        variety = np.log(hues[shares >= min(_CLEAR, shares.max())].std(0).sum() + 0.02)
        # A mean would not tell pink and green cells from purple ones.
        extremes = [quantile(axis, share) for share in (0.1, 0.9) for axis in hues.T]
        vividness, form = quantile(np.hypot(*hues.T), 0.5), dark_size - even_size
        tint = np.log(glass) @ _HUE_AXES
        traits = np.r_[dark, middling, pale - dark, tint, extremes, vividness, variety, form]
        return cls(traits, np.array([dark_size, even_size, _edge_size(image, *points(_STAINED, _LINES))]))


def _density(pixels: np.ndarray, glass: np.ndarray) -> np.ndarray:
    brightness = brightness_of(pixels)
    return np.log((glass.sum() + 12) / (brightness + 12)).clip(0) * (brightness > _BLACK)


def _edge_size(image: np.ndarray, ys: np.ndarray, xs: np.ndarray) -> float:
    """From the range of brightness over the steepest step, along short lines through these points."""
    ys, xs, offsets = ys[:, None], xs[:, None], np.arange(-_HALF_A_LINE, _HALF_A_LINE + 1)
    across = image[ys, (xs + offsets).clip(0, image.shape[1] - 1)]
    down = image[(ys + offsets).clip(0, len(image) - 1), xs]
    lines = brightness_of(np.concatenate([across, down]).reshape(-1, 3)).reshape(-1, len(offsets))
    lines = lines[lines.min(axis=1) > _BLACK] if (lines.min(axis=1) > _BLACK).any() else lines
    width = (np.ptp(lines, axis=1).sum() + 1) / (np.abs(np.diff(lines)).max(axis=1).sum() + 1)
    return math.log2(width) / _EDGES_SHARE


def _reach(has_ended: np.ndarray, share: float) -> float:
    """log₂ of the distance by which this share of the rays has ended."""
    ended = np.logical_or.accumulate(has_ended).mean(axis=1)
    if ended[0] > share:
        return math.log2(share / ended[0])
    return float(np.interp(share, ended + 1e-9 * np.arange(len(ended)), np.log2(DISTANCES)))


class Probe(NamedTuple):
    """The pixels by which a picture is judged: all of it or, if it is large, four windows side by side."""

    pixels: np.ndarray
    appearance: Appearance | None

    @classmethod
    def of(cls, picture: Any, backdrop: Backdrop | None = None) -> Self:
        """From uint8 RGB pixels, or whatever is sliced like them, and the backdrop of all of them."""
        whole = Window.of(picture.shape)
        windows = [whole] if math.prod(whole.shape) <= _PROBED_WHOLE else _marked_windows(picture)
        parts = [picture[window.slices] for window in windows]
        clean = parts
        if backdrop is not None:
            clean = [_specimen(part, backdrop.part(w)) for part, w in zip(parts, windows, strict=True)]
        return cls(_joined(parts), Appearance.of(_joined(clean)))


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """A copy even of one part, since a cached view would keep its whole image in memory."""
    return np.hstack(parts)


def _specimen(pixels: np.ndarray, backdrop: Backdrop) -> np.ndarray:
    """Under even light, and black wherever something else is in the picture."""
    pixels, excluded = backdrop.evened(pixels), backdrop.excluded()
    return pixels if excluded is None else cv2.copyTo(pixels, (~excluded).view(np.uint8))


def _marked_windows(picture: Any) -> list[Window]:
    """Around some patches of an even lattice that show more than glass, padding or ink."""
    shape, order = np.array(picture.shape[:2]), np.arange(_PATCHES) + 0.5
    places = np.column_stack([order / _PATCHES, order * (math.sqrt(5) - 1) / 2 % 1]) * shape
    places = places.astype(int) // _PATCH * _PATCH
    patches = (picture[y : y + _PATCH, x : x + _PATCH][::2, ::2, 1] for y, x in places)
    ranges = np.array([np.ptp(patch) * (patch.min() > 0) for patch in patches])
    marked, sides = places[ranges >= min(_MARKED_RANGE, ranges.max())], np.minimum(shape, _WINDOW)
    centers = marked[((np.arange(_WINDOWS) + 0.5) / _WINDOWS * len(marked)).astype(int)]
    return [
        Window(*corner, *sides.tolist()) for corner in (centers - sides // 2).clip(0, shape - sides).tolist()
    ]
