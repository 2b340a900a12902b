"""Which painted pixels kNN and the SVM learn from, and which settings predict held-out strokes best."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings.segmentation import ClassifierSettings
from napari_cytoseg.segmentation.classifiers.base import Classifier, Examples

# An SVM's training is quadratic in its pixels, so beyond this the images share a class's allowance.
MAX_PIXELS_A_CLASS = 6000
_PIXELS_A_REPRESENTATIVE = 5
_SEARCH_PIXELS = 1500
_FOLDS = 3


def _representatives(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Rows spread over the class's colours, rare ones included, by k-means++ (Arthur and Vassilvitskii)."""
    from sklearn.cluster import kmeans_plusplus

    step = -(-len(points) // (50 * count))
    return step * np.unique(kmeans_plusplus(points[::step], min(count, len(points)), random_state=seed)[1])


def choose_pixels(examples: Examples, settings: ClassifierSettings) -> Examples:
    """n pixels of each class in each image, or a fifth as many representative ones."""
    rng = np.random.default_rng(settings.seed)
    chosen = []
    for label in range(examples.class_count):
        of_class = np.flatnonzero(examples.labels == label)
        images = np.unique(examples.images[of_class])
        count = max(min(settings.samples, MAX_PIXELS_A_CLASS // len(images)), 1)
        for image in images:
            rows = of_class[examples.images[of_class] == image]
            if settings.sampling == "random":
                chosen.append(rng.choice(rows, min(count, len(rows)), replace=False))
            else:
                few = -(-count // _PIXELS_A_REPRESENTATIVE)
                chosen.append(rows[_representatives(examples.features[rows], few, settings.seed)])
    return examples.take(np.concatenate(chosen))


def stroke_folds(examples: Examples) -> np.ndarray:
    """A fold for each pixel. Whole strokes are held out, because neighbouring pixels are near copies.

    A class painted with one stroke is cut into consecutive pieces instead.
    """
    folds = np.zeros(len(examples.labels), int)
    for label in range(examples.class_count):
        rows = np.flatnonzero(examples.labels == label)
        strokes, stroke_of_row = np.unique(examples.strokes[rows], return_inverse=True)
        folds[rows] = (
            stroke_of_row % _FOLDS if len(strokes) > 1 else np.arange(len(rows)) * _FOLDS // len(rows)
        )
    return folds


class FromSubset(Classifier):
    """A classifier that keeps painted pixels to compare with, and so can afford only some."""

    is_costly = True
    candidates: ClassVar[Sequence[dict[str, float]]]
    """The settings that cross-validation tries."""

    @classmethod
    @abstractmethod
    def fit_all(cls, examples: Examples, settings: ClassifierSettings) -> Self:
        """Learn from every one of these examples."""

    @classmethod
    def fit(cls, examples: Examples, settings: ClassifierSettings) -> Self:
        settings = _cross_validated(cls, examples, settings)
        return cls.fit_all(choose_pixels(examples, settings), settings)


def _cross_validated(
    kind: type[FromSubset], examples: Examples, settings: ClassifierSettings
) -> ClassifierSettings:
    """`settings` with the first candidate that has the best held-out recall, averaged over classes."""
    if not settings.cross_validate:
        return settings
    folds = stroke_folds(examples)
    trials = [settings.replace(**candidate) for candidate in kind.candidates]
    small = settings.replace(samples=min(settings.samples, _SEARCH_PIXELS // examples.class_count))
    recall = np.zeros(len(trials))
    for fold in np.unique(folds):
        report("Cross-validating", fold / _FOLDS)
        kept, held = examples.take(folds != fold), examples.take(folds == fold)
        if len(np.unique(kept.labels)) < examples.class_count:
            continue
        kept = choose_pixels(kept._replace(images=np.zeros_like(kept.images)), small)
        held = held.take(np.arange(0, len(held.labels), -(-len(held.labels) // (4 * _SEARCH_PIXELS))))
        weights = 1 / np.bincount(held.labels)[held.labels]
        for i, trial in enumerate(trials):
            recall[i] += weights @ (
                kind.fit_all(kept, trial).scores(held.features.T).argmax(0) == held.labels
            )
    return trials[int(recall.round(6).argmax())]
