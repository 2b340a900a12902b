"""The model's cells, with what is needed to fit them round a person's corrections."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import shapely

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.overlaps import trace_patches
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

    @once
    def _traced(self) -> dict[int, CellOutline]:
        return {}

    def outlines_of(self, cells: Iterable[int]) -> Mapping[int, CellOutline]:
        """Of at least these cells. Each is traced only once."""
        patches = {cell: self._patch(cell) for cell in cells if cell not in self._traced}
        self._traced.update((cell.id, cell) for cell in trace_patches(patches, self.window[:2]))
        return self._traced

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
