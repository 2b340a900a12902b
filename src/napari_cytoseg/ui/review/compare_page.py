"""Every classifier in every colour space, as a heat map."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QGridLayout, QLabel, QPushButton, QSizePolicy, QWidget

from napari_cytoseg.core.settings.segmentation import SEGMENTATION_STAGES
from napari_cytoseg.review.reports.studies import best_of, comparison_tables, write_comparison
from napari_cytoseg.review.reports.tables import grid_of, heat_color, varied_grid
from napari_cytoseg.review.scoring.names import written
from napari_cytoseg.review.studies.compare import (
    CLASSIFIERS,
    COLOR_SPACES,
    DEFAULT,
    PRESENT,
    Compared,
    candidates,
    compare,
    comparison_table,
    variations,
)
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.review.markup import rich_label, tables_html
from napari_cytoseg.ui.review.study_page import CrossValidators, StudyPage
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Fold, Picker, button, row, tooltip

_WHOLE_ROWS = {DEFAULT: "Recommended", PRESENT: "Yours"}


class ComparePage(StudyPage):
    hint = "Try every classifier in every colour space on your images."

    def __init__(
        self, workspace: Workspace, overlays: Overlays, status: Status, validators: CrossValidators
    ) -> None:
        super().__init__(workspace, overlays, status, validators)
        self.results: list[Compared] = []
        self._planned = 0
        self._placed: dict[object, Compared] = {}
        self._drawn: object = None
        self.start = button("Compare", "Train and score each on held-out images or strokes.", self._start)
        self.save = button("Save report…", "Write a web page, and a CSV table beside it.", self._save)
        self.scheme = Picker("What the trials have in common.")
        self.scheme.offer({"own": "With my other settings", "paper": "As in Meurie et al. (colour alone)"})
        self.scheme.picked.connect(self._change_scheme)
        self.pde, self.watershed = QCheckBox("With the PDE"), QCheckBox("After the watershed")
        for box in (self.pde, self.watershed):
            box.setChecked(True)
            box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            box.clicked.connect(self.show_found)
        self.about, self.tables = rich_label(), rich_label()
        self.tables.setStyleSheet("font-size: 11px;")
        self.fold = Fold("Tables, with times", self.tables)
        self.fold.header.clicked.connect(self.show_found)
        self.squares: dict[object, QPushButton] = {}
        self._stages = row(self.pde, self.watershed)
        self._network_column: list[QWidget] = []
        workspace.settings_changed.connect(self.show_found)
        self.add_at_top(
            self.scheme,
            row(self.start, self.save),
            self._stages,
            self._grid(),
            self.about,
            self.revert,
            self.fold,
        )
        self.show_found()

    def _grid(self) -> QWidget:
        made = QWidget()
        self._layout = grid = QGridLayout(made)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(2)

        def square(key: object, *place: int) -> None:
            self.squares[key] = button("", "", partial(self._choose, key))
            self.squares[key].setFixedHeight(22)
            self.squares[key].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            grid.addWidget(self.squares[key], *place)

        for line, (scheme, label) in enumerate(_WHOLE_ROWS.items()):
            grid.addWidget(QLabel(label), line, 0)
            square(scheme, line, 1, 1, len(CLASSIFIERS))
        for place, (classifier, label) in enumerate(CLASSIFIERS.items(), 1):
            grid.addWidget(title := QLabel(label), 2, place, Qt.AlignmentFlag.AlignHCenter)
            grid.setColumnStretch(place, 1)
            for line, space in enumerate(COLOR_SPACES, 3):
                square((space, classifier), line, place)
            if classifier == "network":
                self._network_column = [title, *(self.squares[space, classifier] for space in COLOR_SPACES)]
        for line, space in enumerate(COLOR_SPACES, 3):
            grid.addWidget(QLabel(space), line, 0)
        return made

    def _change_scheme(self) -> None:
        """The validator remembers the scores, so comparing again is quick."""
        self.leave()
        self.forget()
        self.show_found()

    def _start(self) -> None:
        planned = (candidates if self.scheme.value == "paper" else variations)(self.workspace.settings)

        def work() -> str:
            validator = self.validators.get("segment")
            results: list[Compared] = []
            self.validator, self.results, self._planned = validator, results, len(planned)
            for result in compare(validator, planned):
                results.append(result)
            return f"Least error: {best_of(results).candidate.phrase}. Click a result to preview it."

        self.run("Comparing", work)

    def forget(self) -> None:
        self.results = []

    def show_found(self) -> None:
        results, pde = list(self.results), self.pde.isChecked()
        is_paper = self.scheme.value == "paper"
        stage = "classified" if is_paper and not self.watershed.isChecked() else "final"
        present = self.workspace.settings.key(*SEGMENTATION_STAGES)
        self.scheme.setEnabled(not self.runner.busy)
        is_partial = 0 < len(results) < self._planned
        self.start.setText("Go on comparing" if is_partial and not self.runner.busy else "Compare")
        self.start.setEnabled(not self.runner.busy)
        self.save.setEnabled(bool(results))
        self.about.setText(self.scored_on() + " Brighter is better." if results else "")
        self.fold.setVisible(bool(results))
        latest = id(results[-1]) if results else None
        drawn = is_paper, present, len(results), latest, pde, stage, self.previewed, self.tables.isHidden()
        if drawn == self._drawn:
            return
        self._drawn = drawn
        self._stages.setVisible(is_paper)
        self._layout.setColumnStretch(1, int(not is_paper))
        for part in self._network_column:
            part.setVisible(not is_paper)
        self._placed = dict((grid_of(results, pde) if is_paper else varied_grid(results)).items())
        for result in results:
            if result.candidate.scheme == DEFAULT and (result.candidate.pde == pde or not is_paper):
                self._placed[DEFAULT] = result
            if result.candidate.settings.key(*SEGMENTATION_STAGES) == present:
                self._placed.setdefault(PRESENT, result)
        errors = [getattr(result.trial, stage)["error"] for result in results]
        for key, square in self.squares.items():
            self._fill(square, self._placed.get(key), stage, errors)
        if results and PRESENT not in self._placed:
            self.squares[PRESENT].setText("Changed since: compare again")
        if not self.tables.isHidden():
            self.tables.setText(
                tables_html(comparison_tables(results, ("error", "seconds"))) if results else ""
            )

    def _fill(self, square: QPushButton, result: Compared | None, stage: str, errors: list[float]) -> None:
        background, ink, text, tip, border = "rgba(128, 128, 128, 36)", "grey", "", "", "none"
        if result is not None:
            error = getattr(result.trial, stage)["error"]
            (background, ink), text = heat_color(error, errors), written("error", error, "–")
            tip = f"{result.candidate}: error {text}, in {result.trial.seconds:.2f} s."
            if result.candidate.scheme == DEFAULT and result.candidate.pde:
                text += " with the PDE added"
            if result.candidate.settings == self.previewed:
                border, text = "2px solid #e0563c", "Adopt?"
        style = f"QPushButton {{ background: {background}; color: {ink}; border: {border}; padding: 0; }}"
        if style != square.styleSheet():
            square.setStyleSheet(style)
        square.setText(text)
        square.setToolTip(tooltip(tip))

    def _choose(self, key: object) -> None:
        if (result := self._placed.get(key)) is not None:
            self.try_on(result.candidate.settings, result.candidate.phrase)

    def _save(self) -> None:
        validator, results = self.validator, list(self.results)
        if validator is not None:
            write = partial(
                write_comparison, validator=validator, results=results, planned=self._planned, problems=()
            )
            self.save_report("comparison.html", write, partial(comparison_table, results))
