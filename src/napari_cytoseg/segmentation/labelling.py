"""From classes to numbered nuclei, and to the cells around them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.settings.segmentation import ObjectSettings
from napari_cytoseg.core.threads import once
from napari_cytoseg.core.window import Box
from napari_cytoseg.segmentation.geodesic import distance_to, joined_to, nearest_seeds
from napari_cytoseg.segmentation.pixel_maps import PixelMaps
from napari_cytoseg.segmentation.shapes.lobes import BETWEEN_LOBES_RADII, join_lobes
from napari_cytoseg.segmentation.splitting import split_nuclei
from napari_cytoseg.segmentation.tiled import in_tiles

# A path from a nucleus may wind.
_LONGEST_PATH_REACHES = 1.5


@dataclass(frozen=True)
class Labelling:
    """Everything is on the working grid, and is worked out when first asked for."""

    maps: PixelMaps
    radius: float
    strokes: np.ndarray | None
    reach: float
    """How far cytoplasm may lie from its nucleus, in radii."""
    settings: ObjectSettings

    @property
    def grown(self) -> np.ndarray:
        return self.maps.classes

    def _reached_from(self, anchors: np.ndarray) -> Sequence[np.ndarray]:
        """The stained pixels that are joined to an anchor and within its reach, and those beside one."""

        def in_window(window: Box) -> list[np.ndarray]:
            distance = distance_to(anchors[window])
            near = (self.grown[window] > BACKGROUND) & (distance <= self.reach * self.radius)
            return [near, distance <= BETWEEN_LOBES_RADII * self.radius]

        near, beside = in_tiles(in_window, anchors.shape, self.reach * self.radius)
        return joined_to(anchors, near), beside

    @once
    def _around_nuclei(self) -> Sequence[np.ndarray]:
        return self._reached_from(self.grown == NUCLEUS)

    @once
    def classes(self) -> np.ndarray:
        if self.settings.keep_lone_cytoplasm or not (self.grown == CYTOPLASM).any():
            return self.grown
        kept = self._around_nuclei[0]
        if self.strokes is not None and (painted := (self.strokes == CYTOPLASM) & ~kept).any():
            kept = kept | self._reached_from(painted)[0]
        return np.maximum(self.grown * kept, np.uint8(BACKGROUND))

    @once
    def nuclei(self) -> np.ndarray:
        return split_nuclei(self.grown == NUCLEUS, self.radius, self.settings.split_nuclei)

    @once
    def cells(self) -> np.ndarray:
        """Each nucleus takes the cytoplasm that it reaches first, and edges slow it."""
        cytoplasm = self.classes == CYTOPLASM
        if not cytoplasm.any():
            return self.nuclei
        nuclei, (owned, beside_nuclei), costs = self.nuclei, self._around_nuclei, self.maps.costs
        (cells,) = in_tiles(
            lambda window: [nearest_seeds(nuclei[window], costs[window] * owned[window])],
            costs.shape,
            _LONGEST_PATH_REACHES * self.reach * self.radius,
        )
        if self.settings.join_lobes:
            cells = join_lobes(cells, nuclei, beside_nuclei, self.radius)
        if (lone := cytoplasm & (cells == 0)).any():
            count, parts = cv2.connectedComponents(lone.view(np.uint8))
            is_cell = np.bincount(parts[lone], minlength=count) >= self.radius**2
            cells[lone] = ((cells.max() + np.cumsum(is_cell)) * is_cell)[parts[lone]]
        return cells
