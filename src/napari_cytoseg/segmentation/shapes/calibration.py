"""Measuring the painted nuclei as whole objects, and how far from them cytoplasm was painted."""

from collections.abc import Iterable
from typing import NamedTuple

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
from napari_cytoseg.segmentation.shapes.shape_maps import candidates_of, shape_maps
from napari_cytoseg.segmentation.working_image import WorkingImage

_STEP = "Measuring the painted nuclei"
# Areas move in steps, so that most strokes leave the network's input as it was.
_STEPS_AN_OCTAVE = 4


class _Found(NamedTuple):
    """The nuclei of one painted field. Lengths are in radii of its working grid."""

    labels: np.ndarray
    areas: np.ndarray
    peaks: np.ndarray
    is_painted: np.ndarray
    cytoplasm: np.ndarray
    """Where it was painted."""
    radius: float

    def distances(self, least_area: float) -> np.ndarray:
        """From each painted pixel of cytoplasm to the nearest nucleus that is this large."""
        counted = (self.areas >= least_area) & (self.peaks > NUCLEI.least_score[0])
        if not (counted.any() and self.cytoplasm.any()):
            return np.empty(0)
        return distance_to(on_labels(counted, self.labels))[self.cytoplasm] / self.radius


def _find(classifier: PixelClassifier, working: WorkingImage, painted: np.ndarray) -> _Found:
    strokes, radius = shrink_strokes(painted, working.grid.factor), working.grid.radius
    # With no help from the strokes, since other images will have none.
    found, _ = candidates_of(shape_maps(working, classifier, None, radius), None, radius, 0.5)
    is_painted = np.bincount(found.labels[strokes == NUCLEUS], minlength=len(found.areas) + 1)[1:] > 0
    is_painted &= np.isfinite(found.scores)
    return _Found(
        found.labels, found.areas / radius**2, found.peaks, is_painted, strokes == CYTOPLASM, radius
    )


def _usual_area(painted: np.ndarray, sure: np.ndarray) -> float:
    """Strokes favour large nuclei, and a count of all favours lobes and leukocytes, so it lies between."""
    of_all = np.quantile(sure, 0.5, weights=np.sqrt(sure), method="inverted_cdf")
    octaves = np.log2(np.median(painted) * of_all) / 2
    return float(2 ** (np.rint(_STEPS_AN_OCTAVE * octaves) / _STEPS_AN_OCTAVE))


def calibrate(classifier: PixelClassifier, fields: Iterable[tuple[WorkingImage, np.ndarray]]) -> ShapePrior:
    """From fields with their strokes."""
    report(_STEP)
    found = in_parallel(lambda field: _find(classifier, field[0].scratch(), field[1]), fields, _STEP)
    areas, peaks, is_painted = map(np.concatenate, zip(*(field[1:4] for field in found), strict=True))
    prior = ShapePrior()
    if is_painted.any():
        sure = is_painted | (peaks > NUCLEI.least_score[1])
        prior = ShapePrior(_usual_area(areas[is_painted], areas[sure]), float(np.median(peaks[is_painted])))
    if CYTOPLASM not in classifier.classes:
        return prior._replace(reach=1.0)
    # A leukocyte on a large cell says nothing of how far that cell reaches.
    distances = np.concatenate([field.distances(prior.nucleus_area / 2) for field in found])
    # Strokes seldom go to a cell's rim, and other cells are larger.
    reach = 1.5 + 2.5 * np.quantile(distances, 0.9) if len(distances) else LONGEST_REACH
    return prior._replace(reach=float(min(np.ceil(reach), LONGEST_REACH)))
