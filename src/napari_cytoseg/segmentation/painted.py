"""The parts of a large picture that have strokes on them."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from napari_cytoseg.core.tiles import TileGrid
from napari_cytoseg.core.window import Box, Window

# In pixels. Working on one takes up to 60 bytes, so a larger window is cut into tiles.
LARGEST_WINDOW, TILE_SIDE = 6_000_000, 1024
# In margins: a narrower tile would be mostly margin.
_NARROWEST_TILE = 4


def painted_windows(strokes: np.ndarray, margin: float, alignment: int) -> Iterator[tuple[Box, np.ndarray]]:
    """Windows that hold each stroke once, with at least `margin` around it, and the strokes of each."""
    block = alignment * math.ceil(margin / alignment)
    rows = np.array([strokes[top : top + block].max(axis=0) for top in range(0, len(strokes), block)])
    blocks = np.maximum.reduceat(rows, range(0, rows.shape[1], block), axis=1)
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(cv2.dilate(blocks, None))
    for part, (left, top, width, height, _) in enumerate(boxes[1:].tolist(), 1):
        window = np.s_[top * block : (top + height) * block, left * block : (left + width) * block]
        own = strokes[window]
        if len(boxes) > 2:
            mine = parts[top : top + height, left : left + width] == part
            own = own * mine.repeat(block, 0).repeat(block, 1)[: len(own), : own.shape[1]]
        if own.size <= LARGEST_WINDOW:
            yield window, own
        else:
            for tile, painted in _painted_tiles(own, block):
                yield tile.moved(top * block, left * block).slices, painted


def _painted_tiles(strokes: np.ndarray, margin: int) -> Iterator[tuple[Window, np.ndarray]]:
    grid = TileGrid((len(strokes), strokes.shape[1]), margin * max(TILE_SIDE // margin, _NARROWEST_TILE))
    for place in grid.places():
        own, seen = grid.tile(place), grid.tile(place, margin)
        if strokes[own.slices].any():
            painted = np.zeros(seen.shape, strokes.dtype)
            painted[own.within(seen)] = strokes[own.slices]
            yield seen, painted
