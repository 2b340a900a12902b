"""From classes to numbered nuclei, and to the cells around them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from napari_cytoseg.cells.cells import WholeMasks
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.settings.segmentation import ObjectSettings
from napari_cytoseg.core.threads import kernel, once
from napari_cytoseg.core.window import Box, Window
from napari_cytoseg.imaging.labels import label_bounds, renumbered
from napari_cytoseg.segmentation.geodesic import crossing_costs, distance_to, joined_to, nearest_seeds
from napari_cytoseg.segmentation.lobes import BETWEEN_LOBES_RADII, join_lobes
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.pixel_maps import PixelMaps
from napari_cytoseg.segmentation.shapes.fitted import CELLS
from napari_cytoseg.segmentation.shapes.stars import star_mask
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
        return _consecutive(_with_lone(self._found_nuclei.copy(), mask, 1))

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
        return _with_lone(cells, cytoplasm, self.radius**2)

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
        cells = _owned(
            shapes.owners,
            self.grown,
            self._found_nuclei,
            shapes.cells.cell_of,
        )
        if self.settings.keep_lone_cytoplasm:
            cells = _with_lone(cells, stained, self.radius**2)
        elif self.strokes is not None:
            painted = joined_to(self.strokes > BACKGROUND, stained & (cells == 0))
            cells = _with_lone(cells, painted, self.radius**2)
        if (strays := (self.grown == NUCLEUS) & (cells == 0)).any():
            cells = _with_lone(cells, strays, 1)
        present = np.flatnonzero(label_bounds(cells, int(cells.max()))[:, 1])
        return _consecutive(cells), np.where(present <= len(shapes.cells.logits), present, 0)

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
        for cell, center, radii, box, is_shown in zip(
            np.flatnonzero(outlines) + 1, *stars, boxes, shown[:, 1], strict=True
        ):
            top, bottom, left, right = box.tolist()
            flat = cells[top:bottom, left:right]
            own = flat == cell
            if is_shown and (hidden := star_mask(center, radii, box) & (flat > 0) & ~own).any():
                masks[int(cell)] = Window(top, left, *flat.shape), own | hidden
        return masks


@kernel
def _owned(owners: np.ndarray, classes: np.ndarray, nuclei: np.ndarray, cell_of: np.ndarray) -> np.ndarray:
    """No cell hides another's nucleus."""
    cells = np.empty_like(owners)
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            own = cell_of[np.uint32(nuclei[y, x])]
            cells[y, x] = (own if own else owners[y, x]) * (classes[y, x] > BACKGROUND)
    return cells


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


def _with_lone(labels: np.ndarray, mask: np.ndarray, least_area: float) -> np.ndarray:
    """`labels`, in which each large enough part of the mask that has no number now has one."""
    if (lone := mask & (labels == 0)).any():
        count, parts = cv2.connectedComponents(lone.view(np.uint8))
        is_kept = np.bincount(parts[lone], minlength=count) >= least_area
        labels[lone] = ((labels.max() + np.cumsum(is_kept)) * is_kept)[parts[lone]]
    return labels


def _consecutive(labels: np.ndarray) -> np.ndarray:
    is_present = label_bounds(labels, int(labels.max()))[:, 1] > 0
    return labels if is_present[1:].all() else renumbered(labels, np.cumsum(is_present))
