"""The scores of every image of the project, worked out when asked for."""

from qtpy.QtCore import QObject, Signal

from napari_cytoseg.project.reviewing import ProjectReview, ReviewedCells, review_key, review_project
from napari_cytoseg.ui.review.cell_sets import cell_sets_of
from napari_cytoseg.ui.review.scorer import Scorer
from napari_cytoseg.ui.state.session import Session
from napari_cytoseg.ui.widgets.basics import counted, some_problems
from napari_cytoseg.ui.widgets.status import Status

ALL_IMAGES = "All images"


class ProjectReviewer(QObject):
    """Their cells are offered as one of the `CellSets`."""

    changed = Signal()

    def __init__(self, parent: QObject, session: Session, status: Status, scorer: Scorer) -> None:
        super().__init__(parent)
        self._session, self._status, self._scorer = session, status, scorer
        self._runner = session.new_runner(status, owner=self)
        self._project = session.project
        self.review: ProjectReview | None = None
        self._basis: object = None
        session.project_changed.connect(self._notice_project)
        cell_sets_of(session).offer(ALL_IMAGES, None)

    @property
    def is_stale(self) -> bool:
        return self.review is not None and self._basis != (
            review_key(self._project, self._session.entry),
            tuple(self._scorer.wanted),
        )

    def start(self) -> None:
        session, wanted = self._session, tuple(self._scorer.wanted)
        project, shown = session.project, session.entry

        def look() -> tuple[ProjectReview, ReviewedCells, object]:
            basis = review_key(project, shown), wanted
            found = review_project(project, session.cache, wanted, shown)
            return found, ReviewedCells(found.images, session.cache), basis

        def take(made: tuple[ProjectReview, ReviewedCells, object]) -> None:
            self.review, cells, self._basis = made
            cell_sets_of(session).offer(ALL_IMAGES, cells)
            self.changed.emit()
            done = f"Reviewed {counted(len(self.review.images), 'image')}."
            if problems := self.review.evaluation.problems:
                self._status.fail(f"{done} {some_problems(problems)}")
            else:
                self._status.say(f"{done} The worst come first.")

        self._runner.submit(look, take, "Reviewing the images")

    def _notice_project(self) -> None:
        if self._session.project is not self._project:
            self._runner.cancel()
            self._project, self.review = self._session.project, None
            cell_sets_of(self._session).offer(ALL_IMAGES, None)
            self.changed.emit()
