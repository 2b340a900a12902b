"""How well the types are learned, judged on examples that did not teach."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from napari_cytoseg.cell_types.classifier import TypeClassifier, what_is_missing
from napari_cytoseg.cell_types.discriminant import FOLDS, folds_by_type
from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.core.errors import CytosegError

_GOOD_RECALL, _ENOUGH_EXAMPLES = 0.9, 10


class Confusion(NamedTuple):
    names: tuple[str, ...]
    """The types that have examples."""
    counts: np.ndarray
    """A row for each true type, and a column for each predicted one."""
    held_out_by: str
    """Such as "case", "image" or "cell". By cell flatters, since cells of one image look alike."""

    @property
    def recalls(self) -> np.ndarray:
        return np.diag(self.counts) / self.counts.sum(1)

    @property
    def needs_more(self) -> str:
        """The type with the lowest recall, where a few examples count as doubt."""
        return self.names[int(np.argmin(np.diag(self.counts) / (self.counts.sum(1) + 2)))]

    @property
    def advice(self) -> str:
        name = self.needs_more
        row = self.names.index(name)
        right, total = self.counts[row, row], self.counts[row].sum()
        if self.recalls[row] < _GOOD_RECALL:
            other = self.names[int(np.argmax(self.counts[row] * (np.arange(len(self.names)) != row)))]
            return (
                f"Click more cells of {name}: {right} of {total} came out right, and most others as {other}."
            )
        if total < _ENOUGH_EXAMPLES:
            return f"Click more cells of {name}: {total} examples are too few to be sure."
        return f"Every type does well. The weakest is {name}, with {right} of {total} right."


def _folds(groups: Sequence[Hashable]) -> np.ndarray:
    places = {group: place for place, group in enumerate(dict.fromkeys(groups))}
    return np.array([places[group] for group in groups]) % FOLDS


def held_out_confusion(
    examples: np.ndarray,
    types: Sequence[str],
    groups: Mapping[str, Sequence[Hashable]] | None = None,
    names: Sequence[str] = (),
) -> Confusion:
    """Cross-validate.

    `groups` has each example's case, image or the like, widest first: `{"case": [...], "image": [...]}`.
    The first is used that leaves an example of every type to learn from, whichever fold is held out.
    """
    present = set(types)
    names = tuple(name for name in type_list([*names, *types]) if name in present)
    labels = np.array([names.index(name) for name in types], int)
    by_cell = folds_by_type(labels)
    choices = {unit: _folds(each) for unit, each in (groups or {}).items() if len(each)} | {"cell": by_cell}
    for unit, folds in choices.items():
        if len(names) > 1 and all(len(set(folds[labels == label])) > 1 for label in range(len(names))):
            counts = np.zeros((len(names), len(names)), int)
            for fold in np.unique(folds):
                tested, taught = folds == fold, [names[label] for label in labels[folds != fold]]
                found = TypeClassifier.fit(examples[~tested], taught, names).predict(examples[tested]).types
                np.add.at(counts, (labels[tested], [names.index(name) for name in found]), 1)
            return Confusion(names, counts, unit)
    raise CytosegError(what_is_missing(types))
