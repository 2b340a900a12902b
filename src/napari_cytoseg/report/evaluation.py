"""Many results scored one at a time, as a table and a report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_cytoseg.classes import CYTOPLASM, NUCLEUS
from napari_cytoseg.evaluation.cells import score_cells, worst_first
from napari_cytoseg.evaluation.homogeneity import homogeneity
from napari_cytoseg.evaluation.names import COUNTS, PAPER_SCORES, SCORE_LABELS, written
from napari_cytoseg.evaluation.pixels import confusion_matrix, pixel_scores
from napari_cytoseg.evaluation.quality import Look, flags_of, look_of
from napari_cytoseg.evaluation.scores import Scores, evaluate, mean_scores
from napari_cytoseg.evaluation.segmentation import Segmentation
from napari_cytoseg.evaluation.standing import Standing
from napari_cytoseg.pipeline.result import Result
from napari_cytoseg.report import plots
from napari_cytoseg.report.page import settings_table, write_page
from napari_cytoseg.report.pictures import error_picture, outlined_picture, plain_picture, scored_cell_picture
from napari_cytoseg.report.tables import Table, confusion_table, score_table
from napari_cytoseg.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

_WORST_IMAGES, _WORST_CELLS, _WORST_CELLS_AN_IMAGE = 8, 24, 4
_HEADLINES = ("error", "confidence", "borsotti")
_IMAGE_SIDE, _CELL_SIDE = 520, 132


@dataclass(frozen=True, eq=False)
class Assessment:
    """Everything that can be said of one result, with or without its truth, its image and its model."""

    scores: dict[str, float]
    classified: dict[str, float]
    """The paper's scores of the pixels before the watershed."""
    against_truth: Scores | None
    cells: "pd.DataFrame"

    @property
    def headline(self) -> str:
        """The name of the most telling score that is known."""
        return next(name for name in (*_HEADLINES, "cells") if name in self.scores)

    @property
    def badness(self) -> tuple[int, float]:
        """To rank by. Different scores cannot be compared, so all images with truth come before the rest."""
        name, value = self.headline, self.scores[self.headline]
        if name not in _HEADLINES:
            return -len(_HEADLINES), 0.0
        return -_HEADLINES.index(name), float(np.nan_to_num(1 - value if name == "confidence" else value))

    def __str__(self) -> str:
        return f"{SCORE_LABELS[self.headline]} {written(self.headline, self.scores[self.headline])}"


def assess(
    found: Segmentation, truth: Segmentation | None, image: np.ndarray | None, result: Result | None = None
) -> Assessment:
    """`result` is the model's own, if `found` came from one."""
    against_truth = None if truth is None else evaluate(found, truth)
    cells = score_cells(found, truth, None if result is None else result.probabilities)
    scores, classified = {**(against_truth or {}), "cells": int((cells["cell"] > 0).sum())}, {}
    if result is not None:
        scores["confidence"] = float(cells["confidence"].mean())
        if truth is not None:
            before = pixel_scores(confusion_matrix(result.classified, truth.classes))
            classified = {name: before[name] for name in PAPER_SCORES}
    if image is not None:
        scores |= homogeneity(image, found.classes).scores
    return Assessment(scores, classified, against_truth, cells)


def summary_tables(title: str, assessments: Sequence[Assessment]) -> list[Table]:
    """Means over the images, but for counts and the confusion matrix, which are totals."""
    final = mean_scores(assessment.scores for assessment in assessments)
    for name in COUNTS:
        if not math.isnan(final.get(name, math.nan)):
            final[name] = float(np.nansum([a.scores.get(name, math.nan) for a in assessments]))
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
    return [table for table in tables if table.rows]


class _Scored(NamedTuple):
    name: str
    standing: Standing
    assessment: Assessment
    look: Look | None


class _Shown(NamedTuple):
    badness: tuple[float, ...]
    name: str
    caption: str
    pictures: list[np.ndarray]


