"""Fuzzy c-means on weighted samples of a colour plane (Bezdek, 1981; Schmid and Fischer, section 2.4).

    U_ik = 1 / Σ_j (‖x_k − v_i‖ / ‖x_k − v_j‖)^(2 / (m − 1))        eq. 1
    v_i  = Σ_k w_k U_ik^m x_k / Σ_k w_k U_ik^m                      eq. 2

With a histogram's occupied bins as samples and their counts as weights w, a step costs the same for any
image size. Samples are (2, N) and centres (c, 2).
"""

from dataclasses import dataclass

import numpy as np

from napari_cytoseg.core.progress import report
from napari_cytoseg.core.threads import in_bands, kernel

# The variance of rounding to whole grey levels. It keeps a grey image's covariance invertible.
_LEAST_VARIANCE = 1 / 12
# Stands in for a distance of zero, which gives a sample on a centre the membership 1.
_TINY = np.float32(1e-20)
_BLOCK = 2048
_BAND = 64 * _BLOCK
_CANDIDATES = 32


@dataclass(frozen=True)
class Partition:
    """Fitted centres, with what is needed to give any colour its memberships."""

    centres: np.ndarray
    norm: np.ndarray  # the matrix A of ‖v‖² = vᵀAv
    fuzziness: float
    iterations: int = 0
    converged: bool = True

    def memberships(self, samples: np.ndarray) -> np.ndarray:
        """Eq. 1, as (c, N) float32."""
        shares = np.empty((len(self.centres), samples.shape[1]), np.float32)

        def fill(start: int, stop: int) -> None:
            shares[:, start:stop] = _memberships(
                samples[:, start:stop], self.centres, self.norm, self.fuzziness
            )

        in_bands(fill, samples.shape[1], 8 * _BLOCK)
        return shares

    def labels(self, samples: np.ndarray) -> np.ndarray:
        """Each sample's cluster, from 1: that of the nearest centre, where its membership is largest."""
        centres, norm = self.centres.astype(np.float32), self.norm.astype(np.float32)
        parts = in_bands(
            lambda a, b: _nearest(samples[0, a:b], samples[1, a:b], centres, norm), samples.shape[1], _BAND
        )
        return np.concatenate(parts)


@kernel
def _squared_distances(
    x: np.ndarray, y: np.ndarray, centre: np.ndarray, norm: np.ndarray, out: np.ndarray
) -> None:
    centre_x, centre_y, xx, xy, yy = centre[0], centre[1], norm[0, 0], norm[0, 1] + norm[1, 0], norm[1, 1]
    for k in range(len(x)):
        dx, dy = x[k] - centre_x, y[k] - centre_y
        out[k] = max(dx * (xx * dx + xy * dy) + yy * dy * dy, _TINY)


@kernel
def _nearest(x: np.ndarray, y: np.ndarray, centres: np.ndarray, norm: np.ndarray) -> np.ndarray:
    labels = np.ones(len(x), np.uint8)
    least, distances = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    for start in range(0, len(x), _BLOCK):
        block = labels[start : start + _BLOCK]
        least[:] = np.inf
        for i in range(len(centres)):
            _squared_distances(
                x[start : start + _BLOCK], y[start : start + _BLOCK], centres[i], norm, distances
            )
            for k in range(len(block)):
                block[k] = np.uint8(i + 1) if distances[k] < least[k] else block[k]
                least[k] = min(least[k], distances[k])
    return labels


@kernel
def _closeness(x: np.ndarray, y: np.ndarray, centres: np.ndarray, norm: np.ndarray) -> np.ndarray:
    """The nearest centre's squared distance over each centre's: at most 1, so no power of it overflows."""
    ratios = np.empty((len(centres), len(x)), np.float32)
    least = np.full(len(x), np.inf, np.float32)
    for i in range(len(centres)):
        row = ratios[i]
        _squared_distances(x, y, centres[i], norm, row)
        for k in range(len(x)):
            least[k] = min(least[k], row[k])
    for i in range(len(centres)):
        row = ratios[i]
        for k in range(len(x)):
            row[k] = least[k] / row[k]
    return ratios


def _memberships(samples: np.ndarray, centres: np.ndarray, norm: np.ndarray, m: float) -> np.ndarray:
    shares = _closeness(samples[0], samples[1], centres.astype(np.float32), norm.astype(np.float32))
    if m != 2:
        shares **= 1 / (m - 1)
    shares /= shares.sum(axis=0)
    return shares


@kernel
def _weighted_means(
    samples: np.ndarray, weights: np.ndarray, pull: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    means, x, y = centres.copy(), samples[0], samples[1]
    for i in range(len(centres)):
        row, total, sum_x, sum_y = pull[i], 0.0, 0.0, 0.0
        for k in range(len(weights)):
            weight = np.float64(weights[k] * row[k])
            total, sum_x, sum_y = total + weight, sum_x + weight * x[k], sum_y + weight * y[k]
        # A centre that no sample belongs to stays where it is.
        if total > 0:
            means[i, 0], means[i, 1] = sum_x / total, sum_y / total
    return means


def norm_matrix(name: str, samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A: the identity, the inverse variances, or the inverse covariance."""
    if name == "euclidean":
        return np.eye(2)
    covariance = np.cov(samples, aweights=weights, bias=True) + _LEAST_VARIANCE * np.eye(2)
    return np.linalg.inv(covariance * np.eye(2) if name == "diagonal" else covariance)


def with_more_centres(
    samples: np.ndarray, weights: np.ndarray, centres: np.ndarray, number: int
) -> np.ndarray:
    """Add centres up to `number`, each where it cuts the squared error most, while any colour lacks one."""

    def distances(points: np.ndarray) -> np.ndarray:
        return (samples[0] - points[:, :1]) ** 2 + (samples[1] - points[:, 1:]) ** 2

    least = distances(centres).min(axis=0)
    while len(centres) < number and least.max() > _LEAST_VARIANCE:
        # Greedy k-means++, with evenly spaced draws for its random ones.
        error = np.cumsum(weights * least * (least > _LEAST_VARIANCE))
        candidates = samples.T[
            np.searchsorted(error, (np.arange(_CANDIDATES) + 0.5) / _CANDIDATES * error[-1])
        ]
        outcomes = np.minimum(distances(candidates), least)
        best = (outcomes * weights).sum(axis=1).argmin()
        centres, least = np.vstack([centres, candidates[best]]), outcomes[best]
    return centres


def fuzzy_cmeans(
    samples: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    norm: np.ndarray,
    fuzziness: float,
    tolerance: float,
    most_iterations: int,
) -> Partition:
    """Alternate eq. 1 and 2 from `centres` until none moves by more than `tolerance`."""
    samples, weights = np.ascontiguousarray(samples, np.float32), weights.astype(np.float32)
    centres = centres.astype(np.float64)
    for iteration in range(1, most_iterations + 1):
        report("Clustering colours", iteration / most_iterations)
        pull = _memberships(samples, centres, norm, fuzziness)
        pull **= fuzziness
        previous, centres = centres, _weighted_means(samples, weights, pull, centres)
        if np.abs(centres - previous).max() <= tolerance:
            return Partition(centres, norm, fuzziness, iteration)
    return Partition(centres, norm, fuzziness, most_iterations, converged=False)
