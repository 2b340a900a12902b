"""What the four docks have in common: the shared session, a body that scrolls, and a status line."""

from typing import TYPE_CHECKING

from qtpy.QtCore import QEvent, QObject, QSize, Qt, Signal
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import (
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QDockWidget,
    QFrame,
    QScrollArea,
    QScrollBar,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_cytoseg.ui.state.closing import OnClose
from napari_cytoseg.ui.state.session import session_of
from napari_cytoseg.ui.widgets.basics import text_label
from napari_cytoseg.ui.widgets.status import Status, StatusLine

if TYPE_CHECKING:
    from napari.components import ViewerModel

WIDTH = 340


class Dock(QWidget):
    """Add widgets to `body`. `status` is the session's own unless the dock brings one."""

    came_or_went = Signal()
    """`is_in_front`, which is False behind another dock's tab."""

    def __init__(self, napari_viewer: "ViewerModel", status: Status | None = None) -> None:
        super().__init__()
        self.session = session_of(napari_viewer)
        self.status = status or self.session.status
        self.is_in_front = True
        self._is_docked = False
        self._content = QWidget()
        self.body = QVBoxLayout(self._content)
        self.body.setContentsMargins(8, 4, 8, 4)
        self.body.setSpacing(6)
        self._scroll = QScrollArea()
        self._scroll.setWidget(self._content)
        self._scroll.setWidgetResizable(True)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # It would take Page Down from the viewer.
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.save_warning = text_label()
        self.save_warning.setStyleSheet("background: #b3341d; color: white; padding: 6px;")
        self.status_line = StatusLine(self.status)
        self.status_line.setContentsMargins(8, 0, 8, 2)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.save_warning)
        layout.addWidget(self._scroll, 1)
        layout.addWidget(self.status_line)
        self.setMinimumWidth(WIDTH - 20)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.session.saved.connect(self._show_save_error)
        self._show_save_error()

    def sizeHint(self) -> QSize:
        return QSize(WIDTH, 600)

    def changeEvent(self, event: QEvent | None) -> None:
        super().changeEvent(event)
        if event is None or event.type() != QEvent.Type.ParentChange:
            return
        if isinstance(holder := self.parentWidget(), QDockWidget):
            self._is_docked = True
            holder.visibilityChanged.connect(self._follow_tab)
        elif holder is None and self._is_docked:
            # napari only lets go of a closed dock, which would go on working until it is collected.
            self._is_docked = False
            for step in self.findChildren(OnClose):
                step.tidy()
            self.deleteLater()

    def showEvent(self, event: QShowEvent | None) -> None:
        super().showEvent(event)
        self.session.window.find(self)
        if isinstance(holder := self.parentWidget(), QDockWidget):
            # With the plugin's name in each, four tabs would have no room for their own.
            holder.setWindowTitle(holder.windowTitle().partition(" (")[0])
        for kind in (QAbstractSlider, QAbstractSpinBox, QComboBox):
            for control in self._content.findChildren(kind):
                if not isinstance(control, QScrollBar):
                    control.installEventFilter(self)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        """The wheel scrolls the dock, and never changes a setting that passes under the pointer."""
        if event is not None and event.type() == QEvent.Type.Wheel:
            QApplication.sendEvent(self._scroll.verticalScrollBar(), event)
            return True
        return False

    def _follow_tab(self, in_front: bool) -> None:
        if in_front != self.is_in_front and self._is_docked and not self.session.is_closed:
            self.is_in_front = in_front
            self.came_or_went.emit()

    def _show_save_error(self) -> None:
        error = self.session.project.save_error
        self.save_warning.setText(f"Not saved yet. {error} Trying again…" if error else "")
        self.save_warning.setVisible(bool(error))
