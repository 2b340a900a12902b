"""Markers, and the watershed that grows them over the doubtful pixels."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.imaging.context import COARSEST_STEP
from napari_cytoseg.imaging.labels import looked_up
from napari_cytoseg.imaging.markers import confident_markers, eroded_markers, number_markers, number_patches
from napari_cytoseg.imaging.odds import Odds
from napari_cytoseg.imaging.watershed import color_watershed
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.settings.segmentation import SegmentationSettings


class Grown(NamedTuple):
    markers: np.ndarray
    classes: np.ndarray


def _markers(odds: Odds, s: SegmentationSettings) -> np.ndarray:
    classified = odds.classes()
    if s.markers == "adaptive":
        markers = confident_markers(classified, odds.lead(), s.marker_confidence)
    else:
        erosions = {
            BACKGROUND: s.background_erosions,
            CYTOPLASM: s.cytoplasm_erosions,
            NUCLEUS: s.nucleus_erosions,
        }
        markers = eroded_markers(classified, erosions)
    return markers if markers.any() else classified


def grow(field: Field, odds: Odds, strokes: np.ndarray | None, s: SegmentationSettings) -> Grown:
    markers = _markers(odds, s)
    if strokes is not None:
        markers = np.where(strokes > 0, strokes, markers)
    seeds, seed_classes = (
        number_patches(markers, COARSEST_STEP) if s.region_means == "local" else number_markers(markers)
    )
    regions = color_watershed(
        field.colors(s.color_space), field.gradient(s.color_space), seeds, s.watershed_alpha
    )
    return Grown(markers, looked_up(seed_classes, regions))
