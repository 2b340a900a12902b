"""The stages that decide each pixel's class, in order. They look only so far, so they can run on tiles."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.classes import NUCLEUS
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings.segmentation import (
    MarkerSettings,
    SegmentationSettings,
    ShapeSettings,
    WatershedSettings,
)
from napari_cytoseg.core.window import Box
from napari_cytoseg.segmentation.geodesic import crossing_costs
from napari_cytoseg.segmentation.growing import grow
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.pixel_classifier import PixelClassifier
from napari_cytoseg.segmentation.shapes.refinement import ShapePrior, refine
from napari_cytoseg.segmentation.tiled import in_tiles
from napari_cytoseg.segmentation.working_image import WorkingImage

# An edge's cost is squared, so that a membrane counts for more than any amount of grain.
_FLAT_COST, _EDGE_COST = 2, 20


class PixelMaps(NamedTuple):
    """Planes on the working grid."""

    nucleus_logits: np.ndarray
    cytoplasm_logits: np.ndarray
    markers: np.ndarray
    classes: np.ndarray
    """What the watershed gave."""
    costs: np.ndarray
    """The price of growing a cell across each pixel."""
    by_pixel: np.ndarray | None = None
    """The classes that the classifier alone gave, where shapes had a say too."""
    doubts: np.ndarray | None = None
    """As in `WholeNuclei`."""

    @property
    def logits(self) -> Logits:
        return Logits(self.nucleus_logits, self.cytoplasm_logits)


def _compute_maps(
    working: WorkingImage,
    classifier: PixelClassifier,
    prior: ShapePrior,
    strokes: np.ndarray | None,
    s: SegmentationSettings,
) -> list[np.ndarray]:
    key = (
        working.key,
        working.grid,
        classifier.key,
        prior,
        fingerprint(strokes),
        s.shapes,
        s.key(ShapeSettings),
    )
    pixel_logits, of_shapes = classifier.pixel_logits(working), []
    logits = pixel_logits.blended
    if s.shapes and NUCLEUS in classifier.classes:
        logits, doubts = working.cache.get(
            ("refined", key), lambda: refine(working, pixel_logits, strokes, prior, s.nucleus_strictness)
        )
        of_shapes = [pixel_logits.blended.classes(), doubts]
        if s.keep_lone_cytoplasm:
            logits = logits._replace(cytoplasm=np.maximum(logits.cytoplasm, pixel_logits.blended.cytoplasm))
    report("Growing markers", 0.8)
    grown = working.cache.get(
        ("grown", key, s.keep_lone_cytoplasm, s.key(MarkerSettings, WatershedSettings)),
        lambda: grow(working, logits, strokes, s),
    )
    costs = crossing_costs(working.edges, _FLAT_COST, 0.0, (_EDGE_COST * working.grid.radius) ** 2)
    return [*logits, *grown, costs, *of_shapes]


def compute_maps(
    working: WorkingImage,
    classifier: PixelClassifier,
    prior: ShapePrior,
    strokes: np.ndarray | None,
    s: SegmentationSettings,
) -> PixelMaps:
    """`strokes` are on the working grid."""

    def in_window(window: Box) -> list[np.ndarray]:
        painted = (
            None if strokes is None or not strokes[window].any() else np.ascontiguousarray(strokes[window])
        )
        return _compute_maps(working.part(window), classifier, prior, painted, s)

    # The means of whole regions have no bound.
    reach = prior.halo * working.grid.radius if s.region_means == "local" else max(working.shape)
    return PixelMaps(*in_tiles(in_window, working.shape, reach, "Segmenting"))
