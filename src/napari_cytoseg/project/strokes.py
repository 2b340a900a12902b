"""Strokes on an image of any size, held only where there is paint."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from napari_cytoseg.core.classes import CLASS_NAMES
from napari_cytoseg.core.tiles import TileGrid
from napari_cytoseg.core.window import Window

TILE = 1024

Corner = tuple[int, int]


class StrokeTile(NamedTuple):
    """Compressed, so that every step of every image's history fits in memory."""

    packed: bytes
    counts: tuple[int, ...]

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        counts = tuple(int(np.count_nonzero(values == value)) for value in CLASS_NAMES)
        return cls(zlib.compress(np.ascontiguousarray(values, np.uint8).data, 1), counts)


@dataclass(frozen=True)
class Strokes:
    """An immutable value: workers, the saver and the history share it with no copy and no lock."""

    shape: tuple[int, int]
    tiles: Mapping[Corner, StrokeTile] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.tiles)

    def __hash__(self) -> int:
        return hash(frozenset(self.tiles.items()))

    @property
    def counts(self) -> dict[int, int]:
        """The painted pixels of each class."""
        tiles = self.tiles.values()
        return {value: sum(tile.counts[i] for tile in tiles) for i, value in enumerate(CLASS_NAMES)}

    @property
    def grid(self) -> TileGrid:
        return TileGrid(self.shape, TILE)

    def tile_window(self, corner: Corner) -> Window:
        return Window(*corner, TILE, TILE).overlap(Window.of(self.shape))

    def read(self, window: Window | None = None) -> np.ndarray:
        """A new array of the class values in `window`, by default the whole image."""
        window = window or Window.of(self.shape)
        values = np.zeros(window.shape, np.uint8)
        for place in self.grid.tiles(window):
            if (corner := place[:2]) in self.tiles:
                tile = np.frombuffer(zlib.decompress(self.tiles[corner].packed), np.uint8)
                shared = place.overlap(window)
                values[shared.within(window)] = tile.reshape(place.shape)[shared.within(place)]
        return values

    def written(self, values: np.ndarray, top: int = 0, left: int = 0) -> "Strokes":
        """These strokes with `values` in place of what was there."""
        window = Window(top, left, *values.shape)
        tiles = dict(self.tiles)
        for place in self.grid.tiles(window):
            corner, shared = place[:2], place.overlap(window)
            tile = self.read(place)
            tile[shared.within(place)] = values[shared.within(window)]
            if tile.any():
                tiles[corner] = StrokeTile.of(tile)
            else:
                tiles.pop(corner, None)
        return Strokes(self.shape, tiles)

    def under(self, values: np.ndarray, top: int = 0, left: int = 0) -> "Strokes":
        """These strokes with `values` wherever nothing is painted."""
        painted = self.read(Window(top, left, *values.shape))
        return self.written(np.where(painted > 0, painted, values), top, left)
