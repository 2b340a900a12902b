"""Bayes' rule with full-covariance Gaussians: equation 4 of Meurie et al., with the prior as + log pᵢ."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cytoseg.core.settings.segmentation import ClassifierSettings
from napari_cytoseg.segmentation.classifiers.base import Classifier, Examples

# Added to every variance, so that flat paint or a grey image cannot make a covariance singular.
VARIANCE_FLOOR = 1e-3
_MIXTURE_PIXELS = 5000


def _gaussians(
    points: np.ndarray, settings: ClassifierSettings
) -> list[tuple[float, np.ndarray, np.ndarray]]:
    """Weight, mean and covariance of each component of one class."""
    components = min(settings.bayes_components, len(points))
    if components == 1:
        covariance = np.cov(points.T, bias=True) + VARIANCE_FLOOR * np.eye(points.shape[1])
        return [(1.0, points.mean(0), covariance)]
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(components, reg_covar=VARIANCE_FLOOR, random_state=settings.seed)
    with warnings.catch_warnings(
        action="ignore", category=ConvergenceWarning
    ):  # spare components get no weight
        mixture.fit(points[:: -(-len(points) // _MIXTURE_PIXELS)])
    return list(zip(mixture.weights_, mixture.means_, mixture.covariances_, strict=True))


@dataclass(frozen=True)
class Bayes(Classifier):
    labels: np.ndarray
    means: np.ndarray
    whiteners: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(cls, examples: Examples, settings: ClassifierSettings) -> Self:
        labels, means, whiteners, offsets = [], [], [], []
        for label in range(examples.class_count):
            points = examples.features[examples.labels == label].astype(float)
            prior = len(points) / len(examples.labels)
            for weight, mean, covariance in _gaussians(points, settings):
                root = np.linalg.cholesky(covariance)
                labels.append(label)
                means.append(mean)
                whiteners.append(np.linalg.inv(root))
                offsets.append(np.log(prior * weight) - np.log(np.diag(root)).sum())
        return cls(np.array(labels), *(np.array(part, np.float32) for part in (means, whiteners, offsets)))

    def scores(self, features: np.ndarray) -> np.ndarray:
        scores: dict[int, np.ndarray] = {}
        for label, mean, whitener, offset in zip(
            self.labels, self.means, self.whiteners, self.offsets, strict=True
        ):
            white = whitener @ (features - mean[:, None])
            score = offset - np.einsum("ij,ij->j", white, white) / 2
            scores[label] = np.logaddexp(scores[label], score) if label in scores else score
        return np.stack(list(scores.values()))
