"""The Undo and Redo buttons."""

from qtpy.QtCore import QObject
from qtpy.QtWidgets import QWidget

from napari_cytoseg.ui.state.session import Session
from napari_cytoseg.ui.widgets import keys
from napari_cytoseg.ui.widgets.basics import button


class HistoryButtons(QObject):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self._session = session
        tip = f"Take back the last stroke or correction on this image. Key: {keys.spelled('Ctrl+Z')}."
        self.undo = button("Undo", tip, session.undo)
        self.redo = button("Redo", f"Do it again. Key: {keys.spelled('Ctrl+Shift+Z')}.", session.redo)
        session.view_changed.connect(self._show)
        session.notifier.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        view = self._session.view
        self.undo.setEnabled(view is not None and view.entry.can_undo)
        self.redo.setEnabled(view is not None and view.entry.can_redo)
