"""From the classifier's odds for single pixels to whole nuclei, and to the cells around them."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings.segmentation import SegmentationSettings
from napari_cytoseg.core.threads import kernel
from napari_cytoseg.core.window import Box
from napari_cytoseg.imaging.labels import looked_up, on_labels
from napari_cytoseg.segmentation.geodesic import distance_to, joined_to
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.pixel_classifier import PixelClassifier
from napari_cytoseg.segmentation.shapes.cell_outlines import SURE, CellShapes, guess_cells, look, mend_cells
from napari_cytoseg.segmentation.shapes.evidence import Pyramid, evidence_of
from napari_cytoseg.segmentation.shapes.fitted import CELLS, NUCLEI
from napari_cytoseg.segmentation.shapes.nuclei import Candidates, find_candidates, nucleus_logits, sight
from napari_cytoseg.segmentation.shapes.polar import Scene
from napari_cytoseg.segmentation.shapes.prior import ShapePrior
from napari_cytoseg.segmentation.shapes.stars import paint_stars
from napari_cytoseg.segmentation.tiled import in_tiles, painted_in
from napari_cytoseg.segmentation.working_image import WorkingImage

MARGIN = 1.35
"""The watershed may move a cell's border out to this many times its outline."""
CONTEXT_RADII = 3
# In radii of the cell. The watershed sees to a stroke that is less far on the wrong side of an outline.
_CONTRADICTION = 0.1


class ShapeMaps(NamedTuple):
    """Planes on the working grid that depend on no cell, and so can be made on tiles."""

    pyramid: Pyramid
    by_network: np.ndarray
    logits: Logits
    """Of nuclei by network, classifier and strokes together, and of cytoplasm by the last two."""
    by_pixel: np.ndarray
    """The classes that the classifier alone gave."""
    pull: np.ndarray | None
    """Of the strokes, towards being a nucleus."""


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


@kernel
def _weighed(
    first: np.ndarray,
    scale: float,
    offset: float,
    most: float,
    pixels: np.ndarray,
    weight: float,
    strongest: float,
) -> np.ndarray:
    """Log-odds that are linear in `first`, up to `most`, and those of the `pixels`, within ± `strongest`."""
    out = np.empty(len(first), np.float32)
    for i in range(len(out)):
        out[i] = min(scale * first[i] + offset, most) + weight * min(max(pixels[i], -strongest), strongest)
    return out


def _combined(
    first: np.ndarray, line: tuple[float, float, float], pixels: np.ndarray, weight: float, strongest: float
) -> np.ndarray:
    numbers = np.array([*line, weight, strongest], np.float32)
    return _weighed(first.ravel(), *numbers[:3], pixels.ravel(), *numbers[3:]).reshape(first.shape)


def _planes(
    working: WorkingImage, classifier: PixelClassifier, strokes: np.ndarray | None, radius: float
) -> list[np.ndarray]:
    """The planes of `ShapeMaps` for one tile."""
    pixel_logits = classifier.pixel_logits(working)
    codes, cytoplasm, pull = evidence_of(working, pixel_logits, strokes)
    report("Outlining nuclei", 0.4)
    by_network, by_pixel = nucleus_logits(codes, radius), pixel_logits.blended
    line = 1, NUCLEI.leaning, np.inf
    logits = _combined(by_network, line, by_pixel.nucleus, NUCLEI.pixel_weight, NUCLEI.strongest_pixel)
    return [by_network, logits, cytoplasm, by_pixel.classes(), *codes, *([] if pull is None else [pull])]


def shape_maps(
    working: WorkingImage, classifier: PixelClassifier, strokes: np.ndarray | None, radius: float
) -> ShapeMaps:
    """`radius` is that of a usual nucleus."""

    def in_window(window: Box) -> list[np.ndarray]:
        painted = painted_in(strokes, window)
        planes = _planes(working.part(window), classifier, painted, radius)
        return [*planes, np.zeros_like(planes[0])] if painted is None and strokes is not None else planes

    halo = max(CONTEXT_RADII * working.grid.radius, sight(radius))
    by_network, nucleus, cytoplasm, by_pixel, *codes = in_tiles(in_window, working.shape, halo, "Segmenting")
    pull = None if strokes is None else codes.pop()
    return ShapeMaps(Pyramid.of(codes), by_network, Logits(nucleus, cytoplasm), by_pixel, pull)


def candidates_of(
    maps: ShapeMaps, strokes: np.ndarray | None, radius: float, eagerness: float
) -> tuple[Candidates, np.ndarray]:
    """The candidate nuclei, and the log-odds of their pixels."""
    logits = outlined = maps.logits.nucleus
    if maps.pull is not None:
        # A stroke of another class counts against a candidate as a whole, or it would leave a crescent.
        logits = logits + np.float32(NUCLEI.stroke_weight) * maps.pull
        outlined = np.maximum(logits, outlined)
        outlined[strokes == NUCLEUS] = 1
    return find_candidates(outlined, maps.by_network, radius, eagerness, strokes, maps.pull), logits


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
    distances: np.ndarray, pixels: np.ndarray, strokes: np.ndarray | None, reach: float
) -> np.ndarray:
    line = -CELLS.outline_weight, CELLS.outline_weight + CELLS.leaning, CELLS.strongest_outline
    logits = _combined(distances, line, pixels, CELLS.pixel_weight, CELLS.strongest_pixel)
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
    found, nucleus = candidates_of(maps, strokes, radius, s.split_nuclei)
    least = np.clip(prior.nucleus_score - NUCLEI.score_margin, *NUCLEI.least_score) + s.nucleus_strictness
    margins = np.where(found.is_painted, np.inf, found.scores - least)
    kept = margins > 0
    scene = Scene(maps.pyramid, on_labels((np.cumsum(kept) * kept).astype(np.int32), found.labels), radius)
    cytoplasm, cells, owners = maps.logits.cytoplasm, None, None
    if len(classifier.classes) == len(CLASS_NAMES):
        report("Outlining cells", 0.6)
        cells, distances, owners = _outlined(scene, found.is_painted[kept], strokes, reach, s.join_lobes)
        margins[np.flatnonzero(kept)[cells.cell_of[1:] == 0]] = CELLS.least_odds
        outlined = _cytoplasm_logits(distances, cytoplasm, strokes, reach)
        cytoplasm = np.maximum(outlined, cytoplasm) if s.keep_lone_cytoplasm else outlined
    # What is no nucleus is as unlikely as its candidate.
    nucleus = np.minimum(
        nucleus,
        looked_up(
            np.r_[np.inf, np.where(margins > 0, np.inf, (margins - 1).clip(-SURE))].astype(np.float32),
            found.labels,
        ),
    )
    return Shapes(Logits(nucleus, cytoplasm), maps.by_pixel, found.labels, margins, scene, cells, owners)
