"""Numbering the cells that the networks have outlined."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_cytoseg.cells.cells import WholeMasks
from napari_cytoseg.core.classes import BACKGROUND, NUCLEUS
from napari_cytoseg.core.threads import once
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.labels import label_bounds, looked_up
from napari_cytoseg.segmentation.geodesic import joined_to
from napari_cytoseg.segmentation.labelling import Labelling, with_lone, without_gaps
from napari_cytoseg.segmentation.shapes.fitted import CELLS
from napari_cytoseg.segmentation.shapes.stars import star_masks


@dataclass(frozen=True)
class OutlinedLabelling(Labelling):
    """Cells by the networks' outlines, with the borders that the watershed gave them against the glass."""

    @once
    def grown(self) -> np.ndarray:
        """With the fringe that the watershed leaves on grainy glass put to the vote of its surroundings."""
        assert self.maps.shapes is not None
        classes, side = (
            self.maps.classes,
            2 * round(CELLS.smoothing * self.maps.shapes.scene.nucleus_radius) + 1,
        )
        stained = cv2.blur((classes > BACKGROUND) * np.uint8(255), (side, side)) > 127
        is_settled = classes == NUCLEUS if self.strokes is None else (classes == NUCLEUS) | (self.strokes > 0)
        return np.where(is_settled, classes, stained + np.uint8(BACKGROUND))

    @once
    def _numbered(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells, and the outline of each from 1, or 0 if it has none."""
        shapes, stained = self.maps.shapes, self.grown > BACKGROUND
        assert shapes is not None and shapes.cells is not None and shapes.owners is not None
        # No cell hides another's nucleus.
        cells, of_nuclei = shapes.owners * stained, looked_up(shapes.cells.cell_of, self._found_nuclei)
        np.copyto(cells, of_nuclei, where=of_nuclei > 0)
        if self.settings.keep_lone_cytoplasm:
            cells = with_lone(cells, stained, self.radius**2)
        elif self.strokes is not None:
            painted = joined_to(self.strokes > BACKGROUND, stained & (cells == 0))
            cells = with_lone(cells, painted, self.radius**2)
        if (strays := (self.grown == NUCLEUS) & (cells == 0)).any():
            cells = with_lone(cells, strays, 1)
        cells, present = without_gaps(cells)
        return cells, np.where(present <= len(shapes.cells.logits), present, 0)

    @once
    def classes(self) -> np.ndarray:
        if self.settings.keep_lone_cytoplasm:
            return self.grown
        return np.maximum(self.grown * (self.cells > 0), np.uint8(BACKGROUND))

    @property
    def cells(self) -> np.ndarray:
        return self._numbered[0]

    @property
    def outlined(self) -> np.ndarray:
        return self._numbered[1] > 0

    @property
    def confidence(self) -> np.ndarray:
        """The IoU that the network expects of each outline, times the chance that it is a cell at all."""
        assert self.maps.shapes is not None and self.maps.shapes.cells is not None
        shapes = self.maps.shapes.cells
        return np.append(np.nan, shapes.fits * shapes.beliefs)[self._numbered[1]]

    def whole_masks(self, cells: np.ndarray) -> WholeMasks:
        """A cell goes on beneath the others as far as its outline does."""
        assert self.maps.shapes is not None and self.maps.shapes.cells is not None
        outlines, masks = self._numbered[1], {}
        stars = self.maps.shapes.cells.stars.take(outlines[outlines > 0] - 1).enlarged(
            self.working.grid.scale
        )
        shown, boxes = label_bounds(cells, len(outlines))[1:][outlines > 0], stars.boxes(cells.shape)
        boxes[:, ::2], boxes[:, 1::2] = np.minimum(boxes, shown)[:, ::2], np.maximum(boxes, shown)[:, 1::2]
        for cell, inside, box, is_shown in zip(
            np.flatnonzero(outlines) + 1, star_masks(stars, boxes), boxes, shown[:, 1], strict=True
        ):
            top, bottom, left, right = box.tolist()
            flat = cells[top:bottom, left:right]
            own = flat == cell
            if is_shown and (hidden := inside & (flat > 0) & ~own).any():
                masks[int(cell)] = Window(top, left, *flat.shape), own | hidden
        return masks
