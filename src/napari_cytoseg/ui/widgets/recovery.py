"""Offers back the work of an earlier run that had no project."""

from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.unsaved import UnsavedWork, find_unsaved
from napari_cytoseg.ui.state.opener import Opener
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.banner import Banner
from napari_cytoseg.ui.widgets.basics import button
from napari_cytoseg.ui.widgets.dialogs import confirm


class RecoveryBanner(Banner):
    def __init__(self, workspace: Workspace, opener: Opener) -> None:
        super().__init__()
        self.restore = button("Restore", "Open this work again.", self._restore)
        self.later = button("Later", "Keep it, and offer it again at the next start.", self._next)
        self.delete = button("Delete…", "Delete this work for good.", self._delete)
        self.offer(self.restore, self.later, self.delete)
        self._workspace, self._opener = workspace, opener
        self._found: list[UnsavedWork] = []
        self._finder = Runner(workspace.status, self, quiet=True)
        workspace.project_changed.connect(self._show)
        self._finder.submit(find_unsaved, self._take)

    def _take(self, found: list[UnsavedWork]) -> None:
        self._found = [work for work in found if work.path != self._workspace.project.path]
        self._show()

    def _show(self) -> None:
        if any(work.path == self._workspace.project.path for work in self._found):
            self._found = []
        self.setVisible(bool(self._found))
        if self._found:
            work = self._found[0]
            others = f" and {counted(len(work.names) - 1, 'other image')}" if len(work.names) > 1 else ""
            self.message.setText(f"Your work on {work.names[0]}{others} ({work.time:%d %b, %H:%M}) was kept.")

    def _next(self) -> None:
        self._found.pop(0)
        self._show()

    def _restore(self) -> None:
        self._opener.project(self._found[0].path)

    def _delete(self) -> None:
        work = self._found[0]
        question = f"Delete the strokes and corrections of {counted(len(work.names), 'image')} for good?"
        if confirm(self, question) and self._workspace.status.attempt(work.delete):
            self._next()