@dataclass
class Evaluation:
    """Keeps every image's scores, but pictures only of the worst."""

    settings: Settings | None = None
    problems: list[str] = field(default_factory=list)
    images: list[_Scored] = field(default_factory=list)
    _worst_images: list[_Shown] = field(default_factory=list)
    _worst_cells: list[_Shown] = field(default_factory=list)

    def add(
        self,
        name: str,
        standing: Standing,
        found: Segmentation,
        truth: Segmentation | None,
        image: np.ndarray | None = None,
        result: Result | None = None,
    ) -> Assessment:
        assessment = assess(found, truth, image, result)
        self.images.append(_Scored(name, standing, assessment, None if image is None else look_of(image)))
        image = plain_picture(found.classes) if image is None else image
        cells = found.objects(CYTOPLASM)
        if _is_among(assessment.badness, self._worst_images, _WORST_IMAGES):
            pictures = [outlined_picture(image, cells, found.objects(NUCLEUS), _IMAGE_SIDE)]
            if truth is not None:
                pictures.append(error_picture(image, found.classes, truth.classes, _IMAGE_SIDE))
            caption = f"{assessment}, {standing}"
            _insert(_Shown(assessment.badness, name, caption, pictures), self._worst_images, _WORST_IMAGES)
        measure = next((column for column in ("iou", "confidence") if column in assessment.cells), None)
        if measure is None:
            return assessment
        numbered = Segmentation(found.classes, cells=cells)
        worst = worst_first(assessment.cells).dropna(subset=measure).head(_WORST_CELLS_AN_IMAGE)
        for row in worst.to_dict("records"):
            size = (row["bottom"] - row["top"]) * (row["right"] - row["left"])
            badness = measure == "iou", 1 - row[measure], size
            if _is_among(badness, self._worst_cells, _WORST_CELLS):
                picture = scored_cell_picture(image, numbered, truth, row, _CELL_SIDE)
                caption = (
                    f"{'IoU' if measure == 'iou' else measure} {row[measure]:.2f} {row.get('problem', '')}"
                )
                _insert(_Shown(badness, name, caption, [picture]), self._worst_cells, _WORST_CELLS)
        return assessment

    @property
    def by_standing(self) -> dict[Standing, list[Assessment]]:
        groups = {s: [i.assessment for i in self.images if i.standing == s] for s in Standing}
        return {standing: group for standing, group in groups.items() if group}

    @property
    def absent(self) -> dict[str, list[str]]:
        """For each class, the images whose truth lacks it."""
        lacking: dict[str, list[str]] = {}
        for name, _, assessment, _ in self.images:
            for absent in assessment.against_truth.absent if assessment.against_truth is not None else ():
                lacking.setdefault(absent, []).append(name)
        return lacking

    def flags(self) -> list[tuple[str, ...]]:
        """What is amiss with each image itself, beside the others and those that were trained on."""
        batch = [image.look for image in self.images if image.look]
        taught = [image.look for image in self.images if image.look and image.standing == Standing.TRAINED_ON]
        found = iter(flags_of(batch, taught))
        return [next(found) if image.look else () for image in self.images]

    def table(self) -> "pd.DataFrame":
        """A row an image. A score that is not defined is an empty cell."""
        import pandas as pd

        return pd.DataFrame(
            {
                "image": name,
                "standing": str(standing),
                "absent": " ".join(assessment.against_truth.absent if assessment.against_truth else ()),
                "flags": ", ".join(flags),
                **assessment.scores,
                **{f"classified_{score}": value for score, value in assessment.classified.items()},
            }
            for (name, standing, assessment, _), flags in zip(self.images, self.flags(), strict=True)
        )

    def write_report(self, path: Path) -> None:
        groups = []
        for standing, assessments in self.by_standing.items():
            charts = []
            score = max(assessments, key=lambda assessment: assessment.badness).headline
            if len(values := [a.scores[score] for a in assessments if score in a.scores]) > 1:
                charts.append(_histogram(np.array(values), f"{SCORE_LABELS[score]} of an image", "Images"))
            for column, label in (("iou", "IoU"), ("confidence", "Confidence")):
                if parts := [a.cells[column].to_numpy(float) for a in assessments if column in a.cells]:
                    charts.append(_histogram(np.concatenate(parts), f"{label} of a cell", "Cells"))
            groups.append((standing, len(assessments), summary_tables("Overall", assessments), charts))
        wanted = (
            "error",
            "dice_nuc",
            "dice_cyt",
            "nucleus_f1",
            "delta",
            "cells",
            "confidence",
            "liu",
            "borsotti",
        )
        write_page(
            path,
            "evaluation.html",
            groups=groups,
            problems=self.problems,
            absent=self.absent,
            has_truth=any(image.assessment.against_truth is not None for image in self.images),
            images=sorted(
                zip(self.images, self.flags(), strict=True),
                key=lambda row: row[0].assessment.badness,
                reverse=True,
            ),
            columns=[name for name in wanted if any(name in i.assessment.scores for i in self.images)],
            worst_images=self._worst_images,
            worst_cells=self._worst_cells,
            settings=self.settings and settings_table("The model's settings", self.settings),
        )


def _histogram(values: np.ndarray, label: str, counted: str) -> np.ndarray:
    return plots.render(lambda axes: plots.histogram(axes, values, label, counted), (340, 200)).pixels


def _is_among(badness: tuple[float, ...], worst: list[_Shown], most: int) -> bool:
    return len(worst) < most or badness > worst[-1].badness


def _insert(shown: _Shown, worst: list[_Shown], most: int) -> None:
    worst[:] = sorted([*worst, shown], key=lambda other: other.badness, reverse=True)[:most]
