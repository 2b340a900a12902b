"""An image's annotations, and approving one."""

from dataclasses import replace

from qtpy.QtWidgets import QInputDialog

from napari_cytoseg.cells.annotation import PROPOSAL, Annotation
from napari_cytoseg.ui import keys
from napari_cytoseg.ui.layers.tools import Tools
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Column, Picker, button, menu_button, row, text_label
from napari_cytoseg.ui.widgets.history import HistoryButtons

_ORIGINS = {"drawn": "Drawn", "corrected": "Proposal corrected", "imported": "Imported"}


class Readings(Column):
    def __init__(self, workspace: Workspace, tools: Tools) -> None:
        super().__init__()
        self._workspace, self._tools = workspace, tools
        self.box = Picker("The annotation on show. An image can hold several, such as two people's readings.")
        self.box.picked.connect(self._activate)
        more = menu_button(
            "More",
            "Start or delete an annotation.",
            {
                "New reading, from nothing…": self._ask_new,
                "Delete this annotation": self._delete,
                "Your name…": self._ask_author,
            },
        )
        self.about = text_label()
        self.about.setWordWrap(False)  # A second line would move the buttons above it.
        self.approve = button("", "", self._approve)
        self.approve.setStyleSheet(
            "QPushButton { font-weight: 600; padding: 7px; }"
            "QPushButton[inviting=true] { background: #00805f; color: white; }"
        )
        self.history = history = HistoryButtons(self, workspace)
        for small in (history.undo, history.redo):
            small.setStyleSheet("padding: 7px;")
        more.setFixedWidth(74)
        self.add(
            row("Showing", self.box, more), self.about, row(row(history.undo, history.redo), self.approve)
        )
        follow(self._show, workspace.view_changed, workspace.refresh_due)

    def start_reading(self, name: str) -> None:
        """Begin or resume an annotation that shows nothing of the model, the strokes or anyone else."""
        workspace = self._workspace
        if workspace.view is not None:
            work, name = workspace.view.entry.work, name.strip() or "Reading"
            workspace.reading = name = work.unused_name(name) if name == PROPOSAL else name
            own = work.annotations.get(name) or Annotation.standalone(name, workspace.author)
            workspace.view.entry.change(work.with_annotation(own))
            self._tools.choose("Add nucleus")
            self._tools.hide_other_layers()

    def _ask_new(self) -> None:
        name, accepted = QInputDialog.getText(
            self,
            "New reading",
            "Its name. Every image opens in it until you choose another:",
            text="Second reading",
        )
        if accepted:
            self.start_reading(name)

    def _ask_author(self) -> None:
        prompt = "The author of the annotations that you start:"
        name, accepted = QInputDialog.getText(self, "Your name", prompt, text=self._workspace.author)
        if accepted:
            self._workspace.author = name.strip()

    def _activate(self, name: str) -> None:
        if (view := self._workspace.view) is not None:
            self._workspace.reading = ""
            view.entry.change(replace(view.entry.work, active=name), undoable=False)
            self._workspace.status.say(f"Showing “{view.entry.work.title_of(name)}”.")

    def _delete(self) -> None:
        view = self._workspace.view
        if view is None or (work := view.entry.work).active not in work.annotations:
            return
        if work.annotation.approved:
            self._workspace.status.fail("This annotation is approved. Press Reopen first.")
        else:
            self._workspace.reading = ""
            view.entry.change(work.without_annotation(work.active))
            self._workspace.status.say(f"Deleted “{work.active}”. Undo brings it back.")

    def _approve(self) -> None:
        view, tools = self._workspace.view, self._tools
        (tools.reopen if view is not None and view.entry.work.annotation.approved else tools.approve)()

    def _show(self) -> None:
        view = self._workspace.view
        work = None if view is None else view.entry.work
        annotation = Annotation() if work is None else work.annotation
        names = PROPOSAL, *(work.annotations if work else ())
        self.box.offer({name: work.title_of(name) if work else name for name in names}, annotation.name)
        self.about.setText(_describe(annotation))
        self.setEnabled(view is not None)
        self.approve.setText("Reopen" if annotation.approved else "Approve")
        self.approve.setToolTip(
            "Allow corrections again."
            if annotation.approved
            else f"Freeze these cells as ground truth. Key: {keys.spelled('Ctrl+Enter')}."
        )
        inviting = view is not None and not annotation.approved
        if self.approve.property("inviting") != inviting:
            self.approve.setProperty("inviting", inviting)
            self.approve.setStyleSheet(self.approve.styleSheet())


def _describe(annotation: Annotation) -> str:
    if not annotation.date:
        return "The outlines are the model's own"
    author = f" by {annotation.author}" if annotation.author else ""
    return f"{_ORIGINS[annotation.origin]}{author}, {annotation.date[:10]}"
