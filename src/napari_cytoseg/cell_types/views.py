"""A small square picture around each cell's nucleus, in stacks of one size.

A view holds a bounded number of pixels however large its cell is, and a stack a bounded number of views.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.runs import Runs

_SIDES = np.array([16, 24, 32, 48, 64])
# The least that a view is shrunk, since its pixels are what features cost.
_SHRINK = 1.4
# From its centre a view reaches the cell's border, within these multiples of the nucleus's own reach.
_NEAREST, _FURTHEST = 1.4, 3.5
# Enough to outweigh NumPy's calls, and few enough for the processor's cache.
_STACK_PIXELS = 1 << 15
# Keeps the density of a channel that has gone black finite and steady.
_BLACK = 8


class Views(NamedTuple):
    """Arrays are (cells, side, side)."""

    density: np.ndarray
    """Optical density, with R, G and B along a first axis."""
    cell: np.ndarray
    nucleus: np.ndarray
    """The whole cell, if it has none."""
    other_nuclei: np.ndarray
    on_image: np.ndarray


class Extent(NamedTuple):
    """Of one part of each cell, in the image's pixels."""

    area: np.ndarray
    low: np.ndarray
    """The first row and column."""
    high: np.ndarray

    @classmethod
    def of(cls, runs: Runs, ids: np.ndarray) -> "Extent":
        area, low, high = np.zeros(len(ids)), *np.zeros((2, len(ids), 2), int)
        starts = np.flatnonzero(np.diff(runs.cell, prepend=0))
        rows = np.searchsorted(ids, runs.cell[starts])
        area[rows] = np.add.reduceat(runs.length, starts)
        low[rows] = np.minimum.reduceat(np.column_stack([runs.row, runs.first]), starts)
        high[rows] = np.maximum.reduceat(np.column_stack([runs.row, runs.last]), starts)
        return cls(area, low, high)

    def set(self, row: int, mask: np.ndarray, top: int, left: int) -> None:
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        self.area[row], self.low[row] = np.count_nonzero(mask), (top + y, left + x)
        self.high[row] = top + y + height - 1, left + x + width - 1


class Viewer:
    """Finds where each cell lies, whole where cells overlap, and cuts out the views."""

    def __init__(self, cells: Cells, image: np.ndarray, zoom: float) -> None:
        image, glass = cells.evenly_lit(image)
        self._cells, self._image, self._zoom = cells, np.ascontiguousarray(image), zoom
        self._labels, self._nuclei = cells.cells.ravel(), cells.nuclei.ravel()
        self._densities = np.log((glass + _BLACK) / (np.arange(256)[:, None] + _BLACK))
        self._densities = np.ascontiguousarray(self._densities.T, np.float32)
        runs = Runs.of(cells.cells, cells.nuclei)
        self.ids = np.union1d(runs.cell, np.array(list(cells.overlapping), int))
        self.cell = Extent.of(runs, self.ids)
        self.nucleus = Extent.of(runs.only(np.flatnonzero(runs.nucleus)), self.ids)
        for cell, (window, mask, nuclei) in cells.overlapping.items():
            row = int(np.searchsorted(self.ids, cell))
            self.cell.set(row, mask, *window[:2])
            self.nucleus.set(row, nuclei > 0, *window[:2])
        self.has_nucleus = self.nucleus.area > 0
        for inner, whole in zip(self.nucleus, self.cell, strict=True):
            inner[~self.has_nucleus] = whole[~self.has_nucleus]
        centre = (self.nucleus.low + self.nucleus.high) / 2
        inner, whole = (
            np.maximum(centre - part.low, part.high - centre).max(1) + 0.5
            for part in (self.nucleus, self.cell)
        )
        widths = 2 * np.clip(whole, _NEAREST * inner, _FURTHEST * inner) / self._zoom
        self._sides = _SIDES[np.searchsorted(_SIDES[1:], widths / _SHRINK)]
        self.steps = np.maximum(widths / self._sides, 1)
        """The side of each view's pixels, in those of the images that teach."""

    def stacks(self) -> Iterator[np.ndarray]:
        """Places among the `ids`, of cells whose views have one size."""
        for side in np.unique(self._sides).tolist():
            rows = np.flatnonzero(self._sides == side)
            yield from np.array_split(rows, -(-len(rows) * side**2 // _STACK_PIXELS))

    def views(self, rows: np.ndarray) -> Views:
        side, step = self._sides[rows[0]], self.steps[rows]
        height, width = self._image.shape[:2]
        twice_centre = (self.nucleus.low + self.nucleus.high)[rows].T[..., None]
        offsets = (np.arange(side) - side // 2) * (step * self._zoom)[:, None]
        y, x = (twice_centre + 1) // 2 + np.rint(offsets).astype(int)
        on_image = ((y >= 0) & (y < height))[:, :, None] & ((x >= 0) & (x < width))[:, None]
        places = (y.clip(0, height - 1) * width)[:, :, None] + x.clip(0, width - 1)[:, None]
        pixels = self._image.reshape(-1, 3).take(places, 0)
        density = np.array(
            [
                cv2.LUT(plane, table)
                for plane, table in zip(cv2.split(pixels.reshape(-1, side, 3)), self._densities, strict=True)
            ]
        )
        nuclei = (self._nuclei.take(places) > 0) & on_image
        cell = (self._labels.take(places) == self.ids[rows, None, None]) & on_image
        nucleus = cell & nuclei
        for n, number in enumerate(self.ids[rows].tolist()):
            if patch := self._cells.overlapping.get(number):
                down, across = y[n] - patch.window.top, x[n] - patch.window.left
                inside = (
                    (down >= 0) & (down < patch.window.height),
                    (across >= 0) & (across < patch.window.width),
                )
                own = np.ix_(down[inside[0]], across[inside[1]])
                cell[n][np.ix_(*inside)] = patch.cell[own]
                nucleus[n][np.ix_(*inside)] = patch.nuclei[own] > 0
        nucleus[~self.has_nucleus[rows]] = cell[~self.has_nucleus[rows]]
        return Views(density.reshape(3, *cell.shape), cell, nucleus, nuclei & ~nucleus, on_image)
