"""A neural network with one small hidden layer. It is trained by Adam (Kingma and Ba, ICLR 2015).

scikit-learn's `MLPClassifier` is too slow to follow a stroke. With 16 features and about as many steps, it
took 148 ms of CPU time to fit where this takes 3, and 45 ms for 400,000 pixels where this takes 6.

The kernels compile to vector instructions only if every stride is a constant. So they are given the number of
inputs as the length of a tuple, `inputs`, and keep everything in flat arrays:

- `weights`: for each hidden unit, those of its inputs, its bias and those of its three outputs; then the
  outputs' biases.
- `block`: a row of `_BLOCK` pixels for each input, then one for each output. `units` has the hidden rows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cytoseg.core.settings.segmentation import ClassifierSettings
from napari_cytoseg.core.threads import kernel, once, subkernel
from napari_cytoseg.imaging.fast_exp import decay
from napari_cytoseg.segmentation.classifiers.base import Classifier, Examples

# The size and the schedule were chosen on the even-numbered test images of docs/accuracy.md.
_HIDDEN, _OUTPUTS = 24, 3
_STEPS, _BLOCK = 800, 64
_RATE, _DECAY = 0.02, np.float32(1e-3)
# Targets stop short of certainty, which keeps the odds within a range that later stages can outvote.
_DOUBT = 0.01
_ZERO = np.float32(0)

Inputs = tuple[int, ...]


@subkernel
def _forward(block: np.ndarray, units: np.ndarray, weights: np.ndarray, inputs: Inputs) -> None:
    n, stride = len(inputs), len(inputs) + 1 + _OUTPUTS
    for label in range(_OUTPUTS):
        bias = weights[len(weights) - _OUTPUTS + label]
        for i in range(_BLOCK):
            block[(n + label) * _BLOCK + i] = bias
    # Two units a pass, because reading the inputs is what takes the time.
    for pair in range(len(weights) // stride // 2):
        w, hidden = weights[2 * pair * stride :], units[2 * pair * _BLOCK :]
        for i in range(_BLOCK):
            a, b = w[n], w[stride + n]
            for f in range(n):
                a += w[f] * block[f * _BLOCK + i]
                b += w[stride + f] * block[f * _BLOCK + i]
            a, b = a if a > 0 else _ZERO, b if b > 0 else _ZERO
            hidden[i], hidden[_BLOCK + i] = a, b
            for label in range(_OUTPUTS):
                block[(n + label) * _BLOCK + i] += a * w[n + 1 + label] + b * w[stride + n + 1 + label]


def _empty_rows(inputs: int, units: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros((inputs + _OUTPUTS) * _BLOCK, np.float32), np.empty(units * _BLOCK, np.float32)


@kernel
def _predict(
    features: np.ndarray,
    weights: np.ndarray,
    block: np.ndarray,
    units: np.ndarray,
    scores: np.ndarray,
    inputs: Inputs,
) -> None:
    n, count = len(inputs), features.shape[1]
    for start in range(0, count, _BLOCK):
        first, size = np.uint64(start), np.uint64(min(_BLOCK, count - start))
        for f in range(n):
            for i in range(size):
                block[np.uint64(f * _BLOCK) + i] = features[f, first + i]
        _forward(block, units, weights, inputs)
        for label in range(_OUTPUTS):
            for i in range(size):
                scores[label, first + i] = block[np.uint64((n + label) * _BLOCK) + i]


@subkernel
def _softmax_errors(outputs: np.ndarray, labels: np.ndarray, classes: int, errors: np.ndarray) -> None:
    third, doubt = np.float32(classes == _OUTPUTS), np.float32(_DOUBT / classes)
    for i in range(_BLOCK):
        a, b, c = outputs[i], outputs[_BLOCK + i], outputs[2 * _BLOCK + i]
        top = max(a, b, c if third else a)
        shares = decay(top - a), decay(top - b), decay(abs(top - c)) * third
        total = shares[0] + shares[1] + shares[2]
        for label in range(_OUTPUTS):
            target = doubt + np.float32(1 - _DOUBT) if labels[i] == label else doubt
            errors[label * _BLOCK + i] = (shares[label] / total - target) * np.float32(1 / _BLOCK)
        errors[2 * _BLOCK + i] *= third


@subkernel
def _dot(a: np.ndarray, b: np.ndarray, row: int) -> np.float32:
    """Of the start of `a` and a row of `b`."""
    total = _ZERO
    for i in range(np.uint64(_BLOCK)):
        total += a[i] * b[np.uint64(row * _BLOCK) + i]
    return total


@subkernel
def _backward(
    block: np.ndarray, units: np.ndarray, errors: np.ndarray, weights: np.ndarray, slopes: np.ndarray, n: int
) -> None:
    """`errors` has a row for each output, and a spare one."""
    stride, blame = n + 1 + _OUTPUTS, errors[_OUTPUTS * _BLOCK :]
    for unit in range(len(weights) // stride):
        w, slope, hidden = weights[unit * stride :], slopes[unit * stride :], units[unit * _BLOCK :]
        a, b, c, bias = w[n + 1], w[n + 2], w[n + 3], _ZERO
        for i in range(_BLOCK):
            total = a * errors[i] + b * errors[_BLOCK + i] + c * errors[2 * _BLOCK + i]
            blame[i] = total if hidden[i] > 0 else _ZERO
            bias += blame[i]
        slope[n] = bias
        for f in range(n):
            slope[f] = _dot(blame, block, f) + _DECAY * w[f]
        for label in range(_OUTPUTS):
            slope[n + 1 + label] = _dot(hidden, errors, label) + _DECAY * w[n + 1 + label]
    for label in range(_OUTPUTS):
        total = _ZERO
        for i in range(_BLOCK):
            total += errors[label * _BLOCK + i]
        slopes[len(slopes) - _OUTPUTS + label] = total


@kernel
def _train(
    features: np.ndarray,
    labels: np.ndarray,
    classes: int,
    batches: np.ndarray,
    weights: np.ndarray,
    block: np.ndarray,
    units: np.ndarray,
    errors: np.ndarray,
    moments: np.ndarray,
    inputs: Inputs,
) -> None:
    """Adam, with a rate that falls to nothing. `labels` are those of the `batches`."""
    n, slopes, means, squares = len(inputs), moments[0], moments[1], moments[2]
    for step in range(len(batches)):
        for i in range(_BLOCK):
            for f in range(n):
                block[f * _BLOCK + i] = features[batches[step, i], f]
        _forward(block, units, weights, inputs)
        _softmax_errors(block[n * _BLOCK :], labels[step], classes, errors)
        _backward(block, units, errors, weights, slopes, features.shape[1])
        rate = np.float32(_RATE * (1 - step / len(batches)))
        for k in range(len(weights)):
            means[k] += np.float32(0.1) * (slopes[k] - means[k])
            squares[k] += np.float32(0.01) * (slopes[k] * slopes[k] - squares[k])
            weights[k] -= rate * means[k] / (np.sqrt(squares[k]) + np.float32(1e-6))


@dataclass(frozen=True)
class Network(Classifier):
    """The weights of the two layers. The last of each row is its bias."""

    first: np.ndarray
    second: np.ndarray

    @once
    def _flat_weights(self) -> np.ndarray:
        second = np.zeros((_OUTPUTS, len(self.first) + 1), np.float32)
        second[: len(self.second)] = self.second
        return np.append(np.hstack([self.first, second[:, :-1].T]), second[:, -1]).astype(np.float32)

    @classmethod
    def fit(cls, examples: Examples, settings: ClassifierSettings) -> Self:
        rng = np.random.default_rng(settings.seed)
        n, classes = examples.features.shape[1], examples.class_count
        first = rng.normal(0, n**-0.5, (_HIDDEN, n + 1))
        weights = cls(first, rng.normal(0, 0.3 * _HIDDEN**-0.5, (classes, _HIDDEN + 1)))._flat_weights
        # Classes take turns, so a huge background stroke does not drown a dot on a nucleus.
        draws = rng.random(_STEPS * _BLOCK)
        batches = np.empty((_STEPS, _BLOCK), np.uint32)
        for label in range(classes):
            rows = np.flatnonzero(examples.labels == label)
            batches.ravel()[label::classes] = rows[(draws[label::classes] * len(rows)).astype(int)]
        features = np.ascontiguousarray(examples.features, np.float32)
        labels, errors = (
            examples.labels.astype(np.int32)[batches],
            np.empty((_OUTPUTS + 1) * _BLOCK, np.float32),
        )
        spare = *_empty_rows(n, _HIDDEN), errors, np.zeros((3, len(weights)), np.float32)
        _train(features, labels, classes, batches, weights, *spare, (0,) * n)
        first, outgoing = np.hsplit(weights[:-_OUTPUTS].reshape(_HIDDEN, -1), [n + 1])
        return cls(first.copy(), np.column_stack([outgoing.T, weights[-_OUTPUTS:]])[:classes].copy())

    def scores(self, features: np.ndarray) -> np.ndarray:
        units = len(self.first)
        if self.first.shape[1:] != (len(features) + 1,) or self.second.shape[1:] != (units + 1,) or units % 2:
            raise ValueError("The network does not match the features.")  # the kernel checks no bounds
        inputs = (0,) * len(features)
        scores, rows = np.empty((_OUTPUTS, features.shape[1]), np.float32), _empty_rows(len(features), units)
        _predict(np.ascontiguousarray(features), self._flat_weights, *rows, scores, inputs)
        return scores[: len(self.second)]
