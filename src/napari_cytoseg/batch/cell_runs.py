"""Whole, overlapping cells as runs of pixels, which are small to keep and easy to cut, join and renumber.

Runs are an (N, 5) int32 array, in the coordinates of the whole picture.
"""

from typing import Any

import numpy as np

from napari_cytoseg.cells.cells import Cells, WholeMasks
from napari_cytoseg.cells.overlaps import patches_of
from napari_cytoseg.core.threads import kernel
from napari_cytoseg.core.window import Window

ROW, START, STOP, CELL, NUCLEUS = range(5)
HIDDEN = -1
"""In place of a nucleus's number, where another cell is on top. Cytoplasm that is on top has 0."""

NO_RUNS = np.empty((0, 5), np.int32)
NO_BOX = np.array([2**31 - 1, 2**31 - 1, 0, 0], np.int32)


@kernel
def _encode(cells: np.ndarray, nuclei: np.ndarray, top: int, left: int) -> np.ndarray:
    runs = [np.int32(0) for _ in range(0)]
    for y in range(cells.shape[0]):
        start = 0
        for x in range(1, cells.shape[1] + 1):
            cell, nucleus = cells[y, x - 1], nuclei[y, x - 1]
            if x == cells.shape[1] or cells[y, x] != cell or nuclei[y, x] != nucleus:
                if cell > 0:
                    runs.extend(
                        (np.int32(top + y), np.int32(left + start), np.int32(left + x), cell, nucleus)
                    )
                start = x
    return np.array(runs, np.int32).reshape(-1, 5)


def runs_of(found: Cells, top: int, left: int) -> np.ndarray:
    """Of cells whose arrays have their corner there."""
    runs = [_encode(found.cells, found.nuclei, top, left)]
    drawn = patches_of(found.drawn_overlapping, found.window)
    for cell, (window, mask) in {**found.masks, **{n: (p.window, p.cell) for n, p in drawn.items()}}.items():
        hidden = (mask & (found.cells[window.slices] != cell)) * np.int32(cell)
        runs.append(_encode(hidden, np.full_like(hidden, HIDDEN), top + window.top, left + window.left))
    return np.concatenate(runs)


@kernel
def _clipped(runs: np.ndarray, top: int, left: int, bottom: int, right: int) -> np.ndarray:
    kept, count = np.empty((len(runs), 5), np.int32), 0
    for i in range(len(runs)):
        start, stop = max(runs[i, START], left), min(runs[i, STOP], right)
        if top <= runs[i, ROW] < bottom and start < stop:
            kept[count, ROW], kept[count, START], kept[count, STOP] = runs[i, ROW], start, stop
            kept[count, CELL], kept[count, NUCLEUS] = runs[i, CELL], runs[i, NUCLEUS]
            count += 1
    return kept[:count]


def clipped(runs: np.ndarray, window: Window) -> np.ndarray:
    rows, columns = window.slices
    return _clipped(runs, rows.start, columns.start, rows.stop, columns.stop)


def thinned(runs: np.ndarray, window: Window, step: int) -> np.ndarray:
    """On a grid with a pixel for each square of `step` in `window`. Nothing thin is lost."""
    runs = runs.copy()
    runs[:, :CELL] = (runs[:, :CELL] - (window.top, window.left, window.left + 1 - step)) // step
    return runs


def lengths(runs: np.ndarray) -> np.ndarray:
    return runs[:, STOP] - runs[:, START]


def joined_boxes(boxes: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """Top, left, bottom and right around the boxes of each owner, or `NO_BOX`."""
    joined = np.repeat(NO_BOX[:, None], count, axis=1)
    for side, extreme in enumerate((np.minimum, np.minimum, np.maximum, np.maximum)):
        extreme.at(joined[side], owners, boxes[:, side])
    return joined.T


def boxes_by(runs: np.ndarray, column: int, count: int) -> np.ndarray:
    """Of each `CELL` or `NUCLEUS` number below `count`."""
    runs = runs[runs[:, column] > 0]
    return joined_boxes(
        runs[:, [ROW, START, ROW, STOP]] + np.array([0, 0, 1, 0], np.int32), runs[:, column], count
    )


def around(boxes: np.ndarray) -> Window:
    corner = boxes[:, :2].min(axis=0)
    return Window(*corner.tolist(), *(boxes[:, 2:].max(axis=0) - corner).tolist())


@kernel
def _paint(canvas: np.ndarray, runs: np.ndarray, column: int, top: int, left: int) -> None:
    for i in range(len(runs)):
        for x in range(runs[i, START] - left, runs[i, STOP] - left):
            canvas[runs[i, ROW] - top, x] = runs[i, column]


@kernel
def _mark_covered(shared: np.ndarray, cells: np.ndarray, runs: np.ndarray, top: int, left: int) -> np.ndarray:
    """Mark where another cell is on top of a run, and say of each run whether that is so anywhere."""
    is_covered = np.zeros(len(runs), np.bool_)
    for i in range(len(runs)):
        y = runs[i, ROW] - top
        for x in range(runs[i, START] - left, runs[i, STOP] - left):
            if cells[y, x] != runs[i, CELL]:
                shared[y, x] = is_covered[i] = True
    return is_covered


def painted(runs: np.ndarray, column: int, window: Window) -> np.ndarray:
    """The flat labels of `CELL` or `NUCLEUS`. Nuclei are on top, then cytoplasm, and then what was hidden."""
    runs, canvas = clipped(runs, window), np.zeros(window.shape, np.int32)
    for layer in (1,) if column == NUCLEUS else (HIDDEN, 0, 1):
        _paint(canvas, runs[np.sign(runs[:, NUCLEUS]) == layer], column, window.top, window.left)
    return canvas


def cells_of(runs: np.ndarray, window: Window, **fields: Any) -> Cells:
    """The cells with positive numbers, in arrays that cover `window`. The others only share their pixels."""
    runs = clipped(runs, window)
    cells, nuclei = (painted(runs, column, window) for column in (CELL, NUCLEUS))
    shared, own = np.zeros(window.shape, bool), runs[:, CELL] > 0
    covered = np.unique(runs[_mark_covered(shared, cells, runs, window.top, window.left) & own, CELL])
    if not own.all():
        nuclei[cells < 0] = cells[cells < 0] = 0
    runs = runs[own]
    boxes = boxes_by(runs, CELL, runs[:, CELL].max(initial=0) + 1) - window[:2] * 2
    windows = {cell: Window(t, x, b - t, r - x) for cell, (t, x, b, r) in enumerate(boxes.tolist()) if b > t}

    def masks() -> WholeMasks:
        in_order = runs[np.argsort(runs[:, CELL], kind="stable")]
        ends = np.searchsorted(in_order[:, CELL], [covered, covered + 1]).T
        found = {}
        for cell, end in zip(covered.tolist(), ends, strict=True):
            canvas = np.zeros(windows[cell].shape, np.int32)
            _paint(canvas, in_order[slice(*end)], CELL, *windows[cell].moved(*window[:2])[:2])
            found[cell] = windows[cell], canvas > 0
        return found

    proposed = {cell: part.slices for cell, part in windows.items()}
    return Cells.from_labels(cells, nuclei, masks, boxes=proposed, beside_others=shared, **fields)
