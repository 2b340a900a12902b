"""A large field in little memory: tile by tile, as a slide is, but with nothing written."""

import math

import numpy as np

from napari_cytoseg.batch.stitching import CELLS, NUCLEI, find_pieces, gather, join_pieces
from napari_cytoseg.batch.tiles import Segmenter, fitting_side
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.classes import BACKGROUND, NUCLEUS
from napari_cytoseg.core.threads import kernel
from napari_cytoseg.core.tiles import TileGrid
from napari_cytoseg.formats.slides.slide import Slide, level_of
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.segmentation.stain import StainNormalization

# In pixels of the engine's working grid. Its result holds on to about 50 bytes for each.
_MOST_WHOLE = 25_000_000


def segment_field(model: Model, image: np.ndarray, pixel_size: float | None) -> Cells:
    """The engine's own arrays are let go, since measuring would add its memory to theirs."""
    normalization = model.normalization(image)
    pixels = image.shape[0] * image.shape[1] / model.tiling(pixel_size).factor ** 2
    # The means of whole regions have no bound, so tiles would change them.
    if pixels <= _MOST_WHOLE or model.settings.region_means == "whole":
        return model.segment(image, pixel_size=pixel_size, normalization=normalization).found
    return _in_tiles(model, image, pixel_size, normalization)


def _in_tiles(
    model: Model, image: np.ndarray, pixel_size: float | None, normalization: StainNormalization
) -> Cells:
    longest = max(image.shape)
    count = math.ceil(longest / fitting_side(model.tiling(pixel_size)))
    grid = TileGrid(image.shape[:2], 32 * math.ceil(longest / count / 32))
    classes = np.full(grid.shape, BACKGROUND, np.uint8)
    segmenter = Segmenter(Slide((level_of(image),)), grid, model, normalization, pixel_size, classes=classes)
    tiles = {place: segmenter(place) for place in grid.places()}
    pieces = {place: find_pieces(grid, tiles.get, place) for place in tiles}
    numbers = [
        join_pieces(grid, {p: found[kind] for p, found in pieces.items()}).numbers for kind in (CELLS, NUCLEI)
    ]
    cells, nuclei = (gather(grid, tiles.get, numbers[kind], kind, grid.whole) for kind in (CELLS, NUCLEI))
    for labels in (cells, nuclei):
        _in_reading_order(labels, classes)
    return Cells.from_labels(cells, nuclei, classes=classes, glass=normalization.glass, taught=model.classes)


@kernel
def _in_reading_order(labels: np.ndarray, classes: np.ndarray) -> None:
    """Renumber as the engine would: by the first pixel of nucleus, and those with none last."""
    numbers, count = np.zeros(labels.max() + 1, np.int32), 0
    for least in (NUCLEUS, BACKGROUND):
        for y in range(labels.shape[0]):
            for x in range(labels.shape[1]):
                if labels[y, x] and not numbers[labels[y, x]] and classes[y, x] >= least:
                    count += 1
                    numbers[labels[y, x]] = count
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            labels[y, x] = numbers[labels[y, x]]
