"""Markers, and the watershed that grows them over the doubtful pixels."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.settings.segmentation import SegmentationSettings
from napari_cytoseg.core.threads import side_by_side
from napari_cytoseg.imaging.labels import looked_up
from napari_cytoseg.segmentation.context import COARSEST_STEP
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.meurie.markers import (
    confident_markers,
    eroded_markers,
    number_markers,
    number_patches,
)
from napari_cytoseg.segmentation.meurie.watershed import color_watershed
from napari_cytoseg.segmentation.working_image import WorkingImage


class Grown(NamedTuple):
    markers: np.ndarray
    classes: np.ndarray


def _markers(logits: Logits, s: SegmentationSettings) -> np.ndarray:
    classified = logits.classes()
    if s.markers == "adaptive":
        markers = confident_markers(classified, logits.lead(), s.marker_confidence)
    else:
        erosions = {
            BACKGROUND: s.background_erosions,
            CYTOPLASM: s.cytoplasm_erosions,
            NUCLEUS: s.nucleus_erosions,
        }
        markers = eroded_markers(classified, erosions)
    return markers if markers.any() else classified


def grow(working: WorkingImage, logits: Logits, strokes: np.ndarray | None, s: SegmentationSettings) -> Grown:
    def marked() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        markers = _markers(logits, s)
        if strokes is not None:
            markers = np.where(strokes > 0, strokes, markers)
        is_local = s.region_means == "local"
        return markers, *(number_patches(markers, COARSEST_STEP) if is_local else number_markers(markers))

    seeded, gradient = side_by_side(marked, lambda: working.gradient(s.color_space))
    markers, seeds, seed_classes = seeded
    regions = color_watershed(working.colors(s.color_space), gradient, seeds, s.watershed_alpha)
    return Grown(markers, looked_up(seed_classes, regions))
