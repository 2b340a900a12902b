"""What Compare, Sweep and Tune share: their data, and previewing and adopting settings."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer, Signal

from napari_cytoseg.cells.drawing import OUTLINE_COLORS, draw_outlines
from napari_cytoseg.core.settings import STAGES, Method, Settings
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.names import distinct_names
from napari_cytoseg.project.specimens import specimens_key, specimens_of
from napari_cytoseg.review.studies.specimens import divide
from napari_cytoseg.review.studies.trials import CrossValidator
from napari_cytoseg.ui.layers.overlays import LINES, Overlays
from napari_cytoseg.ui.review.markup import WARY, colored
from napari_cytoseg.ui.review.page import Page
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import OnClose
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import button

PREVIEW = "Preview"


class CrossValidators:
    """One validator for each use, for as long as the strokes and truth stay the same. For workers."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._kept: tuple[Hashable, list[Any], dict[Hashable, CrossValidator]] = None, [], {}

    def get(self, method: Method, *, for_search: bool = False) -> CrossValidator:
        project, cache, shown = self._workspace.project, self._workspace.cache, self._workspace.entry
        if (key := specimens_key(project, shown)) != self._kept[0]:
            self._kept = key, specimens_of(project, cache, shown), {}
        _, specimens, validators = self._kept
        if (method, for_search) not in validators:
            validators[method, for_search] = CrossValidator(
                divide(specimens, for_search=for_search), method, cache
            )
        return validators[method, for_search]


class StudyPage(Page):
    """A worker leaves what it finds on the page's own attributes, and `show_found` is called meanwhile."""

    preview_changed = Signal()

    def __init__(
        self, workspace: Workspace, overlays: Overlays, status: Status, validators: CrossValidators
    ) -> None:
        super().__init__(status)
        self.workspace, self.overlays = workspace, overlays
        self.validators = validators
        self.validator: CrossValidator | None = None
        self.previewed: Settings | None = None
        self.runner, self._previewer = Runner(status, self), Runner(status, self)
        self._before: dict[str, Any] = {}
        """The values that adopting replaced."""
        self._tuned_on: list[Entry] = []
        self._shown_alone = ExitStack()
        self.revert = button("Back to my settings", "Take back the settings that you adopted.", self._revert)
        self.revert.hide()
        self._ticker = QTimer(self)
        self._ticker.setInterval(250)
        self._ticker.timeout.connect(self.show_found)
        self.runner.when_idle = self._finish
        workspace.view_changed.connect(self._draw_preview)
        workspace.project_replaced.connect(self._start_over)
        OnClose(self, self._shown_alone.close)

    def show_found(self) -> None:
        raise NotImplementedError

    def forget(self) -> None:
        raise NotImplementedError

    def run(self, step: str, work: Callable[[], str]) -> None:
        """`work` returns what the status line says at its end."""
        self.leave()
        self.runner.submit(work, self.status.say, step)
        self._ticker.start()
        self.show_found()

    def scored_on(self) -> str:
        if self.validator is None:
            return ""
        provenance = self.validator.split.provenance
        warning = colored(provenance.explanation, WARY) if provenance.flatters else ""
        return f"Error on {self.validator.split}. {warning}"

    def try_on(self, settings: Settings, name: str) -> None:
        """Preview settings on the image in view or, if they are being previewed, adopt them."""
        if settings == self.previewed:
            self.adopt(settings, name)
        else:
            self.previewed = settings
            self.preview_changed.emit()
            self._draw_preview()
            self.status.say(f"Previewing {name}. Click it again to adopt it.")
        self.show_found()

    def adopt(self, settings: Settings, name: str) -> None:
        assert self.validator is not None
        self.leave()
        if self.workspace.project.model is not None and self.validator.method == "segment":
            self.status.fail("A loaded model keeps its settings: press “Learn from my strokes again” first.")
            return
        present, stages = self.workspace.settings, STAGES[self.validator.method]
        names = (name for stage in stages for name in stage.model_fields)
        changes = {n: getattr(settings, n) for n in names if getattr(settings, n) != getattr(present, n)}
        self._before = {n: getattr(present, n) for n in changes} | self._before
        if changes and self.validator.method == "segment":
            scored = {s.name for fold in self.validator.split.folds for s in fold.test}
            for entry, called in distinct_names(self.workspace.project.entries).items():
                if called in scored and not entry.record.review.tuned_on:
                    entry.note(tuned_on=True)
                    self._tuned_on.append(entry)
        self.workspace.change_settings(**changes)
        self.revert.show()
        self.status.say(f"Now using {name}.")

    def leave(self) -> None:
        self._previewer.cancel()
        if self.previewed is not None:
            self.previewed = None
            self._shown_alone.close()
            self.preview_changed.emit()
            self.show_found()

    def _revert(self) -> None:
        while self._tuned_on:
            self._tuned_on.pop().note(tuned_on=False)
        self.workspace.change_settings(**self._before)
        self._before = {}
        self.revert.hide()
        self.status.say("Your earlier settings are back.")

    def _draw_preview(self) -> None:
        view, validator, settings = self.workspace.view, self.validator, self.previewed
        if view is None or validator is None or settings is None:
            self._previewer.cancel()
            return
        thickness = self.overlays.camera.line_thickness()

        def draw() -> np.ndarray:
            found = validator.outlined(settings, view.pixels, view.entry.record.pixel_size)
            return draw_outlines(found, (), thickness)

        def show(lines: np.ndarray) -> None:
            overlays = self.overlays
            if PREVIEW not in overlays:  # The present result's layers would be taken for the preview's.
                self._shown_alone.enter_context(overlays.hidden())
                self._shown_alone.callback(overlays.remove, PREVIEW)
            overlays.show_labels(PREVIEW, lines, OUTLINE_COLORS, 1, LINES)

        self._previewer.submit(draw, show, "Previewing")

    def _finish(self) -> None:
        self._ticker.stop()
        self.show_found()

    def _start_over(self) -> None:
        self.runner.cancel()
        self.leave()
        self.validator, self._before, self._tuned_on = None, {}, []
        self.revert.hide()
        self.forget()
        self.show_found()
