"""Choosing each nucleus's own contour, and judging it by its likeness to the painted ones."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.imaging.scaling import blur
from napari_cytoseg.segmentation.shapes.contour_tree import (
    Contours,
    best_disjoint,
    fill_contours,
    find_contours,
)

_RELIEF_BLUR_RADII = 0.0375
_LOWEST_LEVEL, _LEVELS_PER_UNIT = -4, 4
_SMALLEST_SHARE_OF_TYPICAL = 1 / 30
# Keeps the logarithm of an edge finite on a flat image.
_FAINTEST_EDGE = 0.01
_PAINTED_LIKENESS = 20
_MISFIT_OF_AN_OVAL = 0.1


class Typical(NamedTuple):
    """What the painted nuclei are like. `area` is in squared radii, and `edge` is for each radius moved."""

    area: float = np.pi
    edge: float = 0.0
    evenness: float = 0.9
    misfit: float = 0.05
    elongation: float = 0.3


class Candidates(NamedTuple):
    labels: np.ndarray
    likeness: np.ndarray
    """The log-odds that each label, from 1, is a nucleus."""
    is_painted: np.ndarray
    painted: np.ndarray
    """A row like `Typical` for each painted nucleus."""


def _quality(c: Contours, size: np.ndarray, radius: float) -> np.ndarray:
    """Ranks nested contours. The best has a sharp, even edge around an ellipse of likely pixels."""
    # Too large a contour is a clump, unless it is an oval: that is an enlarged nucleus around its chromatin.
    oversize = 0.75 * np.minimum(c.misfit / _MISFIT_OF_AN_OVAL, 1)
    return (
        2 * np.log(c.edge * radius + _FAINTEST_EDGE)
        + 5 * c.evenness
        - 3.75 * c.misfit
        - 0.2 * c.elongation
        - np.where(size < 0, 0.6, oversize) * size**2
        - 0.2 * size
        - 2 * np.log1p(np.exp(-c.logits))
        - np.minimum(c.painted_out / (c.painted_in + 0.02 * c.area), 3)
    )


def _likeness(c: Contours, size: np.ndarray, radius: float, typical: Typical) -> np.ndarray:
    # An enlarged nucleus has as much contrast as the others, spread over a wider edge.
    edge = c.edge * radius * np.exp(np.maximum(size, 0) / 2)
    form = (
        np.minimum(np.log((edge + _FAINTEST_EDGE) / (typical.edge + _FAINTEST_EDGE)), 0.5)
        + 3.75 * (c.evenness - typical.evenness)
        - 12 * np.clip(c.misfit - typical.misfit, -0.1, 0.15)
        - np.maximum(c.elongation - typical.elongation, 0)
    )
    # Abnormal nuclei matter most. An odd form never outweighs a sure classifier, and it counts for nothing
    # against an enlarged oval.
    worst = -3 * np.where(c.misfit < _MISFIT_OF_AN_OVAL, np.clip(0.5 - size, 0, 1), 1)
    return 1 + 0.625 * c.logits + np.clip(form, worst, 0.5) - np.minimum(size, 0) ** 2


def find_candidates(
    relief: np.ndarray,
    logits: np.ndarray,
    edges: np.ndarray,
    votes: np.ndarray,
    radius: float,
    typical: Typical,
) -> Candidates:
    """The best level lines of `relief`, which is on the scale of the nucleus log-odds `logits`."""
    smooth, area = blur(relief, _RELIEF_BLUR_RADII * radius), typical.area * radius**2
    # Scales, rounds down and clips in one pass.
    levels = cv2.addWeighted(
        smooth, _LEVELS_PER_UNIT, smooth, 0, -_LOWEST_LEVEL * _LEVELS_PER_UNIT - 0.5, dtype=cv2.CV_8U
    )
    contours = find_contours(levels, logits, edges, votes, max(area * _SMALLEST_SHARE_OF_TYPICAL, 3))
    size = np.log(contours.area / area)
    chosen = best_disjoint(contours.parent, np.exp(_quality(contours, size, radius)))
    c = Contours(*(column[chosen] for column in contours))
    is_painted = c.painted_in > c.painted_out
    likeness = np.where(is_painted, _PAINTED_LIKENESS, _likeness(c, size[chosen], radius, typical))
    facts = np.stack([c.area / radius**2, c.edge * radius, c.evenness, c.misfit, c.elongation], axis=1)
    return Candidates(fill_contours(levels, contours, chosen), likeness, is_painted, facts[is_painted])
