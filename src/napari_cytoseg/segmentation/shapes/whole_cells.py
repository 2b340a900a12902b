"""From the classifier's odds for single pixels to whole nuclei, and to the cells around them."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings.segmentation import SegmentationSettings
from napari_cytoseg.core.threads import side_by_side
from napari_cytoseg.imaging.labels import looked_up, on_labels
from napari_cytoseg.segmentation.geodesic import distance_to, joined_to
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.pixel_classifier import PixelClassifier
from napari_cytoseg.segmentation.shapes.cell_outlines import SURE, CellShapes, guess_cells, look, mend_cells
from napari_cytoseg.segmentation.shapes.evidence import Pyramid
from napari_cytoseg.segmentation.shapes.fitted import CELLS, NUCLEI
from napari_cytoseg.segmentation.shapes.polar import Scene
from napari_cytoseg.segmentation.shapes.prior import ShapePrior
from napari_cytoseg.segmentation.shapes.shape_maps import ShapeMaps, candidates_of, shape_maps
from napari_cytoseg.segmentation.shapes.stars import paint_stars
from napari_cytoseg.segmentation.working_image import WorkingImage

MARGIN = 1.35
"""The watershed may move a cell's border out to this many times its outline."""
# In radii of the cell. The watershed sees to a stroke that is less far on the wrong side of an outline.
_CONTRADICTION = 0.1


class Shapes(NamedTuple):
    logits: Logits
    by_pixel: np.ndarray
    candidates: np.ndarray
    margins: np.ndarray
    """The log-odds that each candidate, from 1, is a nucleus."""
    scene: Scene
    """Its nuclei are the likely candidates, of which some may belong to no cell."""
    cells: CellShapes | None = None
    """None unless all three classes were painted."""
    owners: np.ndarray | None = None
    """The cell that each pixel would belong to if it were stained."""


def _hints(strokes: np.ndarray, distances: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For each stroke that a cell's outline contradicts, the point of it that is most wrong."""
    places = np.flatnonzero(strokes)
    classes, distance, owner = (plane.ravel()[places] for plane in (strokes, distances, owners))
    signs = np.where(classes == BACKGROUND, -1, 1)
    wrong = np.flatnonzero((signs * (distance - 1) > _CONTRADICTION) & (owner > 0))
    wrong = wrong[np.argsort(-(signs * (distance - 1))[wrong], kind="stable")]
    which = cv2.connectedComponents((strokes > 0).view(np.uint8))[1].ravel()[places]
    worst = wrong[np.unique(np.stack([owner, which])[:, wrong], axis=1, return_index=True)[1]]
    y, x = np.divmod(places[worst], strokes.shape[1])
    return np.column_stack([owner[worst] - 1, x, y, signs[worst]])


def _outlined(
    scene: Scene, is_painted: np.ndarray, strokes: np.ndarray | None, reach: float, join: bool
) -> tuple[CellShapes, np.ndarray, np.ndarray]:
    """The cells, and what `paint_stars` makes of them."""
    cells = CellShapes.first_guess(scene.nuclei, reach)
    cells.logits[is_painted] = SURE
    cells = mend_cells(scene, guess_cells(scene, cells, reach, join), reach, join)
    painted = paint_stars(cells.stars, scene.nuclei.shape, MARGIN)
    if strokes is not None and len(hints := _hints(strokes, *painted)):
        cells = look(scene, cells, "close", np.unique(hints[:, 0]).astype(int), reach, hints)[0]
        painted = paint_stars(cells.stars, scene.nuclei.shape, MARGIN)
    return cells, *painted


def _cytoplasm_logits(
    distances: np.ndarray, maps: ShapeMaps, strokes: np.ndarray | None, reach: float
) -> np.ndarray:
    """An outline decides where nothing is to be seen, and gives way to a rim of the stain beside it."""
    pixels, weight = maps.cytoplasm, CELLS.outline_weight
    logits = np.maximum(distances, np.float32(CELLS.core))
    cv2.addWeighted(logits, -weight, maps.rims, CELLS.rim_weight, weight + CELLS.leaning, logits)
    # A stroke on cytoplasm that no outline takes in says that this cell counts, though it has no nucleus.
    if strokes is not None and (lone := (strokes == CYTOPLASM) & (distances >= MARGIN)).any():
        cell = joined_to(lone, (distances > 1) & (pixels > 0) & (distance_to(lone) <= reach / 2))
        logits[cell] = np.maximum(logits, pixels)[cell]
    return logits


def cell_reach(reach: float, radius: float) -> float:
    """The furthest that an outline lies from its centre, in pixels of a working grid of this `radius`."""
    return (reach + 1) * radius


def find_shapes(
    working: WorkingImage,
    classifier: PixelClassifier,
    prior: ShapePrior,
    strokes: np.ndarray | None,
    s: SegmentationSettings,
) -> Shapes:
    """For a classifier that knows nuclei. `strokes` are on the working grid."""
    radius, reach = prior.nucleus_radius(working.grid.radius), cell_reach(prior.reach, working.grid.radius)
    key = "shape maps", working.key, working.grid, classifier.key, radius, fingerprint(strokes)
    maps = working.cache.get(key, lambda: shape_maps(working, classifier, strokes, radius))
    candidates, pyramid = side_by_side(
        lambda: candidates_of(maps, strokes, radius, s.split_nuclei), lambda: Pyramid.of(maps.codes)
    )
    found, nucleus = candidates
    of_small = np.clip(prior.nucleus_score - NUCLEI.score_margin, *NUCLEI.least_score)
    # Large nuclei matter most, so clear painted ones never raise the bar for them.
    areas = found.areas / (np.pi * radius**2)
    least = np.interp(areas, NUCLEI.small_to_large, (of_small, NUCLEI.least_score[0])) + s.nucleus_strictness
    margins = np.where(found.is_painted, np.inf, found.scores - least)
    kept = margins > 0
    scene = Scene(pyramid, on_labels((np.cumsum(kept) * kept).astype(np.int32), found.labels), radius)
    cytoplasm, cells, owners = maps.cytoplasm, None, None
    if len(classifier.classes) == len(CLASS_NAMES):
        report("Outlining cells", 0.6)
        cells, distances, owners = _outlined(scene, found.is_painted[kept], strokes, reach, s.join_lobes)
        margins[np.flatnonzero(kept)[cells.cell_of[1:] == 0]] = CELLS.least_odds
        outlined = _cytoplasm_logits(distances, maps, strokes, reach)
        cytoplasm = np.maximum(outlined, cytoplasm) if s.keep_lone_cytoplasm else outlined
    # What is no nucleus is as unlikely as its candidate.
    most = np.r_[np.inf, np.where(margins > 0, np.inf, (margins - 1).clip(-SURE))].astype(np.float32)
    nucleus = np.minimum(nucleus, limits := looked_up(most, found.labels), out=limits)
    return Shapes(Logits(nucleus, cytoplasm), maps.by_pixel, found.labels, margins, scene, cells, owners)
