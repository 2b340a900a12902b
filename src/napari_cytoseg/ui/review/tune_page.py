"""A search for better settings within a time budget."""

from functools import partial

from napari_cytoseg.core.settings import STAGES
from napari_cytoseg.core.wording import counted
from napari_cytoseg.review.reports import plots
from napari_cytoseg.review.reports.studies import changes_table, search_table, write_tuning
from napari_cytoseg.review.studies.tune import FinalCheck, Tuner
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.review.markup import rich_label, tables_html
from napari_cytoseg.ui.review.plot_view import PlotView
from napari_cytoseg.ui.review.study_page import CrossValidators, StudyPage
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Picker, button, heading, row, toggle

_BUDGETS = {30: "30 seconds", 120: "2 minutes", 600: "10 minutes", 3600: "An hour"}
_NAME = "the tuned settings"


class TunePage(StudyPage):
    hint = "Search for better settings. They are offered only if they win on data kept from the search."

    def __init__(
        self, workspace: Workspace, overlays: Overlays, status: Status, validators: CrossValidators
    ) -> None:
        super().__init__(workspace, overlays, status, validators)
        self.tuner: Tuner | None = None
        self.verdict: FinalCheck | None = None
        self._plotted = 0
        self.method, self.budget = Picker("Whose settings to tune."), Picker("How long to search.")
        self.method.offer({"segment": "Segment cells", "cluster": "Cluster colours"})
        self.budget.offer(_BUDGETS, 120)
        self.start = button(
            "Tune", "Search, or go on with the last search.", lambda: self.tune(self.budget.value)
        )
        self.conclude = button(
            "Check the best so far", "Judge it without searching further.", lambda: self.tune(0)
        )
        self.curve = PlotView(status, 140)
        self.about, self.outcome, self.changes = rich_label(), heading(""), rich_label()
        self.preview = toggle("Preview", "Show their outlines on this image.", self._preview)
        self.use = button("Adopt", "Use these settings from now on.", self._adopt)
        self.save = button(
            "Save report…", "Write a web page, and the trials as a CSV table beside it.", self._save
        )
        self.add_at_top(
            row(self.method, self.budget),
            self.start,
            self.conclude,
            self.curve,
            self.about,
            self.outcome,
            row(self.preview, self.use, self.save),
            self.revert,
            self.changes,
        )
        self.show_found()

    def tune(self, seconds: float) -> None:
        settings, method = self.workspace.settings, self.method.value
        self.verdict = None

        def work() -> str:
            tuner = self.tuner
            if seconds or tuner is None:
                validator, stages = self.validators.get(method, for_search=True), STAGES[method]
                if (
                    tuner is None
                    or tuner.validator is not validator
                    or tuner.start.key(*stages) != settings.key(*stages)
                ):
                    self.validator, self.tuner = validator, (tuner := Tuner(validator, settings))
                for _ in tuner.search(seconds):
                    pass
            self.verdict = verdict = tuner.conclude()
            if verdict.is_better:
                return "Preview the new settings, or adopt them."
            return tuner.caution or "Your settings stay."

        self.run("Tuning", work)

    def forget(self) -> None:
        self.tuner = self.verdict = None

    def show_found(self) -> None:
        steps = list(self.tuner.steps) if self.tuner else []
        verdict, idle = self.verdict, not self.runner.busy
        self.start.setEnabled(idle)
        self.start.setText("Search further" if steps and idle else "Tune")
        self.conclude.setVisible(bool(steps) and idle and verdict is None)
        self.curve.setVisible(bool(steps))
        self.about.setText(
            f"{counted(len(steps), 'trial')}. {self.scored_on()}{self._checked_on()}" if steps else ""
        )
        self.outcome.setText(str(verdict or ""))
        self.changes.setText(tables_html([changes_table(verdict)]) if verdict and verdict.changes else "")
        self.preview.setChecked(self.previewed is not None)
        self.save.setVisible(verdict is not None)
        for made in (self.preview, self.use):
            made.setVisible(verdict is not None and verdict.is_better)
        # Drawing takes the search's own time, so the curve waits until it has grown by a tenth.
        has_grown = not 1 <= len(steps) / max(self._plotted, 0.5) < 1.1
        if steps and len(steps) != self._plotted and (idle or has_grown):
            self._plotted = len(steps)
            self.curve.show_drawing(lambda axes: plots.search_curve(axes, steps))

    def _checked_on(self) -> str:
        """Says why the verdict's errors differ from the curve's."""
        if self.tuner is None or (split := self.tuner.validator.split).unit != "images":
            return ""
        return f" The final check is on {counted(len(split.check), 'other image')}."

    def _preview(self, wanted: bool) -> None:
        if wanted and self.verdict is not None:
            self.try_on(self.verdict.settings, _NAME)
            self.status.say(f"Previewing {_NAME}.")
        else:
            self.leave()

    def _adopt(self) -> None:
        if self.verdict is not None:
            self.adopt(self.verdict.settings, _NAME)

    def _save(self) -> None:
        if self.tuner is not None and self.verdict is not None:
            write = partial(write_tuning, tuner=self.tuner, verdict=self.verdict, problems=())
            self.save_report("tuning.html", write, partial(search_table, self.tuner))
