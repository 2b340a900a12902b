"""Percent positive and the H-score, with their thresholds on a histogram."""

import math
from functools import partial

import numpy as np
from superqt.utils import signals_blocked

from napari_cytoseg.cell_types.counts import ALL_TYPES, StainScoring
from napari_cytoseg.cells.stains import STAINS, USUAL_THRESHOLDS
from napari_cytoseg.review.reports import plots
from napari_cytoseg.ui.cell_types.count_table import CountTable
from napari_cytoseg.ui.cell_types.panels import number_box
from napari_cytoseg.ui.review.plot_view import PlotView
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Column, Picker, labelled, row, text_label, tooltip

_NONE = ""
_COLUMNS = {
    f"{part}_{stain}_od": f"{'DAB' if stain == 'dab' else stain.capitalize()} in the {part}"
    for stain in reversed(STAINS)
    for part in ("nucleus", "cytoplasm")
}
_DENSEST = 5


class StainPanel(Column):
    def __init__(self, workspace: Workspace, status: Status, table: CountTable) -> None:
        super().__init__()
        self._workspace, self._status, self._table = workspace, status, table
        self.stain = Picker("The stain that makes a cell positive.")
        self.plot = PlotView(status, 130)
        self.plot.setToolTip(tooltip("Click to move the nearest threshold."))
        self.thresholds = [number_box(_DENSEST, 2) for _ in USUAL_THRESHOLDS]
        self.score = text_label()
        boxes = (part for grade, box in enumerate(self.thresholds, 1) for part in (f"{grade}+", box))
        self._details = Column(self.plot, row(*boxes), self.score)
        self.reference = Picker(
            "Nuclear areas are also given against this type's median, in each case or image."
        )
        self.add(
            labelled("Score a stain", self.stain), self._details, labelled("Reference type", self.reference)
        )
        self.stain.picked.connect(self._choose_stain)
        self.reference.picked.connect(lambda name: workspace.project.set_counting(reference=name))
        self.plot.clicked.connect(self._move_nearest)
        for place, box in enumerate(self.thresholds):
            box.valueChanged.connect(partial(self._move, place))
        follow(self._show_choices, workspace.project_changed)
        follow(self._show_score, table.counted)

    @property
    def _scoring(self) -> StainScoring | None:
        return self._workspace.project.counting.stain

    def _choose_stain(self, column: str) -> None:
        thresholds = self._scoring.thresholds if self._scoring else USUAL_THRESHOLDS
        self._workspace.project.set_counting(stain=StainScoring(column, thresholds) if column else None)

    def _move(self, place: int, density: float) -> None:
        if (scoring := self._scoring) is not None:
            thresholds = (*scoring.thresholds[:place], round(density, 2), *scoring.thresholds[place + 1 :])
            project = self._workspace.project
            self._status.attempt(lambda: project.set_counting(stain=StainScoring(scoring.column, thresholds)))
            self._show_choices()

    def _move_nearest(self, point: np.ndarray) -> None:
        if (scoring := self._scoring) is not None:
            density = float(np.clip(point[0], 0, _DENSEST))
            self._move(int(np.abs(np.subtract(scoring.thresholds, density)).argmin()), density)

    def _show_choices(self) -> None:
        scoring, project = self._scoring, self._workspace.project
        self.stain.offer({_NONE: "None"} | _COLUMNS, scoring.column if scoring else _NONE)
        self.reference.offer(
            {_NONE: "None"} | {name: name for name in project.types}, project.counting.reference
        )
        self._details.setVisible(scoring is not None)
        for box, threshold in zip(self.thresholds, scoring.thresholds if scoring else (), strict=False):
            with signals_blocked(box):
                box.setValue(threshold)

    def _show_score(self) -> None:
        counts = self._table.counts
        if counts is None or (scoring := counts.stain) is None:
            self.plot.show_drawing(None)
            self.score.setText("")
            return
        total = counts.rows.loc[ALL_TYPES]
        densities = counts.table[scoring.column].to_numpy(float)
        self.plot.show_drawing(
            lambda axes: plots.graded_histogram(axes, densities, "Optical density", scoring.thresholds)
        )
        positive, h_score = float(total["percent_positive"]), float(total["h_score"])
        said = f"{positive:.1f}% positive, and an H-score of {h_score:.0f}."
        self.score.setText(said if math.isfinite(positive) else "No cell that counts has this part.")
