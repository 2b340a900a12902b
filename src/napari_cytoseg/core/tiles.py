"""Cutting a picture into tiles, and the halo that each is seen with."""

import itertools
from dataclasses import dataclass

from napari_cytoseg.core.window import Window

Place = tuple[int, int]
"""A tile's row and column in the grid."""


@dataclass(frozen=True)
class TileGrid:
    shape: tuple[int, int]
    side: int
    width: int | None = None
    """Of tiles that are not square."""

    @property
    def whole(self) -> Window:
        return Window.of(self.shape)

    def tile(self, place: Place, halo: int = 0, alignment: int = 1) -> Window:
        """The pixels that this tile decides or, with a `halo`, those that it sees."""
        height, width = self.side, self.width or self.side
        core = Window(place[0] * height, place[1] * width, height, width).overlap(self.whole)
        return core.grown(halo, alignment).overlap(self.whole)

    def places(self, window: Window | None = None) -> list[Place]:
        """The tiles that hold part of `window`, or all of them, row by row."""
        parts = zip(
            self.whole.overlap(window or self.whole).slices, (self.side, self.width or self.side), strict=True
        )
        rows, columns = (range(part.start // side, -(-part.stop // side)) for part, side in parts)
        return list(itertools.product(rows, columns))

    def tiles(self, window: Window | None = None) -> list[Window]:
        return list(map(self.tile, self.places(window)))
