"""From a working image to the logits of each class.

Strokes never lie on a border, so a classifier that sees context draws halos. One that sees colour alone
keeps the borders, and each is used for what it is good at.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.classes import CLASS_NAMES
from napari_cytoseg.core.settings.segmentation import SegmentationSettings
from napari_cytoseg.core.threads import in_bands, in_parallel, once, side_by_side
from napari_cytoseg.imaging.labels import looked_up
from napari_cytoseg.imaging.planes import planes_of
from napari_cytoseg.imaging.scaling import enlarge
from napari_cytoseg.segmentation.classifiers.base import Classifier, Examples
from napari_cytoseg.segmentation.classifiers.registry import CLASSIFIERS
from napari_cytoseg.segmentation.context import Map
from napari_cytoseg.segmentation.features import COLOR_FEATURES, CONTEXT_FEATURES, Measured, features
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.working_image import WorkingImage

_PIXELS_A_BAND = 16384
# The say that context has on nuclei and on cytoplasm,
# chosen on the even-numbered test images of docs/accuracy.md.
_CONTEXT_SHARES = 0.65, 0.2


class PixelLogits(NamedTuple):
    classes: tuple[int, ...]
    nucleus_by_color: np.ndarray
    blended: Logits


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

    @once
    def key(self) -> Hashable:
        return self.classes, self.space, *map(fingerprint, self.arrays().values())

    def _logits(self, head: Classifier, maps: list[Map]) -> Logits:
        height, width = maps[0].values.shape
        logits, standard = (
            Logits(*np.empty((2, height, width), np.float32)),
            np.stack([self.center, self.spread]),
        )

        def classify(start: int, stop: int) -> None:
            scores = head.scores(features(maps, start, stop, standard))
            logits.rows(start, stop).fill(scores, self.classes)

        in_bands(classify, height, max(_PIXELS_A_BAND // width // 8, 1) * 8)
        return logits

    def _costly_logits(self, working: WorkingImage) -> tuple[Logits, Logits | None]:
        """Each distinct colour is classified once, and context at half size."""
        colors, index = working.palette
        of_colors = self._logits(
            self.by_color, Measured.of(planes_of(colors[:, None]), None).converted(self.space)
        )
        by_color = Logits(*(looked_up(logits, index) for logits in map(np.ravel, of_colors)))
        if self.by_context is None:
            return by_color, None
        halved = Measured.of(working.rgb, working.context()).each(Map.halved).converted(self.space)
        logits = self._logits(self.by_context, halved)
        return by_color, Logits(*(np.ascontiguousarray(enlarge(plane, 2, index.shape)) for plane in logits))

    def _plain_logits(self, working: WorkingImage) -> tuple[Logits, Logits | None]:
        around: list[Map] = []
        if self.by_context is not None:
            _ = working.rgb  # or both threads would make it
            # While one core works out the context, another has time for the edges that later stages want.
            around, _ = side_by_side(
                lambda: Measured(*working.context()).converted(self.space), lambda: working.edges
            )
        own = list(map(Map, working.colors(self.space)))
        by_color = self._logits(self.by_color, own)
        return by_color, None if self.by_context is None else self._logits(self.by_context, own + around)

    def pixel_logits(self, working: WorkingImage) -> PixelLogits:
        return working.cache.get(
            ("logits", working.key, working.grid, self.key), lambda: self._classify(working)
        )

    def _classify(self, working: WorkingImage) -> PixelLogits:
        by_color, by_context = (
            self._costly_logits(working) if self.by_color.is_costly else self._plain_logits(working)
        )
        if by_context is None:
            return PixelLogits(self.classes, by_color.nucleus, by_color)
        parts = zip(by_color, by_context, _CONTEXT_SHARES, strict=True)
        blended = Logits(*(cv2.addWeighted(a, 1 - share, b, share, 0, b) for a, b, share in parts))
        return PixelLogits(self.classes, by_color.nucleus, blended)
