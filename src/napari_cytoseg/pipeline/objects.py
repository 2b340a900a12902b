"""From classes to numbered nuclei, and to the cells around them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from napari_cytoseg.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.imaging.geodesic import distance_to, joined_to, nearest_seeds
from napari_cytoseg.imaging.lobes import join_lobes
from napari_cytoseg.imaging.splitting import split_nuclei
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.settings.segmentation import ObjectSettings

# An edge's cost is squared, so that a membrane counts for more than any amount of grain.
_FLAT_COST, _EDGE_COST = 2, 20


@dataclass(frozen=True)
class Objects:
    """Everything is on the working grid, and is worked out when first asked for."""

    field: Field
    grown: np.ndarray
    """The classes that the watershed gave."""
    strokes: np.ndarray | None
    reach: float
    """How far cytoplasm may lie from its nucleus, in radii."""
    settings: ObjectSettings

    @cached_property
    def _to_nucleus(self) -> np.ndarray:
        return distance_to(self.grown == NUCLEUS)

    def _joined_to(self, anchors: np.ndarray, distance: np.ndarray) -> np.ndarray:
        near = (self.grown > BACKGROUND) & (distance <= self.reach * self.field.grid.radius)
        return joined_to(anchors, near)

    @cached_property
    def _owned(self) -> np.ndarray:
        """Nuclei, and the cytoplasm that is joined to one and within its reach."""
        return self._joined_to(self.grown == NUCLEUS, self._to_nucleus)

    @cached_property
    def classes(self) -> np.ndarray:
        if self.settings.keep_lone_cytoplasm or not (self.grown == CYTOPLASM).any():
            return self.grown
        kept = self._owned
        if self.strokes is not None and (painted := (self.strokes == CYTOPLASM) & ~kept).any():
            kept = kept | self._joined_to(painted, distance_to(painted))
        return np.maximum(self.grown * kept, np.uint8(BACKGROUND))

    @cached_property
    def nuclei(self) -> np.ndarray:
        return split_nuclei(self.grown == NUCLEUS, self.field.grid.radius, self.settings.split_nuclei)

    @cached_property
    def cells(self) -> np.ndarray:
        """Each nucleus takes the cytoplasm that it reaches first, and edges slow it."""
        if not (self.classes == CYTOPLASM).any():
            return self.nuclei
        radius = self.field.grid.radius
        costs = (
            (_FLAT_COST + (np.float32(_EDGE_COST * radius) * self.field.edges) ** 2)
            .clip(max=255)
            .astype(np.uint8)
        )
        cells = nearest_seeds(self.nuclei, costs * self._owned, 1e8)[0]
        if self.settings.join_lobes:
            cells = join_lobes(cells, self.nuclei, self._to_nucleus, radius)
        lone = (self.classes == CYTOPLASM) & (cells == 0)
        if lone.any():
            _, parts, facts, _ = cv2.connectedComponentsWithStats(lone.view(np.uint8))
            is_cell = facts[:, cv2.CC_STAT_AREA] >= radius**2
            is_cell[0] = False
            cells = cells + ((cells.max() + np.cumsum(is_cell)) * is_cell).astype(np.int32).take(parts)
        return cells
