"""What every classifier is: a few arrays, a way to fit them, and a way to predict from them."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np

from napari_cytoseg.core.settings.segmentation import ClassifierSettings


class Examples(NamedTuple):
    """Painted pixels. `labels` run from 0; `images` and `strokes` number where each pixel came from."""

    features: np.ndarray
    labels: np.ndarray
    images: np.ndarray
    strokes: np.ndarray

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(*(column[rows] for column in self))

    @property
    def class_count(self) -> int:
        return int(self.labels.max()) + 1


class Classifier(ABC):
    """Subclasses are dataclasses of arrays, which is all that a model file has to hold."""

    is_costly: ClassVar[bool] = False
    """One that compares each pixel with many painted ones judges context at half size."""

    @classmethod
    @abstractmethod
    def fit(cls, examples: Examples, settings: ClassifierSettings) -> Self:
        """Learn from standardised features."""

    @abstractmethod
    def scores(self, features: np.ndarray) -> np.ndarray:
        """(classes, N) float32 log-probabilities, up to a constant a pixel, of (features, N) float32."""
