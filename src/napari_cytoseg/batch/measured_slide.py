"""A slide's cells, segmented, stitched and measured, but not yet typed or filtered."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import shapely

from napari_cytoseg.batch.cell_runs import CELL, around, painted
from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.lasting_numbers import LastingNumbers
from napari_cytoseg.batch.stitching import Pieces, find_pieces, gather, join_pieces
from napari_cytoseg.batch.tasks import Engine, in_step
from napari_cytoseg.batch.tile_outputs import Share, ShareWriter
from napari_cytoseg.batch.tile_store import TileStore, is_stored
from napari_cytoseg.batch.tiles import BAND, Segmenter
from napari_cytoseg.cell_types.regions import WHOLE_IMAGE, Regions, examined_areas
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.tiles import Place


@dataclass(frozen=True, eq=False)
class MeasuredSlide:
    """It holds a few numbers for each cell. The rest is in `files`."""

    writer: ShareWriter
    regions: Regions | None
    numbers: LastingNumbers
    shares: Sequence[Share]
    files: Sequence[Path]
    """Those of the shares that have cells, in their order."""
    areas: dict[str, float]
    """By region, the pixels that were examined."""

    @classmethod
    def of(
        cls,
        segmenter: Segmenter,
        regions: Regions | None,
        numbers: LastingNumbers,
        work: Path,
        engine: Engine,
        *,
        has_features: bool,
        each_nucleus: bool,
    ) -> Self:
        """What the folder `work` has already is not done again."""
        grid, union = segmenter.grid, None if regions is None else shapely.union_all([*regions.values()])
        places = _places(segmenter, union)
        store = TileStore(work / "tiles", {place: _tile_key(segmenter, place) for place in places})
        waiting = [place for place in places if place not in store]
        in_step(engine, "Segmenting", (0, 0.7), partial(_segment, segmenter, store), waiting, len(places))

        found = in_step(
            engine, "Matching seams", (0.7, 0.72), partial(_seams, segmenter, store, regions), places
        )
        of_cells = {place: own[0] for place, own in zip(places, found, strict=True)}
        of_nuclei = {place: own[1] for place, own in zip(places, found, strict=True)}
        numbers, cells, nuclei = numbers.given_to(
            join_pieces(grid, of_cells, union), join_pieces(grid, of_nuclei)
        )
        shares = list(Share.of_each_tile(grid, of_cells, cells, nuclei))
        areas = {name: sum(own[2][name] for own in found) for name in regions or [WHOLE_IMAGE]}
        del found, of_cells, of_nuclei

        writer = ShareWriter(segmenter, store, work / "shares", has_features, each_nucleus)
        files = in_step(engine, "Measuring", (0.72, 0.92), writer.measure, [s for s in shares if len(s.ids)])
        return cls(writer, regions, numbers, shares, files, areas)

    @property
    def is_whole(self) -> bool:
        """Whether none of its files was lost or damaged."""
        store = self.writer.store
        return all(map(is_stored, self.files)) and all(place in store for place in store.keys)

    def tidy(self) -> None:
        """Remove the shares of earlier corrections. Their tiles are small, and stay for Undo."""
        for path in set(self.writer.folder.glob("*")) - set(self.files):
            path.unlink()

    def given_types(self, corrections: Corrections) -> dict[int, str]:
        """By the slide's numbers. A type that was given to one of the model's cells lies on its anchor."""
        grid, types, clicks = self.writer.segmenter.grid, corrections.annotation.types, corrections.clicks
        drawn = {cell: own for share in self.shares for cell, own in share.drawn.items()}
        given: dict[int, str] = {}
        for share in self.shares:
            if len(here := clicks[(clicks[:, 1:] // grid.side == share.place).all(axis=1)]):
                window = around(np.hstack([here[:, 1:], here[:, 1:] + 1]))
                cells = painted(gather(grid, self.writer.store.get, share.numbers, window), CELL, window)
                hit = cells[*(here[:, 1:] - window[:2]).T].tolist()
                # Of two anchors in one cell, the first counts.
                given |= {
                    cell: types[own] for cell, own in zip(hit[::-1], here[::-1, 0].tolist(), strict=True)
                }
        return given | {cell: types.get(own, "") for cell, own in drawn.items()}


def _places(segmenter: Segmenter, regions: shapely.Geometry | None) -> list[Place]:
    """The tiles to segment. Those near a region hold the cells on its border, and those that overlap them."""
    grid, halo = segmenter.grid, max(2 * segmenter.model.tiling(segmenter.pixel_size).halo, BAND)
    if regions is None:
        return grid.places()
    if not regions.intersects(shapely.box(0, 0, *grid.shape[::-1])):
        raise CytosegError("No region lies on the slide.")
    shapely.prepare(regions)
    near = ((place, *grid.tile(place, halo).slices) for place in grid.places())
    return [
        place for place, y, x in near if regions.intersects(shapely.box(x.start, y.start, x.stop, y.stop))
    ]


def _tile_key(segmenter: Segmenter, place: Place) -> str:
    near = segmenter.corrections and segmenter.corrections.within(segmenter.window(place))
    return near.outlines_key if near else "model"


def _segment(segmenter: Segmenter, store: TileStore, place: Place) -> None:
    store.put(place, segmenter(place))


def _seams(
    segmenter: Segmenter, store: TileStore, regions: Regions | None, place: Place
) -> tuple[Pieces, Pieces, dict[str, float]]:
    """A tile's cells and nuclei, and its examined areas."""
    grid, tile = segmenter.grid, store.get(place)
    assert tile is not None
    near = segmenter.corrections and segmenter.corrections.within(grid.tile(place))
    areas = examined_areas(grid.tile(place), regions, tile.excluded, near.annotation.ignored if near else ())
    return *find_pieces(grid, store.get, place), areas
