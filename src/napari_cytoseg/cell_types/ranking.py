"""Which cells to look at first."""

import numpy as np

from napari_cytoseg.cell_types.classifier import FEW_EXAMPLES, TypeClassifier
from napari_cytoseg.cell_types.discriminant import Scaling
from napari_cytoseg.cell_types.features import FAMILIES, FEATURE_NAMES
from napari_cytoseg.core.errors import CytosegError

# For each feature, how many its family has. Texture's many must not outweigh size's few.
_FAMILY_SIZES = (FAMILIES[:, None] == FAMILIES).sum(1)
# Suggestions are chosen among so many of the most wanted cells, and so many others.
_SHORTLIST = 400
# A cell of a kind that was never clicked may look certain.
_LEAST_DOUBT = 0.05
_FURTHEST, _LEAST_SPREAD = 6, 0.01
_LOG_NUCLEUS_AREA = FEATURE_NAMES.index("size: nucleus")


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.maximum((first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T, 0)


def most_instructive(classifier: TypeClassifier | None, candidates: np.ndarray, count: int) -> np.ndarray:
    """The rows of up to `count` untyped cells whose types would teach most, best first.

    Such a cell is in doubt, probably of a type with few examples, and like many cells that are unlike every
    example and every earlier suggestion. With no classifier yet, only the last counts.
    """
    if not len(candidates):
        return np.empty(0, int)
    counts: np.ndarray
    if classifier is None:
        examples, counts, probabilities = candidates[:0], np.ones(1), np.ones((len(candidates), 1))
        doubt = np.ones(len(candidates))
    else:
        taught, counts = np.unique(classifier.labels, return_counts=True)
        examples, probabilities = classifier.examples, classifier.predict(candidates).probabilities[:, taught]
        second, first = np.sort(probabilities, 1)[:, -2:].T
        doubt = 1 - (first - second) + _LEAST_DOUBT
    shuffled = np.random.default_rng(0).permutation(len(candidates))
    wanted = np.argsort(-doubt * (probabilities @ counts**-2.0), kind="stable")
    rows = np.union1d(wanted[:_SHORTLIST], shuffled[: max(_SHORTLIST, count)])
    doubt, probabilities = doubt[rows], probabilities[rows]
    points = np.concatenate([candidates[rows], examples])
    points = (Scaling.of(points)(points) * _FAMILY_SIZES**-0.25).astype(np.float32)
    distances = _squared_distances(points[: len(rows)], points)
    between, nearest = distances[:, : len(rows)], distances[:, len(rows) :].min(1, initial=distances.max())
    chosen: list[int] = []
    for _ in range(min(count, len(rows))):
        brought_nearer = np.maximum(nearest - between, 0).sum(1)
        worth = doubt * (probabilities @ counts**-2.0) * np.sqrt(brought_nearer)
        worth[chosen] = -1
        chosen.append(best := int(worth.argmax()))
        nearest, counts = np.minimum(nearest, between[best]), counts + probabilities[best]
    return rows[chosen]


def unusualness(normal: np.ndarray, values: np.ndarray, confidence: np.ndarray | float = 1) -> np.ndarray:
    """For each row of `values`, how unlike the `normal` examples it is.

    It is the root mean square distance from their median, in their standard deviations, with size, shape,
    colour and texture counting equally. A normal cell has about 1. Debris, leukocytes and wrong outlines are
    further away than abnormal cells are, so the excess over 1 shrinks with the `confidence` of the outline,
    where that is known, and with the area of a nucleus that is smaller than the normal ones.
    """
    if len(normal) < FEW_EXAMPLES:
        raise CytosegError(f"Click at least {FEW_EXAMPLES} normal cells, and better 20, to rank the others.")
    differences = values - np.median(normal, 0)
    deviations = np.abs(differences) / (normal.std(0) + _LEAST_SPREAD)
    distances = np.sqrt(np.average(np.minimum(deviations, _FURTHEST) ** 2, 1, 1 / _FAMILY_SIZES))
    relative_area = np.exp(np.minimum(differences[:, _LOG_NUCLEUS_AREA], 0))
    return 1 + (distances - 1) * relative_area * np.nan_to_num(confidence, nan=1)
