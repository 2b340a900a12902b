"""Working on a large picture a tile at a time: on all cores, within their caches, and in bounded memory."""

import math
import threading
from collections.abc import Callable, Sequence

import numpy as np

from napari_cytoseg.core.threads import in_parallel
from napari_cytoseg.core.tiles import Place, TileGrid
from napari_cytoseg.core.window import Box

ALIGNMENT = 16
"""Tiles start at multiples of this, where the coarsest grid of every stage has a line."""
# Small tiles save memory and share out well, and large ones waste less on their halos.
_SMALLEST_SIDE, _TILES_A_SIDE, _HALOS_A_SIDE = 704, 3, 12
# Fewer gain less than their halos cost.
_FEWEST_TILES = 6


def painted_in(strokes: np.ndarray | None, window: Box) -> np.ndarray | None:
    """The strokes of a window, or None if it has none."""
    return None if strokes is None or not strokes[window].any() else np.ascontiguousarray(strokes[window])


def in_tiles(
    work: Callable[[Box], Sequence[np.ndarray]], shape: tuple[int, ...], reach: float, step: str = ""
) -> Sequence[np.ndarray]:
    """The whole of the planes that `work` makes of a window. No pixel may depend on one past `reach`.

    Tiles follow from the shape alone, so the number of cores changes no pixel.
    """
    halo = math.ceil(reach / ALIGNMENT) * ALIGNMENT
    side = max(
        min(math.sqrt(shape[0] * shape[1]) / _TILES_A_SIDE, _HALOS_A_SIDE * halo), _SMALLEST_SIDE, 4 * halo
    )
    sides = (math.ceil(n / max(round(n / side), 1) / ALIGNMENT) * ALIGNMENT for n in shape[:2])
    grid = TileGrid((shape[0], shape[1]), *sides)
    if len(grid.places()) < _FEWEST_TILES:
        return work(grid.whole.slices)
    wholes: list[np.ndarray] = []
    lock = threading.Lock()

    def paste(place: Place) -> None:
        own, seen = grid.tile(place), grid.tile(place, halo)
        parts = work(seen.slices)
        with lock:
            wholes.extend(np.empty(shape[:2], part.dtype) for part in parts[len(wholes) :])
        for whole, part in zip(wholes, parts, strict=True):
            whole[own.slices] = part[own.within(seen)]

    in_parallel(paste, grid.places(), step)
    return wholes
