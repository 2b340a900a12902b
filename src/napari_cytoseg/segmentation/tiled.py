"""Working on a large picture a tile at a time: on all cores, within their caches, and in bounded memory."""

import itertools
import math
import threading
from collections.abc import Callable, Sequence

import numpy as np

from napari_cytoseg.core.threads import in_parallel
from napari_cytoseg.segmentation.context import COARSEST_STEP

Slices = tuple[slice, slice]
# Small tiles save memory and share out well, and large ones waste less on their halos.
_SMALLEST_SIDE, _TILES_A_SIDE, _HALOS_A_SIDE = 704, 3, 12
# Fewer gain less than their halos cost.
_FEWEST_TILES = 6


def _cuts(length: int, wanted: float, halo: int) -> list[tuple[slice, slice]]:
    """Along one side, what each tile decides and what it sees."""
    side = math.ceil(length / max(round(length / wanted), 1) / COARSEST_STEP) * COARSEST_STEP
    return [
        (
            slice(start, min(start + side, length)),
            slice(max(start - halo, 0), min(start + side + halo, length)),
        )
        for start in range(0, length, side)
    ]


def in_tiles(
    work: Callable[[Slices], Sequence[np.ndarray]], shape: tuple[int, ...], reach: float, step: str = ""
) -> Sequence[np.ndarray]:
    """The whole of the planes that `work` makes of a window. No pixel may depend on one past `reach`.

    Tiles follow from the shape alone, so the number of cores changes no pixel.
    """
    halo = math.ceil(reach / COARSEST_STEP) * COARSEST_STEP
    side = max(
        min(math.sqrt(shape[0] * shape[1]) / _TILES_A_SIDE, _HALOS_A_SIDE * halo), _SMALLEST_SIDE, 4 * halo
    )
    tiles = list(itertools.product(_cuts(shape[0], side, halo), _cuts(shape[1], side, halo)))
    if len(tiles) < _FEWEST_TILES:
        return work((slice(0, shape[0]), slice(0, shape[1])))
    wholes: list[np.ndarray] = []
    lock = threading.Lock()

    def paste(tile: tuple[tuple[slice, slice], ...]) -> None:
        (rows, seen_rows), (columns, seen_columns) = tile
        parts = work((seen_rows, seen_columns))
        with lock:
            wholes.extend(np.empty(shape[:2], part.dtype) for part in parts[len(wholes) :])
        own = tuple(slice(kept.start - seen.start, kept.stop - seen.start) for kept, seen in tile)
        for whole, part in zip(wholes, parts, strict=True):
            whole[rows, columns] = part[own]

    in_parallel(paste, tiles, step)
    return wholes
