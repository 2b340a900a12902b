"""A slide as the data of a multiscale image layer."""

import math
from typing import Any
from weakref import WeakKeyDictionary

from napari_cytoseg.formats.slides.slide import Level, Slide, level_of
from napari_cytoseg.project.source import MOST_PIXELS_LAZY

# napari reads all of the smallest level each time that it draws, so that one is small and kept in memory.
_SMALLEST_SIDE = 1024
_MOST_PIXELS_KEPT = 20_000_000

_made: WeakKeyDictionary[Slide, list[Level]] = WeakKeyDictionary()


def slide_levels(slide: Slide) -> list[Level]:
    """The slide's own levels, and smaller ones if it lacks them. For those, its smallest is read once."""
    if slide not in _made:
        levels = list(slide.levels)
        is_kept = False
        while not is_kept or max(levels[-1].shape) > _SMALLEST_SIDE:
            most = _MOST_PIXELS_KEPT if len(levels) > 1 else MOST_PIXELS_LAZY
            if not is_kept and math.prod(levels[-1].shape[:2]) <= most:
                levels[-1], is_kept = level_of(levels[-1][:]), True
            else:
                levels.append(levels[-1].thinned(2))
        _made[slide] = levels
    return _made[slide]


def slide_style(pixel_size: float | None) -> dict[str, Any]:
    """Arguments of napari's `Image`."""
    style = {"rgb": True, "multiscale": True, "contrast_limits": (0, 255)}
    return style | ({"scale": (pixel_size,) * 2, "units": ("um",) * 2} if pixel_size else {})
