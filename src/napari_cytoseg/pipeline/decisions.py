"""The stages that decide each pixel's class, in order. They look only so far, so they can run on tiles."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.classes import NUCLEUS
from napari_cytoseg.imaging.geodesic import crossing_costs
from napari_cytoseg.imaging.odds import Odds
from napari_cytoseg.imaging.tiled import Window, in_tiles
from napari_cytoseg.pipeline.cache import fingerprint
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.pipeline.growing import grow
from napari_cytoseg.pipeline.pixel_classifier import PixelClassifier
from napari_cytoseg.pipeline.refinement import Habits, refine
from napari_cytoseg.progress import report
from napari_cytoseg.settings.segmentation import (
    MarkerSettings,
    SegmentationSettings,
    ShapeSettings,
    WatershedSettings,
)

# An edge's cost is squared, so that a membrane counts for more than any amount of grain.
_FLAT_COST, _EDGE_COST = 2, 20


class Decisions(NamedTuple):
    """Planes on the working grid."""

    nucleus_odds: np.ndarray
    cytoplasm_odds: np.ndarray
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
    def odds(self) -> Odds:
        return Odds(self.nucleus_odds, self.cytoplasm_odds)


def _decide(
    field: Field,
    classifier: PixelClassifier,
    habits: Habits,
    strokes: np.ndarray | None,
    s: SegmentationSettings,
) -> list[np.ndarray]:
    key = field.key, field.grid, classifier.key, habits, fingerprint(strokes), s.shapes, s.key(ShapeSettings)
    opinions, of_shapes = classifier.opinions(field), []
    odds = opinions.blended
    if s.shapes and NUCLEUS in classifier.classes:
        odds, doubts = field.cache.get(
            ("refined", key), lambda: refine(field, opinions, strokes, habits, s.nucleus_strictness)
        )
        of_shapes = [opinions.blended.classes(), doubts]
        if s.keep_lone_cytoplasm:
            odds = odds._replace(cytoplasm=np.maximum(odds.cytoplasm, opinions.blended.cytoplasm))
    report("Growing markers", 0.8)
    grown = field.cache.get(
        ("grown", key, s.keep_lone_cytoplasm, s.key(MarkerSettings, WatershedSettings)),
        lambda: grow(field, odds, strokes, s),
    )
    costs = crossing_costs(field.edges, _FLAT_COST, 0.0, (_EDGE_COST * field.grid.radius) ** 2)
    return [*odds, *grown, costs, *of_shapes]


def decide(
    field: Field,
    classifier: PixelClassifier,
    habits: Habits,
    strokes: np.ndarray | None,
    s: SegmentationSettings,
) -> Decisions:
    """`strokes` are on the working grid."""

    def in_window(window: Window) -> list[np.ndarray]:
        painted = (
            None if strokes is None or not strokes[window].any() else np.ascontiguousarray(strokes[window])
        )
        return _decide(field.part(window), classifier, habits, painted, s)

    # The means of whole regions have no bound.
    reach = habits.halo * field.grid.radius if s.region_means == "local" else max(field.shape)
    return Decisions(*in_tiles(in_window, field.shape, reach, "Segmenting"))
