"""A tile's share of the outputs: the rows and outlines of the cells that begin in it.

A share knows no types and no filters, so those can change with nothing measured again.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from shapely.affinity import affine_transform

from napari_cytoseg.batch.cell_runs import CELL, NUCLEUS, around, cells_of, clipped, painted, thinned
from napari_cytoseg.batch.corrections import texts_of
from napari_cytoseg.batch.recipes import key_of
from napari_cytoseg.batch.stitching import Numbers, Pieces, StitchedObjects, gather
from napari_cytoseg.batch.tile_store import TileStore, is_stored, tile_path, write_arrays
from napari_cytoseg.batch.tiles import Segmenter
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.measuring import placed
from napari_cytoseg.cells.nucleus_table import measure_nuclei
from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.polygons import Area
from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.tiles import Place, TileGrid
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.geojson import feature_texts
from napari_cytoseg.formats.tables import csv_lines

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
    ids: np.ndarray
    """The numbers of its cells, rising."""
    boxes: np.ndarray
    confidence: np.ndarray
    numbers: Numbers
    """For each tile whose pieces lie on this one or on its cells."""
    drawn: Mapping[int, int] = field(default_factory=dict)
    """By number, the one in the project of each of its cells that a person drew."""

    @classmethod
    def of_each_tile(
        cls, grid: TileGrid, pieces: Mapping[Place, Pieces], cells: StitchedObjects, nuclei: StitchedObjects
    ) -> Iterator[Self]:
        """Tiles that no cell comes near have nothing to write."""
        sources, drawn = defaultdict(set), dict[int, int]()
        extents = {source: around(own.boxes) for source, own in pieces.items() if own.boxes[:, 2].any()}
        for source, extent in extents.items():
            own = pieces[source].drawn
            drawn |= {int(cells.numbers[source][n]): int(own[n]) for n in np.flatnonzero(own)}
            for place in grid.places(extent):
                sources[place].add(source)
        places = grid.places()
        row, column = cells.boxes[:, :2].T // grid.side
        starts = np.searchsorted(row * (places[-1][1] + 1) + column, range(len(places) + 1)).tolist()
        for place, start, stop in zip(places, starts, starts[1:], strict=False):
            if stop > start or any(cells.numbers[source].max() > 0 for source in sources[place]):
                rows = start + np.argsort(cells.ids[start:stop])
                ids, boxes = cells.ids[rows], cells.boxes[rows]
                seen = _surroundings(boxes, grid) if len(boxes) else grid.tile(place)
                near = {
                    s for at in grid.places(seen) for s in sources[at] if all(extents[s].overlap(seen).shape)
                }
                numbers = {s: (cells.numbers[s], nuclei.numbers[s]) for s in near | sources[place]}
                by_hand = {cell: drawn[cell] for cell in ids.tolist() if cell in drawn}
                yield cls(place, ids, boxes, cells.confidence[rows], numbers, by_hand)


class _Measured(NamedTuple):
    table: pd.DataFrame
    nuclei: pd.DataFrame | None = None
    features: np.ndarray | None = None
    outlines: Sequence[CellOutline] = ()


@dataclass(frozen=True)
class ShareWriter:
    segmenter: Segmenter
    store: TileStore
    folder: Path
    has_features: bool
    """Whether to work out what types are told from."""
    each_nucleus: bool

    def measure(self, share: Share) -> Path:
        """The file of the share's cells, which is made unless they are as they were.

        It has a row for each in `table` and `features`, and a line in the texts `rows` and `outlines`.
        `nuclei` is the table of their nuclei.
        """
        grid, corrections = self.segmenter.grid, self.segmenter.corrections
        runs = gather(grid, self.store.get, share.numbers, _surroundings(share.boxes, grid))
        drawn = {
            n: replace(corrections.annotation.cells[own], id=n)
            for n, own in share.drawn.items()
            if corrections
        }
        key = key_of(
            [repr(fingerprint(array)) for array in (runs.clip(-1), share.ids, share.confidence)],
            texts_of(drawn),
            [self.has_features, self.each_nucleus],
        )
        if not is_stored(path := tile_path(self.folder, share.place, key)):
            write_arrays(path, self._contents(share, runs, drawn))
        return path

    def _contents(
        self, share: Share, runs: np.ndarray, drawn: Mapping[int, CellOutline]
    ) -> dict[str, np.ndarray]:
        is_long = (share.boxes[:, 2:] - share.boxes[:, :2]).max(axis=1) > _LONGEST_SHARING
        groups = [
            group for group in (np.flatnonzero(~is_long), *np.flatnonzero(is_long)[:, None]) if len(group)
        ]
        measured = [self._measure(share, runs, group) for group in groups]
        order = np.argsort(np.concatenate(groups))
        table = pd.concat(m.table for m in measured).iloc[order]
        numbers = table.drop(columns=BOX_COLUMNS).dropna(axis=1, how="all")
        names = list(numbers)
        rows = {int(row[0]): dict(zip(names, row, strict=True)) for row in numbers.to_numpy(float).tolist()}
        traced = {cell.id: cell for m in measured for cell in m.outlines}
        outlines = Outlines(tuple(drawn.get(cell) or traced[cell] for cell in rows))
        contents = {
            "table": table.to_records(index=False),
            "rows": np.frombuffer(b"\n".join(csv_lines(table)), np.uint8),
            "outlines": np.frombuffer(
                b"\n".join(feature_texts(outlines, rows, self.segmenter.slide.layout)), np.uint8
            ),
        }
        if self.has_features:
            contents["features"] = np.vstack([m.features for m in measured if m.features is not None])[order]
        if self.each_nucleus:
            nuclei = pd.concat(m.nuclei for m in measured).sort_values(["cell", "nucleus"])
            contents["nuclei"] = nuclei.to_records(index=False)
        return contents

    def nothing(self) -> _Measured:
        """Tables with their columns, and no rows."""
        blank = np.zeros((1, 1), np.int32)
        found, image = Cells.from_labels(blank, blank), np.zeros((1, 1, 3), np.uint8)
        return self._tables(
            found, image, Window.of(blank.shape), 1, np.zeros(1, int), np.zeros((0, 4), int), []
        )

    def _measure(self, share: Share, runs: np.ndarray, group: np.ndarray) -> _Measured:
        """Some of the share's cells, from the stitched runs, so that every output tells the same story."""
        segmenter, boxes = self.segmenter, share.boxes[group]
        window = _surroundings(boxes, segmenter.grid) if self.has_features else around(boxes)
        ids = np.r_[0, share.ids[group]]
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
        tables = self._tables(found, image, window, step, ids, boxes, share.confidence[group])
        if self.has_features:
            # Types go by the nuclei around a cell too, which may be those of another share.
            seen, size = replace(found, _nuclei=painted(runs, NUCLEUS, found.window)), segmenter.pixel_size
            features = segmenter.model.cell_features(seen, image, size and size * step)
            tables = tables._replace(features=features.values)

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
        image: np.ndarray,
        window: Window,
        step: int,
        ids: np.ndarray,
        boxes: np.ndarray,
        confidence: ArrayLike,
    ) -> _Measured:
        """Of cells on every `step`th row and column of `window`, whose numbers from 1 stand for `ids`."""
        segmenter, size = self.segmenter, self.segmenter.pixel_size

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
            confidence=confidence, **dict(zip(BOX_COLUMNS, boxes.T, strict=True))
        )
        if not self.each_nucleus:
            return _Measured(table)
        return _Measured(table, on_the_slide(measure_nuclei(found, image, (size or 1) * step)))


def _surroundings(boxes: np.ndarray, grid: TileGrid) -> Window:
    """Around these cells, and what lies beside them."""
    margins = (boxes[:, 2:] - boxes[:, :2]).max(axis=1).clip(*_SURROUNDINGS)
    return around(boxes + np.outer(margins, (-1, -1, 1, 1))).overlap(grid.whole)
