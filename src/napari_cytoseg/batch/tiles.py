"""The cells of one tile.

A cell that the networks outlined lies within the halo of its nucleus, so the tile that holds the nucleus
keeps it whole. Any other cell is loose: it may be of any size, and each tile decides its own pixels of it.
A cell that a person drew or corrected is loose too.
"""

from dataclasses import dataclass

import numpy as np

from napari_cytoseg.batch.cell_runs import CELL, NO_RUNS, NUCLEUS, clipped, lengths, runs_of
from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.ink import inked_windows
from napari_cytoseg.core.classes import UNPAINTED
from napari_cytoseg.core.tiles import Place, TileGrid
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.slides.slide import Slide
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.segmentation.model import Model, Tiling
from napari_cytoseg.segmentation.result import Result
from napari_cytoseg.segmentation.stain import StainNormalization

BAND = 32
"""How far beyond its own pixels a tile's loose cells are kept, to be matched with its neighbours'."""

_LEAST_AT_PLAIN_HALO = 1536
# A window takes about 125 bytes a pixel of the engine's working grid, and 50 a pixel of its own. The engine
# would cut a larger one into tiles again, with halos of their own.
_WORKING_WINDOW, _LARGEST_WINDOW, _SMALLEST_TILE = 1728, 3072, 1024


@dataclass(frozen=True)
class SegmentedTile:
    """In its own numbers. Row 0 of the other arrays stands for no cell or nucleus."""

    runs: np.ndarray
    cell_of: np.ndarray
    """For each nucleus."""
    is_loose: np.ndarray
    confidence: np.ndarray
    drawn: np.ndarray
    """The number in the project of each cell that a person drew or corrected, and otherwise 0."""
    excluded: np.ndarray
    """True on those of its own pixels that are not specimen. It is empty if there are none."""

    def decided(self, core: Window, window: Window | None = None) -> np.ndarray:
        """The runs that this tile has the say on, as far as they lie in `window`."""
        runs = self.runs if window is None else clipped(self.runs, window)
        is_loose = self.is_loose[runs[:, CELL]]
        whole, loose = (runs.compress(rows, axis=0) for rows in (~is_loose, is_loose))
        return np.concatenate([whole, clipped(loose, core)])


@dataclass(frozen=True, eq=False)
class Segmenter:
    """Segments any tile as if it were segmenting the whole picture."""

    slide: Slide
    grid: TileGrid
    model: Model
    normalization: StainNormalization
    pixel_size: float | None = None
    strokes: Strokes | None = None
    specks: np.ndarray | None = None
    """If given, the class values of each tile's pixels that lie in no cell are written into it.
    What is not specimen is unpainted."""
    corrections: Corrections | None = None

    @property
    def halo(self) -> int:
        # The engine's last small errors fade beyond its halo, and smaller tiles have more seams to show them.
        more = min(max(_LEAST_AT_PLAIN_HALO / self.grid.side, 1), 2)
        return max(round(self.model.tiling(self.pixel_size).halo * more), BAND)

    def window(self, place: Place) -> Window:
        """What is looked at to segment a tile."""
        return self.grid.tile(place, self.halo, self.model.tiling(self.pixel_size).alignment)

    def __call__(self, place: Place) -> SegmentedTile:
        window, halo, alignment = self.window(place), self.halo, self.model.tiling(self.pixel_size).alignment
        image = self.slide.levels[0][window.slices]
        strokes = self.strokes.read(window) if self.strokes else None
        near, whole = self.corrections and self.corrections.within(window), [Window.of(window.shape)]
        # A drawn cell may be too faint to tell from glass.
        inked = whole if near and near.annotation.cells else inked_windows(image, strokes, halo, alignment)
        attempts = (self._segment(place, window, image, strokes, near, parts) for parts in (inked, whole))
        return next(filter(None, attempts))

    def _segment(
        self,
        place: Place,
        window: Window,
        image: np.ndarray,
        strokes: np.ndarray | None,
        near: Corrections | None,
        parts: list[Window],
    ) -> SegmentedTile | None:
        """The tile from these parts of its window, or None if the model finds that the rest is not glass."""
        core = self.grid.tile(place)
        normalization = self.normalization.part(window).on(image)
        runs, outlined, confidence, nucleus_count = [NO_RUNS], [False], [np.nan], 1
        excluded, ids = np.zeros(core.shape, bool), [0]
        for part in parts:
            result = self.model.segment(
                np.ascontiguousarray(image[part.slices]),
                None if strokes is None else strokes[part.slices],
                pixel_size=self.pixel_size,
                normalization=normalization.part(part),
            )
            if _reaches_glass(result.cells, part, window.shape):
                return None
            placed = Window(window.top + part.top, window.left + part.left, *part.shape)
            own = core.overlap(placed)
            inside = own.within(placed)
            if result.untyped.excluded is not None:
                excluded[own.within(core)] = result.untyped.excluded[inside]
            if self.specks is not None:
                np.copyto(self.specks[own.slices], result.classes[inside], where=result.cells[inside] == 0)
            found, labels, lasting = _corrected(result, placed, near)
            found[:, CELL] += len(outlined) - 1
            found[found[:, NUCLEUS] > 0, NUCLEUS] += nucleus_count - 1
            nucleus_count = max(nucleus_count, found[:, NUCLEUS].max(initial=0) + 1)
            runs.append(found)
            outlined += np.r_[False, result.outlined][labels].tolist()
            confidence += np.r_[np.nan, result.confidence][labels].tolist()
            ids += lasting.tolist()
            del result
        kept = _kept(np.concatenate(runs), np.array(outlined), nucleus_count, core)
        if self.specks is not None:
            self.specks[core.slices][excluded] = UNPAINTED
        drawn = np.where(np.isin(ids, list(near.annotation.cells if near else ())), ids, 0)
        return SegmentedTile(
            *kept, np.array(confidence, np.float32), drawn, excluded if excluded.any() else excluded[:0]
        )


def _corrected(
    result: Result, window: Window, corrections: Corrections | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The runs of cells numbered from 1, and each one's number in the result and in the project, or 0."""
    if corrections is None:
        labels = np.arange(1, len(result.outlined) + 1)
        return runs_of(result.untyped, *window[:2]), labels, np.zeros_like(labels)
    cells, label_of = corrections.laid_over(result, window)
    runs = runs_of(cells, *window[:2])
    ids, index = np.unique(runs[:, CELL], return_inverse=True)
    runs[:, CELL] = index + 1
    return runs, np.array([label_of.get(cell, 0) for cell in ids.tolist()], int), ids


def _kept(
    runs: np.ndarray, is_outlined: np.ndarray, nucleus_count: int, core: Window
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The runs of the cells that a tile has a say on, the cell of each nucleus, and which cells are loose."""
    nuclei, cell_of = runs[runs[:, NUCLEUS] > 0], np.zeros(nucleus_count, np.int32)
    nuclei = nuclei[np.argsort(lengths(nuclei), kind="stable")]
    cell_of[nuclei[:, NUCLEUS]] = nuclei[:, CELL]  # The longest run is assigned last, and stays.
    is_loose = ~(is_outlined & np.isin(np.arange(len(is_outlined)), cell_of))
    loose = clipped(runs[is_loose[runs[:, CELL]]], core.grown(BAND))
    loose = loose[np.isin(loose[:, CELL], clipped(loose, core)[:, CELL])]
    owned = cell_of[clipped(nuclei, core)[:, NUCLEUS]]
    return np.concatenate([runs[np.isin(runs[:, CELL], owned[~is_loose[owned]])], loose]), cell_of, is_loose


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
