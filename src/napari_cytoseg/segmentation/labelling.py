"""From classes to numbered nuclei, and to the cells around them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_cytoseg.cells.cells import WholeMasks
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.settings.segmentation import ObjectSettings
from napari_cytoseg.core.threads import once
from napari_cytoseg.core.window import Box
from napari_cytoseg.imaging.labels import label_bounds, renumbered
from napari_cytoseg.segmentation.geodesic import crossing_costs, distance_to, joined_to, nearest_seeds
from napari_cytoseg.segmentation.lobes import BETWEEN_LOBES_RADII, join_lobes
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.pixel_maps import PixelMaps
from napari_cytoseg.segmentation.splitting import split_nuclei
from napari_cytoseg.segmentation.tiled import in_tiles
from napari_cytoseg.segmentation.working_image import WorkingImage

# A path from a nucleus may wind.
_LONGEST_PATH_REACHES = 1.5
# An edge's cost is squared, so that a membrane counts for more than any amount of grain.
_FLAT_COST, _EDGE_COST = 2, 20


@dataclass(frozen=True)
class Labelling:
    """Cells by the paths from their nuclei, for when no network has outlined them.

    Everything is on the working grid, and is worked out when first asked for.
    """

    maps: PixelMaps
    working: WorkingImage
    strokes: np.ndarray | None
    reach: float
    """How far cytoplasm may lie from its nucleus, in radii."""
    settings: ObjectSettings

    @property
    def radius(self) -> float:
        return self.working.grid.radius

    @once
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
    def _found_nuclei(self) -> np.ndarray:
        """The network's numbers, on the pixels that the watershed gave to nuclei."""
        assert self.maps.shapes is not None
        return _spread(self.maps.shapes.scene.nuclei, self.maps.classes == NUCLEUS)

    @once
    def nuclei(self) -> np.ndarray:
        mask = self.grown == NUCLEUS
        if self.maps.shapes is None:
            return split_nuclei(mask, self.radius, self.settings.split_nuclei)
        return without_gaps(with_lone(self._found_nuclei.copy(), mask, 1))[0]

    @once
    def cells(self) -> np.ndarray:
        """Each nucleus takes the cytoplasm that it reaches first, and edges slow it."""
        cytoplasm = self.classes == CYTOPLASM
        if not cytoplasm.any():
            return self.nuclei
        nuclei, (owned, beside_nuclei) = self.nuclei, self._around_nuclei

        def in_window(window: Box) -> list[np.ndarray]:
            edges = self.working.scratch().part(window).edges
            costs = crossing_costs(edges, _FLAT_COST, 0.0, (_EDGE_COST * self.radius) ** 2)
            return [nearest_seeds(nuclei[window], costs * owned[window])]

        (cells,) = in_tiles(in_window, nuclei.shape, _LONGEST_PATH_REACHES * self.reach * self.radius)
        if self.settings.join_lobes:
            cells = join_lobes(cells, nuclei, beside_nuclei, self.radius)
        return with_lone(cells, cytoplasm, self.radius**2)

    @property
    def outlined(self) -> np.ndarray:
        """For each cell from 1, whether a network outlined it."""
        return np.zeros(self.cells.max(), bool)

    @property
    def confidence(self) -> np.ndarray:
        """For each cell, the mean probability of its pixels' classes. Its two parts weigh the same."""
        places = np.flatnonzero(self.cells)
        chances = Logits(*(plane.ravel()[None, places] for plane in self.maps.logits)).probabilities()[0]
        is_nucleus = self.classes.ravel()[places] == NUCLEUS
        parts, count = 2 * (self.cells.ravel()[places] - 1) + is_nucleus, 2 * int(self.cells.max())
        sure = np.bincount(parts, np.where(is_nucleus, chances[:, 2], chances[:, 1]), count).reshape(-1, 2)
        areas = np.bincount(parts, minlength=count).reshape(-1, 2)
        return (sure / np.maximum(areas, 1)).sum(axis=1) / np.maximum((areas > 0).sum(axis=1), 1)

    def whole_masks(self, cells: np.ndarray) -> WholeMasks:
        """Of the cells that `cells`, which are at full size, do not show whole. These cells never overlap."""
        return {}


def _spread(labels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The labels within a mask, spread over the rest of its parts. Those pixels are few."""
    spread = labels * mask
    y, x = np.divmod(np.flatnonzero(mask & (labels == 0)), mask.shape[1])
    down, right = np.indices((3, 3)).reshape(2, -1, 1) - 1
    while len(y):
        near = spread[(y + down).clip(0, len(mask) - 1), (x + right).clip(0, mask.shape[1] - 1)].max(axis=0)
        if not near.any():
            break
        spread[y, x] = near
        y, x = y[near == 0], x[near == 0]
    return spread


def with_lone(labels: np.ndarray, mask: np.ndarray, least_area: float) -> np.ndarray:
    """`labels`, in which each large enough part of the mask that has no number now has one."""
    if (lone := mask & (labels == 0)).any():
        count, parts = cv2.connectedComponents(lone.view(np.uint8))
        is_kept = np.bincount(parts[lone], minlength=count) >= least_area
        labels[lone] = ((labels.max() + np.cumsum(is_kept)) * is_kept)[parts[lone]]
    return labels


def without_gaps(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels numbered 1, 2, 3… in their order, and the old number of each."""
    is_present = label_bounds(labels, int(labels.max()))[:, 1] > 0
    numbered = labels if is_present[1:].all() else renumbered(labels, np.cumsum(is_present))
    return numbered, np.flatnonzero(is_present)
