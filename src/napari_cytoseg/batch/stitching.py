"""Giving each cell one number, however many tiles it lies in.

Each pixel belongs to the core of one tile, which decides it. Neighbours both label a band along their seam,
and an object that crosses the seam is the same as the one that covers most of it in the other's view.
So a clump is joined from tile to tile, whatever its size.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import shapely

from napari_cytoseg.batch.tiles import BAND, SegmentedTile
from napari_cytoseg.core.tiles import Place, TileGrid
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.labels import label_bounds, renumbered
from napari_cytoseg.review.scoring.cells import confidence_of

CELLS, NUCLEI = 0, 1

_NO_BOX = np.array([2**31 - 1, 2**31 - 1, 0, 0], np.int32)

Tiles = Callable[[Place], SegmentedTile | None]
"""None for a tile that was not segmented."""


@dataclass(frozen=True)
class Pieces:
    """One tile's cells, or its nuclei, by their numbers in that tile."""

    boxes: np.ndarray
    """Top, left, bottom and right of the part in the core, in the whole picture. `_NO_BOX` without one."""
    links: dict[Place, np.ndarray]
    """For the neighbours below and to the right, pairs of our number and theirs."""
    confidence: np.ndarray | None


@dataclass(frozen=True)
class StitchedObjects:
    """All cells, or all nuclei. They are numbered from 1, tile by tile, by their boxes' first corners."""

    numbers: dict[Place, np.ndarray]
    """For each tile, what its own numbers stand for."""
    boxes: np.ndarray
    """Top, left, bottom and right. Row 0 is object 1."""
    confidence: np.ndarray
    """Of cells only."""


def find_pieces(grid: TileGrid, tiles: Tiles, place: Place) -> tuple[Pieces, Pieces]:
    tile, core = tiles(place), grid.tile(place)
    assert tile is not None
    links: tuple[dict[Place, np.ndarray], ...] = {}, {}
    for axis, other in enumerate([(place[0] + 1, place[1]), (place[0], place[1] + 1)]):
        if (neighbour := tiles(other)) is not None:
            band = grid.tile(place, BAND).overlap(grid.tile(other, BAND))
            seam = grid.tile(other)[axis] - band[axis]
            for kind in (CELLS, NUCLEI):
                ours = tile.labels[kind][band.within(grid.tile(place, BAND))].swapaxes(0, axis)
                theirs = neighbour.labels[kind][band.within(grid.tile(other, BAND))].swapaxes(0, axis)
                links[kind][other] = np.hstack(
                    [_matches(ours, theirs, seam), _matches(theirs, ours, seam)[::-1]]
                )
    own = core.within(grid.tile(place, BAND))
    cells, nuclei = (_boxes(labels, own, core) for labels in tile.labels)
    confidence = None if tile.confidence is None else tile.confidence[: len(cells)]
    return Pieces(cells, links[CELLS], confidence), Pieces(nuclei, links[NUCLEI], None)


def _boxes(labels: np.ndarray, own: tuple[slice, slice], core: Window) -> np.ndarray:
    boxes = label_bounds(np.array(labels[own]), int(labels.max()))[:, [0, 2, 1, 3]]
    return np.where(boxes[:, 2:3] > 0, boxes + np.array(core[:2] * 2, np.int32), _NO_BOX)


def _matches(ours: np.ndarray, theirs: np.ndarray, seam: int) -> np.ndarray:
    """(2, N): our objects that lie on both sides of row `seam`, and theirs that covers most of each."""
    areas = np.bincount(ours.ravel())
    before = np.bincount(ours[:seam].ravel(), minlength=len(areas))
    crosses = (before > 0) & (before < areas)
    crosses[0] = False
    shared = crosses[ours] & (theirs > 0)
    pairs, overlaps = np.unique(ours[shared].astype(np.int64) << 32 | theirs[shared], return_counts=True)
    return np.array(np.divmod(pairs, 1 << 32))[:, 2 * overlaps > areas[pairs >> 32]]


def join_pieces(
    grid: TileGrid, pieces: Mapping[Place, Pieces], region: shapely.Geometry | None = None
) -> StitchedObjects:
    """Given a `region`, only objects whose box has its centre there are kept."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    places = sorted(pieces)
    starts = np.cumsum([0, *(len(pieces[place].boxes) for place in places)])
    first = dict(zip(places, starts, strict=False))
    links = np.hstack(
        [np.zeros((2, 0), int)]
        + [
            pairs + np.array([[first[p]], [first[other]]])
            for p in places
            for other, pairs in pieces[p].links.items()
        ]
    )
    count, owner = connected_components(coo_array((np.ones(links.shape[1]), links), shape=(starts[-1],) * 2))

    parts = np.vstack([pieces[place].boxes for place in places])
    boxes = np.tile(_NO_BOX, (count, 1))
    for side, extreme in enumerate((np.minimum, np.minimum, np.maximum, np.maximum)):
        extreme.at(boxes[:, side], owner, parts[:, side])
    kept = np.flatnonzero(boxes[:, 2])
    if region is not None:
        y, x = (boxes[kept, :2] + boxes[kept, 2:]).T / 2
        kept = kept[shapely.intersects_xy(region, x, y)]
    top, left = boxes[kept, :2].T
    kept = kept[np.lexsort((left, top, left // grid.side, top // grid.side))]

    numbers = np.zeros(count, np.uint32)
    numbers[kept] = np.arange(1, len(kept) + 1)
    sums = [sums for place in places if (sums := pieces[place].confidence) is not None]
    confidence = np.zeros(0)
    if sums:
        totals = np.zeros((count, 2, 2))
        np.add.at(totals, owner, np.concatenate(sums))
        confidence = confidence_of(totals[kept])
    return StitchedObjects(
        dict(zip(places, np.split(numbers[owner], starts[1:-1]), strict=True)), boxes[kept], confidence
    )


def gather(
    grid: TileGrid, tiles: Tiles, numbers: Mapping[Place, np.ndarray], kind: int, window: Window
) -> np.ndarray:
    """The labels of any window, with each tile's own numbers replaced through `numbers`."""
    labels = np.zeros(window.shape, np.int32)
    for place in grid.places(window):
        if place in numbers and numbers[place].any() and (tile := tiles(place)) is not None:
            shared = grid.tile(place).overlap(window)
            own = tile.labels[kind][shared.within(grid.tile(place, BAND))]
            labels[shared.within(window)] = renumbered(np.array(own), numbers[place])
    return labels
