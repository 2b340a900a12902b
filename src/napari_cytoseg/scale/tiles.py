"""Cutting a picture into tiles, and the cells of one tile."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.slides.slide import Slide
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.project.window import Window
from napari_cytoseg.scale.ink import inked_windows
from napari_cytoseg.threads import kernel

if TYPE_CHECKING:
    from napari_cytoseg.pipeline.model import Model
    from napari_cytoseg.pipeline.survey import Survey

TILE = 2048
BAND = 32
"""How far beyond its own pixels a tile's labels are kept, to be matched with its neighbours'."""

Place = tuple[int, int]
"""A tile's row and column in the grid."""


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, int]
    side: int = TILE

    def __post_init__(self) -> None:
        if self.side not in range(64, 4097, 32):
            raise CytosegError(f"A tile's side must be a multiple of 32 from 64 to 4096, not {self.side}.")

    @property
    def whole(self) -> Window:
        return Window(0, 0, *self.shape)

    def core(self, place: Place) -> Window:
        """The pixels that this tile decides."""
        return Window(place[0] * self.side, place[1] * self.side, self.side, self.side).overlap(self.whole)

    def frame(self, place: Place) -> Window:
        return self.core(place).grown(BAND).overlap(self.whole)

    def places(self, window: Window | None = None) -> list[Place]:
        """The tiles that hold part of `window`, or all of them, row by row."""
        rows, columns = (
            range(part.start // self.side, -(-part.stop // self.side))
            for part in (window or self.whole).slices
        )
        return list(itertools.product(rows, columns))


@dataclass(frozen=True)
class Tile:
    labels: np.ndarray
    """(2, H, W) cells and nuclei in the tile's frame, in its own numbers."""
    confidence: np.ndarray
    """For each of the cells' numbers, the sum of the model's confidence over its pixels in the core."""


@dataclass(frozen=True, eq=False)
class Segmenter:
    """Segments any tile as if it were segmenting the whole picture."""

    slide: Slide
    grid: Grid
    model: "Model"
    survey: "Survey"
    pixel_size: float | None = None
    strokes: Strokes | None = None

    def __call__(self, place: Place) -> Tile:
        tiling = self.model.tiling(self.pixel_size)
        halo = max(tiling.halo, BAND)
        core, frame = self.grid.core(place), self.grid.frame(place)
        window = core.grown(halo, tiling.alignment).overlap(self.grid.whole)
        image = self.slide.levels[0][window.slices]
        strokes = self.strokes.read(window) if self.strokes else None
        parts = inked_windows(image, strokes, halo, tiling.alignment)
        labels = np.zeros((2, *window.shape), np.uint32)
        confidence = [np.zeros(1)]
        while parts:
            part = parts.pop()
            result = self.model.segment(
                np.ascontiguousarray(image[part.slices]),
                None if strokes is None else strokes[part.slices],
                pixel_size=self.pixel_size,
                survey=self.survey,
            )
            if _reaches_glass(result.cells, part, window.shape):
                # What looked like glass is not, to this model.
                parts, confidence, labels[:] = [Window(0, 0, *window.shape)], [np.zeros(1)], 0
                continue
            placed = Window(window.top + part.top, window.left + part.left, *part.shape)
            own = core.overlap(placed).within(placed)
            firsts = sum(map(len, confidence)) - 1, labels[1].max()
            for canvas, found, first in zip(labels, (result.cells, result.nuclei), firsts, strict=True):
                np.add(found, first, out=canvas[part.slices], where=found > 0, casting="unsafe")
            confidence.append(
                _sum_confidence(result.cells[own], result.probabilities[own], result.cells.max())
            )
        labels = labels[:, *frame.within(window)]
        return Tile(
            labels.astype(np.promote_types(np.min_scalar_type(labels.max()), np.uint16)),
            np.concatenate(confidence),
        )


def _reaches_glass(cells: np.ndarray, part: Window, shape: tuple[int, int]) -> bool:
    """Whether a cell touches a side along which `part` was cut out of an array of this shape."""
    rows, columns = part.slices
    is_cut = rows.start > 0, rows.stop < shape[0], columns.start > 0, columns.stop < shape[1]
    sides = cells[0], cells[-1], cells[:, 0], cells[:, -1]
    return any(cut and side.any() for cut, side in zip(is_cut, sides, strict=True))


@kernel
def _sum_confidence(cells: np.ndarray, probabilities: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros(count)
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            if cells[y, x] > 0:
                odds = probabilities[y, x]
                sums[cells[y, x] - 1] += max(odds[0], odds[1], odds[2])
    return sums
