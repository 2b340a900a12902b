"""Which cells to look at first."""

import numpy as np

from napari_cytoseg.cell_types.classifier import FEW_EXAMPLES, TypeClassifier
from napari_cytoseg.core.errors import CytosegError


def most_instructive(classifier: TypeClassifier | None, candidates: np.ndarray, count: int) -> np.ndarray:
    """The rows of up to `count` untyped cells whose types would teach most, best first."""
    if classifier is None:
        return np.random.default_rng(0).permutation(len(candidates))[:count]
    return np.argsort(classifier.predict(candidates).probability, kind="stable")[:count]


def unusualness(normal: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row of `values`, how unlike the `normal` examples it is. Only the order means anything."""
    if len(normal) < FEW_EXAMPLES:
        raise CytosegError(f"Click at least {FEW_EXAMPLES} normal cells, and better 20, to rank the others.")
    return np.abs((values - normal.mean(0)) / (normal.std(0) + 0.01)).mean(1)
