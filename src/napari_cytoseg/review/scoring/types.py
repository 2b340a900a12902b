"""Scores of cell types, over the true cells that have one."""

from collections import Counter

from napari_cytoseg.cell_types.counts import NO_TYPE
from napari_cytoseg.cell_types.typed_outlines import typed_cells, types_of
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.type_colors import NOT_A_CELL
from napari_cytoseg.review.scoring.pixels import share
from napari_cytoseg.review.scoring.scores import mean_defined

NOT_FOUND = "(not found)"

TypePairs = Counter[tuple[str, str]]
"""How many cells have each true type and each type in the result."""


def type_pairs(found: Cells, truth: Cells) -> TypePairs:
    """Empty unless both sides have types. Debris is rightly typed by being left out, too."""
    pairs: TypePairs = Counter()
    if predicted := types_of(found):
        for _, name, cell in typed_cells(truth, found):
            absent = NOT_A_CELL if name == NOT_A_CELL else NOT_FOUND
            pairs[name, predicted.get(cell, NO_TYPE) if cell else absent] += 1
    return pairs


def type_scores(pairs: TypePairs) -> dict[str, float]:
    """A cell that was not found counts as wrong. The mean recall weighs rare types as much as common ones."""
    if not pairs:
        return {}
    totals: Counter[str] = Counter()
    for (name, _), count in pairs.items():
        totals[name] += count
    return {
        "typed_cells": pairs.total(),
        "type_accuracy": share(sum(pairs[name, name] for name in totals), pairs.total()),
        "type_recall": mean_defined(pairs[name, name] / total for name, total in totals.items()),
    }
