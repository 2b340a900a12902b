"""What the painted nuclei are like as whole objects, and how far from them cytoplasm was painted."""

from collections.abc import Iterable

import cv2
import numpy as np

from napari_cytoseg.classes import CYTOPLASM
from napari_cytoseg.imaging.nucleus_contours import Typical
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.pipeline.pixel_classifier import PixelClassifier
from napari_cytoseg.pipeline.refinement import LONGEST_REACH, candidate_nuclei
from napari_cytoseg.progress import report


def calibrate(
    classifier: PixelClassifier, fields: Iterable[tuple[Field, np.ndarray]]
) -> tuple[Typical, float]:
    """The typical nucleus and the reach, from fields with their strokes."""
    nuclei, distances = [], []
    for field, strokes in fields:
        report("Measuring the painted nuclei")
        found, _ = candidate_nuclei(field, classifier.odds(field), strokes, Typical())
        nuclei.append(found.painted)
        if len(found.painted) and (cytoplasm := strokes == CYTOPLASM).any():
            elsewhere = ~np.concatenate([[False], found.is_painted | (found.likeness > 2)]).take(found.labels)
            distance = cv2.distanceTransform(elsewhere.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
            distances.append(distance[cytoplasm] / field.grid.radius)
    rows = np.concatenate(nuclei)
    typical = Typical(*np.median(rows, axis=0).tolist()) if len(rows) else Typical()
    if CYTOPLASM not in classifier.classes:
        return typical, 1.0
    farthest = np.quantile(np.concatenate(distances), 0.9) if distances else LONGEST_REACH
    return typical, float(min(np.ceil(2.0 + 2.0 * farthest), LONGEST_REACH))
