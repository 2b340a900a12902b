"""Giving each cell one number, however many tiles have a piece of it.

A tile's nucleus that reaches into a neighbour is the same as the one that covers most of it in the
neighbour's view, and then so are their cells. A loose cell is matched in the same way by all of its pixels,
so a clump is joined from tile to tile, whatever its size. The pieces of a drawn cell are known by its number
in the project. A cell is all the pixels of its pieces.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely

from napari_cytoseg.batch.cell_runs import (
    CELL,
    NO_RUNS,
    NUCLEUS,
    around,
    boxes_by,
    clipped,
    joined_boxes,
    lengths,
    painted,
)
from napari_cytoseg.batch.tiles import BAND, SegmentedTile
from napari_cytoseg.cell_types.regions import holds_boxes
from napari_cytoseg.core.tiles import Place, TileGrid
from napari_cytoseg.core.window import Window

Tiles = Callable[[Place], SegmentedTile | None]
"""None for a tile that was not segmented."""
Numbers = Mapping[Place, Sequence[np.ndarray]]
"""For each tile, what the numbers of its cells, and those of its nuclei, stand for."""


@dataclass(frozen=True)
class Pieces:
    """One tile's cells, or its nuclei, by their numbers in that tile."""

    boxes: np.ndarray
    """Top, left, bottom and right in the whole picture. `NO_BOX` for what the tile leaves to others."""
    links: dict[Place, np.ndarray]
    """For each neighbour, pairs of our number and theirs."""
    areas: np.ndarray
    confidence: np.ndarray
    drawn: np.ndarray
    """The number in the project of each that a person drew, and otherwise 0."""


@dataclass(frozen=True)
class StitchedObjects:
    """All cells, or all nuclei. They are numbered from 1, tile by tile, by their boxes' first corners."""

    numbers: dict[Place, np.ndarray]
    """For each tile, what its own numbers stand for. Those that are not kept have negative ones."""
    boxes: np.ndarray
    """Top, left, bottom and right. They stay in that order when they are renumbered."""
    confidence: np.ndarray
    """Of cells only."""
    ids: np.ndarray
    """The number of each row."""

    def renumbered(self, ids: np.ndarray) -> Self:
        lasting = np.r_[0, ids].astype(np.int32)
        numbers = {place: np.where(own > 0, lasting[own.clip(0)], own) for place, own in self.numbers.items()}
        return replace(self, numbers=numbers, ids=ids)


def find_pieces(grid: TileGrid, tiles: Tiles, place: Place) -> tuple[Pieces, Pieces]:
    """Of cells, and of nuclei."""
    tile = tiles(place)
    assert tile is not None
    runs, cell_count, nucleus_count = tile.decided(grid.tile(place)), len(tile.is_loose), len(tile.cell_of)
    nuclei, loose = tile.runs[tile.runs[:, NUCLEUS] > 0], tile.runs[tile.is_loose[tile.runs[:, CELL]]]
    loose = loose[tile.drawn[loose[:, CELL]] == 0]
    cell_links, nucleus_links = {}, {}
    for other in grid.places(around(boxes_by(tile.runs, CELL, cell_count))) if len(runs) else ():
        if other != place and (neighbour := tiles(other)) is not None:
            ours, theirs = nucleus_links[other] = _matches(grid, other, nuclei, neighbour.runs, NUCLEUS)
            by_nuclei = [tile.cell_of[ours], neighbour.cell_of[theirs]]
            found = neighbour.runs[neighbour.drawn[neighbour.runs[:, CELL]] == 0]
            links = np.hstack([by_nuclei, _matches(grid, other, loose, found, CELL)])
            cell_links[other] = links[:, tile.drawn[links[0]] == neighbour.drawn[links[1]]]
    areas = np.bincount(runs[:, CELL], lengths(runs), cell_count).astype(np.float32)
    nothing = np.zeros(nucleus_count, np.float32)
    return (
        Pieces(boxes_by(runs, CELL, cell_count), cell_links, areas, tile.confidence, tile.drawn),
        Pieces(boxes_by(runs, NUCLEUS, nucleus_count), nucleus_links, nothing, nothing, nothing),
    )


def _matches(grid: TileGrid, other: Place, ours: np.ndarray, theirs: np.ndarray, column: int) -> np.ndarray:
    """(2, N): our objects that reach into the `other` tile, and theirs that covers most of each there."""
    ours = ours[np.isin(ours[:, column], clipped(ours, grid.tile(other))[:, column])]
    if not len(ours):
        return np.zeros((2, 0), int)
    band = around(boxes_by(ours, column, ours[:, column].max() + 1)).overlap(grid.tile(other, BAND))
    first, second = painted(ours, column, band), painted(theirs, column, band)
    first, second = first[first > 0], second[first > 0]
    pairs, overlaps = np.unique((first.astype(np.int64) << 32 | second)[second > 0], return_counts=True)
    return np.array(np.divmod(pairs, 1 << 32))[:, 2 * overlaps > np.bincount(first)[pairs >> 32]]


def join_pieces(
    grid: TileGrid, pieces: Mapping[Place, Pieces], region: shapely.Geometry | None = None
) -> StitchedObjects:
    """Given a `region`, only objects whose box has its centre there are kept."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    places = sorted(pieces)
    starts = np.cumsum([0, *(len(pieces[place].boxes) for place in places)])
    first = dict(zip(places, starts, strict=False))
    drawn = np.concatenate([pieces[place].drawn for place in places])
    by_hand = np.flatnonzero(drawn)
    _, earliest, which = np.unique(drawn[by_hand], return_index=True, return_inverse=True)
    links = np.hstack(
        [np.array([by_hand, by_hand[earliest[which]]])]
        + [
            pairs + np.array([[first[p]], [first[other]]])
            for p in places
            for other, pairs in pieces[p].links.items()
        ]
    )
    count, owner = connected_components(coo_array((np.ones(links.shape[1]), links), shape=(starts[-1],) * 2))

    parts, areas, confidence = (
        np.concatenate([getattr(pieces[place], name) for place in places])
        for name in ("boxes", "areas", "confidence")
    )
    boxes = joined_boxes(parts, owner, count)
    kept = np.flatnonzero(boxes[:, 2])
    if region is not None:
        kept = kept[holds_boxes(region, boxes[kept])]
    top, left = boxes[kept, :2].T
    kept = kept[np.lexsort((left, top, left // grid.side, top // grid.side))]

    numbers = -np.arange(1, count + 1, dtype=np.int32)
    numbers[kept] = np.arange(1, len(kept) + 1)
    weights = areas.astype(float) * ~np.isnan(confidence)
    with np.errstate(invalid="ignore"):
        means = np.bincount(owner, weights * np.nan_to_num(confidence)) / np.bincount(owner, weights)
    by_tile = dict(zip(places, np.split(numbers[owner], starts[1:-1]), strict=True))
    return StitchedObjects(by_tile, boxes[kept], means[kept], numbers[kept])


def gather(grid: TileGrid, tiles: Tiles, numbers: Numbers, window: Window) -> np.ndarray:
    """The runs that these tiles have in a window, with the `numbers` of their cells and of their nuclei."""
    found = [NO_RUNS]
    for place, (cells, nuclei) in sorted(numbers.items()):
        tile = tiles(place)
        assert tile is not None
        runs = tile.decided(grid.tile(place), window)
        in_nucleus = runs[:, NUCLEUS] > 0
        runs[:, CELL], runs[in_nucleus, NUCLEUS] = cells[runs[:, CELL]], nuclei[runs[in_nucleus, NUCLEUS]]
        found.append(runs)
    return np.concatenate(found)
