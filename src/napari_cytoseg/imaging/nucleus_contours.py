"""Choosing each nucleus's own contour, and whether it is a nucleus at all, by likeness to the painted ones."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.imaging.contour_tree import Contours, best_disjoint, fill_contours, find_contours
from napari_cytoseg.imaging.scaling import blur

_LEVELS_PER_UNIT = 4


class Typical(NamedTuple):
    """What the painted nuclei are like. The area is in squared radii and the edge is for each radius moved."""

    area: float = np.pi
    edge: float = 0.0
    evenness: float = 0.9
    misfit: float = 0.05
    elongation: float = 0.3


class Candidates(NamedTuple):
    labels: np.ndarray
    """A number for each candidate."""
    likeness: np.ndarray
    """The log-odds that each number, from 1, is a nucleus."""
    is_painted: np.ndarray
    painted: np.ndarray
    """A row like `Typical` for each painted nucleus."""


def _size_terms(contours: Contours, area: float) -> tuple[np.ndarray, np.ndarray]:
    size = np.log(contours.area / area)
    return np.maximum(-size, 0), np.maximum(size, 0)


def _quality(c: Contours, area: float, floor: float) -> np.ndarray:
    """Ranks nested contours: a sharp, even edge around an ellipse of likely pixels."""
    small, large = _size_terms(c, area)
    return (
        2.0 * np.log(c.edge + floor)
        + 5.12 * c.evenness
        - 3.7501 * c.misfit
        - 0.1875 * c.elongation
        - 0.6 * small**2
        - 0.768 * large**2
        - 0.8 * np.logaddexp(0, -c.odds) * 2
        - 1.0 * np.minimum(c.painted_out / (c.painted_in + 0.02 * c.area), 3)
    )


def _likeness(c: Contours, typical: Typical, radius: float) -> np.ndarray:
    small, large = _size_terms(c, typical.area * radius**2)
    return (
        1.0
        + 0.625 * c.odds
        + 1.5 * np.log((c.edge * radius + 0.01) / (typical.edge + 0.01)).clip(-3, 0.5)
        + 1.25 * (c.evenness - typical.evenness) * 3
        - 9.6 * np.clip(c.misfit - typical.misfit, -0.1, 0.15)
        - 1.0 * np.maximum(c.elongation - typical.elongation, 0)
        - 1.0 * small**2
        - 0.1875 * large
    )


def find_candidates(
    relief: np.ndarray,
    odds: np.ndarray,
    edges: np.ndarray,
    votes: np.ndarray,
    radius: float,
    typical: Typical,
) -> Candidates:
    """`relief` is on the scale of the nucleus log-odds `odds`, and its level lines are the candidates."""
    levels = np.clip((blur(relief, 0.0375 * radius) - (-4.0)) * _LEVELS_PER_UNIT, 0, 255).astype(np.uint8)
    area = typical.area * radius**2
    contours = find_contours(levels, odds, edges, votes, max(area / 30, 3))
    quality = _quality(contours, area, 0.01 / radius)
    chosen = best_disjoint(contours.parent, contours.area ** (-0.2) * np.exp(1.0 * quality))
    c = Contours(*(column[chosen] for column in contours))
    is_painted = (c.painted_in > c.painted_out) & (c.painted_in > 0)
    likeness = np.where(is_painted, 20, _likeness(c, typical, radius))
    facts = np.stack([c.area / radius**2, c.edge * radius, c.evenness, c.misfit, c.elongation], 1)
    return Candidates(fill_contours(levels, contours, chosen), likeness, is_painted, facts[is_painted])
