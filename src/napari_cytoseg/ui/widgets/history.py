"""The Undo and Redo buttons."""

from qtpy.QtCore import QObject
from qtpy.QtWidgets import QWidget

from napari_cytoseg.ui import keys
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import button


class HistoryButtons(QObject):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent)
        self._workspace = workspace
        tip = f"Take back the last stroke or correction on this image. Key: {keys.spelled('Ctrl+Z')}."
        self.undo = button("Undo", tip, workspace.undo)
        self.redo = button("Redo", f"Do it again. Key: {keys.spelled('Ctrl+Shift+Z')}.", workspace.redo)
        follow(self._show, workspace.view_changed, workspace.refresh_due)

    def _show(self) -> None:
        view = self._workspace.view
        self.undo.setEnabled(view is not None and view.entry.can_undo)
        self.redo.setEnabled(view is not None and view.entry.can_redo)
