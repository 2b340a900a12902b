"""From the odds of single pixels to whole nuclei: choose contours, judge them, and trace their membranes."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.core.classes import NUCLEUS
from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.labels import label_means, label_moments, looked_up, on_labels
from napari_cytoseg.imaging.planes import mixed
from napari_cytoseg.imaging.scaling import blur
from napari_cytoseg.segmentation.context import wide_mean
from napari_cytoseg.segmentation.pixel_classifier import PixelLogits
from napari_cytoseg.segmentation.shapes.membranes import insideness, trace_membranes
from napari_cytoseg.segmentation.shapes.nucleus_contours import Candidates, Typical, find_candidates
from napari_cytoseg.segmentation.splitting import split_nuclei
from napari_cytoseg.segmentation.stroke_pull import stroke_pull
from napari_cytoseg.segmentation.working_image import WorkingImage

# Colour leads the relief, since its level lines follow real borders. Darkness keeps the relief sloping where
# the classifier is sure or has seen nothing like it.
_RELIEF_OF_COLOR, _RELIEF_OF_LOGITS, _RELIEF_OF_DARKNESS = 0.823, 1.077, 6.4
_SURROUNDINGS_RADII = 1.5
_STROKE_WEIGHT = 2
# Candidates this unlikely are not worth tracing.
_HOPELESS = -3
_LARGEST_HOLE_SQUARED_RADII = 0.5
_CLEAR_SHARE_OF_EDGE, _USUAL_CLARITY, _CLARITY_WEIGHT = 0.6, 0.3, 3
# The contour keeps lobes and notches, and the membrane completes and smooths. Each has half the say.
_OUTLINE_WEIGHT, _PIXEL_WEIGHT, _STRONGEST_PIXEL, _LEANING = np.array([1.5, 0.32, 4, 0.3], np.float32)
_CONTOUR_BLUR_RADII = 0.08


class WholeNuclei(NamedTuple):
    logits: np.ndarray
    labels: np.ndarray
    doubts: np.ndarray
    """On each candidate, the chance that keeping or dropping it was wrong."""


def candidate_nuclei(
    working: WorkingImage, pixel_logits: PixelLogits, strokes: np.ndarray | None, typical: Typical
) -> tuple[Candidates, np.ndarray]:
    """The candidates, and the pixels' odds that they were judged by."""
    logits, radius = pixel_logits.blended.nucleus, working.grid.radius
    darkness = wide_mean(working.grey, _SURROUNDINGS_RADII * radius) - working.grey
    weights = [[_RELIEF_OF_COLOR, _RELIEF_OF_LOGITS, _RELIEF_OF_DARKNESS]]
    relief = mixed((pixel_logits.nucleus_by_color, logits, darkness), np.array(weights))[0]
    votes = np.zeros(logits.shape, np.int8)
    if strokes is not None:
        inside, outside = strokes == NUCLEUS, (strokes > 0) & (strokes < NUCLEUS)
        pull = _STROKE_WEIGHT * stroke_pull(working, inside, outside)
        logits, relief, votes = logits + pull, relief + pull, inside.view(np.int8) - outside.view(np.int8)
    return find_candidates(relief, logits, working.edges, votes, radius, typical), logits


def _without_holes(mask: np.ndarray, largest: float) -> np.ndarray:
    count, holes = cv2.connectedComponents((~mask).view(np.uint8), connectivity=4)
    is_small = label_moments(holes, count - 1)[:, 0] <= largest
    return mask | looked_up(is_small, holes) if is_small[1:].any() and mask.any() else mask


@kernel
def _combined(by_contour: np.ndarray, by_membrane: np.ndarray, by_pixel: np.ndarray) -> np.ndarray:
    """The first is from 0 to 1, the second from -1 to 1 and the third log-odds."""
    one, logits = np.float32(1), np.empty_like(by_pixel)
    for y in range(logits.shape[0]):
        for x in range(logits.shape[1]):
            outlined = by_contour[y, x] + by_contour[y, x] - one + by_membrane[y, x]
            pixel = min(max(by_pixel[y, x], -_STRONGEST_PIXEL), _STRONGEST_PIXEL)
            logits[y, x] = _OUTLINE_WEIGHT * outlined + _PIXEL_WEIGHT * pixel + _LEANING
    return logits


def whole_nuclei(
    working: WorkingImage,
    pixel_logits: PixelLogits,
    strokes: np.ndarray | None,
    typical: Typical,
    strictness: float,
) -> WholeNuclei:
    radius = working.grid.radius
    found, by_pixel = candidate_nuclei(working, pixel_logits, strokes, typical)
    hopeful = on_labels(found.likeness - strictness > _HOPELESS, found.labels)
    labels = split_nuclei(_without_holes(hopeful, _LARGEST_HOLE_SQUARED_RADII * radius**2), radius)
    clear_slope = _CLEAR_SHARE_OF_EDGE * max(typical.edge, 0.05) / radius
    membranes = trace_membranes(working.grey, by_pixel, labels, clear_slope)
    likeness = label_means(labels, len(membranes.clarity), found.labels, np.append(0, found.likeness))
    likeness += _CLARITY_WEIGHT * (membranes.clarity - _USUAL_CLARITY)
    kept = likeness > strictness
    nuclei = on_labels((np.cumsum(kept) * kept).astype(np.int32), labels)
    by_contour = blur(on_labels(kept.astype(np.float32), labels), max(_CONTOUR_BLUR_RADII * radius, 0.5))
    by_membrane = insideness(membranes.centers[kept], membranes.outlines[kept], labels.shape)
    logits = _combined(by_contour, by_membrane, by_pixel)
    doubts = 1 / (1 + np.exp(np.abs(likeness - strictness).clip(max=30)))
    return WholeNuclei(logits, nuclei, on_labels(doubts.astype(np.float32), labels))
