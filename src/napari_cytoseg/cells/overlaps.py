"""Cells that flat labels do not show whole, each on a patch of its own.

Patches are stacked into strips, in which no two touch. So a thousand cells cost a few passes over label
images, and those images are hardly larger than the cells.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import shapely

from napari_cytoseg.cells.measuring import measure_cells, placed
from napari_cytoseg.cells.outlines import CellOutline, outlines_of_result
from napari_cytoseg.cells.polygons import paint_each, shifted, windows_around
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.threads import in_parallel
from napari_cytoseg.core.window import Window

_STRIP_ROWS = 4096


class Patch(NamedTuple):
    """One cell by itself."""

    window: Window
    """In the flat label images."""
    cell: np.ndarray
    """Boolean, nuclei included."""
    nuclei: np.ndarray
    """A number for each of its nuclei."""


def overlapping_outlines(cells: Sequence[CellOutline]) -> list[CellOutline]:
    """Those that share more than a border with another."""
    extents = np.array([cell.extent for cell in cells], object)
    first, second = shapely.STRtree(extents).query(extents, "intersects")
    pairs = np.column_stack([first, second])[first < second]
    return [cells[i] for i in np.unique(pairs[~shapely.touches(*extents[pairs].T)])]


def patches_of(cells: Sequence[CellOutline], window: Window) -> dict[int, Patch]:
    """By id, as far as the cells lie in `window`."""
    if not cells:
        return {}
    # A nucleus may jut out of its cell.
    windows = windows_around([shapely.GeometryCollection([c.cell, c.nucleus]) for c in cells], window)
    lobes, owners = shapely.get_parts([cell.nucleus for cell in cells], return_index=True)
    canvases = [np.zeros(own.shape, np.int32) for own in windows]
    targets = [(canvases[i], windows[i].moved(*window[:2])[:2]) for i in (*range(len(cells)), *owners)]
    paint_each(targets, [*(c.extent for c in cells), *lobes], [1] * len(cells) + [*range(2, len(lobes) + 2)])
    return {
        cell.id: Patch(own, canvas > 0, canvas * (canvas > 1))
        for cell, own, canvas in zip(cells, windows, canvases, strict=True)
        if canvas.any()
    }


class _Strip:
    """Patches one below the other. Their cells are numbered from 1."""

    def __init__(self, patches: Mapping[int, Patch]) -> None:
        self.ids, self.patches = np.array(list(patches)), list(patches.values())
        top, left, height, width = np.array([patch.window for patch in self.patches]).T
        self.starts = np.cumsum(height + 1) - height - 1
        self.shape = int((height + 1).sum()), int(width.max())
        self.shifts = np.column_stack([top - self.starts, left])
        """For each, the rows and columns from its place in the strip to that in the image."""

    def stacked(self, parts: Sequence[np.ndarray], dtype: type = np.int32) -> np.ndarray:
        strip: np.ndarray = np.zeros((*self.shape, *parts[0].shape[2:]), dtype)
        for start, part in zip(self.starts, parts, strict=True):
            strip[start : start + len(part), : part.shape[1]] = part
        return strip

    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        cells = self.stacked([patch.cell * np.int32(n) for n, patch in enumerate(self.patches, 1)])
        return cells, self.stacked([patch.nuclei for patch in self.patches])


def _strips(patches: Mapping[int, Patch]) -> Iterator[_Strip]:
    """Each holds patches whose widths differ by less than a factor of two."""
    by_width = sorted(patches.items(), key=lambda item: item[1].window.width)
    rows = np.cumsum([patch.window.height for _, patch in by_width]) // _STRIP_ROWS
    keys = {
        cell: (int(p.window.width).bit_length(), row) for (cell, p), row in zip(by_width, rows, strict=True)
    }
    return (_Strip(dict(group)) for _, group in groupby(by_width, lambda item: keys[item[0]]))


def shared_pixels(cells: np.ndarray, patches: Mapping[int, Patch]) -> np.ndarray:
    """Where two or more cells lie, given the flat labels and the cells that they do not show whole."""
    taken, shared = cells > 0, np.zeros(cells.shape, bool)
    for cell, (window, mask, _) in patches.items():
        box = window.slices
        hidden = mask & (cells[box] != cell)
        shared[box] |= hidden & taken[box]
        taken[box] |= hidden
    return shared


def measure_patches(
    patches: Mapping[int, Patch],
    image: np.ndarray,
    shared: np.ndarray,
    pixel_size: float | None,
    glass: np.ndarray,
    classes: Collection[int],
) -> list["pd.DataFrame"]:
    """The rows that `measure_cells` would give each cell if it were on top."""

    def touches_edge(patch: Patch) -> bool:
        rows, columns = patch.window.slices
        is_edge = (
            rows.start == 0,
            rows.stop == image.shape[0],
            columns.start == 0,
            columns.stop == image.shape[1],
        )
        sides = patch.cell[0], patch.cell[-1], patch.cell[:, 0], patch.cell[:, -1]
        return any(edge and side.any() for edge, side in zip(is_edge, sides, strict=True))

    def measure(strip: _Strip) -> "pd.DataFrame":
        pixels = strip.stacked([image[patch.window.slices] for patch in strip.patches], np.uint8)
        overlapped = strip.stacked([shared[patch.window.slices] for patch in strip.patches], bool)
        table = measure_cells(pixels, *strip.labels(), overlapped, pixel_size, glass, classes)
        table = table.assign(cell=strip.ids, touches_edge=list(map(touches_edge, strip.patches)))
        return placed(table, strip.shifts[:, 0], strip.shifts[:, 1], pixel_size)

    return in_parallel(measure, _strips(patches))


def trace_patches(patches: Mapping[int, Patch], corner: tuple[int, int]) -> list[CellOutline]:
    """`corner` is the (row, column) of the flat label images in the whole image."""
    outlines: list[CellOutline] = []
    for strip in _strips(patches):
        found, shifts = outlines_of_result(*strip.labels()), (strip.shifts + corner)[:, ::-1]
        parts = (shifted([getattr(cell, part) for cell in found], shifts) for part in ("cell", "nucleus"))
        outlines += map(CellOutline, strip.ids.tolist(), *parts)
    return outlines
