"""What the painted nuclei are like as whole objects, and how far from them cytoplasm was painted."""

from collections.abc import Iterable

import numpy as np

from napari_cytoseg.core.classes import CYTOPLASM
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.threads import in_parallel
from napari_cytoseg.imaging.labels import on_labels
from napari_cytoseg.imaging.scaling import shrink_strokes
from napari_cytoseg.segmentation.geodesic import distance_to
from napari_cytoseg.segmentation.pixel_classifier import PixelClassifier
from napari_cytoseg.segmentation.shapes.nucleus_contours import Typical
from napari_cytoseg.segmentation.shapes.refinement import LONGEST_REACH, ShapePrior
from napari_cytoseg.segmentation.shapes.whole_nuclei import candidate_nuclei
from napari_cytoseg.segmentation.working_image import WorkingImage

_SURE_LIKENESS = 2
_STEP = "Measuring the painted nuclei"


def _painted_nuclei(
    classifier: PixelClassifier, working: WorkingImage, painted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A row like `Typical` for each, and the radii from a nucleus to each painted pixel of cytoplasm."""
    strokes = shrink_strokes(painted, working.grid.factor)
    found, _ = candidate_nuclei(working, classifier.pixel_logits(working), strokes, Typical())
    if not (found.is_painted.any() and (cytoplasm := strokes == CYTOPLASM).any()):
        return found.painted, np.empty(0)
    sure = on_labels(found.likeness > _SURE_LIKENESS, found.labels)
    return found.painted, distance_to(sure)[cytoplasm] / working.grid.radius


def calibrate(classifier: PixelClassifier, fields: Iterable[tuple[WorkingImage, np.ndarray]]) -> ShapePrior:
    """From fields with their strokes."""
    report(_STEP)
    found = in_parallel(
        lambda training_image: _painted_nuclei(classifier, training_image[0].part(), training_image[1]),
        fields,
        _STEP,
    )
    rows, distances = map(np.concatenate, zip(*found, strict=True))
    typical = Typical(*np.median(rows, axis=0).tolist()) if len(rows) else Typical()
    if CYTOPLASM not in classifier.classes:
        return ShapePrior(typical, reach=1.0)
    # Strokes seldom go to a cell's rim, and other cells are larger.
    reach = 2 + 2 * np.quantile(distances, 0.9) if len(distances) else LONGEST_REACH
    return ShapePrior(typical, float(min(np.ceil(reach), LONGEST_REACH)))
