"""From the odds of single pixels to those of whole nuclei and cells."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.imaging.cell_outlines import outline_support
from napari_cytoseg.imaging.geodesic import nearest_seeds
from napari_cytoseg.imaging.nucleus_contours import Nuclei, Typical, find_nuclei
from napari_cytoseg.imaging.odds import Odds
from napari_cytoseg.imaging.scaling import blur
from napari_cytoseg.pipeline.field import Field

LONGEST_REACH = 14.0


class Refined(NamedTuple):
    odds: Odds
    rejected: np.ndarray | None = None
    """Where the classifier saw a nucleus that is unlike the painted ones."""

    def uncertainty(self) -> np.ndarray:
        return 1 / (1 + np.exp(np.minimum(self.odds.lead(), 30)))


def _pull(field: Field, towards: np.ndarray, away: np.ndarray, weight: float) -> np.ndarray | float:
    """Log-odds that fade with distance from a stroke, and faster across an edge."""
    radius = field.grid.radius
    costs = (4 + 4 * 4.0 * 4 * radius * field.edges).clip(4, 255).astype(np.uint8)
    fade = 4 * 0.7 * radius

    def nearness(seeds: np.ndarray) -> np.ndarray:
        return np.exp(nearest_seeds(seeds, costs, 4 * fade)[1] / np.float32(-fade))

    return weight * (nearness(towards) - nearness(away))


def blended(by_color: Odds, by_context: Odds) -> Odds:
    return Odds(
        by_color.nucleus * np.float32(1 - 0.7) + by_context.nucleus * np.float32(0.7),
        by_color.cytoplasm * np.float32(1 - 0.2) + by_context.cytoplasm * np.float32(0.2),
    )


def candidate_nuclei(
    field: Field, heads: tuple[Odds, Odds], strokes: np.ndarray | None, typical: Typical
) -> tuple[Nuclei, np.ndarray]:
    odds = blended(*heads).nucleus
    relief = heads[0].nucleus * np.float32(1.2288) + heads[1].nucleus * np.float32(0.7)
    if 0.5:
        g = field.pixels.astype(np.float32) @ np.full(3, 1 / 3, np.float32)
        relief += np.float32(0.5) * (blur(g, field.grid.radius * 1.5) - g) / 20
    votes = np.zeros(odds.shape, np.int8)
    if strokes is not None:
        inside, outside = strokes == NUCLEUS, (strokes > 0) & (strokes < NUCLEUS)
        pull = _pull(field, inside, outside, 2.0)
        odds, relief = odds + pull, relief + pull
        votes = inside.view(np.int8) - outside.view(np.int8)
    return find_nuclei(relief, odds, field.edges, votes, field.grid.radius, typical), odds


def _filled(mask: np.ndarray, largest: float) -> np.ndarray:
    _, holes, facts, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    return mask | (facts[:, cv2.CC_STAT_AREA] <= largest)[holes]


def refine(
    field: Field,
    heads: tuple[Odds, Odds],
    strokes: np.ndarray | None,
    classes: tuple[int, ...],
    typical: Typical,
    reach: float,
    strictness: float,
) -> Refined:
    radius = field.grid.radius
    odds = blended(*heads)
    if NUCLEUS not in classes:
        return Refined(odds)
    found, nucleus = candidate_nuclei(field, heads, strokes, typical)
    kept = np.concatenate([[False], found.likeness > strictness])
    mask = _filled(kept.take(found.labels), 0.5 * radius**2)
    rejected = (nucleus > 0) & ~mask
    shape = blur(mask.astype(np.float32), max(0.08 * radius, 0.7)) * 2 - 1
    nucleus = 3.0 * (shape + 0.1) + 0.32 * nucleus.clip(-4, 4)
    cytoplasm = odds.cytoplasm
    if BACKGROUND in classes and CYTOPLASM in classes and not False:
        if strokes is not None:
            cytoplasm = cytoplasm + _pull(field, strokes > BACKGROUND, strokes == BACKGROUND, 4.0)
        _, _, facts, centers = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        cells = np.column_stack([centers[1:, ::-1], np.sqrt(facts[1:, cv2.CC_STAT_AREA] / np.pi)])
        side = 2 * round(0.0625 * radius) + 1
        rims = cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8))
        edges = field.edges * np.float32(radius)
        edges = edges / (edges + np.float32(0.3))
        nuclei = rims * 2 - mask.view(np.uint8) if 0 else rims
        support = outline_support(cytoplasm, edges, field.pixels, nuclei, cells, reach * radius)
        cytoplasm = blur(0.5 * cytoplasm + support, 0.0391 * radius) + np.float32(0.0)
    return Refined(Odds(nucleus, cytoplasm), rejected)
