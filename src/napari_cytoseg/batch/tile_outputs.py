"""A tile's share of the outputs: its labels, and the rows and outlines of the cells that begin in it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from shapely.affinity import affine_transform

from napari_cytoseg.batch.cell_runs import CELL, NUCLEUS, around, cells_of, clipped, painted, thinned
from napari_cytoseg.batch.stitching import Pieces, StitchedObjects, gather
from napari_cytoseg.batch.tile_store import TileStore
from napari_cytoseg.batch.tiles import Segmenter
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.measuring import placed
from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.polygons import Area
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
                reached = place, *(grid.places(around(boxes)) if len(boxes) else ())
                numbers = {s: (cells.numbers[s], nuclei.numbers[s]) for at in reached for s in sources[at]}
                yield cls(place, start + 1, boxes, cells.confidence[start:stop], numbers)


@dataclass(frozen=True)
class ShareWriter:
    segmenter: Segmenter
    store: TileStore
    pyramid: LabelPyramid
    folder: Path

    def rows_path(self, place: Place) -> Path:
        """Written last, so it says that the share is done."""
        return self.folder / "{}_{}.csv".format(*place)

    def features_path(self, place: Place) -> Path:
        return self.rows_path(place).with_suffix(".jsonl")

    def __call__(self, share: Share) -> None:
        grid = self.segmenter.grid
        core = grid.tile(share.place)
        reach = around(np.vstack([share.boxes, np.r_[core[:2], np.add(core[:2], core.shape)]]))
        runs = gather(grid, self.store.get, share.numbers, reach)
        cells, nuclei = (painted(runs, column, core) for column in (CELL, NUCLEUS))
        nuclei[cells < 0] = cells[cells < 0] = 0  # These lie outside the chosen regions.
        for name, labels in zip(GROUPS, (cells, nuclei), strict=True):
            self.pyramid.write_tile(name, core.top, core.left, labels)
        del cells, nuclei, labels

        is_long = (share.boxes[:, 2:] - share.boxes[:, :2]).max(axis=1, initial=0) > _LONGEST_SHARING
        groups = [np.flatnonzero(~is_long), *np.flatnonzero(is_long)[:, None]]
        measured = [self._measure(share, runs, group) for group in groups if len(group)]
        tables = [table for table, _ in measured] or [self.no_rows()]
        table = pd.concat(tables).sort_values("cell")
        outlines = sorted((outline for _, outlines in measured for outline in outlines), key=lambda o: o.id)
        numbers = table.drop(columns=BOX_COLUMNS).astype(float)
        names = list(numbers)
        rows = {int(row[0]): dict(zip(names, row, strict=True)) for row in numbers.to_numpy().tolist()}
        with atomic_write(self.features_path(share.place)) as file:
            file.write(
                b"\n".join(feature_texts(Outlines(tuple(outlines)), rows, self.segmenter.slide.layout))
            )
        write_table(self.rows_path(share.place), self.flagged(table))

    def flagged(self, table: pd.DataFrame) -> pd.DataFrame:
        flags = self.segmenter.model.flags
        return table.assign(flags=", ".join(flags)) if flags else table

    def no_rows(self) -> pd.DataFrame:
        nothing = np.zeros((1, 1), np.int32)
        table = Cells.from_labels(nothing, nothing).measure(
            np.zeros((1, 1, 3), np.uint8), self.segmenter.pixel_size
        )
        return table.reindex(columns=[*table, "confidence", *BOX_COLUMNS])

    def _measure(
        self, share: Share, runs: np.ndarray, group: np.ndarray
    ) -> tuple[pd.DataFrame, list[CellOutline]]:
        """Some of the share's cells, from the stitched runs, so that every output tells the same story."""
        segmenter, boxes = self.segmenter, share.boxes[group]
        grid, size, window = segmenter.grid, segmenter.pixel_size, around(boxes)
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
        table = placed(found.measure(image, (size or 1) * step), *window[:2], size).assign(cell=ids[1:])
        table["touches_edge"] = ((boxes[:, :2] == 0) | (boxes[:, 2:] == grid.shape)).any(axis=1)
        table["confidence"], table[BOX_COLUMNS] = share.confidence[group], boxes
        if size is None:
            table.columns = table.columns.str.replace(r"_um(2?)$", r"_px\1", regex=True)

        def enlarged(area: Area | None) -> Area | None:
            matrix = step, 0, 0, step, window.left, window.top
            return area if step == 1 else area and affine_transform(area, matrix)

        traced = (replace(found, window=window) if step == 1 else found).outlines.cells
        return table, [CellOutline(int(ids[c.id]), enlarged(c.cell), enlarged(c.nucleus)) for c in traced]
