"""One setting over its range: a curve of the error, and a picture for each value."""

import numpy as np
from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QListView, QListWidget, QListWidgetItem

from napari_cytoseg.core.settings import STAGES
from napari_cytoseg.review.reports import plots
from napari_cytoseg.review.reports.studies import setting_title, sweep_picture
from napari_cytoseg.review.scoring.names import written
from napari_cytoseg.review.studies.sweep import has_effect, most_affected, sweep
from napari_cytoseg.review.studies.trials import Trial, method_of
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.review.markup import PANEL, rich_label
from napari_cytoseg.ui.review.plot_view import PlotView
from napari_cytoseg.ui.review.study_page import CrossValidators, StudyPage
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Picker, as_qimage, button, row

_SIDE = 78


class SweepPage(StudyPage):
    hint = "Try one setting over its whole range, with the others as they are."

    def __init__(
        self, workspace: Workspace, overlays: Overlays, status: Status, validators: CrossValidators
    ) -> None:
        super().__init__(workspace, overlays, status, validators)
        self.results: list[tuple[Trial, np.ndarray]] = []
        self._listed: list[tuple[Trial, np.ndarray]] = []
        self._name, self._present = "", None
        self.method = Picker("Whose settings to try.")
        self.method.offer({"segment": "Settings of Segment cells", "cluster": "Settings of clustering"})
        self.method.picked.connect(lambda _: self._offer())
        self.setting = Picker("The setting to try.")
        self.start = button("Sweep", "Score each value on held-out images or strokes.", self._start)
        self.start.setFixedWidth(70)
        self.curve = PlotView(status, 130)
        self.about = rich_label()
        self.pictures = QListWidget()
        self.pictures.setViewMode(QListView.ViewMode.IconMode)
        self.pictures.setMovement(QListView.Movement.Static)
        self.pictures.setResizeMode(QListView.ResizeMode.Adjust)
        self.pictures.setIconSize(QSize(_SIDE, _SIDE))
        self.pictures.setGridSize(QSize(_SIDE + 22, _SIDE + self.fontMetrics().height() + 6))
        self.pictures.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.pictures.setMinimumHeight(_SIDE + 36)
        self.pictures.setStyleSheet(
            f"QListWidget {{ {PANEL} }} QListWidget::item {{ padding: 0; margin: 0; border: none; }}"
        )
        self.pictures.itemClicked.connect(lambda item: self._choose(self.pictures.row(item)))
        self.curve.clicked.connect(lambda point: self._choose(round(point[0])))
        self.add(
            self.method,
            row(self.setting, self.start),
            self.curve,
            self.about,
            self.pictures,
            self.revert,
            stretched=self.pictures,
        )
        follow(self._offer, workspace.settings_changed)
        self.show_found()

    def _offer(self) -> None:
        settings = self.workspace.settings
        labels = {
            name: f"{stage.title}: {field.title}"
            for stage in STAGES[self.method.value]
            for name, field in stage.model_fields.items()
            if has_effect(settings, name) and not name.endswith("seed")  # The best seed is only luck.
        }
        self.setting.offer(labels, None if self.setting.value else "watershed_alpha")

    def _start(self) -> None:
        settings, name = self.workspace.settings, self.setting.value

        def work() -> str:
            validator = self.validators.get(method_of(name))
            results: list[tuple[Trial, np.ndarray]] = []
            self.validator, self.results = validator, results
            self._name, self._present = name, getattr(settings, name)
            first = validator.split.folds[0].test[0]
            for trial in sweep(validator, settings, name):
                results.append((trial, sweep_picture(validator, trial.settings, first, _SIDE)))
            trials = [trial for trial, _ in results]
            if (telling := most_affected(trials)) is not first:
                results[:] = [(t, sweep_picture(validator, t.settings, telling, _SIDE)) for t in trials]
            if len({trial.error for trial in trials}) == 1:
                return "This setting does not change the error here, so judge it by the pictures."
            return "The ring marks your value. Click a picture to preview it."

        self.run("Sweeping", work)

    def forget(self) -> None:
        self.results = []

    def show_found(self) -> None:
        results, name, present = list(self.results), self._name, self._present
        self.start.setEnabled(not self.runner.busy)
        self.curve.setVisible(bool(results))
        self.about.setText(self.scored_on() if results else "")
        if self.previewed is None:
            self.pictures.clearSelection()
        if list(map(id, results)) == list(map(id, self._listed)):
            return
        self._listed, trials = results, [trial for trial, _ in results]
        self.pictures.clear()
        for trial, picture in results:
            caption = f"{_value(trial, name)} · {written('error', trial.error, '–')}"
            self.pictures.addItem(QListWidgetItem(QIcon(QPixmap.fromImage(as_qimage(picture))), caption))
        self.curve.show_drawing(
            (lambda axes: plots.sweep_curve(axes, trials, name, present)) if trials else None
        )

    def _choose(self, index: int) -> None:
        if 0 <= index < len(self._listed):
            trial = self._listed[index][0]
            self.pictures.setCurrentRow(index)
            settings = self.workspace.settings.replace(**{self._name: getattr(trial.settings, self._name)})
            self.try_on(settings, f"{setting_title(self._name)} = {_value(trial, self._name)}")


def _value(trial: Trial, name: str) -> str:
    return plots.setting_text(getattr(trial.settings, name))
