"""The stages that decide each pixel's class, in order: classify, outline shapes, and grow markers."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.classes import NUCLEUS
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings.segmentation import (
    MarkerSettings,
    ObjectSettings,
    SegmentationSettings,
    ShapeSettings,
    WatershedSettings,
)
from napari_cytoseg.core.window import Box
from napari_cytoseg.segmentation.growing import grow
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.pixel_classifier import PixelClassifier
from napari_cytoseg.segmentation.shapes.prior import ShapePrior
from napari_cytoseg.segmentation.shapes.shape_maps import CONTEXT_RADII
from napari_cytoseg.segmentation.shapes.whole_cells import Shapes, find_shapes
from napari_cytoseg.segmentation.tiled import in_tiles, painted_in
from napari_cytoseg.segmentation.working_image import WorkingImage


class PixelMaps(NamedTuple):
    """Planes on the working grid."""

    logits: Logits
    markers: np.ndarray
    classes: np.ndarray
    """What the watershed gave."""
    shapes: Shapes | None


def compute_maps(
    working: WorkingImage,
    classifier: PixelClassifier,
    prior: ShapePrior,
    strokes: np.ndarray | None,
    s: SegmentationSettings,
) -> PixelMaps:
    """`strokes` are on the working grid."""
    working, strokes, shapes = working.scratch(), painted_in(strokes, np.s_[:, :]), None
    key: tuple[object, ...] = working.grid, classifier.key, fingerprint(strokes)
    if s.shapes and NUCLEUS in classifier.classes:
        key += working.key, prior, s.key(ShapeSettings, ObjectSettings)
        shapes = working.cache.get(
            ("shapes", key), lambda: find_shapes(working, classifier, prior, strokes, s)
        )
    report("Growing markers", 0.8)

    def in_window(window: Box) -> list[np.ndarray]:
        part = working.part(window)
        if shapes is None:
            logits = classifier.pixel_logits(part).blended
        else:
            logits = Logits(*(plane[window] for plane in shapes.logits))
        grown = working.cache.get(
            ("grown", part.key, key, s.key(MarkerSettings, WatershedSettings)),
            lambda: grow(part, logits, painted_in(strokes, window), s),
        )
        return [*grown, *(logits if shapes is None else ())]

    # The means of whole regions have no bound.
    halo = CONTEXT_RADII * working.grid.radius if s.region_means == "local" else max(working.shape)
    markers, classes, *logits = in_tiles(in_window, working.shape, halo, "Segmenting")
    return PixelMaps(Logits(*logits) if shapes is None else shapes.logits, markers, classes, shapes)
