"""A trial on an image that is too large for every classifier and colour space to take whole."""

import math
from collections.abc import Callable

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.tiles import TileGrid
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.labels import label_bounds, renumbered
from napari_cytoseg.segmentation.model import Tiling
from napari_cytoseg.segmentation.painted import LARGEST_WINDOW, TILE_SIDE
from napari_cytoseg.segmentation.result import Result

# A wider halo could double the work, to mend the few largest cells at a seam.
_WIDEST_HALO = TILE_SIDE // 8


def is_large(image: np.ndarray) -> bool:
    return math.prod(image.shape[:2]) > LARGEST_WINDOW


def in_tiles(
    segment: Callable[[Window], Result], shape: tuple[int, int], tiling: Tiling, *, numbered: bool
) -> tuple[Cells, np.ndarray]:
    """The final classes, with the nuclei if they are to be `numbered`, and the classes before the watershed.

    As on a slide, the paper's means of whole regions end with a tile.
    """
    grid, halo = TileGrid(shape, TILE_SIDE), min(tiling.halo, round(_WIDEST_HALO * tiling.factor))
    (classes, classified), count = np.empty((2, *shape), np.uint8), 0
    nuclei = np.zeros(shape, np.int32) if numbered else None
    for place in grid.places():
        own, seen = grid.tile(place), grid.tile(place, halo, tiling.alignment)
        result, inner = segment(seen), own.within(seen)
        classes[own.slices], classified[own.slices] = result.classes[inner], result.classified[inner]
        if nuclei is not None:
            # A nucleus comes whole from the tile that holds the middle of its box.
            middles = label_bounds(result.nuclei, int(result.nuclei.max())).reshape(-1, 2, 2).sum(axis=2) // 2
            places = middles + seen[:2] - own[:2]
            is_own = ((places >= 0) & (places < own.shape)).all(axis=1)
            is_own[0] = False
            numbers = renumbered(result.nuclei, (count + np.cumsum(is_own)) * is_own)
            np.maximum(nuclei[seen.slices], numbers, out=nuclei[seen.slices])
            count += int(is_own.sum())
        del result  # Or two would be held while the next is made.
    return Cells.from_classes(classes, nuclei), classified
