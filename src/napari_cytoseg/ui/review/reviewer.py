"""The scores of every image of the project, worked out when asked for."""

from qtpy.QtCore import QObject, Signal

from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.reviewing import ProjectReview, ReviewedCells, review_key, review_project
from napari_cytoseg.ui.review.scorer import Scorer
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace

ALL_IMAGES = "All images"


class ProjectReviewer(QObject):
    """Their cells are offered as one of the workspace's sets."""

    changed = Signal()

    def __init__(self, parent: QObject, workspace: Workspace, status: Status, scorer: Scorer) -> None:
        super().__init__(parent)
        self._workspace, self._status, self._scorer = workspace, status, scorer
        self._runner = Runner(status, self)
        self.review: ProjectReview | None = None
        self._basis: object = None
        follow(self._forget, workspace.project_replaced)

    @property
    def is_stale(self) -> bool:
        return self.review is not None and self._basis != (
            review_key(self._workspace.project, self._workspace.entry),
            tuple(self._scorer.wanted),
        )

    def start(self) -> None:
        workspace, wanted = self._workspace, tuple(self._scorer.wanted)
        project, shown = workspace.project, workspace.entry

        def look() -> tuple[ProjectReview, ReviewedCells, object]:
            basis = review_key(project, shown), wanted
            found = review_project(project, workspace.cache, wanted, shown)
            return found, ReviewedCells(found.images, workspace.cache), basis

        def take(made: tuple[ProjectReview, ReviewedCells, object]) -> None:
            self.review, cells, self._basis = made
            workspace.offer_cells(ALL_IMAGES, cells)
            self.changed.emit()
            done = f"Reviewed {counted(len(self.review.images), 'image')}."
            problems = self.review.evaluation.problems
            self._status.report(done if problems else f"{done} The worst come first.", problems)

        self._runner.submit(look, take, "Reviewing the images")

    def _forget(self) -> None:
        self._runner.cancel()
        self.review = None
        self._workspace.offer_cells(ALL_IMAGES, None)
        self.changed.emit()
