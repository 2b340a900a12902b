"""A row for each image of the project, the worst first."""

import html

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QListWidget, QListWidgetItem

from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.reviewing import ProjectReview, Reviewed
from napari_cytoseg.review.scoring.names import COUNTS, SCORE_LABELS, written
from napari_cytoseg.review.scoring.scores import mean_scores
from napari_cytoseg.ui.review.markup import PANEL, WARY, colored, rich_label
from napari_cytoseg.ui.review.page import Page
from napari_cytoseg.ui.review.reviewer import ProjectReviewer
from napari_cytoseg.ui.state.signals import debounced
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import as_qimage, button, row, tooltip

_ICON = QSize(56, 44)


class ImagesPage(Page):
    hint = "Score every image, and find those that are blurred, empty or unlike the painted ones."

    def __init__(self, workspace: Workspace, status: Status, reviewer: ProjectReviewer) -> None:
        super().__init__(status)
        self.workspace = workspace
        self._reviewer = reviewer
        self.run = button("Review all images", "Segment and score each image of the project.", reviewer.start)
        self.save = button("Save report…", "Write a web page, and a CSV table beside it.", self._save)
        self.summary = rich_label()
        self.list = QListWidget()
        self.list.setIconSize(_ICON)
        self.list.setMinimumHeight(120)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setStyleSheet(
            f"QListWidget {{ {PANEL} }} QListWidget::item {{ padding: 2px; margin: 0; border: none; }}"
        )
        self.list.currentRowChanged.connect(self._open)
        self.add(row(self.run, self.save), self.summary, self.list, stretched=self.list)
        self._soon = debounced(self, self._summarise, 100)
        reviewer.changed.connect(self._show)
        for signal in (workspace.refresh_due, workspace.settings_changed, workspace.project_changed):
            signal.connect(self._summarise_soon)
        self._show()

    def enter(self) -> None:
        super().enter()
        self._summarise()

    def _show(self) -> None:
        review = self._reviewer.review
        self.save.setEnabled(review is not None)
        self.list.blockSignals(True)
        self.list.clear()
        for image in review.images if review else ():
            self.list.addItem(_item(image))
        self.list.blockSignals(False)
        self._summarise()

    def _summarise_soon(self) -> None:
        if self.isVisible():
            self._soon()

    def _summarise(self) -> None:
        review = self._reviewer.review
        lines = [] if review is None else _summary(review)
        if self._reviewer.is_stale:
            lines.append(colored("The project has changed since. Review it again.", WARY))
        self.summary.setText("<br>".join(lines))
        self.summary.setVisible(bool(lines))

    def _open(self, index: int) -> None:
        if (review := self._reviewer.review) is not None and index >= 0:
            entry = review.images[index].entry
            if entry is not self.workspace.entry and not entry.record.removed:
                self.workspace.show(entry)

    def _save(self) -> None:
        if (review := self._reviewer.review) is not None:
            self.save_report("review.html", review.evaluation.write_report, review.evaluation.table)


def _summary(review: ProjectReview) -> list[str]:
    """A line for each provenance, since their figures are never averaged together."""
    lines = []
    for provenance, assessments in review.evaluation.by_provenance.items():
        name = max(assessments, key=lambda assessment: assessment.badness).headline
        scores = [assessment.scores for assessment in assessments if name in assessment.scores]
        value = sum(one[name] for one in scores) if name in COUNTS else mean_scores(scores)[name]
        figure = html.escape(f"{SCORE_LABELS[name]} {written(name, value)}")
        lines.append(f"<b>{figure}</b> on {counted(len(scores), 'image')}, {provenance}")
    return lines


def _item(image: Reviewed) -> QListWidgetItem:
    lines = [
        image.name,
        f"{image.assessment} · {counted(int(image.assessment.scores['cells']), 'cell')}",
        *([image.provenance] if image.provenance.flatters else []),
        *(f"⚠ {flag}" for flag in image.flags),
    ]
    item = QListWidgetItem(QIcon(QPixmap.fromImage(as_qimage(image.picture))), "\n".join(lines))
    item.setToolTip(tooltip(" · ".join(lines)))
    return item
