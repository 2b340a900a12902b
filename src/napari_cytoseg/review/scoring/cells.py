"""Scores of single cells: where each lies, how well it fits the truth, and how sure the model is of it."""

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.classes import CYTOPLASM, NUCLEUS
from napari_cytoseg.imaging.labels import consecutive, label_bounds
from napari_cytoseg.review.scoring.objects import Instances, match_cells

BOX = ["top", "bottom", "left", "right"]


def score_cells(found: Cells, truth: Cells | None = None) -> "pd.DataFrame":
    """A row for each cell: `cell`, its box, and `iou` and `problem` or `confidence` where they can be known.

    A true cell that nothing was found on has a row too, with its number negated.
    """
    table = _boxes(found)
    if (confidence := found.attributes.get("confidence")) is not None:
        table["confidence"] = np.array([confidence.get(cell, np.nan) for cell in table["cell"].tolist()])
    if truth is None:
        return table

    # Only the part that both sides outline can be compared.
    known = truth.classes > 0
    if all(side.has(NUCLEUS) for side in (found, truth)) and not (
        found.has(CYTOPLASM) and truth.has(CYTOPLASM)
    ):
        found, truth = (
            Cells.from_classes(side.classes, cells=side.cells * (side.classes == NUCLEUS))
            for side in (found, truth)
        )
        nuclei = _boxes(found)
        table.loc[np.searchsorted(table["cell"], nuclei["cell"]), BOX] = nuclei[BOX].to_numpy()
    match = match_cells(found, truth, known)
    fits = pd.DataFrame(
        {"cell": match.found.numbers, "iou": match.found.iou, "problem": _problems(match.found)}
    )
    table = table.merge(fits, "left", "cell").fillna({"problem": ""})
    true = _boxes(truth)
    missed = true[np.isin(true["cell"], match.true.numbers[match.true.iou == 0])]
    missed = missed.assign(cell=-missed["cell"], iou=0.0, problem="missed")
    return pd.concat([table, missed], ignore_index=True) if len(missed) else table


def _boxes(found: Cells) -> "pd.DataFrame":
    """Around each whole cell, in the order of their numbers."""
    numbers, boxes, _ = locate(found.cells)
    rows = dict(zip(numbers.tolist(), boxes.tolist(), strict=True))
    for cell, (window, mask, _) in found.overlapping.items():
        y, x = (np.flatnonzero(mask.any(axis=1 - axis)) + window[axis] for axis in (0, 1))
        rows[cell] = [y[0], y[-1] + 1, x[0], x[-1] + 1]
    numbers = np.array(sorted(rows), np.int64)
    boxes = np.array([rows[cell] for cell in numbers.tolist()], np.int32).reshape(-1, 4)
    return pd.DataFrame(boxes, columns=BOX).assign(cell=numbers)


def worst_first(table: "pd.DataFrame") -> "pd.DataFrame":
    """By IoU or else confidence and, among equals, the largest first."""
    size = (table["bottom"] - table["top"]) * (table["right"] - table["left"])
    keys = [table[name].to_numpy(float) for name in ("confidence", "iou") if name in table]
    return table.iloc[np.lexsort([*keys[:-1], -size.to_numpy(float), *keys[-1:]])]


def locate(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cells' numbers and boxes and the cells numbered 1, 2, 3… in that order."""
    labels, numbers = consecutive(cells)
    return numbers[1:], label_bounds(labels, len(numbers) - 1)[1:], labels


def _problems(found: Instances) -> np.ndarray:
    return np.select([found.holds > 1, found.iou == 0, ~found.matched], ["merged", "false", "poor fit"], "")
