"""Measuring the painted nuclei as whole objects, and how far from them cytoplasm was painted."""

from collections.abc import Iterable

import numpy as np

from napari_cytoseg.core.classes import CYTOPLASM, NUCLEUS
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.threads import in_parallel
from napari_cytoseg.imaging.labels import on_labels
from napari_cytoseg.imaging.scaling import shrink_strokes
from napari_cytoseg.segmentation.geodesic import distance_to
from napari_cytoseg.segmentation.pixel_classifier import PixelClassifier
from napari_cytoseg.segmentation.shapes.fitted import NUCLEI
from napari_cytoseg.segmentation.shapes.prior import LONGEST_REACH, ShapePrior
from napari_cytoseg.segmentation.shapes.whole_cells import candidates_of, shape_maps
from napari_cytoseg.segmentation.working_image import WorkingImage

_STEP = "Measuring the painted nuclei"
# Areas move in steps, so that most strokes leave the network's input as it was.
_STEPS_AN_OCTAVE = 2


def _painted_nuclei(
    classifier: PixelClassifier, working: WorkingImage, painted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The area and the score of each, and the distance from a nucleus to each painted pixel of cytoplasm."""
    strokes, radius = shrink_strokes(painted, working.grid.factor), working.grid.radius
    # With no help from the strokes, since other images will have none.
    found, _ = candidates_of(shape_maps(working, classifier, None, radius), None, radius, 0.5)
    own = np.setdiff1d(found.labels[strokes == NUCLEUS], 0) - 1
    own = own[np.isfinite(found.scores[own])]
    distances = np.empty(0)
    if len(own) and (cytoplasm := strokes == CYTOPLASM).any():
        sure = found.scores >= min(np.median(found.scores[own]), NUCLEI.least_score[0])
        distances = distance_to(on_labels(sure, found.labels))[cytoplasm]
    return found.areas[own] / radius**2, found.peaks[own], distances / radius


def calibrate(classifier: PixelClassifier, fields: Iterable[tuple[WorkingImage, np.ndarray]]) -> ShapePrior:
    """From fields with their strokes."""
    report(_STEP)
    found = in_parallel(
        lambda field: _painted_nuclei(classifier, field[0].scratch(), field[1]), fields, _STEP
    )
    areas, scores, distances = map(np.concatenate, zip(*found, strict=True))
    prior = ShapePrior()
    if len(areas):
        area = 2 ** (np.rint(_STEPS_AN_OCTAVE * np.log2(np.median(areas))) / _STEPS_AN_OCTAVE)
        prior = ShapePrior(float(area), float(np.median(scores)))
    if CYTOPLASM not in classifier.classes:
        return prior._replace(reach=1.0)
    # Strokes seldom go to a cell's rim, and other cells are larger.
    reach = 2 + 2 * np.quantile(distances, 0.9) if len(distances) else LONGEST_REACH
    return prior._replace(reach=float(min(np.ceil(reach), LONGEST_REACH)))
