"""From the odds of single pixels to those of whole nuclei and cells."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.imaging.cell_outlines import outline_support
from napari_cytoseg.imaging.context import wide_mean
from napari_cytoseg.imaging.geodesic import nearest_seeds
from napari_cytoseg.imaging.membranes import insideness, trace_membranes
from napari_cytoseg.imaging.nucleus_contours import Candidates, Typical, find_candidates
from napari_cytoseg.imaging.odds import Odds
from napari_cytoseg.imaging.scaling import blur
from napari_cytoseg.imaging.shape import discs_of
from napari_cytoseg.imaging.splitting import split_nuclei
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.progress import report

LONGEST_REACH = 14.0


class Refined(NamedTuple):
    odds: Odds
    rejected: np.ndarray | None = None
    """Where the classifier saw a nucleus that is unlike the painted ones."""
    doubts: np.ndarray | None = None
    """On each candidate nucleus, the chance that keeping or dropping it was wrong."""

    def uncertainty(self) -> np.ndarray:
        of_pixels = 1 / (1 + np.exp(np.minimum(self.odds.lead(), 30)))
        return of_pixels if self.doubts is None else np.maximum(of_pixels, self.doubts)


def _pull(field: Field, towards: np.ndarray, away: np.ndarray) -> np.ndarray:
    """From 1 on one kind of stroke to -1 on the other, fading with distance and faster across an edge."""
    radius = field.grid.radius
    costs = (4 + np.float32(16 * 4.0 * radius) * field.edges).clip(4, 255).astype(np.uint8)
    fade = 4 * 0.7 * radius
    near, far = (np.exp(nearest_seeds(s, costs, 4 * fade)[1] / np.float32(-fade)) for s in (towards, away))
    return near - far


def blended(by_color: Odds, by_context: Odds) -> Odds:
    return Odds(
        *(
            cv2.addWeighted(a, 1 - share, b, share, 0)
            for a, b, share in zip(by_color, by_context, (0.7, 0.2), strict=True)
        )
    )


def candidate_nuclei(
    field: Field, heads: tuple[Odds, Odds], strokes: np.ndarray | None, typical: Typical
) -> tuple[Candidates, np.ndarray]:
    """The candidates, and the nucleus odds that they were judged by."""
    odds, radius = blended(*heads).nucleus, field.grid.radius
    # Darkness keeps the relief sloping where the classifier is sure or has seen nothing like it.
    darkness = wide_mean(field.grey, 1.5 * radius) - field.grey
    relief = (
        heads[0].nucleus * np.float32(1.2288)
        + heads[1].nucleus * np.float32(0.7)
        + darkness * np.float32(0.5 * 12.75)
    )
    votes = np.zeros(odds.shape, np.int8)
    if strokes is not None:
        inside, outside = strokes == NUCLEUS, (strokes > 0) & (strokes < NUCLEUS)
        pull = 2.0 * _pull(field, inside, outside)
        odds, relief = odds + pull, relief + pull
        votes = inside.view(np.int8) - outside.view(np.int8)
    return find_candidates(relief, odds, field.edges, votes, radius, typical), odds


def _without_holes(mask: np.ndarray, largest: float) -> np.ndarray:
    holes = cv2.connectedComponents((~mask).view(np.uint8), connectivity=4)[1]
    return mask | (np.bincount(holes.ravel()) <= largest).take(holes)


def _whole_nuclei(field: Field, found: Candidates, odds: np.ndarray, typical: Typical, strictness: float):
    radius = field.grid.radius
    likeness = np.concatenate([[0], found.likeness - strictness]).astype(np.float32)
    hopeful = likeness > -3
    hopeful[0] = False
    labels = split_nuclei(_without_holes(hopeful.take(found.labels), 0.5 * radius**2), radius)
    clear_slope = max(typical.edge, 0.05) / 1.7 / radius
    membranes = trace_membranes(field.grey, odds, labels, clear_slope)
    inside = labels > 0
    likeness = (
        np.bincount(labels[inside], likeness.take(found.labels[inside]))[1:] / np.bincount(labels[inside])[1:]
    )
    likeness = likeness + 3.0 * (membranes.clarity - 0.3)
    kept = likeness > 0
    mask = np.concatenate([[False], kept]).take(labels)
    by_contour = blur(mask.astype(np.float32), max(0.08 * radius, 0.7)) * 2 - 1
    by_membrane = insideness(membranes.centers[kept], membranes.outlines[kept], mask.shape)
    shape = cv2.addWeighted(by_contour, 3.0 * (1 - 0.5), by_membrane, 3.0 * 0.5, 3.0 * 0.1)
    doubts = (
        np.concatenate([[0], 1 / (1 + np.exp(np.abs(likeness).clip(0, 30)))]).astype(np.float32).take(labels)
    )
    return shape + np.float32(0.32) * odds.clip(-4, 4), mask, doubts


def _whole_cells(
    field: Field, odds: np.ndarray, nuclei: np.ndarray, strokes: np.ndarray | None, reach: float
) -> np.ndarray:
    radius = field.grid.radius
    if strokes is not None:
        odds = odds + 4.0 * _pull(field, strokes > BACKGROUND, strokes == BACKGROUND)
    discs = discs_of(cv2.connectedComponents(nuclei.view(np.uint8))[1])
    # A nucleus's own edge and blurred rim must not pass for the cell's.
    side = 2 * round(0.0625 * radius) + 1
    with_rims = cv2.dilate(nuclei.view(np.uint8), np.ones((side, side), np.uint8))
    edges = field.edges / (field.edges + np.float32(0.3 / radius))
    support = outline_support(odds, edges, field.pixels, with_rims, discs, reach * radius)
    return blur(np.float32(0.5) * odds + support, max(0.0391 * radius, 0.7))


def refine(
    field: Field,
    heads: tuple[Odds, Odds],
    strokes: np.ndarray | None,
    classes: tuple[int, ...],
    typical: Typical,
    reach: float,
    strictness: float,
) -> Refined:
    cytoplasm = blended(*heads).cytoplasm
    found, by_pixel = candidate_nuclei(field, heads, strokes, typical)
    report("Outlining nuclei", 0.55)
    nucleus, mask, doubts = _whole_nuclei(field, found, by_pixel, typical, strictness)
    if BACKGROUND in classes and CYTOPLASM in classes and not False:
        report("Outlining cells", 0.7)
        cytoplasm = _whole_cells(field, cytoplasm, mask, strokes, reach)
    return Refined(Odds(nucleus, cytoplasm), (by_pixel > 0) & (nucleus <= 0), doubts)
