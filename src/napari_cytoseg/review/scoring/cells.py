"""Scores of single cells: where each lies, how well it fits the truth, and how sure the model is of it."""

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.labels import consecutive, label_bounds
from napari_cytoseg.review.scoring.objects import Instances, match_objects

BOX = ["top", "bottom", "left", "right"]


def score_cells(
    found: Cells, truth: Cells | None = None, probabilities: np.ndarray | None = None
) -> "pd.DataFrame":
    """A row for each cell: `cell`, its box, and `iou` and `problem` or `confidence` where they can be known.

    A true cell that nothing was found on has a row too, with its number negated.
    """
    cells = found.cells
    numbers, boxes, labels = locate(cells)
    table = pd.DataFrame(boxes, columns=BOX).assign(cell=numbers)
    if probabilities is not None:
        table["confidence"] = confidence_of(
            confidence_sums(labels, found.classes, probabilities, len(numbers))
        )
    if truth is None:
        return table

    # Only the part that both sides outline can be compared.
    true_cells = truth.cells
    if all(side.has(NUCLEUS) for side in (found, truth)) and not (
        found.has(CYTOPLASM) and truth.has(CYTOPLASM)
    ):
        cells, true_cells = cells * (found.classes == NUCLEUS), true_cells * (truth.classes == NUCLEUS)
        with_nucleus, nucleus_boxes, _ = locate(cells)
        table.loc[np.searchsorted(numbers, with_nucleus), BOX] = nucleus_boxes
    match = match_objects(cells, true_cells, truth.classes > 0)
    fits = pd.DataFrame(
        {"cell": match.found.numbers, "iou": match.found.iou, "problem": _problems(match.found)}
    )
    table = table.merge(fits, "left", "cell").fillna({"problem": ""})
    true_numbers, true_boxes, _ = locate(true_cells)
    lost = np.isin(true_numbers, match.true.numbers[match.true.iou == 0])
    missed = pd.DataFrame(true_boxes[lost], columns=BOX).assign(
        cell=-true_numbers[lost], iou=0.0, problem="missed"
    )
    return pd.concat([table, missed], ignore_index=True) if lost.any() else table


def worst_first(table: "pd.DataFrame") -> "pd.DataFrame":
    """By IoU or else confidence and, among equals, the largest first."""
    size = (table["bottom"] - table["top"]) * (table["right"] - table["left"])
    keys = [table[name].to_numpy(float) for name in ("confidence", "iou") if name in table]
    return table.iloc[np.lexsort([*keys[:-1], -size.to_numpy(float), *keys[-1:]])]


def locate(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cells' numbers and boxes and the cells numbered 1, 2, 3… in that order."""
    labels, numbers = consecutive(cells)
    return numbers[1:], label_bounds(labels, len(numbers) - 1)[1:], labels


@kernel
def confidence_sums(
    cells: np.ndarray, classes: np.ndarray, probabilities: np.ndarray, count: int
) -> np.ndarray:
    """(count, 2, 2): for each cell's cytoplasm and nucleus, that class's summed probability and the area.

    The sums of the tiles that a cell lies in add up to its own.
    """
    sums = np.zeros((count, 2, 2))
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            if cells[y, x] > 0:
                value = max(int(classes[y, x]), BACKGROUND)
                part = int(value == NUCLEUS)
                sums[cells[y, x] - 1, part, 0] += probabilities[y, x, value - 1]
                sums[cells[y, x] - 1, part, 1] += 1
    return sums


def confidence_of(sums: np.ndarray) -> np.ndarray:
    """The mean probability of each pixel's own class. A small nucleus weighs as much as its cytoplasm."""
    sure, areas = sums.T
    return (sure / np.maximum(areas, 1)).sum(axis=0) / (areas > 0).sum(axis=0)


def _problems(found: Instances) -> np.ndarray:
    return np.select([found.holds > 1, found.iou == 0, ~found.matched], ["merged", "false", "poor fit"], "")
