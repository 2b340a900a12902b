"""From a field to the odds of each class.

Strokes never lie on a border, so a classifier that sees context draws halos. One that sees colour alone
keeps the borders, and each is used for what it is good at.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.classes import CLASS_NAMES
from napari_cytoseg.classifiers.base import Classifier, Examples
from napari_cytoseg.classifiers.registry import CLASSIFIERS
from napari_cytoseg.imaging.color_spaces import coordinates
from napari_cytoseg.imaging.odds import Odds
from napari_cytoseg.imaging.scaling import enlarge, shrink
from napari_cytoseg.pipeline.cache import fingerprint
from napari_cytoseg.pipeline.features import COLOR_FEATURES, CONTEXT_FEATURES, Measured
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.settings.segmentation import SegmentationSettings
from napari_cytoseg.threads import in_bands, in_parallel

_COLORS_A_BAND = 8192
_PIXELS_A_BAND = 16384
# The say that context has on nuclei and on cytoplasm.
_CONTEXT_SHARES = 0.65, 0.2


class Opinions(NamedTuple):
    classes: tuple[int, ...]
    by_color: Odds
    by_context: Odds
    blended: Odds


@dataclass(frozen=True)
class PixelClassifier:
    classes: tuple[int, ...]
    space: str
    center: np.ndarray
    spread: np.ndarray
    by_color: Classifier
    by_context: Classifier | None = None

    @classmethod
    def fit(cls, examples: Examples, settings: SegmentationSettings) -> Self:
        """`examples` are labelled with class values."""
        classes, labels = np.unique(examples.labels, return_inverse=True)
        center, spread = examples.features.mean(0), examples.features.std(0) + np.float32(0.005)
        standard = (examples.features - center) / spread
        heads = in_parallel(
            lambda count: CLASSIFIERS[settings.classifier].fit(
                examples._replace(features=standard[:, :count], labels=labels), settings
            ),
            sorted({COLOR_FEATURES, len(center)}),
        )
        return cls(tuple(classes.tolist()), settings.color_space, center, spread, *heads)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that a model file has to hold, beside the classes and the settings."""
        heads: dict[str, Any] = {"color": self.by_color, "context": self.by_context}
        return {"center": self.center, "spread": self.spread} | {
            f"{name}.{part.name}": getattr(head, part.name)
            for name, head in heads.items()
            if head
            for part in fields(head)
        }

    @classmethod
    def from_arrays(
        cls, arrays: dict[str, np.ndarray], classes: Sequence[int], s: SegmentationSettings
    ) -> Self:
        """Raises a `ValueError` or the like unless the arrays make a classifier that works."""
        kind: Any = CLASSIFIERS[s.classifier]
        counts = {"color": COLOR_FEATURES} | (
            {"context": CONTEXT_FEATURES} if s.features == "context" else {}
        )
        heads = [kind(*(arrays[f"{name}.{part.name}"] for part in fields(kind))) for name in counts]
        center, spread = (
            arrays[name].astype(np.float32).reshape(max(counts.values())) for name in ("center", "spread")
        )
        trials = [
            head.scores(np.ones((count, 2), np.float32))
            for head, count in zip(heads, counts.values(), strict=True)
        ]
        are_classes = len(classes) > 1 and list(classes) == [
            value for value in CLASS_NAMES if value in classes
        ]
        work = all(
            t.shape == (len(classes), 2) and t.dtype == np.float32 and np.isfinite(t).all() for t in trials
        )
        if not (are_classes and work and spread.min() > 0):
            raise ValueError("The classifier does not fit its classes.")
        return cls(tuple(map(int, classes)), s.color_space, center, spread, *heads)

    @cached_property
    def key(self) -> Hashable:
        return self.classes, self.space, *map(fingerprint, self.arrays().values())

    def _odds(self, head: Classifier, features: np.ndarray) -> Odds:
        count = len(features)
        standard = (features - self.center[:count, None]) / self.spread[:count, None]
        return Odds.from_scores(head.scores(standard), self.classes)

    def _color_odds(self, colors: np.ndarray) -> Odds:
        """Of (N, 3) RGB colours, whatever surrounds them."""
        features = np.ascontiguousarray(coordinates(colors[None], self.space)[0].T)
        parts = in_bands(
            lambda a, b: self._odds(self.by_color, features[:, a:b]), len(colors), _COLORS_A_BAND
        )
        return Odds(*map(np.concatenate, zip(*parts, strict=True)))

    def _context_odds(self, head: Classifier, field: Field) -> Odds:
        pixels, context, step = field.pixels, field.context(), 1
        if head.is_costly:
            pixels, context, step = shrink(pixels, 2), context.halved(), 2
        height, width = pixels.shape[:2]
        odds = Odds(*np.empty((2, height, width), np.float32))

        def classify(start: int, stop: int) -> None:
            features = Measured.in_rows(pixels, context, start, stop).features(self.space)
            for plane, values in zip(odds, self._odds(head, features), strict=True):
                plane[start:stop] = values.reshape(-1, width)

        in_bands(classify, height, max(_PIXELS_A_BAND // width, 32))
        return Odds(*(np.ascontiguousarray(enlarge(plane, step, field.pixels.shape)) for plane in odds))

    def opinions(self, field: Field) -> Opinions:
        return field.cache.get(("odds", field.key, field.grid, self.key), lambda: self._classify(field))

    def _classify(self, field: Field) -> Opinions:
        colors, index = field.palette
        by_color = Odds(*(odds.take(index) for odds in self._color_odds(colors)))
        if (head := self.by_context) is None:
            return Opinions(self.classes, by_color, by_color, by_color)
        by_context = self._context_odds(head, field)
        parts = zip(by_color, by_context, _CONTEXT_SHARES, strict=True)
        blended = Odds(*(cv2.addWeighted(a, 1 - share, b, share, 0) for a, b, share in parts))
        return Opinions(self.classes, by_color, by_context, blended)
