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
from napari_cytoseg.imaging.color_spaces import coordinates
from napari_cytoseg.imaging.labels import looked_up
from napari_cytoseg.imaging.planes import planes_of
from napari_cytoseg.imaging.scaling import enlarge
from napari_cytoseg.segmentation.classifiers.base import Classifier, Examples
from napari_cytoseg.segmentation.classifiers.registry import CLASSIFIERS
from napari_cytoseg.segmentation.context import Map
from napari_cytoseg.segmentation.features import COLOR_FEATURES, CONTEXT_FEATURES, Measured, features
from napari_cytoseg.segmentation.logits import Logits
from napari_cytoseg.segmentation.working_image import WorkingImage

_PIXELS_A_BAND = 32768
# In pixels of the working grid.
_LARGE_RADIUS = 17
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
        if not (are_classes and work and spread.min() > 0 and np.isfinite([center, spread]).all()):
            raise ValueError("The classifier does not fit its classes.")
        return cls(tuple(map(int, classes)), s.color_space, center, spread, *heads)

    @once
    def key(self) -> Hashable:
        return self.classes, self.space, *map(fingerprint, self.arrays().values())

    def _logits(self, head: Classifier, rows: np.ndarray) -> np.ndarray:
        """The two logits of each pixel, from a row for each feature."""
        center, scale = self.center[: len(rows), None], 1 / self.spread[: len(rows), None]
        logits = np.empty((2, rows.shape[1]), np.float32)

        def classify(start: int, stop: int) -> None:
            standard = rows[:, start:stop] - center
            standard *= scale
            Logits(*logits[:, start:stop]).fill(head.scores(standard), self.classes)

        in_bands(classify, rows.shape[1], _PIXELS_A_BAND)
        return logits

    def _by_color(self, working: WorkingImage) -> Logits:
        if not self.by_color.is_costly:
            colors = working.colors(self.space).reshape(COLOR_FEATURES, -1)
            return Logits(*self._logits(self.by_color, colors).reshape(2, *working.shape))
        distinct, index = working.palette
        colors = coordinates(planes_of(distinct[:, None]), self.space).reshape(COLOR_FEATURES, -1)
        return Logits(*(looked_up(logits, index) for logits in self._logits(self.by_color, colors)))

    def _by_context(self, working: WorkingImage) -> Logits | None:
        """At half size for small nuclei. Large ones leave time to spare, and gain from exact borders."""
        if self.by_context is None:
            return None
        measured, step = (
            Measured.of(working.rgb, working.context()),
            2 if working.grid.radius < _LARGE_RADIUS else 1,
        )
        maps = (measured.each(Map.halved) if step == 2 else measured).converted(self.space)
        logits = self._logits(self.by_context, features(maps)).reshape(2, *maps[0].values.shape)
        return Logits(*(enlarge(plane, step, working.shape) for plane in logits))

    def pixel_logits(self, working: WorkingImage) -> PixelLogits:
        return working.cache.get(
            ("logits", working.key, working.grid, self.key), lambda: self._classify(working)
        )

    def _classify(self, working: WorkingImage) -> PixelLogits:
        _ = working.rgb  # or both threads would make it

        def colors_and_edges() -> Logits:
            """Colour takes less time than context, which leaves some for the edges that later stages want."""
            _ = self.by_context and working.edges
            return self._by_color(working)

        by_context, by_color = side_by_side(lambda: self._by_context(working), colors_and_edges)
        if by_context is None:
            return PixelLogits(self.classes, by_color.nucleus, by_color)
        parts = zip(by_color, by_context, _CONTEXT_SHARES, strict=True)
        blended = Logits(*(cv2.addWeighted(a, 1 - share, b, share, 0) for a, b, share in parts))
        return PixelLogits(self.classes, by_color.nucleus, blended)
