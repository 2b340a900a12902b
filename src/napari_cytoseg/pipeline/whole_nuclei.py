"""From the odds of single pixels to whole nuclei: choose contours, judge them, and trace their membranes."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.classes import NUCLEUS
from napari_cytoseg.imaging.context import wide_mean
from napari_cytoseg.imaging.labels import on_labels
from napari_cytoseg.imaging.membranes import insideness, trace_membranes
from napari_cytoseg.imaging.nucleus_contours import Candidates, Typical, find_candidates
from napari_cytoseg.imaging.scaling import blur
from napari_cytoseg.imaging.splitting import split_nuclei
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.pipeline.pixel_classifier import Opinions
from napari_cytoseg.pipeline.stroke_pull import stroke_pull

# Colour leads the relief, since its level lines follow real borders. Darkness keeps the relief sloping where
# the classifier is sure or has seen nothing like it.
_RELIEF_OF_COLOR, _RELIEF_OF_CONTEXT, _RELIEF_OF_DARKNESS = 1.2, 0.7, 6.4
_SURROUNDINGS_RADII = 1.5
_STROKE_WEIGHT = 2
# Candidates this unlikely are not worth tracing.
_HOPELESS = -3
_LARGEST_HOLE_SQUARED_RADII = 0.5
_CLEAR_SHARE_OF_EDGE, _USUAL_CLARITY, _CLARITY_WEIGHT = 0.6, 0.3, 3
# The contour keeps lobes and notches, and the membrane completes and smooths. Each has half the say.
_OUTLINE_WEIGHT, _PIXEL_WEIGHT, _STRONGEST_PIXEL, _LEANING = 1.5, 0.32, 4, 0.3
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
    relief = cv2.addWeighted(
        opinions.by_color.nucleus, _RELIEF_OF_COLOR, opinions.by_context.nucleus, _RELIEF_OF_CONTEXT, 0
    )
    relief += _RELIEF_OF_DARKNESS * darkness
    votes = np.zeros(odds.shape, np.int8)
    if strokes is not None:
        inside, outside = strokes == NUCLEUS, (strokes > 0) & (strokes < NUCLEUS)
        pull = _STROKE_WEIGHT * stroke_pull(field, inside, outside)
        odds, relief, votes = odds + pull, relief + pull, inside.view(np.int8) - outside.view(np.int8)
    return find_candidates(relief, odds, field.edges, votes, radius, typical), odds


def _without_holes(mask: np.ndarray, largest: float) -> np.ndarray:
    holes = cv2.connectedComponents((~mask).view(np.uint8), connectivity=4)[1]
    return mask | (np.bincount(holes.ravel()) <= largest).take(holes) if mask.any() else mask


def whole_nuclei(
    field: Field, opinions: Opinions, strokes: np.ndarray | None, typical: Typical, strictness: float
) -> WholeNuclei:
    radius = field.grid.radius
    found, by_pixel = candidate_nuclei(field, opinions, strokes, typical)
    hopeful = on_labels(found.likeness - strictness > _HOPELESS, found.labels)
    labels = split_nuclei(_without_holes(hopeful, _LARGEST_HOLE_SQUARED_RADII * radius**2), radius)
    clear_slope = _CLEAR_SHARE_OF_EDGE * max(typical.edge, 0.05) / radius
    membranes = trace_membranes(field.grey, by_pixel, labels, clear_slope)
    inside = labels > 0
    sums = np.bincount(labels[inside], on_labels(found.likeness, found.labels[inside]))[1:]
    likeness = sums / np.bincount(labels[inside])[1:] + _CLARITY_WEIGHT * (membranes.clarity - _USUAL_CLARITY)
    kept = likeness > strictness
    nuclei = on_labels((np.cumsum(kept) * kept).astype(np.int32), labels)
    by_contour = 2 * blur((nuclei > 0).astype(np.float32), max(_CONTOUR_BLUR_RADII * radius, 0.5)) - 1
    by_membrane = insideness(membranes.centers[kept], membranes.outlines[kept], labels.shape)
    odds = _OUTLINE_WEIGHT * (by_contour + by_membrane)
    odds += _PIXEL_WEIGHT * by_pixel.clip(-_STRONGEST_PIXEL, _STRONGEST_PIXEL) + _LEANING
    doubts = 1 / (1 + np.exp(np.abs(likeness - strictness).clip(max=30)))
    return WholeNuclei(odds, nuclei, on_labels(doubts.astype(np.float32), labels))
