"""What the painted nuclei are like as whole objects, and how far from them cytoplasm was painted."""

from collections.abc import Iterable

import numpy as np

from napari_cytoseg.classes import CYTOPLASM
from napari_cytoseg.imaging.geodesic import distance_to
from napari_cytoseg.imaging.labels import on_labels
from napari_cytoseg.imaging.nucleus_contours import Typical
from napari_cytoseg.imaging.scaling import shrink_strokes
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.pipeline.pixel_classifier import PixelClassifier
from napari_cytoseg.pipeline.refinement import LONGEST_REACH, Habits
from napari_cytoseg.pipeline.whole_nuclei import candidate_nuclei
from napari_cytoseg.progress import report

_SURE_LIKENESS = 2


def calibrate(classifier: PixelClassifier, fields: Iterable[tuple[Field, np.ndarray]]) -> Habits:
    """From fields with their strokes."""
    nuclei, distances = [], []
    for field, painted in fields:
        strokes = shrink_strokes(painted, field.grid.factor)
        report("Measuring the painted nuclei")
        found, _ = candidate_nuclei(field, classifier.opinions(field), strokes, Typical())
        nuclei.append(found.painted)
        if found.is_painted.any() and (cytoplasm := strokes == CYTOPLASM).any():
            sure = on_labels(found.likeness > _SURE_LIKENESS, found.labels)
            distances.append(distance_to(sure)[cytoplasm] / field.grid.radius)
    rows = np.concatenate(nuclei)
    typical = Typical(*np.median(rows, axis=0).tolist()) if len(rows) else Typical()
    if CYTOPLASM not in classifier.classes:
        return Habits(typical, reach=1.0)
    # Strokes seldom go to a cell's rim, and other cells are larger.
    reach = 2 + 2 * np.quantile(np.concatenate(distances), 0.9) if distances else LONGEST_REACH
    return Habits(typical, float(min(np.ceil(reach), LONGEST_REACH)))
