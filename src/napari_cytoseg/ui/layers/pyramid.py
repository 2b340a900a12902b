"""A slide as the data of a multiscale image layer."""

import math
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.slides.slide import Level, Slide
from napari_cytoseg.project.source import MOST_PIXELS_LAZY
from napari_cytoseg.ui.layers.detail import previewed, read_in_bands

_SMALLEST_SIDE = 1024
_MOST_PIXELS_KEPT = 20_000_000
_UNREAD_GREY = 225


class Pyramid:
    """The slide's own levels, and smaller ones if it lacks them.

    napari reads all of the smallest level on the GUI thread, so the small ones come from an overview in
    memory. They are grey until that has been read, which takes a pass over a slide with no pyramid.
    The larger levels of such a slide are slow to read, so they are `previewed` from the overview.
    """

    def __init__(self, slide: Slide) -> None:
        levels = list(slide.levels)
        while math.prod(levels[-1].shape[:2]) > (_MOST_PIXELS_KEPT if len(levels) > 1 else MOST_PIXELS_LAZY):
            levels.append(levels[-1].thinned(2))
        self._source = levels[-1]
        self._overview: np.ndarray | None = None
        step = 1
        levels[-1] = self._small_level(step)
        if len(levels) > len(slide.levels):
            levels[:-1] = [previewed(level, levels[-1]) for level in levels[:-1]]
        while max(levels[-1].shape) > _SMALLEST_SIDE:
            levels.append(self._small_level(step := 2 * step))
        self.levels = levels

    def read_overview(self) -> None:
        """For a worker."""
        if self._overview is None:
            whole = Window.of(self._source.shape)
            self._overview = read_in_bands(self._source, whole, "Reading the slide's overview")

    def _small_level(self, step: int) -> Level:
        grey = np.broadcast_to(np.uint8(_UNREAD_GREY), self._source.shape)[::step, ::step]

        def read(rows: slice, columns: slice) -> np.ndarray:
            pixels = grey if self._overview is None else self._overview[::step, ::step]
            return pixels[rows, columns].copy()

        return Level(grey.shape, read)


_made: WeakKeyDictionary[Slide, Pyramid] = WeakKeyDictionary()


def pyramid_of(slide: Slide) -> Pyramid:
    if slide not in _made:
        _made[slide] = Pyramid(slide)
    return _made[slide]


def slide_style(pixel_size: float | None) -> dict[str, Any]:
    """Arguments of napari's `Image`."""
    style = {"rgb": True, "multiscale": True, "contrast_limits": (0, 255)}
    return style | ({"scale": (pixel_size,) * 2, "units": ("um",) * 2} if pixel_size else {})
