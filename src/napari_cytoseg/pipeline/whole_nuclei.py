"""From the odds of single pixels to whole nuclei: choose contours, judge them, and trace their membranes."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.classes import NUCLEUS
from napari_cytoseg.imaging.context import wide_mean
from napari_cytoseg.imaging.labels import label_means, label_moments, looked_up, on_labels
from napari_cytoseg.imaging.membranes import insideness, trace_membranes
from napari_cytoseg.imaging.nucleus_contours import Candidates, Typical, find_candidates
from napari_cytoseg.imaging.planes import mixed
from napari_cytoseg.imaging.scaling import blur
from napari_cytoseg.imaging.splitting import split_nuclei
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.pipeline.pixel_classifier import Opinions
from napari_cytoseg.pipeline.stroke_pull import stroke_pull
from napari_cytoseg.threads import kernel

# Colour leads the relief, since its level lines follow real borders. Darkness keeps the relief sloping where
# the classifier is sure or has seen nothing like it.
_RELIEF_OF_COLOR, _RELIEF_OF_ODDS, _RELIEF_OF_DARKNESS = 0.823, 1.077, 6.4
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
    odds: np.ndarray
    labels: np.ndarray
    doubts: np.ndarray
    """On each candidate, the chance that keeping or dropping it was wrong."""


def candidate_nuclei(
    field: Field, opinions: Opinions, strokes: np.ndarray | None, typical: Typical
) -> tuple[Candidates, np.ndarray]:
    """The candidates, and the pixels' odds that they were judged by."""
    odds, radius = opinions.blended.nucleus, field.grid.radius
    darkness = wide_mean(field.grey, _SURROUNDINGS_RADII * radius) - field.grey
    weights = [[_RELIEF_OF_COLOR, _RELIEF_OF_ODDS, _RELIEF_OF_DARKNESS]]
    relief = mixed((opinions.nucleus_by_color, odds, darkness), np.array(weights))[0]
    votes = np.zeros(odds.shape, np.int8)
    if strokes is not None:
        inside, outside = strokes == NUCLEUS, (strokes > 0) & (strokes < NUCLEUS)
        pull = _STROKE_WEIGHT * stroke_pull(field, inside, outside)
        odds, relief, votes = odds + pull, relief + pull, inside.view(np.int8) - outside.view(np.int8)
    return find_candidates(relief, odds, field.edges, votes, radius, typical), odds


def _without_holes(mask: np.ndarray, largest: float) -> np.ndarray:
    count, holes = cv2.connectedComponents((~mask).view(np.uint8), connectivity=4)
    is_small = label_moments(holes, count - 1)[:, 0] <= largest
    return mask | looked_up(is_small, holes) if is_small[1:].any() and mask.any() else mask


@kernel
def _combined(by_contour: np.ndarray, by_membrane: np.ndarray, by_pixel: np.ndarray) -> np.ndarray:
    """The first is from 0 to 1, the second from -1 to 1 and the third log-odds."""
    one, odds = np.float32(1), np.empty_like(by_pixel)
    for y in range(odds.shape[0]):
        for x in range(odds.shape[1]):
            outlined = by_contour[y, x] + by_contour[y, x] - one + by_membrane[y, x]
            pixel = min(max(by_pixel[y, x], -_STRONGEST_PIXEL), _STRONGEST_PIXEL)
            odds[y, x] = _OUTLINE_WEIGHT * outlined + _PIXEL_WEIGHT * pixel + _LEANING
    return odds


def whole_nuclei(
    field: Field, opinions: Opinions, strokes: np.ndarray | None, typical: Typical, strictness: float
) -> WholeNuclei:
    radius = field.grid.radius
    found, by_pixel = candidate_nuclei(field, opinions, strokes, typical)
    hopeful = on_labels(found.likeness - strictness > _HOPELESS, found.labels)
    labels = split_nuclei(_without_holes(hopeful, _LARGEST_HOLE_SQUARED_RADII * radius**2), radius)
    clear_slope = _CLEAR_SHARE_OF_EDGE * max(typical.edge, 0.05) / radius
    membranes = trace_membranes(field.grey, by_pixel, labels, clear_slope)
    likeness = label_means(labels, len(membranes.clarity), found.labels, np.append(0, found.likeness))
    likeness += _CLARITY_WEIGHT * (membranes.clarity - _USUAL_CLARITY)
    kept = likeness > strictness
    nuclei = on_labels((np.cumsum(kept) * kept).astype(np.int32), labels)
    by_contour = blur(on_labels(kept.astype(np.float32), labels), max(_CONTOUR_BLUR_RADII * radius, 0.5))
    by_membrane = insideness(membranes.centers[kept], membranes.outlines[kept], labels.shape)
    odds = _combined(by_contour, by_membrane, by_pixel)
    doubts = 1 / (1 + np.exp(np.abs(likeness - strictness).clip(max=30)))
    return WholeNuclei(odds, nuclei, on_labels(doubts.astype(np.float32), labels))
