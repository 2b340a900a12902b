"""From the odds of single pixels to those of whole nuclei, and of the cells around them."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM
from napari_cytoseg.imaging.cell_outlines import FAR_FROM_ANY_CELL, outline_support
from napari_cytoseg.imaging.geodesic import distance_to, joined_to
from napari_cytoseg.imaging.nucleus_contours import Typical
from napari_cytoseg.imaging.odds import Odds
from napari_cytoseg.imaging.scaling import blur
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.pipeline.pixel_classifier import Opinions
from napari_cytoseg.pipeline.stroke_pull import stroke_pull
from napari_cytoseg.pipeline.whole_nuclei import whole_nuclei
from napari_cytoseg.progress import report

LONGEST_REACH = 14.0
_HALO_RADII = 3
_STROKE_WEIGHT, _PIXEL_WEIGHT = 4, 0.5
_BLUR_RADII, _LEAST_BLUR = 0.04, 0.7


class Habits(NamedTuple):
    """What the painted cells are like as whole objects."""

    nucleus: Typical = Typical()
    reach: float = LONGEST_REACH
    """How far cytoplasm may lie from its nucleus, in radii."""

    @property
    def halo(self) -> float:
        """How far a pixel's class can be swayed from, in radii."""
        return self.reach + _HALO_RADII


def _whole_cells(
    field: Field, odds: np.ndarray, nuclei: np.ndarray, strokes: np.ndarray | None, reach: float
) -> np.ndarray:
    radius = field.grid.radius
    if strokes is not None:
        odds = odds + _STROKE_WEIGHT * stroke_pull(field, strokes > BACKGROUND, strokes == BACKGROUND)
    support = outline_support(odds, field.edges, field.rgb, nuclei, radius, reach * radius)
    if strokes is not None:
        # A stroke on cytoplasm that no outline takes in says that this cell counts, though it has no nucleus.
        outside = support == FAR_FROM_ANY_CELL
        if (lone := outside & (strokes == CYTOPLASM)).any():
            support[joined_to(lone, outside & (odds > 0) & (distance_to(lone) <= reach * radius))] = 0
    return blur(_PIXEL_WEIGHT * odds + support, max(_BLUR_RADII * radius, _LEAST_BLUR))


def refine(
    field: Field, opinions: Opinions, strokes: np.ndarray | None, habits: Habits, strictness: float
) -> tuple[Odds, np.ndarray]:
    """For a classifier that knows nuclei: the new odds, and the doubts of `WholeNuclei`."""
    report("Outlining nuclei", 0.4)
    nuclei = whole_nuclei(field, opinions, strokes, habits.nucleus, strictness)
    cytoplasm = opinions.blended.cytoplasm
    if len(opinions.classes) == len(CLASS_NAMES):
        report("Outlining cells", 0.6)
        cytoplasm = _whole_cells(field, cytoplasm, nuclei.labels, strokes, habits.reach)
    return Odds(nuclei.odds, cytoplasm), nuclei.doubts
