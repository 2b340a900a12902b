"""Strokes over more of a slide than fits in memory, handled one of their tiles at a time."""

import cv2
import numpy as np
import shapely

from napari_cytoseg.core.window import Window
from napari_cytoseg.project.strokes import Strokes


def with_line(strokes: Strokes, points: np.ndarray, width: int, value: int, spared: Window) -> Strokes:
    """`strokes` with a line through these (row, column) points, except inside `spared`."""
    xy = np.rint(points[[0, *range(len(points))], ::-1]).astype(np.int32)
    line, grid = shapely.LineString(xy), strokes.grid
    around = Window(*xy.min(axis=0)[::-1].tolist(), *(np.ptp(xy, axis=0)[::-1] + 1).tolist())
    for tile in grid.tiles(around.grown(width)):
        rows, columns = tile.slices
        box = shapely.box(columns.start, rows.start, columns.stop, rows.stop)
        if tile.overlap(spared) != tile and box.distance(line) <= width:
            before = strokes.read(tile)
            after = cv2.polylines(
                before.copy(), [xy - np.array([tile.left, tile.top], np.int32)], False, value, width
            )
            kept = spared.overlap(tile).within(tile)
            after[kept] = before[kept]
            strokes = strokes.written(after, tile.top, tile.left)
    return strokes


def overview(strokes: Strokes, window: Window, step: int) -> np.ndarray:
    """A pixel for each square of `step` in `window`, painted if any of that square is."""
    picture = np.zeros([-(-side // step) for side in window.shape], np.uint8)
    for corner in strokes.tiles:
        part = strokes.tile_window(corner).overlap(window)
        if 0 not in part.shape:
            paint_thinned(picture, strokes.read(part), part.top - window.top, part.left - window.left, step)
    return picture


def paint_thinned(canvas: np.ndarray, labels: np.ndarray, top: int, left: int, step: int) -> None:
    """Keep the highest label of each square of `step`, so that nothing thin is lost."""
    y, x = np.nonzero(labels)
    np.maximum.at(canvas, ((y + top) // step, (x + left) // step), labels[y, x])
