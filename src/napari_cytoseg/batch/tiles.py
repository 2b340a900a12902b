"""The cells of one tile.

A cell that the networks outlined lies within the halo of its nucleus, so the tile that holds the nucleus
keeps it whole. Any other cell is loose: it may be of any size, and each tile decides its own pixels of it.
A cell that a person drew or corrected is loose too.
"""

from collections.abc import Sequence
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

    def decided(self, core: Window) -> np.ndarray:
        """The runs that this tile has the say on."""
        is_loose = self.is_loose[self.runs[:, CELL]]
        whole, loose = (self.runs.compress(rows, axis=0) for rows in (~is_loose, is_loose))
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

    def window(self, places: Sequence[Place]) -> Window:
        """What is looked at to segment these tiles."""
        first, last = (self.grid.tile(tuple(end(places, axis=0).tolist())) for end in (np.min, np.max))
        core = Window(*first[:2], last.top + last.height - first.top, last.left + last.width - first.left)
        return core.grown(self.halo, self.model.tiling(self.pixel_size).alignment).overlap(self.grid.whole)

    def __call__(self, places: Sequence[Place]) -> dict[Place, SegmentedTile]:
        """Tiles that lie side by side are segmented in one window, which spares the halos between them."""
        window, halo, alignment = self.window(places), self.halo, self.model.tiling(self.pixel_size).alignment
        image = self.slide.levels[0][window.slices]
        strokes = self.strokes.read(window) if self.strokes else None
        near, whole = self.corrections and self.corrections.within(window), [Window.of(window.shape)]
        # A drawn cell may be too faint to tell from glass.
        inked = whole if near and near.annotation.cells else inked_windows(image, strokes, halo, alignment)
        attempts = (self._segment(places, window, image, strokes, near, parts) for parts in (inked, whole))
        return next(filter(None, attempts))

    def _segment(
        self,
        places: Sequence[Place],
        window: Window,
        image: np.ndarray,
        strokes: np.ndarray | None,
        near: Corrections | None,
        parts: list[Window],
    ) -> dict[Place, SegmentedTile] | None:
        """The tiles from these parts of their window, or None if the model finds more than glass outside."""
        cores = {place: self.grid.tile(place) for place in places}
        normalization = self.normalization.part(window).on(image)
        runs, outlined, confidence, nucleus_count = [NO_RUNS], [False], [np.nan], 1
        excluded, ids = np.zeros(window.shape, bool), [0]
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
            if result.untyped.excluded is not None:
                excluded[part.slices] = result.untyped.excluded
            if self.specks is not None:
                for own in (core.overlap(placed) for core in cores.values()):
                    inside = own.within(placed)
                    np.copyto(
                        self.specks[own.slices], result.classes[inside], where=result.cells[inside] == 0
                    )
            found, labels, lasting = _corrected(result, placed, near)
            found[:, CELL] += len(outlined) - 1
            found[found[:, NUCLEUS] > 0, NUCLEUS] += nucleus_count - 1
            nucleus_count = max(nucleus_count, found[:, NUCLEUS].max(initial=0) + 1)
            runs.append(found)
            outlined += np.r_[False, result.outlined][labels].tolist()
            confidence += np.r_[np.nan, result.confidence][labels].tolist()
            ids += lasting.tolist()
            del result
        every = np.concatenate(runs)
        whole = SegmentedTile(
            every,
            *_owners(every, np.array(outlined), nucleus_count),
            np.array(confidence, np.float32),
            np.where(np.isin(ids, list(near.annotation.cells if near else ())), ids, 0),
            excluded,
        )
        if self.specks is not None:
            for core in cores.values():
                self.specks[core.slices][excluded[core.within(window)]] = UNPAINTED
        return {place: _cut_out(whole, window, core) for place, core in cores.items()}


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


def _owners(runs: np.ndarray, is_outlined: np.ndarray, nucleus_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The cell of each nucleus, and which cells are loose."""
    nuclei, cell_of = np.flatnonzero(runs[:, NUCLEUS] > 0), np.zeros(nucleus_count, np.int32)
    nuclei = nuclei[np.argsort(lengths(runs)[nuclei], kind="stable")]
    cell_of[runs[nuclei, NUCLEUS]] = runs[nuclei, CELL]  # The longest run is assigned last, and stays.
    return cell_of, ~(is_outlined & _among(cell_of, len(is_outlined)))


def _cut_out(whole: SegmentedTile, window: Window, core: Window) -> SegmentedTile:
    """Of the cells of a `window`, those that the tile at `core` has a say on, numbered from 1 again."""
    runs, cell_of, is_loose, count = whole.runs, whole.cell_of, whole.is_loose, len(whole.is_loose)
    inside = clipped(runs, core)
    is_owned = _among(cell_of[inside[:, NUCLEUS].clip(0)], count) & ~is_loose
    loose = runs.compress((_among(inside[:, CELL], count) & is_loose)[runs[:, CELL]], axis=0)
    runs = np.concatenate([runs.compress(is_owned[runs[:, CELL]], axis=0), clipped(loose, core.grown(BAND))])
    nuclei = _among(runs[:, NUCLEUS].clip(0), len(cell_of))
    cells = _among(np.r_[runs[:, CELL], cell_of[nuclei]], count)
    cell_numbers, nucleus_numbers = (np.cumsum(kept, dtype=np.int32) - 1 for kept in (cells, nuclei))
    runs[:, CELL] = cell_numbers[runs[:, CELL]]
    runs[:, NUCLEUS] = np.where(runs[:, NUCLEUS] > 0, nucleus_numbers[runs[:, NUCLEUS]], runs[:, NUCLEUS])
    excluded = whole.excluded[core.within(window)]
    return SegmentedTile(
        runs,
        cell_numbers[cell_of[nuclei]],
        is_loose[cells],
        whole.confidence[cells],
        whole.drawn[cells],
        excluded if excluded.any() else excluded[:0],
    )


def _among(numbers: np.ndarray, count: int) -> np.ndarray:
    """For each number below `count`, whether it is 0 or one of these."""
    is_there = np.zeros(count, bool)
    is_there[0] = is_there[numbers] = True
    return is_there


def fitting_tiles(tiling: Tiling) -> tuple[int, int]:
    """A tile's side, and how many tiles along each side are segmented together."""
    import os

    return eval(os.environ.get("TT", "1536,2"))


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
