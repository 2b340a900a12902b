"""Linear discriminants that can learn hundreds of features from ten examples of each type.

One is fitted to each of a few sets of features. Each is calibrated on examples that it did not see, and they
vote by how well they did there. So where size alone tells the types apart, colour cannot mislead.
"""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.cell_types.features import FAMILIES

# The families that each discriminant reads, and how far it shrinks their covariance to the identity.
_VOTERS = (
    (("size", "shape", "color", "texture"), 0.85),
    (("size", "shape"), 0.7),
    (("size",), 0.5),
    (("color",), 0.6),
)
FOLDS = 5
# In standard deviations. A wrong outline gives wild values, and must not outvote the other features.
_FURTHEST = 2.5
_LEAST_SPREAD, _LEAST_VARIANCE = 1e-3, 0.05
_SHARPNESSES = 2 ** np.arange(-14, 1, 0.5)
_WRONG_CLICKS = 0.04
# Held-out likelihoods of a few examples are noisy, so they are believed only to this power.
_TRUST = 0.1


class Scaling(NamedTuple):
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Scaling":
        return cls(values.mean(0, dtype=float), values.std(0, dtype=float) + _LEAST_SPREAD)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.clip((values - self.mean) / self.spread, -_FURTHEST, _FURTHEST)


def folds_by_type(labels: np.ndarray) -> np.ndarray:
    """A fold for each example, with each type dealt evenly among them."""
    return np.argsort(np.argsort(labels, kind="stable")) % FOLDS


def _log_softmax(scores: np.ndarray) -> np.ndarray:
    scores = scores - scores.max(-1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(-1, keepdims=True))


def _discriminant(values: np.ndarray, labels: np.ndarray, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
    """Weights and offsets, for types that are taken to be equally common."""
    members = labels == np.arange(labels.max() + 1)[:, None]
    means = members @ values / members.sum(1, keepdims=True)
    residuals = values - means[labels]
    scale = np.sqrt((residuals**2).mean(0) + _LEAST_VARIANCE)
    residuals, scaled = (
        residuals / scale * np.sqrt((1 - shrinkage) / shrinkage / len(values)),
        (means / scale).T,
    )
    if len(values) < len(scale):  # Woodbury's identity gives the smaller system.
        gram = residuals @ residuals.T + np.eye(len(values))
        weights = scaled - residuals.T @ np.linalg.solve(gram, residuals @ scaled)
    else:
        weights = np.linalg.solve(residuals.T @ residuals + np.eye(len(scale)), scaled)
    return weights / scale[:, None], -0.5 * (weights * scaled).sum(0)


def _calibration(values: np.ndarray, labels: np.ndarray, shrinkage: float) -> tuple[float, float]:
    """The factor that turns scores into honest log odds, and the held-out log likelihood with it."""
    counts, folds = np.bincount(labels), folds_by_type(labels)
    scores = np.empty((len(labels), len(counts)))
    for fold in np.unique(folds):
        taught = (folds != fold) | (counts[labels] == 1)
        weights, offsets = _discriminant(values[taught], labels[taught], shrinkage)
        scores[folds == fold] = values[folds == fold] @ weights + offsets
    truth = np.eye(len(counts))[labels] * (1 - _WRONG_CLICKS) + _WRONG_CLICKS / len(counts)
    truth *= (counts.mean() / counts[labels])[:, None]
    likelihoods = (_log_softmax(scores * _SHARPNESSES[:, None, None]) * truth).sum((1, 2))
    return _SHARPNESSES[likelihoods.argmax()], likelihoods.max()


class Discriminants(NamedTuple):
    scaling: Scaling
    weights: np.ndarray
    """(voters, features, types)"""
    offsets: np.ndarray
    votes: np.ndarray

    @classmethod
    def fit(cls, examples: np.ndarray, labels: np.ndarray) -> "Discriminants":
        """Every label from 0 to the highest has an example."""
        scaling, types = Scaling.of(examples), labels.max() + 1
        values, likelihoods = scaling(examples), np.empty(len(_VOTERS))
        weights, offsets = np.zeros((len(_VOTERS), len(FAMILIES), types)), np.empty((len(_VOTERS), 1, types))
        for voter, (families, shrinkage) in enumerate(_VOTERS):
            read = np.isin(FAMILIES, families)
            sharpness, likelihoods[voter] = _calibration(values[:, read], labels, shrinkage)
            own = _discriminant(values[:, read], labels, shrinkage)
            weights[voter, read], offsets[voter] = (sharpness * part for part in own)
        return cls(scaling, weights, offsets, np.exp(_log_softmax(_TRUST * likelihoods)))

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        # Not `@`: BLAS would keep another core spinning long after, while the window needs it to draw.
        weights = np.ascontiguousarray(self.weights.transpose(0, 2, 1))
        each = np.exp(_log_softmax(np.einsum("cf,vtf->vct", self.scaling(values), weights) + self.offsets))
        return np.tensordot(self.votes, each, 1)
