"""A large field in little memory: tile by tile, as a slide is, but with nothing written."""

import math
from dataclasses import replace

import numpy as np

from napari_cytoseg.batch.cell_runs import CELL, NUCLEUS, ROW, START, cells_of
from napari_cytoseg.batch.stitching import find_pieces, gather, join_pieces
from napari_cytoseg.batch.tiles import Segmenter, fitting_side
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.classes import BACKGROUND, UNPAINTED
from napari_cytoseg.core.tiles import TileGrid
from napari_cytoseg.formats.slides.slide import Slide, level_of
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.segmentation.stain import StainNormalization

# In pixels of the engine's working grid. Its result holds on to about 50 bytes for each.
_MOST_WHOLE = 25_000_000


def segment_field(
    model: Model, image: np.ndarray, pixel_size: float | None, normalization: StainNormalization | None = None
) -> Cells:
    """The engine's own arrays are let go, since measuring would add its memory to theirs."""
    normalization = normalization or model.normalization(image)
    model = model if model.likeness else model.adapted_to(image, pixel_size, normalization=normalization)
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
    specks = np.full(grid.shape, BACKGROUND, np.uint8)
    segmenter = Segmenter(Slide((level_of(image),)), grid, model, normalization, pixel_size, specks=specks)
    tiles = {place: segmenter(place) for place in grid.places()}
    pieces = {place: find_pieces(grid, tiles.get, place) for place in tiles}
    cells, nuclei = (join_pieces(grid, {p: found[kind] for p, found in pieces.items()}) for kind in (0, 1))
    runs = gather(grid, tiles.get, {p: (cells.numbers[p], nuclei.numbers[p]) for p in tiles}, grid.whole)
    # As the engine numbers: by the first pixel of nucleus, and the cells with none last.
    runs = runs[np.lexsort((runs[:, START], runs[:, ROW], runs[:, NUCLEUS] <= 0))]
    _number_in_order(runs, NUCLEUS)
    confidence = cells.confidence[_number_in_order(runs, CELL) - 1]
    found = cells_of(
        runs,
        grid.whole,
        attributes={"confidence": dict(enumerate(confidence.tolist(), 1))},
        glass=normalization.glass,
        shading=normalization.shading,
        taught=model.classes,
        flags=model.flags,
    )
    excluded = specks == UNPAINTED
    specks[excluded] = BACKGROUND
    classes = np.where(found.cells > 0, found.classes, specks)
    return replace(found, excluded=excluded if excluded.any() else None, _classes=classes)


def _number_in_order(runs: np.ndarray, column: int) -> np.ndarray:
    """Renumber from 1 in the order of the runs, and return the former numbers in that order."""
    is_numbered = runs[:, column] > 0
    former, first, which = np.unique(runs[is_numbered, column], return_index=True, return_inverse=True)
    order = np.argsort(first)
    runs[is_numbered, column] = np.argsort(order)[which] + 1
    return former[order]
