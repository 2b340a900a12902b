"""Many results scored one at a time, as a table and a report."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.drawing import draw_overlay
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.imaging.scaling import fitted
from napari_cytoseg.review.provenance import ScoreProvenance
from napari_cytoseg.review.quality import ImageQuality, flags_of, quality_of
from napari_cytoseg.review.reports import plots
from napari_cytoseg.review.reports.assessment import Assessment, assess, summary_tables
from napari_cytoseg.review.reports.page import settings_table, write_page
from napari_cytoseg.review.reports.pictures import error_picture, plain_picture, scored_cell_picture
from napari_cytoseg.review.scoring.cells import worst_first
from napari_cytoseg.review.scoring.names import SCORE_LABELS
from napari_cytoseg.segmentation.result import Result

_WORST_IMAGES, _WORST_CELLS, _WORST_CELLS_AN_IMAGE = 8, 24, 4
_COLUMNS = (
    "wrong_cells",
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
_IMAGE_SIDE, _CELL_SIDE = 520, 132


class _Scored(NamedTuple):
    name: str
    provenance: ScoreProvenance
    assessment: Assessment
    quality: ImageQuality | None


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
        provenance: ScoreProvenance,
        found: Cells,
        truth: Cells | None,
        image: np.ndarray | None = None,
        result: Result | None = None,
    ) -> Assessment:
        assessment = assess(found, truth, image, result)
        self.images.append(
            _Scored(
                name,
                provenance,
                assessment,
                None if image is None else quality_of(image, None if result is None else result.likeness),
            )
        )
        image = plain_picture(found.classes) if image is None else image
        if _is_among(assessment.badness, self._worst_images, _WORST_IMAGES):
            pictures = [draw_overlay(fitted(image, _IMAGE_SIDE), found)]
            if truth is not None:
                pictures.append(error_picture(image, found.classes, truth.classes, _IMAGE_SIDE))
            caption = f"{assessment}, {provenance}"
            _insert(_Shown(assessment.badness, name, caption, pictures), self._worst_images, _WORST_IMAGES)
        measure = next((column for column in ("iou", "confidence") if column in assessment.cells), None)
        if measure is None:
            return assessment
        worst = worst_first(assessment.cells).dropna(subset=measure).head(_WORST_CELLS_AN_IMAGE)
        for row in worst.to_dict("records"):
            size = (row["bottom"] - row["top"]) * (row["right"] - row["left"])
            badness = measure == "iou", 1 - row[measure], size
            if _is_among(badness, self._worst_cells, _WORST_CELLS):
                picture = scored_cell_picture(image, found, truth, row, _CELL_SIDE)
                caption = (
                    f"{'IoU' if measure == 'iou' else measure} {row[measure]:.2f} {row.get('problem', '')}"
                )
                _insert(_Shown(badness, name, caption, [picture]), self._worst_cells, _WORST_CELLS)
        return assessment

    @property
    def by_provenance(self) -> dict[ScoreProvenance, list[Assessment]]:
        groups = {s: [i.assessment for i in self.images if i.provenance == s] for s in ScoreProvenance}
        return {provenance: group for provenance, group in groups.items() if group}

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
        batch = [image.quality for image in self.images if image.quality]
        taught = [
            image.quality
            for image in self.images
            if image.quality and image.provenance == ScoreProvenance.TRAINED_ON
        ]
        found = iter(flags_of(batch, taught))
        return [next(found) if image.quality else () for image in self.images]

    def table(self) -> "pd.DataFrame":
        """A row an image. A score that is not defined is an empty cell."""
        return pd.DataFrame(
            {
                "image": name,
                "standing": str(provenance),
                "absent": " ".join(assessment.against_truth.absent if assessment.against_truth else ()),
                "flags": ", ".join(flags),
                **assessment.scores,
                **{f"classified_{score}": value for score, value in assessment.classified.items()},
            }
            for (name, provenance, assessment, _), flags in zip(self.images, self.flags(), strict=True)
        )

    def write_report(self, path: Path) -> None:
        groups = []
        for provenance, assessments in self.by_provenance.items():
            charts = []
            score = max(assessments, key=lambda assessment: assessment.badness).headline
            if len(values := [a.scores[score] for a in assessments if score in a.scores]) > 1:
                charts.append(_histogram(np.array(values), f"{SCORE_LABELS[score]} of an image", "Images"))
            for column, label in (("iou", "IoU"), ("confidence", "Confidence")):
                if parts := [a.cells[column].to_numpy(float) for a in assessments if column in a.cells]:
                    charts.append(_histogram(np.concatenate(parts), f"{label} of a cell", "Cells"))
            groups.append((provenance, len(assessments), summary_tables("Overall", assessments), charts))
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
            columns=[name for name in _COLUMNS if any(name in i.assessment.scores for i in self.images)],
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
