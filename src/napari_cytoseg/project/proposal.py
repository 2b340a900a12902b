"""The model's cells, with what is needed to fit them round a person's corrections."""

from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any, Self

import cv2
import numpy as np
import shapely

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.polygons import Area
from napari_cytoseg.core.threads import once
from napari_cytoseg.core.window import Window
from napari_cytoseg.segmentation.shapes.outliner import Outliner

Mask = tuple[Window, np.ndarray]
"""A window of the label images, and the pixels in it."""


@dataclass(frozen=True, eq=False, repr=False)
class Proposal(Cells):
    outliner: Outliner | None = None

    @classmethod
    def of(cls, cells: Cells, outliner: Outliner | None = None) -> Self:
        return cls(**{f.name: getattr(cells, f.name) for f in fields(Cells)}, outliner=outliner)

    @once
    def settled(self) -> dict[int, tuple[Hashable, Any, Mask | None]]:
        """By cell: a key for the corrections in sight, the corrections, and any mask that they gave it."""
        return {}

    def sketch(self, cell: int) -> CellOutline:
        """Its outer borders, to within half a pixel. That is all that the networks see, and quick to make.

        The polygons may touch themselves, so they suit no geometry but painting and measuring.
        """
        (window, mask), box = self.whole(cell), self.proposed[cell]
        nucleus = (self.cells[box] == cell) & (self.nuclei[box] > 0)
        parts = (mask, window), (nucleus, Window.around(box))
        return CellOutline(cell, *(_shells(part, at.moved(*self.window[:2])) for part, at in parts))

    def whole(self, cell: int) -> Mask:
        """The mask of the whole cell, in a window of its own."""
        box = self.proposed[cell]
        return self.masks.get(cell) or (Window.around(box), self.cells[box] == cell)

    @once
    def ids(self) -> np.ndarray:
        return np.array(list(self.proposed), int)

    @once
    def bounds(self) -> np.ndarray:
        """For each of `ids`, the left, top, right and bottom of the whole cell, in the whole image."""
        windows = [self.masks.get(cell, (Window.around(box),))[0] for cell, box in self.proposed.items()]
        corners, sizes = np.array(windows, float).reshape(-1, 2, 2)[..., ::-1].swapaxes(0, 1)
        return np.hstack([corners, corners + sizes]) + self.window[1::-1] * 2

    @once
    def tree(self) -> shapely.STRtree:
        """Of the `bounds`."""
        return shapely.STRtree(shapely.box(*self.bounds.T))


def _shells(mask: np.ndarray, window: Window) -> Area | None:
    # A contour goes through pixels' centres, so it is drawn on an image of their corners.
    padded = cv2.copyMakeBorder(mask.view(np.uint8), 0, 1, 0, 1, cv2.BORDER_CONSTANT)
    corners = cv2.dilate(padded, np.ones((2, 2), np.uint8))
    rings, _ = cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    shells = [shapely.polygons(ring[:, 0] + window[1::-1]) for ring in rings]
    return shapely.multipolygons(shells) if len(shells) > 1 else next(iter(shells), None)
