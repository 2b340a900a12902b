"""An image that is already open, perhaps lazily, as the pixels of a project's entry."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.slides.slide import Level, Slide, in_rgb8
from napari_cytoseg.imaging.pixels import as_rgb8

# Larger images are worked on a window at a time.
MOST_PIXELS_LAZY = 6_000_000
_MOST_PIXELS_IN_MEMORY = 50_000_000


@dataclass(frozen=True, eq=False)
class ArraySource:
    data: Any
    """Anything that can be sliced like an array, at full resolution."""
    channels_last: bool
    key: object = field(default_factory=object, init=False)
    """Stands for it in caches, which must not keep the pixels of a closed image alive."""

    @property
    def _channels_first(self) -> bool:
        return not self.channels_last and len(self.data.shape) > 2 and self.data.shape[-3] in (3, 4)

    @property
    def stack_shape(self) -> tuple[int, ...]:
        """The leading axes, along which planes lie."""
        return tuple(self.data.shape[: -3 if self.channels_last or self._channels_first else -2])

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.data.shape[-3:-1] if self.channels_last else self.data.shape[-2:]
        return int(height), int(width)

    @property
    def is_windowed(self) -> bool:
        in_memory = type(self.data) is np.ndarray
        return math.prod(self.shape) > (_MOST_PIXELS_IN_MEMORY if in_memory else MOST_PIXELS_LAZY)

    def read(self, plane: int, window: Window | None = None) -> np.ndarray:
        return as_rgb8(self._values(plane, window))

    def as_slide(self, plane: int) -> Slide:
        """One plane, whose windows are all brought to 8 bits alike."""

        def read(rows: slice, columns: slice) -> np.ndarray:
            return np.ascontiguousarray(np.atleast_3d(self._values(plane, Window.around((rows, columns)))))

        corner = read(slice(0, 1), slice(0, 1))
        return Slide(in_rgb8([Level((*self.shape, corner.shape[2]), read, corner.dtype)]))

    def _values(self, plane: int, window: Window | None) -> np.ndarray:
        position = tuple(map(int, np.unravel_index(plane, self.stack_shape))) if self.stack_shape else ()
        channels = (slice(None),) if self._channels_first else ()
        values = np.asarray(self.data[(*position, *channels, *(window or Window.of(self.shape)).slices)])
        return np.moveaxis(values, 0, -1) if channels else values
