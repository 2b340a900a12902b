"""One result's scores, and the summary of many."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.classes import CYTOPLASM
from napari_cytoseg.review.reports.tables import Table, confusion_table, score_table
from napari_cytoseg.review.scoring.cells import score_cells
from napari_cytoseg.review.scoring.homogeneity import homogeneity
from napari_cytoseg.review.scoring.names import COUNTS, PAPER_SCORES, SCORE_LABELS, written
from napari_cytoseg.review.scoring.pixels import confusion_matrix, pixel_scores
from napari_cytoseg.review.scoring.scores import Scores, evaluate, mean_scores
from napari_cytoseg.review.scoring.types import TypePairs, type_pairs, type_scores
from napari_cytoseg.segmentation.result import Result

_HEADLINES = ("wrong_cells", "error", "confidence", "borsotti")


@dataclass(frozen=True, eq=False)
class Assessment:
    """Everything that can be said of one result, with or without its truth, its image and its model."""

    scores: dict[str, float]
    classified: dict[str, float]
    """The paper's scores of the pixels before the watershed."""
    against_truth: Scores | None
    cells: "pd.DataFrame"
    types: TypePairs = field(default_factory=Counter)
    mistakes: dict[str, int] = field(default_factory=dict)
    """How many cells are missed, false, split and merged. The first two add up to `wrong_cells`."""

    @property
    def headline(self) -> str:
        """The name of the most telling score that is known."""
        return next(name for name in (*_HEADLINES, "cells") if name in self.scores)

    @property
    def badness(self) -> tuple[int, float, float]:
        """To rank by. Different scores cannot be compared, so all images with truth come before the rest."""
        name, value = self.headline, self.scores[self.headline]
        if name not in _HEADLINES:
            return -len(_HEADLINES), 0.0, 0.0
        value, error = np.nan_to_num(
            [1 - value if name == "confidence" else value, self.scores.get("error", 0)]
        )
        return -_HEADLINES.index(name), float(value), float(error)

    def __str__(self) -> str:
        return f"{SCORE_LABELS[self.headline]} {written(self.headline, self.scores[self.headline])}"


def assess(
    found: Cells, truth: Cells | None, image: np.ndarray | None, result: Result | None = None
) -> Assessment:
    """`result` is the model's own, if `found` came from one."""
    against_truth = None if truth is None else evaluate(found, truth)
    cells = score_cells(found, truth)
    scores, classified = {**(against_truth or {}), "cells": int((cells["cell"] > 0).sum())}, {}
    if "confidence" in cells:
        scores["confidence"] = float(cells["confidence"].mean())
    if result is not None and truth is not None:
        before = pixel_scores(confusion_matrix(result.classified, truth.classes))
        classified = {name: before[name] for name in PAPER_SCORES}
    if image is not None:
        scores |= homogeneity(image, found.classes).scores
    types = Counter() if truth is None else type_pairs(found, truth)
    scores |= type_scores(types)
    if mistakes := {} if against_truth is None else _mistakes(found, against_truth):
        scores["wrong_cells"] = mistakes["missed"] + mistakes["false"]
    return Assessment(scores, classified, against_truth, cells, types, mistakes)


def _mistakes(found: Cells, scores: Scores) -> dict[str, int]:
    """Of whole cells or, where either side has only nuclei, of those."""
    kinds = ("cell", "nucleus") if found.has(CYTOPLASM) else ("nucleus", "cell")
    kind = next((kind for kind in kinds if not math.isnan(scores[f"{kind}_missed"])), None)
    names = ("missed", "false", "split", "merged") if kind else ()
    return {name: int(scores[f"{kind}_{name}"]) for name in names}


def pooled_types(assessments: Sequence[Assessment]) -> TypePairs:
    """One image has too few cells of a rare type for a mean over images to be of use."""
    return sum((assessment.types for assessment in assessments), Counter())


def _type_table(pairs: TypePairs) -> Table:
    true = sorted({name for name, _ in pairs})
    predicted = [*true, *sorted({name for _, name in pairs}.difference(true))]
    rows = [[name, *(f"{pairs[name, other]:,}" for other in predicted)] for name in true]
    return Table("Types: truth in rows, result in columns", ["", *predicted], rows)


def summary_tables(title: str, assessments: Sequence[Assessment]) -> list[Table]:
    """Means over the images, but for counts, types and the confusion matrix, which are of all together."""
    final = mean_scores(assessment.scores for assessment in assessments)
    for name in COUNTS:
        if not math.isnan(final.get(name, math.nan)):
            final[name] = float(np.nansum([a.scores.get(name, math.nan) for a in assessments]))
    final |= type_scores(types := pooled_types(assessments))
    classified = mean_scores(assessment.classified for assessment in assessments)
    paper = {"Classified": classified, "Final": final} if classified else {"Final": final}
    objects = {
        label: {f"nucleus_{n.removeprefix(kind)}": v for n, v in final.items() if n.startswith(kind)}
        for label, kind in (("Nuclei", "nucleus_"), ("Cells", "cell_"))
    }
    object_table = score_table("Objects", objects)
    object_rows = [[row[0].partition(" ")[2].capitalize(), *row[1:]] for row in object_table.rows]
    others = {
        n: v for n, v in final.items() if n not in PAPER_SCORES and not n.startswith(("nucleus_", "cell_"))
    }
    tables = [
        score_table(title, {"Final": others}),
        score_table("The paper's scores", paper, PAPER_SCORES),
        Table(object_table.title, object_table.header, object_rows),
    ]
    if confusions := [a.against_truth.confusion for a in assessments if a.against_truth is not None]:
        tables.append(confusion_table(np.sum(confusions, axis=0)))
    return [table for table in (*tables, _type_table(types)) if table.rows]
