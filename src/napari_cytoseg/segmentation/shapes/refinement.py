"""From the odds of single pixels to those of whole nuclei, and of the cells around them."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM
from napari_cytoseg.core.progress import report
from napari_cytoseg.imaging.scaling import blur
from napari_cytoseg.segmentation.geodesic import distance_to, joined_to
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.pixel_classifier import PixelLogits
from napari_cytoseg.segmentation.shapes.cell_outlines import FAR_FROM_ANY_CELL, outline_support
from napari_cytoseg.segmentation.shapes.nucleus_contours import Typical
from napari_cytoseg.segmentation.shapes.whole_nuclei import whole_nuclei
from napari_cytoseg.segmentation.stroke_pull import stroke_pull
from napari_cytoseg.segmentation.working_image import WorkingImage

LONGEST_REACH = 14.0
_HALO_RADII = 3
_STROKE_WEIGHT, _PIXEL_WEIGHT = 4, 0.5
_BLUR_RADII, _LEAST_BLUR = 0.04, 0.7


class ShapePrior(NamedTuple):
    """What the painted cells are like as whole objects."""

    nucleus: Typical = Typical()
    reach: float = LONGEST_REACH
    """How far cytoplasm may lie from its nucleus, in radii."""

    @property
    def halo(self) -> float:
        """How far a pixel's class can be swayed from, in radii."""
        return self.reach + _HALO_RADII


def _whole_cells(
    working: WorkingImage, logits: np.ndarray, nuclei: np.ndarray, strokes: np.ndarray | None, reach: float
) -> np.ndarray:
    radius = working.grid.radius
    if strokes is not None:
        logits = logits + _STROKE_WEIGHT * stroke_pull(working, strokes > BACKGROUND, strokes == BACKGROUND)
    support = outline_support(logits, working.edges, working.rgb, nuclei, radius, reach * radius)
    if strokes is not None:
        # A stroke on cytoplasm that no outline takes in says that this cell counts, though it has no nucleus.
        outside = support == FAR_FROM_ANY_CELL
        if (lone := outside & (strokes == CYTOPLASM)).any():
            support[joined_to(lone, outside & (logits > 0) & (distance_to(lone) <= reach * radius))] = 0
    return blur(_PIXEL_WEIGHT * logits + support, max(_BLUR_RADII * radius, _LEAST_BLUR))


def refine(
    working: WorkingImage,
    pixel_logits: PixelLogits,
    strokes: np.ndarray | None,
    prior: ShapePrior,
    strictness: float,
) -> tuple[Logits, np.ndarray]:
    """For a classifier that knows nuclei: the new odds, and the doubts of `WholeNuclei`."""
    report("Outlining nuclei", 0.4)
    nuclei = whole_nuclei(working, pixel_logits, strokes, prior.nucleus, strictness)
    cytoplasm = pixel_logits.blended.cytoplasm
    if len(pixel_logits.classes) == len(CLASS_NAMES):
        report("Outlining cells", 0.6)
        cytoplasm = _whole_cells(working, cytoplasm, nuclei.labels, strokes, prior.reach)
    return Logits(nuclei.logits, cytoplasm), nuclei.doubts
