"""A tile's share of the outputs: its labels, and the rows and outlines of the cells that begin in it."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from shapely.affinity import affine_transform

from napari_cytoseg.batch.cell_runs import CELL, NO_RUNS, NUCLEUS, around, cells_of, clipped, painted, thinned
from napari_cytoseg.batch.counting import Counting, of_kept_cells, typed_by
from napari_cytoseg.batch.stitching import Pieces, StitchedObjects, gather
from napari_cytoseg.batch.tile_store import TileStore
from napari_cytoseg.batch.tiles import Segmenter
from napari_cytoseg.cell_types.counts import PROBABILITY_OF
from napari_cytoseg.cell_types.regions import region_of_boxes
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.measuring import placed
from napari_cytoseg.cells.nucleus_table import measure_nuclei
from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.polygons import Area
from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.core.tiles import Place, TileGrid
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.geojson import feature_texts
from napari_cytoseg.formats.slides.label_pyramid import GROUPS, LabelPyramid
from napari_cytoseg.formats.tables import write_table

BOX_COLUMNS = ["top", "left", "bottom", "right"]

# A longer cell is measured in a window of its own.
_LONGEST_SHARING = 1024
# A cell with a larger box, such as a pen mark, is measured on every nth row and column.
_MOST_PIXELS_MEASURED = 9_000_000
# What a type is told from reaches about a cell's own length beyond it, within these limits.
_SURROUNDINGS = 32, 256


@dataclass(frozen=True)
class Share:
    """All that one task needs to know of the stitched slide."""

    place: Place
    first: int
    """The number of its first cell. The others follow."""
    boxes: np.ndarray
    confidence: np.ndarray
    numbers: Mapping[Place, Sequence[np.ndarray]]
    """Of cells and of nuclei, for each tile whose pieces lie on this one or on its cells."""

    @classmethod
    def of_each_tile(
        cls, grid: TileGrid, pieces: Mapping[Place, Pieces], cells: StitchedObjects, nuclei: StitchedObjects
    ) -> Iterator[Self]:
        """Tiles that no cell comes near have nothing to write."""
        sources = defaultdict(set)
        for source, own in pieces.items():
            for place in grid.places(around(own.boxes)) if own.boxes[:, 2].any() else ():
                sources[place].add(source)
        places = grid.places()
        row, column = cells.boxes[:, :2].T // grid.side
        starts = np.searchsorted(row * (places[-1][1] + 1) + column, range(len(places) + 1)).tolist()
        for place, start, stop in zip(places, starts, starts[1:], strict=False):
            if stop > start or any(cells.numbers[source].max() > 0 for source in sources[place]):
                boxes = cells.boxes[start:stop]
                reached = place, *(grid.places(_surroundings(boxes, grid)) if len(boxes) else ())
                numbers = {s: (cells.numbers[s], nuclei.numbers[s]) for at in reached for s in sources[at]}
                yield cls(place, start + 1, boxes, cells.confidence[start:stop], numbers)

    def keeping(self, is_kept: np.ndarray) -> Self:
        """With no number for the cells that are left out. `is_kept` has a place for each, and for 0."""
        numbers = {
            place: (cells * is_kept[np.maximum(cells, 0)], nuclei)
            for place, (cells, nuclei) in self.numbers.items()
        }
        return replace(self, numbers=numbers)


class _Measured(NamedTuple):
    table: pd.DataFrame
    nuclei: pd.DataFrame | None = None
    outlines: Sequence[CellOutline] = ()


@dataclass(frozen=True)
class ShareWriter:
    segmenter: Segmenter
    store: TileStore
    pyramid: LabelPyramid
    folder: Path
    counting: Counting

    def rows_path(self, place: Place) -> Path:
        """Written last, so it says that the share is done."""
        return self.folder / "{}_{}.csv".format(*place)

    def features_path(self, place: Place) -> Path:
        return self.rows_path(place).with_suffix(".jsonl")

    def counted_path(self, place: Place) -> Path:
        """What is counted of all its cells, also of those that the filters leave out."""
        return self.rows_path(place).with_suffix(".json")

    def nuclei_path(self, place: Place) -> Path:
        return self.rows_path(place).with_suffix(".nuclei.csv")

    def labelled_path(self, place: Place) -> Path:
        """An empty file, which says that the tile's labels are written."""
        return self.rows_path(place).with_suffix(".labelled")

    def is_measured(self, place: Place) -> bool:
        paths = [self.rows_path, self.features_path, self.counted_path]
        return all(path(place).exists() for path in paths + [self.nuclei_path] * self.counting.each_nucleus)

    def measure(self, share: Share) -> None:
        grid, place = self.segmenter.grid, share.place
        is_long = (share.boxes[:, 2:] - share.boxes[:, :2]).max(axis=1, initial=0) > _LONGEST_SHARING
        groups = [
            group for group in (np.flatnonzero(~is_long), *np.flatnonzero(is_long)[:, None]) if len(group)
        ]
        runs = (
            gather(grid, self.store.get, share.numbers, _surroundings(share.boxes, grid))
            if groups
            else NO_RUNS
        )
        drawn, given = self._by_hand(share)
        measured = [self._measure(share, runs, group, given) for group in groups] or [self.nothing()]
        kept, counted = self.counting.divide(pd.concat(m.table for m in measured).sort_values("cell"))
        numbers = kept.drop(columns=BOX_COLUMNS).select_dtypes(["number", "bool"]).astype(float)
        names = list(numbers)
        rows = {int(row[0]): dict(zip(names, row, strict=True)) for row in numbers.to_numpy().tolist()}
        cells = sorted((cell for m in measured for cell in m.outlines if cell.id in rows), key=lambda o: o.id)
        outlines = Outlines(tuple(drawn.get(cell.id, cell) for cell in cells))
        if self.segmenter.type_names:
            types = {cell: name for cell, name in zip(rows, kept["type"], strict=True) if name}
            outlines = replace(outlines, types=types, colors=type_colors(self.segmenter.type_names))
        with atomic_write(self.features_path(place)) as file:
            file.write(b"\n".join(feature_texts(outlines, rows, self.segmenter.slide.layout)))
        with atomic_write(self.counted_path(place)) as file:
            file.write(json.dumps(counted.to_dict("list")).encode())
        if self.counting.each_nucleus:
            nuclei = pd.concat(m.nuclei for m in measured).sort_values(["cell", "nucleus"])
            write_table(self.nuclei_path(place), of_kept_cells(nuclei, kept))
        write_table(self.rows_path(place), kept)

    def _by_hand(self, share: Share) -> tuple[dict[int, CellOutline], dict[int, str]]:
        """The outlines that a person drew and the types that they gave, by the slide's numbers."""
        drawn: dict[int, CellOutline] = {}
        given: dict[int, str] = {}
        if (corrections := self.segmenter.corrections) is not None:
            own = corrections.annotation
            for place, (numbers, _) in sorted(share.numbers.items()):
                tile = self.store.get(place)
                assert tile is not None
                for piece in np.flatnonzero(tile.drawn):
                    cell = int(numbers[piece])
                    drawn[cell] = replace(own.cells[tile.drawn[piece]], id=cell)
                given |= {
                    int(numbers[piece]): own.types[tile.typed[piece]] for piece in np.flatnonzero(tile.typed)
                }
        return drawn, given

    def label(self, share: Share) -> None:
        """After all shares are measured, since a cell that another leaves out may reach into this tile."""
        core = self.segmenter.grid.tile(share.place)
        runs = gather(self.segmenter.grid, self.store.get, share.numbers, core)
        runs = runs[runs[:, CELL] > 0]  # The others lie outside the chosen regions, or were filtered out.
        for name, column in zip(GROUPS, (CELL, NUCLEUS), strict=True):
            self.pyramid.write_tile(name, core.top, core.left, painted(runs, column, core))
        with atomic_write(self.labelled_path(share.place)):
            pass

    def nothing(self) -> _Measured:
        """Tables with their columns, and no rows."""
        blank = np.zeros((1, 1), np.int32)
        found, image = Cells.from_labels(blank, blank), np.zeros((1, 1, 3), np.uint8)
        return self._tables(
            found, found, image, Window.of(blank.shape), 1, np.zeros(1, int), np.zeros((0, 4), int), [], {}
        )

    def _measure(
        self, share: Share, runs: np.ndarray, group: np.ndarray, given: Mapping[int, str]
    ) -> _Measured:
        """Some of the share's cells, from the stitched runs, so that every output tells the same story."""
        segmenter, boxes = self.segmenter, share.boxes[group]
        is_typed = segmenter.model.types is not None
        window = _surroundings(boxes, segmenter.grid) if is_typed else around(boxes)
        ids = np.r_[0, share.first + group]
        # Numbers from 1 for these cells, and a negative one for each of the others.
        runs, numbers = clipped(runs, window), np.unique(runs[:, CELL])
        local = np.where(np.isin(numbers, ids), np.searchsorted(ids, numbers), -1 - np.arange(len(numbers)))
        runs[:, CELL] = local[np.searchsorted(numbers, runs[:, CELL])]
        step = math.ceil(math.sqrt(math.prod(window.shape) / _MOST_PIXELS_MEASURED)) if len(group) == 1 else 1
        runs = thinned(runs if step == 1 else runs[runs[:, CELL] > 0], window, step)
        image = segmenter.slide.levels[0][*(slice(part.start, part.stop, step) for part in window.slices)]

        light = segmenter.normalization
        found = cells_of(
            runs,
            Window.of(image.shape),
            glass=light.glass,
            shading=light.shading and light.shading.moved(window.top, window.left, step),
            taught=segmenter.model.classes,
        )
        # Types go by the nuclei around a cell too, which may be those of another share.
        seen = replace(found, _nuclei=painted(runs, NUCLEUS, found.window)) if is_typed else found
        tables = self._tables(found, seen, image, window, step, ids, boxes, share.confidence[group], given)

        def enlarged(area: Area | None) -> Area | None:
            matrix = step, 0, 0, step, window.left, window.top
            return area if step == 1 else area and affine_transform(area, matrix)

        traced = (replace(found, window=window) if step == 1 else found).outlines.cells
        return tables._replace(
            outlines=[CellOutline(int(ids[c.id]), enlarged(c.cell), enlarged(c.nucleus)) for c in traced]
        )

    def _tables(
        self,
        found: Cells,
        seen: Cells,
        image: np.ndarray,
        window: Window,
        step: int,
        ids: np.ndarray,
        boxes: np.ndarray,
        confidence: ArrayLike,
        given: Mapping[int, str],
    ) -> _Measured:
        """Of cells on every `step`th row and column of `window`, whose numbers from 1 stand for `ids`."""
        segmenter, size = self.segmenter, self.segmenter.pixel_size
        names = [given.get(cell, "") for cell in ids[1:].tolist()]
        if segmenter.type_names:
            seen = seen.with_attributes({"type": {n: name for n, name in enumerate(names, 1) if name}})
        seen, probabilities = typed_by(segmenter.model, seen, image, size and size * step)
        if any(names):  # A given type is certain.
            types = np.array(names)
            probabilities = {
                column: np.where(types != "", types == column.removeprefix(PROBABILITY_OF), values)
                for column, values in probabilities.items()
            }
        found = found.with_attributes(seen.attributes)

        def on_the_slide(table: pd.DataFrame) -> pd.DataFrame:
            own = table["cell"].to_numpy(int)
            is_cut = ((boxes[:, :2] == 0) | (boxes[:, 2:] == segmenter.grid.shape)).any(axis=1)
            table = placed(table, *window[:2], size).assign(cell=ids[own])
            # Of a nucleus on the window's edge, that is the slide's only if its cell is on the slide's.
            table["touches_edge"] = is_cut[own - 1] & (table["touches_edge"] if "nucleus" in table else True)
            if size is None:
                table.columns = table.columns.str.replace(r"_um(2?)$", r"_px\1", regex=True)
            return table

        table = on_the_slide(found.measure(image, (size or 1) * step)).assign(
            confidence=confidence, **dict(zip(BOX_COLUMNS, boxes.T, strict=True)), **probabilities
        )
        if segmenter.model.flags:
            table["flags"] = ", ".join(segmenter.model.flags)
        if segmenter.regions:
            table["region"] = region_of_boxes(boxes, segmenter.regions)
        if not self.counting.each_nucleus:
            return _Measured(table)
        return _Measured(table, on_the_slide(measure_nuclei(found, image, (size or 1) * step)))


def _surroundings(boxes: np.ndarray, grid: TileGrid) -> Window:
    """Around these cells, and what lies beside them."""
    margins = (boxes[:, 2:] - boxes[:, :2]).max(axis=1).clip(*_SURROUNDINGS)
    return around(boxes + np.outer(margins, (-1, -1, 1, 1))).overlap(grid.whole)
