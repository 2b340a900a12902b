"""k nearest neighbours (Cover and Hart, 1967): a class's probability is its share of their votes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cytoseg.core.settings.segmentation import ClassifierSettings
from napari_cytoseg.core.threads import once
from napari_cytoseg.segmentation.classifiers.base import Examples
from napari_cytoseg.segmentation.classifiers.subsets import FromSubset

# Keeps the logarithm of a class with no votes finite.
_STRAY_VOTE = 0.05
# With many features an exact search visits most points, so neighbours may be 1 + this times too far.
_SLACK_WITH_CONTEXT = 2.0


@dataclass(frozen=True)
class NearestNeighbors(FromSubset):
    candidates = tuple({"knn_k": k} for k in (9, 15, 5, 25, 3, 1))

    points: np.ndarray
    labels: np.ndarray
    k: np.ndarray

    @classmethod
    def fit_all(cls, examples: Examples, settings: ClassifierSettings) -> Self:
        # A class painted with one dot must still be able to win the vote.
        k = min(settings.knn_k, 2 * np.bincount(examples.labels).min() - 1)
        return cls(examples.features, examples.labels, np.array(k))

    @once
    def _query(self) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
        from scipy.spatial import KDTree

        return KDTree(self.points, leafsize=24, balanced_tree=False).query

    def scores(self, features: np.ndarray) -> np.ndarray:
        slack = 0 if len(features) <= 3 else _SLACK_WITH_CONTEXT
        votes = self.labels[self._query(features.T, int(self.k), slack)[1].reshape(-1, int(self.k))]
        counts = [np.count_nonzero(votes == label, axis=1) for label in range(self.labels.max() + 1)]
        return np.log(np.array(counts, np.float32) + _STRAY_VOTE)
