"""Drawing a slide with no pyramid at once from its overview, and sharply when a worker has read it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from weakref import WeakSet, ref

import numpy as np
from napari.layers import Image, Layer
from napari.utils.events import Event
from napari.utils.notifications import show_error

from napari_cytoseg.core.progress import report
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.slides.slide import Level
from napari_cytoseg.ui import internals
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workers import Workers

_BAND = 256

_drawing: ContextVar["_Detail | None"] = ContextVar("drawing", default=None)
_served: WeakSet[Layer] = WeakSet()


def read_in_bands(level: Level, window: Window, step: str) -> np.ndarray:
    """So that it can be cancelled."""
    pixels, (rows, columns) = np.empty((*window.shape, 3), np.uint8), window.slices
    for top in range(0, window.height, _BAND):
        report(step, top / window.height)
        pixels[top : top + _BAND] = level[
            rows.start + top : min(rows.start + top + _BAND, rows.stop), columns
        ]
    return pixels


def previewed(level: Level, overview: Level) -> Level:
    """Only napari's drawing gets a preview. Whatever else reads the level gets its true pixels."""

    def read(rows: slice, columns: slice) -> np.ndarray:
        if (detail := _drawing.get()) is None:
            return level.read(rows, columns)
        return detail.at_once(level, overview, Window.around((rows, columns)))

    return Level(level.shape, read)


def draw_without_waiting(event: Event) -> None:
    """For a layer list's `inserted`."""
    layer = event.value
    is_slide = isinstance(layer, Image) and layer.multiscale and isinstance(layer.data[0], Level)
    if is_slide and layer not in _served:
        _served.add(layer)
        internals.around_drawing(layer, _Detail(ref(layer)).drawing)


class _Detail:
    """The part of a level that was last read for one layer."""

    def __init__(self, layer: Callable[[], Layer | None]) -> None:
        self._layer = layer
        self._reader = Runner(Status(Workers()), quiet=True)
        self._known: tuple[Level, Window, np.ndarray] | None = None

    @contextmanager
    def drawing(self) -> Iterator[None]:
        token = _drawing.set(self)
        try:
            yield
        finally:
            _drawing.reset(token)

    def at_once(self, level: Level, overview: Level, window: Window) -> np.ndarray:
        known, pixels, shared = window, None, Window(0, 0, 0, 0)
        if self._known is not None and self._known[0] is level:
            _, known, pixels = self._known
            if (shared := known.overlap(window)) == window:
                return pixels[window.within(known)].copy()
        rows, columns = (
            np.arange(part.start, part.stop) * small // large
            for part, small, large in zip(window.slices, overview.shape, level.shape, strict=False)
        )
        coarse = overview[int(rows[0]) : int(rows[-1]) + 1, int(columns[0]) : int(columns[-1]) + 1]
        preview = coarse.take(columns - columns[0], axis=1).take(rows - rows[0], axis=0)
        if pixels is not None and all(shared.shape):
            preview[shared.within(window)] = pixels[shared.within(known)]
        read = partial(read_in_bands, level, window, "Reading the slide")
        self._reader.submit(read, partial(self._show, level, window), failed=show_error)
        return preview

    def _show(self, level: Level, window: Window, pixels: np.ndarray) -> None:
        self._known = level, window, pixels
        if (layer := self._layer()) is not None:
            layer.refresh(thumbnail=False, extent=False)
