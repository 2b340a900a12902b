"""The cells of one tile."""

from dataclasses import dataclass

import numpy as np

from napari_cytoseg.batch.ink import inked_windows
from napari_cytoseg.core.tiles import Place, TileGrid
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.slides.slide import Slide
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.review.scoring.cells import confidence_sums
from napari_cytoseg.segmentation.model import Model, Tiling
from napari_cytoseg.segmentation.stain import StainNormalization

BAND = 32
"""How far beyond its own pixels a tile's labels are kept, to be matched with its neighbours'."""

_LEAST_AT_PLAIN_HALO = 1536
# A window takes about 125 bytes a pixel of the engine's working grid, and 50 a pixel of its own. The engine
# would cut a larger one into tiles again, with halos of their own.
_WORKING_WINDOW, _LARGEST_WINDOW, _SMALLEST_TILE = 1728, 3072, 1024


@dataclass(frozen=True)
class SegmentedTile:
    labels: np.ndarray
    """(2, H, W) cells and nuclei in the tile's frame, in its own numbers."""
    confidence: np.ndarray | None
    """The `confidence_sums` of the core, after a row for the number 0."""


@dataclass(frozen=True, eq=False)
class Segmenter:
    """Segments any tile as if it were segmenting the whole picture."""

    slide: Slide
    grid: TileGrid
    model: Model
    normalization: StainNormalization
    pixel_size: float | None = None
    strokes: Strokes | None = None
    classes: np.ndarray | None = None
    """If given, each tile's class values are written into it, and no confidence is worked out."""

    def __call__(self, place: Place) -> SegmentedTile:
        alignment, halo, _ = self.model.tiling(self.pixel_size)
        # The engine's last small errors fade beyond its halo, and smaller tiles have more seams to show them.
        halo = max(round(halo * min(max(_LEAST_AT_PLAIN_HALO / self.grid.side, 1), 2)), BAND)
        window = self.grid.tile(place, halo, alignment)
        image = self.slide.levels[0][window.slices]
        strokes = self.strokes.read(window) if self.strokes else None
        inked = inked_windows(image, strokes, halo, alignment)
        attempts = (
            self._segment(place, window, image, strokes, parts)
            for parts in (inked, [Window.of(window.shape)])
        )
        return next(filter(None, attempts))

    def _segment(
        self, place: Place, window: Window, image: np.ndarray, strokes: np.ndarray | None, parts: list[Window]
    ) -> SegmentedTile | None:
        """The tile from these parts of its window, or None if the model finds that the rest is not glass."""
        core, frame = self.grid.tile(place), self.grid.tile(place, BAND)
        found, confidence = [], [np.zeros((1, 2, 2))]
        for part in parts:
            result = self.model.segment(
                np.ascontiguousarray(image[part.slices]),
                None if strokes is None else strokes[part.slices],
                pixel_size=self.pixel_size,
                normalization=self.normalization,
            )
            if _reaches_glass(result.cells, part, window.shape):
                return None
            placed = Window(window.top + part.top, window.left + part.left, *part.shape)
            own = core.overlap(placed)
            if self.classes is None:
                inside = own.within(placed)
                cells, classes = result.cells[inside], result.classes[inside]
                confidence.append(
                    confidence_sums(cells, classes, result.probabilities[inside], int(result.cells.max()))
                )
            else:
                self.classes[own.slices] = result.classes[own.within(placed)]
            found.append((placed, result.cells, result.nuclei))
            del result

        firsts = np.cumsum([(0, 0), *((cells.max(), nuclei.max()) for _, cells, nuclei in found)], axis=0)
        labels = np.zeros((2, *frame.shape), np.uint16 if firsts.max() < 1 << 16 else np.uint32)
        for (placed, *kinds), starts in zip(found, firsts.tolist(), strict=False):
            shared = frame.overlap(placed)
            for canvas, numbers, first in zip(labels, kinds, starts, strict=True):
                numbers = numbers[shared.within(placed)]
                canvas[shared.within(frame)] = numbers + (numbers > 0) * np.int32(first) if first else numbers
        return SegmentedTile(labels, np.concatenate(confidence) if self.classes is None else None)


def fitting_side(tiling: Tiling) -> int:
    """The largest tile that takes about half a gigabyte, with its halo."""
    window = min(int(_WORKING_WINDOW * tiling.factor), _LARGEST_WINDOW)
    return max((window - 2 * tiling.halo) // 32 * 32, _SMALLEST_TILE)


def _reaches_glass(cells: np.ndarray, part: Window, shape: tuple[int, int]) -> bool:
    """Whether a cell touches a side along which `part` was cut out of an array of this shape."""
    rows, columns = part.slices
    is_cut = rows.start > 0, rows.stop < shape[0], columns.start > 0, columns.stop < shape[1]
    sides = cells[0], cells[-1], cells[:, 0], cells[:, -1]
    return any(cut and side.any() for cut, side in zip(is_cut, sides, strict=True))
