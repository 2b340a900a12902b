"""A neural network with one small hidden layer. scikit-learn's trains too slowly to follow a stroke."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cytoseg.classifiers.base import Classifier, Examples
from napari_cytoseg.settings.segmentation import ClassifierSettings
from napari_cytoseg.threads import kernel

_HIDDEN = 24
_STEPS, _BATCH = 800, 64
_BLOCK = 256
_RATE, _DECAY = 0.02, np.float32(1e-3)
# Targets stop short of certainty, which keeps the odds within a range that later stages can outvote.
_DOUBT = 0.01


@kernel
def _layer(inputs: np.ndarray, weights: np.ndarray, out: np.ndarray, start: int, size: int) -> None:
    """`weights @ inputs` for `size` columns from `start`. The last weight of a row is its bias."""
    for j in range(len(weights)):
        sums = out[j]
        sums[:] = weights[j, -1]
        # Four inputs a pass, because reading and writing the sums is what takes the time.
        for f in range(0, len(inputs) - 3, 4):
            a, b, c, d = (
                inputs[f, start:],
                inputs[f + 1, start:],
                inputs[f + 2, start:],
                inputs[f + 3, start:],
            )
            wa, wb, wc, wd = weights[j, f], weights[j, f + 1], weights[j, f + 2], weights[j, f + 3]
            for i in range(size):
                sums[i] += wa * a[i] + wb * b[i] + wc * c[i] + wd * d[i]
        for f in range(len(inputs) // 4 * 4, len(inputs)):
            row, weight = inputs[f, start:], weights[j, f]
            for i in range(size):
                sums[i] += weight * row[i]


@kernel
def _rectify(values: np.ndarray) -> None:
    flat = values.reshape(-1)
    for i in range(len(flat)):
        flat[i] = max(flat[i], np.float32(0))


@kernel
def _predict(features: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    scores = np.empty((len(second), features.shape[1]), np.float32)
    hidden, block = np.empty((len(first), _BLOCK), np.float32), np.empty((len(second), _BLOCK), np.float32)
    for start in range(0, features.shape[1], _BLOCK):
        size = min(_BLOCK, features.shape[1] - start)
        _layer(features, first, hidden, start, size)
        _rectify(hidden)
        _layer(hidden, second, block, 0, size)
        for label in range(len(second)):
            for i in range(size):
                scores[label, start + i] = block[label, i]
    return scores


@kernel
def _adam(
    weights: np.ndarray, moments: np.ndarray, inputs: np.ndarray, errors: np.ndarray, rate: float
) -> None:
    for j in range(weights.shape[0]):
        for f in range(weights.shape[1]):
            slope = np.float32(0)
            if f < len(inputs):
                for i in range(_BATCH):
                    slope += errors[j, i] * inputs[f, i]
                slope += _DECAY * weights[j, f]
            else:
                slope = errors[j].sum()
            moments[0, j, f] += np.float32(0.1) * (slope - moments[0, j, f])
            moments[1, j, f] += np.float32(0.01) * (slope * slope - moments[1, j, f])
            weights[j, f] -= (
                np.float32(rate) * moments[0, j, f] / (np.sqrt(moments[1, j, f]) + np.float32(1e-6))
            )


@kernel
def _train(
    features: np.ndarray, labels: np.ndarray, batches: np.ndarray, first: np.ndarray, second: np.ndarray
) -> None:
    classes = len(second)
    inputs, hidden = (
        np.empty((features.shape[1], _BATCH), np.float32),
        np.empty((_HIDDEN, _BATCH), np.float32),
    )
    errors, blame = np.empty((classes, _BATCH), np.float32), np.empty_like(hidden)
    first_moments, second_moments = (
        np.zeros((2, *first.shape), np.float32),
        np.zeros((2, *second.shape), np.float32),
    )
    for step, rows in enumerate(batches):
        for i, row in enumerate(rows):
            for f in range(len(inputs)):
                inputs[f, i] = features[row, f]
        _layer(inputs, first, hidden, 0, _BATCH)
        _rectify(hidden)
        _layer(hidden, second, errors, 0, _BATCH)
        for i, row in enumerate(rows):
            total = 0.0
            for label in range(classes):
                errors[label, i] = np.exp(min(max(errors[label, i], -60), 60))
                total += errors[label, i]
            for label in range(classes):
                target = _DOUBT / classes + (1 - _DOUBT) * (labels[row] == label)
                errors[label, i] = (errors[label, i] / total - target) / _BATCH
        for j in range(_HIDDEN):
            blame[j] = 0
            for label in range(classes):
                for i in range(_BATCH):
                    blame[j, i] += second[label, j] * errors[label, i] * np.float32(hidden[j, i] > 0)
        rate = _RATE * (1 - step / len(batches))
        _adam(second, second_moments, hidden, errors, rate)
        _adam(first, first_moments, inputs, blame, rate)


@dataclass(frozen=True)
class Network(Classifier):
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def fit(cls, examples: Examples, settings: ClassifierSettings) -> Self:
        rng = np.random.default_rng(settings.seed)
        inputs, classes = examples.features.shape[1], examples.class_count
        first = rng.normal(0, inputs**-0.5, (_HIDDEN, inputs + 1)).astype(np.float32)
        second = rng.normal(0, 0.3 * _HIDDEN**-0.5, (classes, _HIDDEN + 1)).astype(np.float32)
        # Classes take turns, so a huge background stroke does not drown a dot on a nucleus.
        draws = rng.random(_STEPS * _BATCH)
        batches = np.empty(len(draws), np.int64)
        for label in range(classes):
            rows = np.flatnonzero(examples.labels == label)
            batches[label::classes] = rows[(draws[label::classes] * len(rows)).astype(int)]
        features = np.ascontiguousarray(examples.features, np.float32)
        _train(features, examples.labels.astype(np.int64), batches.reshape(-1, _BATCH), first, second)
        return cls(first, second)

    def scores(self, features: np.ndarray) -> np.ndarray:
        if self.first.shape[1:] != (len(features) + 1,) or self.second.shape[1:] != (len(self.first) + 1,):
            raise ValueError("The network does not match the features.")  # the kernel checks no bounds
        return _predict(np.ascontiguousarray(features), self.first, self.second)
