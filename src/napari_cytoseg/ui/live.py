"""The result that follows each stroke, slider and correction."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

from qtpy.QtCore import QObject, Signal

from napari_cytoseg.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM, NUCLEUS
from napari_cytoseg.pipeline.result import Result
from napari_cytoseg.project.annotation import Annotation
from napari_cytoseg.project.cell_map import CellMap, compose
from napari_cytoseg.project.learning import Learned, learn, propose
from napari_cytoseg.settings.segmentation import SEGMENTATION_STAGES
from napari_cytoseg.ui.widgets import counted, deferred, some_problems

if TYPE_CHECKING:
    import pandas as pd

    from napari_cytoseg.ui.session import Session

_Segmented = tuple[Learned, Result | None, CellMap | None]


class Live(QObject):
    """Three steps, each on its own runner, so that a correction never waits for training.

    All attributes belong to the session's present view, and are None until they are known.
    """

    segmented = Signal()
    """`learned`, `result` and its numbered `proposal`: what the model says, untouched by corrections."""
    cells_changed = Signal()
    """`cells`: the active annotation, over the model's cells if it follows them."""
    measured = Signal()
    """`table`: a row for each of `cells`."""

    def __init__(self, session: "Session") -> None:
        super().__init__()
        self._session = session
        self.learned: Learned | None = None
        self.result: Result | None = None
        self.cells: CellMap | None = None
        self.table: pd.DataFrame | None = None
        self.proposal: CellMap | None = None
        self._asked: Hashable = None
        self._composed: Annotation | None = None
        self._announce = self._reported = False
        self._segmenter = session.new_runner()
        self._composer = session.new_runner(quiet=True)
        self._measurer = session.new_runner(quiet=True)
        self._soon = deferred(self, self._update)
        session.view_changed.connect(self._start_over)
        for signal in (session.settings_changed, session.project_changed, session.entry_changed):
            signal.connect(self._update_soon)

    @property
    def busy(self) -> bool:
        return self._soon.isActive()

    @property
    def is_segmenting(self) -> bool:
        return self.busy or self._segmenter.busy

    def current_cells(self) -> CellMap | None:
        """`cells` with the very latest correction, even if the screen has yet to show it."""
        if (view := self._session.view) is None:
            return None
        annotation = view.entry.work.annotation
        if self.cells is not None and self.cells.annotation is annotation:
            return self.cells
        return compose(annotation, self.proposal, view.window)

    def report(self, done: str, problems: Sequence[str] = ()) -> None:
        """Say how some work went, and keep the result that it set off from talking over that."""
        session = self._session
        if problems:
            session.status.fail(f"{done} {some_problems(problems)}".strip())
        else:
            session.status.say(done)
        self._reported = self.is_segmenting or (session.view is None and session.entry is not None)

    def _update_soon(self) -> None:
        self._soon.start()

    def _start_over(self) -> None:
        for runner in (self._segmenter, self._composer, self._measurer):
            runner.cancel()
        self.learned = self.result = self.cells = self.table = None
        self.proposal = self._asked = self._composed = None
        self._announce = False
        self.segmented.emit()
        self.cells_changed.emit()
        self._update()

    def _inputs(self) -> Hashable:
        """Whatever the model or its result for this view depends on."""
        session = self._session
        assert session.view is not None
        images = tuple(
            (entry.pixels_key, entry.lesson_changes, r.test, r.case, r.pixel_size, entry.problem)
            for entry in session.project.entries
            if (r := entry.record).state != "new" or r.test
        )
        own = session.view.entry.lesson_changes, session.view.entry.record.pixel_size
        settings = session.settings.key(*SEGMENTATION_STAGES)
        return images, own, settings, id(session.project.model)

    def _update(self) -> None:
        session, view = self._session, self._session.view
        if view is None:
            return
        if (inputs := self._inputs()) != self._asked:
            self._asked = inputs
            project, cache = session.project, session.cache

            def segment() -> _Segmented:
                learned = learn(project, cache, view.entry)
                if learned.model is None:
                    return learned, None, None
                return learned, *propose(view.entry, learned.model, view.pixels, view.window, cache)

            self._segmenter.submit(segment, self._take_result, "Segmenting", self._fail)
        if view.entry.work.annotation is not self._composed:
            self._compose()
        self._reported &= self._segmenter.busy or self._announce

    def _fail(self, message: str) -> None:
        """An old result must not pass for that of the new strokes or settings."""
        self._take_result((Learned(None), None, None))
        self._announce = False
        self._session.status.fail(message)

    def _take_result(self, segmented: _Segmented) -> None:
        self.learned, self.result, self.proposal = segmented
        self._announce = True
        self._compose()
        self.segmented.emit()

    def _compose(self) -> None:
        if (view := self._session.view) is not None:
            annotation, proposal = view.entry.work.annotation, self.proposal
            self._composed = annotation
            self._composer.submit(lambda: compose(annotation, proposal, view.window), self._take_cells)

    def _take_cells(self, cells: CellMap) -> None:
        session, view = self._session, self._session.view
        assert view is not None
        self.cells, self.table = cells, None
        self._measurer.cancel()
        if self.proposal is not None or not cells.annotation.follows_model:
            # For a part of an image the count would mislead. Updating also saves the cells' numbers.
            view.entry.update(cell_count=None if view.entry.is_windowed else len(cells))
            if view.entry.work.annotations or view.entry.work.strokes:
                session.project.save_entry(view.entry)
        if self._announce:
            if not self._reported:
                self._say_what_next(len(cells))
            self._announce = self._reported = False
        self.cells_changed.emit()

    def measure(self) -> None:
        """Fill `table`. Called once the outlines are on screen, which must not wait for it."""
        view, cells = self._session.view, self.cells
        if view is not None and cells is not None and self.table is None and len(cells):
            size = view.entry.record.pixel_size
            self._measurer.submit(lambda: cells.measure(view.pixels, size), self._take_table)

    def _take_table(self, table: "pd.DataFrame") -> None:
        self.table = table
        self.measured.emit()

    def _say_what_next(self, count: int) -> None:
        session, learned = self._session, self.learned
        assert session.view is not None and learned is not None
        entry = session.view.entry
        words = [] if entry.work.strokes else [session.images.note(entry)]
        if entry.work.annotation.approved:
            words.append(f"{counted(count, 'cell')}, approved as ground truth.")
        elif not entry.work.annotation.follows_model:
            words.append(f"{counted(count, 'cell')} in “{entry.work.active}”, which strokes do not change.")
        elif learned.model is not None:
            words.append(f"{counted(count, 'cell')}, {self._source(learned)}. Paint over any mistake.")
        elif entry.work.strokes and entry in session.project.held_out():
            words.append("This image is in the test set, so its strokes teach nothing.")
        elif learned.classes:
            missing = [CLASS_NAMES[c] for c in (NUCLEUS, CYTOPLASM, BACKGROUND) if c not in learned.classes]
            words.append(f"Now paint some {' and some '.join(missing)}.")
        else:
            words.append("Press a brush and paint a few strokes of each class.")
        if entry.is_windowed:
            words.append("Only the middle of the view is live: zoom in to work.")
        if learned.skipped:
            words.append(f"Left out {counted(len(learned.skipped), 'image')} that cannot be read.")
        if problems := session.project.take_problems():
            session.status.fail(some_problems(problems))
        else:
            session.status.say(" ".join(filter(None, words)))

    def _source(self, learned: Learned) -> str:
        if self._session.project.model is not None:
            return "from the loaded model"
        if learned.entries == (self._session.entry,):
            return "from your strokes"
        return f"learned from {counted(len(learned.entries), 'image')}"
