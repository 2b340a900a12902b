"""The types and counts that follow each click."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from qtpy.QtCore import QObject, Signal

from napari_cytoseg.cell_types.classifier import what_is_missing
from napari_cytoseg.cell_types.held_out import Confusion
from napari_cytoseg.cells.type_colors import NOT_A_CELL
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.dependencies import model_key
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.giving import give_types
from napari_cytoseg.project.measured_cells import FoundCells, MeasuredCells, counted_annotation
from napari_cytoseg.project.type_learning import NoCellsError, TypeLearner, entries_to_count
from napari_cytoseg.project.typed_cells import TypedCells, measure_images
from napari_cytoseg.project.work import Work
from napari_cytoseg.ui.cell_types.type_layer import TypeImage, TypeLayer
from napari_cytoseg.ui.layers.live import LiveSegmentation
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import deferred
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import NO_IMAGE, View, Workspace

NO_CELLS = "There are no cells yet: paint a few strokes in Segment cells, or load a model there."
NO_TYPES = "Name your types, or start from a list."

# Later steps wait this long, so that the colours reach the screen first.
_FRAME_MS = 60


class _Shown(NamedTuple):
    """The image in view, as it was measured from one result of the live segmentation."""

    view: View
    proposal: object
    measured: MeasuredCells


class TypeState(QObject):
    """The image in view comes first. The other images, and the confusion matrix, follow while `is_wanted`."""

    changed = Signal()
    """`shown` or `every`."""
    judged = Signal()
    """`confusion`."""

    def __init__(
        self, parent: QObject, workspace: Workspace, status: Status, live: LiveSegmentation, layer: TypeLayer
    ) -> None:
        super().__init__(parent)
        self._workspace, self._status, self._live, self._layer = workspace, status, live, layer
        self.shown: TypedCells | None = None
        """The cells in view."""
        self.every: TypedCells | None = None
        """Those of all images. An outdated set stands in until its successor is made."""
        self.confusion: Confusion | None = None
        self.is_wanted = True
        self._asked: object = None
        self._last: _Shown | None = None
        self._of_the_sample: list[str] = []
        """Names that came into the list with a sample, and leave it with that."""
        self._given: list[dict[Entry, Work]] = []
        self._typist, self._counter = Runner(status, self), Runner(status, self)
        self._judge = Runner(status, self, quiet=True)
        self._soon, self._retry = deferred(self, self._update), deferred(self, self._update, 30)
        self._rest_soon = deferred(self, self._type_the_rest, _FRAME_MS)
        workspace.view_changed.connect(self._leave_view)
        workspace.project_replaced.connect(self._forget)
        status.cancelling.connect(self._cancel)
        for signal in (
            workspace.view_changed,
            workspace.entry_changed,
            workspace.project_changed,
            workspace.settings_changed,
            live.segmented,
        ):
            signal.connect(self._soon.start)
        self._soon.start()

    @property
    def is_due(self) -> bool:
        """Whether something has just changed, and the cells are about to be typed."""
        return self._soon.isActive()

    def want(self, is_wanted: bool) -> None:
        if is_wanted != self.is_wanted:
            self.is_wanted = is_wanted
            self._soon.start()

    def give(self, types: Mapping[Entry, Mapping[int, str]]) -> None:
        """To cells of any images, as one step for `undo`."""
        self._workspace.commit()
        changed = [entry for entry, own in types.items() if give_types(entry, own, self._workspace.author)]
        if changed:
            self._given.append({entry: entry.work for entry in changed})

    def undo(self) -> bool:
        """Take back the last `give`, unless one of its images has been worked on since."""
        if not self._given or any(entry.work is not work for entry, work in self._given[-1].items()):
            return False
        for entry in self._given.pop():
            entry.undo()
        return True

    def afresh(self) -> Callable[[], TypedCells]:
        """For a worker that saves, since the last click may still be on its way to the screen."""
        workspace = self._workspace
        workspace.commit()
        learner = TypeLearner(workspace.project, workspace.cache, workspace.entry)
        return lambda: _every_cell(learner, None)

    def advise(self) -> None:
        """Say what to do next."""
        workspace, cells = self._workspace, self.every or self.shown
        if workspace.entry is None:
            self._status.say(NO_IMAGE)
        elif obstacle := self._obstacle():
            self._status.say(obstacle)
        elif cells is None:
            self._status.say("Finding the cells…" if self._typist.is_wanted or self._is_waiting else NO_CELLS)
        else:
            examples = cells.learner.examples.types
            advice = what_is_missing(examples) or (self.confusion.advice if self.confusion else "")
            if not examples:
                advice = (
                    "Press a type, then click a few of its cells." if workspace.project.types else NO_TYPES
                )
            if workspace.entry in workspace.project.held_out():
                advice = "This image is in the test set, so its types never teach: click cells in another."
            self._status.report(advice, list(cells.learner.problems.values()))

    @property
    def _is_waiting(self) -> bool:
        return self._workspace.view is None or self._live.is_segmenting

    def _obstacle(self) -> str:
        """Why the cells in view get no types."""
        workspace = self._workspace
        if workspace.reading:
            return "No type is predicted during a blind reading."
        if (view := workspace.view) and (
            counted := counted_annotation(view.entry)
        ) is not view.entry.work.annotation:
            return (
                f"This image counts by its approved cells, “{counted.name}”: show them in the Project dock."
            )
        return ""

    def _forget(self) -> None:
        self.every = self.confusion = None
        self._given, self._of_the_sample = [], []
        self._leave_view()
        self.judged.emit()

    def _leave_view(self) -> None:
        self._stop()
        self.shown = self._last = self._asked = None
        self._layer.take(None)
        entry, project = self._workspace.entry, self._workspace.project
        if self._of_the_sample and entry is not None and not entry.record.sample:
            gone, self._of_the_sample, self.every = self._of_the_sample, [], None
            project.set_types(name for name in project.types if name not in gone)
        self.changed.emit()

    def _cancel(self) -> None:
        """Old types and counts must not pass for new ones."""
        if self._typist.is_wanted:
            self.shown = None
            self._layer.take(None)
        if self._typist.is_wanted or self._counter.is_wanted:
            self.every = None
            self.changed.emit()

    def _stop(self) -> None:
        self._rest_soon.stop()
        for runner in (self._typist, self._counter, self._judge):
            runner.cancel()

    def _inputs(self) -> object:
        workspace, project = self._workspace, self._workspace.project
        images = [
            (e, e.key, r.name, r.case, r.test, r.regions, r.state != "new" and e.is_loaded and e.work)
            for e in entries_to_count(project, workspace.entry)
            if (r := e.record)
        ]
        shown = workspace.view, self._live.proposal, workspace.reading, self.is_wanted
        return shown, model_key(project, workspace.entry), list(project.types), project.counting, images

    def _update(self) -> None:
        workspace, view = self._workspace, self._workspace.view
        if (inputs := self._inputs()) == self._asked:
            return
        self._stop()
        if view is None:
            if workspace.entry is None:
                self._asked, self.every = inputs, None
                self.changed.emit()
            self.advise()
        elif self._live.is_segmenting:
            self._asked = None
            self._retry.start()
        else:
            self._asked = inputs
            self._type_the_view(view)

    def _type_the_view(self, view: View) -> None:
        workspace, live, entry = self._workspace, self._live, view.entry
        project, annotation, key = workspace.project, entry.work.annotation, entry.key
        has_work = project.types or project.model or annotation.types or entry.record.regions
        has_cells = live.proposal is not None or annotation.cells or not annotation.follows_model
        if self._obstacle() or not has_cells or not (self.is_wanted or has_work):
            self._take((None, None, None))
            return
        learner, style = TypeLearner(project, workspace.cache, entry), self._layer.style()
        proposal, result, last = live.proposal, live.result, self._last
        model = live.learned.model if live.learned else None
        if last and (last.view, last.proposal) != (view, proposal):
            last = None

        def measure() -> MeasuredCells:
            if last and last.measured.basis == learner.basis(key, annotation):
                return last.measured
            found = FoundCells(view.pixels, compose(annotation, proposal, view.window), model, result)
            return MeasuredCells.of(entry, found, learner.basis(key, annotation))

        def work() -> tuple[_Shown, TypedCells, TypeImage]:
            measured = measure()
            if proposal is not None and not entry.is_windowed:
                project.measured[entry, None] = measured
            cells = TypedCells(learner, [measured])
            return _Shown(view, proposal, measured), cells, style.draw(cells)

        self._typist.submit(work, self._take, "Measuring cells", self._fail)

    def _fail(self, message: str) -> None:
        self.shown = self.every = None
        self._layer.take(None)
        self.changed.emit()
        self._status.fail(message)

    def _take(self, made: tuple[_Shown | None, TypedCells | None, TypeImage | None]) -> None:
        self._last, self.shown, drawing = made
        self._layer.take(self.shown, drawing)
        if self.shown is not None and self._inputs() == self._asked:
            self._list_types(self.shown)
        if self.is_wanted and not self._workspace.reading:
            self._rest_soon.start()
        else:
            self.every = None
            self.changed.emit()
            self.advise()

    def _list_types(self, cells: TypedCells) -> None:
        """Those of a loaded model, say, so that they can be given too."""
        project = self._workspace.project
        if missing := [name for name in cells.names if name not in (*project.types, NOT_A_CELL)]:
            self._of_the_sample += missing if cells.parts[0].entry.record.sample else []
            project.set_types([*project.types, *missing])

    def _type_the_rest(self) -> None:
        workspace, shown = self._workspace, self.shown
        learner = shown.learner if shown else TypeLearner(workspace.project, workspace.cache, workspace.entry)

        def work() -> TypedCells | None:
            try:
                return _every_cell(learner, shown)
            except NoCellsError:
                return None

        if self.every is None:
            self.changed.emit()
        self._counter.submit(work, self._take_every, "Typing the other images", self._fail)

    def _take_every(self, cells: TypedCells | None) -> None:
        self.every = cells
        self.changed.emit()
        if cells is None or cells.learner.classifier is None:
            self._take_confusion(None)
        else:
            self._judge.submit(cells.learner.confusion, self._take_confusion, failed=self._too_few)

    def _too_few(self, _: str) -> None:
        self._take_confusion(None)

    def _take_confusion(self, confusion: Confusion | None) -> None:
        self.confusion = confusion
        self.judged.emit()
        self.advise()


def _every_cell(learner: TypeLearner, shown: TypedCells | None) -> TypedCells:
    """A slide's frame stands by itself, since it would pass for all of the slide among other images."""
    if shown is not None and (shown.is_part or learner.entries == [shown.parts[0].entry]):
        return shown
    if parts := measure_images(learner, learner.entries):
        return TypedCells(learner, parts)
    raise NoCellsError(next(iter(learner.problems.values()), NO_IMAGE))
