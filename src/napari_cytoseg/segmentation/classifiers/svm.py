"""Gaussian support vector machines, one against the rest: equations 5 and 6 of Meurie et al."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cytoseg.core.settings.segmentation import ClassifierSettings
from napari_cytoseg.core.threads import in_parallel, kernel
from napari_cytoseg.imaging.fast_exp import decay
from napari_cytoseg.segmentation.classifiers.base import Examples
from napari_cytoseg.segmentation.classifiers.subsets import FromSubset

# Turns outputs into log-probabilities: a pixel on the margin is about 96% sure.
SHARPNESS = 2.0
_BLOCK = 256


@kernel
def _outputs(features: np.ndarray, vectors: np.ndarray, weights: np.ndarray, gamma: np.float32) -> np.ndarray:
    out = np.zeros((weights.shape[1], features.shape[1]), np.float32)
    buffer = np.empty(_BLOCK, np.float32)
    for start in range(0, features.shape[1], _BLOCK):
        size = min(_BLOCK, features.shape[1] - start)
        for v in range(len(vectors)):
            buffer[:] = 0
            for f in range(len(features)):
                row, centre = features[f, start : start + size], vectors[v, f]
                for i in range(size):
                    buffer[i] += (row[i] - centre) * (row[i] - centre)
            for i in range(size):
                buffer[i] = decay(buffer[i] * gamma)
            for label in range(len(out)):
                row, weight = out[label, start : start + size], weights[v, label]
                if weight != 0:
                    for i in range(size):
                        row[i] += weight * buffer[i]
    return out


@dataclass(frozen=True)
class SupportVectors(FromSubset):
    candidates = tuple({"svm_c": c, "svm_sigma": sigma} for sigma in (2, 1, 0.5) for c in (1, 10, 100))

    vectors: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    gamma: np.ndarray

    @classmethod
    def fit_all(cls, examples: Examples, settings: ClassifierSettings) -> Self:
        from sklearn.svm import SVC

        # σ is stated for three colour features, and widens with their number as distances do.
        gamma = 3 / examples.features.shape[1] / (2 * settings.svm_sigma**2)
        machines = in_parallel(
            lambda label: SVC(C=settings.svm_c, gamma=gamma).fit(examples.features, examples.labels == label),
            range(examples.class_count),
        )
        weights = np.zeros((len(examples.labels), len(machines)), np.float32)
        for label, machine in enumerate(machines):
            weights[machine.support_, label] = machine.dual_coef_[0]
        used = weights.any(axis=1)
        biases = np.array([machine.intercept_[0] for machine in machines], np.float32)
        return cls(examples.features[used], weights[used], biases, np.array(gamma, np.float32))

    def scores(self, features: np.ndarray) -> np.ndarray:
        if (
            self.vectors.shape != (len(self.weights), len(features))
            or self.weights.shape[1:] != self.biases.shape
            or self.weights.ndim != 2
        ):
            raise ValueError("The support vectors do not match the features.")  # the kernel checks no bounds
        outputs = _outputs(
            np.ascontiguousarray(features), self.vectors, self.weights, np.float32(self.gamma.item())
        )
        return SHARPNESS * (outputs + self.biases[:, None])
