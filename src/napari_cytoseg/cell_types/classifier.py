"""Cell types learned from a few examples."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from napari_cytoseg.cell_types.discriminant import Discriminants
from napari_cytoseg.cell_types.features import FEATURE_NAMES, CellFeatures
from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.threads import once
from napari_cytoseg.core.wording import counted

FEW_EXAMPLES = 3
MOST_EXAMPLES = 600
MOST_TYPES = 100


class Prediction(NamedTuple):
    """A row for each cell."""

    types: list[str]
    probability: np.ndarray
    """Of the type that each cell was given."""
    probabilities: np.ndarray
    """A column for each of the classifier's `names`, which is zero for a type with no example."""


def what_is_missing(types: Sequence[str]) -> str:
    """What to do next if examples of these types are too few to learn well from, and otherwise nothing."""
    counts = Counter(types)
    if not counts:
        return "No cell has a type yet: click a few cells of each of at least two types."
    if len(counts) == 1:
        return f"All examples are of one type, {types[0]}: click a few cells of another type too."
    name, count = counts.most_common()[-1]
    if count < FEW_EXAMPLES:
        return f"{name} has only {counted(count, 'example')}: click at least {FEW_EXAMPLES}, and better 10."
    return ""


def _even_sample(labels: np.ndarray) -> np.ndarray:
    """The rows of at most `MOST_EXAMPLES` examples. Common types give way to rare ones."""
    order = np.random.default_rng(0).permutation(len(labels))
    turn = np.empty(len(labels), int)
    for label in np.unique(labels):
        own = order[labels[order] == label]
        turn[own] = np.arange(len(own))
    return np.sort(np.argsort(turn, kind="stable")[:MOST_EXAMPLES])


@dataclass(frozen=True, eq=False)
class TypeClassifier:
    """Make one with `fit`. It holds its examples, from which all else follows."""

    names: tuple[str, ...]
    """Every type, taught or not, with "Not a cell" last."""
    examples: np.ndarray
    labels: np.ndarray
    """Each example's place in `names`."""

    @classmethod
    def fit(cls, examples: np.ndarray, types: Sequence[str], names: Sequence[str] = ()) -> Self:
        """From rows of features and the type of each. `names` gives the order, and so the colours."""
        if len(set(types)) < 2:
            raise CytosegError(what_is_missing(types))
        names = type_list([*names, *types])
        if len(names) > MOST_TYPES:
            raise CytosegError(f"There are {len(names)} types, and the limit is {MOST_TYPES}: merge some.")
        labels = np.array([names.index(name) for name in types])
        kept = _even_sample(labels)
        return cls(names, np.asarray(examples, np.float32)[kept], labels[kept])

    @property
    def colors(self) -> dict[str, tuple[int, int, int]]:
        return type_colors(self.names)

    @property
    def example_counts(self) -> dict[str, int]:
        return dict(
            zip(self.names, np.bincount(self.labels, minlength=len(self.names)).tolist(), strict=True)
        )

    @once
    def _discriminants(self) -> Discriminants:
        return Discriminants.fit(self.examples, np.unique(self.labels, return_inverse=True)[1])

    def predict(self, values: np.ndarray) -> Prediction:
        """For rows of features."""
        probabilities = np.zeros((len(values), len(self.names)))
        probabilities[:, np.unique(self.labels)] = self._discriminants.probabilities(values)
        types = [self.names[label] for label in probabilities.argmax(1).tolist()]
        return Prediction(types, probabilities.max(1), probabilities)

    def attributes(self, features: CellFeatures, given: Mapping[int, str]) -> dict[str, dict[int, Any]]:
        """`type` and `type_probability` by cell id. One that was `given` stays, with a probability of 1."""
        ids, predicted = features.ids.tolist(), self.predict(features.values)
        given = {cell: given[cell] for cell in ids if given.get(cell)}
        return {
            "type": dict(zip(ids, predicted.types, strict=True)) | given,
            "type_probability": dict(zip(ids, predicted.probability.tolist(), strict=True))
            | dict.fromkeys(given, 1.0),
        }

    def typed(self, cells: Cells, features: CellFeatures) -> Cells:
        """The same cells with a type for each. Those that have one already keep it."""
        attributes = self.attributes(features, cells.attributes.get("type", {}))
        return cells.with_attributes(attributes, type_colors=self.colors)

    def contents(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        """A description for JSON and plain arrays, which `from_contents` takes."""
        description: dict[str, object] = {"names": list(self.names), "features": list(FEATURE_NAMES)}
        return description, {"type_examples": self.examples, "type_labels": self.labels}

    @classmethod
    def from_contents(cls, description: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises `ValueError`, `TypeError` or `LookupError` for what `contents` cannot have given."""
        names, examples, labels = description["names"], arrays["type_examples"], arrays["type_labels"]
        is_whole = (
            description["features"] == list(FEATURE_NAMES)
            and names == list(type_list(names))
            and len(names) <= MOST_TYPES
            and labels.dtype.kind == "i"
            and examples.dtype == np.float32
            and labels.shape == (len(examples),)
            and examples.shape[1:] == (len(FEATURE_NAMES),)
            and len(labels) <= MOST_EXAMPLES
            and 0 <= labels.min() < labels.max() < len(names)
            and np.abs(examples).max() < 1e6
        )
        if not is_whole:
            raise ValueError("The cell types do not fit together.")
        return cls(tuple(names), examples, labels)
