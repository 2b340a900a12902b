"""What the speed benchmarks share."""

import time
from collections.abc import Callable, Sequence

import numpy as np

FIELD = (574, 752)


def seconds(work: Callable[[], object], rounds: int = 1) -> float:
    """The median time of `work`."""
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def mosaic(tiles: Sequence[np.ndarray], shape: tuple[int, int], first: int = 0) -> np.ndarray:
    """Equally large tiles in reading order, from the `first`, cut to `shape`."""
    rows, columns = (-(-side // tile) for side, tile in zip(shape, tiles[0].shape, strict=False))
    grid = (first + np.arange(rows * columns).reshape(rows, columns)) % len(tiles)
    return np.vstack([np.hstack([tiles[i] for i in row]) for row in grid])[: shape[0], : shape[1]].copy()
