"""What a specimen is seen against: the light on the glass, and whatever in the picture is not specimen.

Both are worked out once for a whole picture, and then hold for any window of it.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.threads import side_by_side
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.artefacts.lettering import find_lettering
from napari_cytoseg.imaging.artefacts.pen import find_pen
from napari_cytoseg.imaging.artefacts.rims import find_rims
from napari_cytoseg.imaging.artefacts.surround import find_surround
from napari_cytoseg.imaging.glass import SAMPLE_PIXELS, glass_color, sample_pixels, sample_step
from napari_cytoseg.imaging.scaling import shrink
from napari_cytoseg.imaging.shading import Shading

_MOST_PIXELS_READ = 6_000_000
# Blocks are never so large that tissue looks as even as ink.
_BLOCKS, _SMALLEST_BLOCK, _LARGEST_BLOCK = 40_000, 2, 8
_FEWEST_BLOCKS_A_SIDE = 24
_AROUND_LETTERS, _UNLIKE_GLASS = 3, 5


class Overview(NamedTuple):
    """A picture or, if it is very large, every `step`th row and column of it."""

    pixels: np.ndarray
    step: int
    whole: Window

    @classmethod
    def of(cls, picture: Any) -> Self:
        """From uint8 RGB pixels, or whatever is sliced like them."""
        whole = Window.of(picture.shape)
        step = math.ceil(math.sqrt(math.prod(whole.shape) / _MOST_PIXELS_READ))
        return cls(np.ascontiguousarray(picture[::step, ::step]), step, whole)


@dataclass(frozen=True)
class Backdrop:
    window: Window
    """The part of the whole picture that this stands for."""
    shading: Shading | None = None
    """From the window's first pixel. None where the light is even."""
    _blocks: np.ndarray | None = field(default=None, compare=False, repr=False)
    """Which blocks of `_side` pixels of the whole picture are not specimen. None if all are specimen."""
    _side: int = 1
    _key: object = None

    @classmethod
    def of(cls, overview: Overview, glass: np.ndarray | None = None) -> Self:
        """Give the `glass` for a piece of a scan, which may show none and is evenly lit."""
        image, step, whole = overview
        side = round(math.sqrt(math.prod(whole.shape) / _BLOCKS))
        factor = max(min(max(side, _SMALLEST_BLOCK), _LARGEST_BLOCK) // step, 1)
        if min(image.shape[:2]) < _FEWEST_BLOCKS_A_SIDE * factor:
            return cls(whole)
        small, side, shading = shrink(image, factor), factor * step, None
        found, lettering = side_by_side(lambda: find_surround(small), lambda: list(find_lettering(image)))
        if glass is not None and (small == small[0, 0, 0]).all() and small[0, 0, 0] in (0, 255):
            found[:] = np.abs(glass - small[0, 0]).max() > _UNLIKE_GLASS  # The scanner skipped this piece.
        for left, top, right, bottom in lettering:
            rows, columns = (
                slice(max(start - _AROUND_LETTERS, 0) // factor, (stop + _AROUND_LETTERS) // factor + 1)
                for start, stop in ((top, bottom), (left, right))
            )
            found[rows, columns] = 1
        if (lit := found[::3, ::3] == 0).any():
            if glass is None:
                if shading := Shading.of(small, found, side):
                    small = shading.moved((side - 1) / 2, (side - 1) / 2, side).evened(small)
                glass = glass_color(small[::3, ::3][lit])
            found |= find_pen(small, glass, found, side) | find_rims(small, found)
        if not found.any():
            return cls(whole, shading)
        return cls(whole, shading, found.view(bool), side, fingerprint(found))

    def part(self, window: Window) -> Self:
        """That of a window of this one."""
        shading = self.shading and self.shading.moved(window.top, window.left)
        return replace(self, window=window.moved(*self.window[:2]), shading=shading)

    def evened(self, pixels: np.ndarray) -> np.ndarray:
        """The window's pixels under even light. They are not copied if it is even already."""
        return pixels if self.shading is None else self.shading.evened(pixels)

    def excluded(self, step: int = 1) -> np.ndarray | None:
        """Which of every `step`th row and column is not specimen. None if all is specimen."""
        if self._blocks is None:
            return None
        rows, columns = (np.arange(side.start, side.stop, step) // self._side for side in self.window.slices)
        if not self._blocks[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].any():
            return None
        return self._blocks[rows].take(columns, axis=1)

    def sample(self, overview: Overview, count: float = SAMPLE_PIXELS) -> np.ndarray:
        """(N, 3) pixels of the glass and the specimen under even light, from a grid of about `count`."""
        if self.shading is None and self._blocks is None:
            return sample_pixels(overview.pixels, count)
        step = sample_step(overview.pixels.shape, count)
        pixels, step = overview.pixels[::step, ::step], step * overview.step
        if self.shading is not None:
            pixels = self.shading.moved(0, 0, step).evened(pixels)
        excluded = self.excluded(step)
        return pixels.reshape(-1, 3) if excluded is None or excluded.all() else pixels[~excluded]
