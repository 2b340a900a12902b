"""What the docks have in common: the shared session, a body that scrolls, and a status line."""

from napari.components import ViewerModel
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
)

from napari_cytoseg.ui.session import session_of
from napari_cytoseg.ui.state.signals import OnClose, follow
from napari_cytoseg.ui.state.status import Status, some_of
from napari_cytoseg.ui.widgets.banner import Banner
from napari_cytoseg.ui.widgets.basics import Column, button, text_label
from napari_cytoseg.ui.widgets.status_line import StatusLine

WIDTH = 340


class Dock(Column):
    """Add widgets to `body`, or to `head` if they must not scroll away.

    `status` is the session's, unless the dock starts its own with `first_words`.
    """

    raised_or_lowered = Signal()
    """`is_in_front`, which is False behind another dock's tab."""

    tab_title = ""
    """If the dock's name is too long for five tabs to fit beside each other."""

    def __init__(self, napari_viewer: ViewerModel, first_words: str | None = None) -> None:
        super().__init__()
        self.session = session_of(napari_viewer)
        shared = self.session.status
        self.status = shared if first_words is None else Status(shared.workers, first_words)
        self.session.add_dock()
        OnClose(self, self.session.remove_dock)
        self.is_in_front = True
        self._is_docked = False
        self.head, self.body = Column(), Column(spacing=6)
        self.head.setContentsMargins(8, 0, 8, 0)
        self.body.setContentsMargins(8, 4, 8, 4)
        self._scroll = QScrollArea()
        self._scroll.setWidget(self.body)
        self._scroll.setWidgetResizable(True)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # It would take Page Down from the viewer.
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.save_warning = text_label()
        self.save_warning.setStyleSheet("background: #b3341d; color: white; padding: 6px;")
        self.status_line = StatusLine(self.status)
        self.status_line.setContentsMargins(8, 0, 8, 2)
        self.outsiders = Banner()
        self.admit = button(
            "Add to the project", "The file stays where it is.", self.session.images.intake.admit
        )
        self.outsiders.offer(self.admit)
        follow(self._show_outsiders, self.session.images.intake.outsiders_changed)
        self.head.add(self.save_warning, self.outsiders)
        self.lines.setSpacing(2)
        self.add(self.head, self._scroll, self.status_line, stretched=self._scroll)
        self.setMinimumWidth(WIDTH - 20)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        follow(self._show_save_error, self.session.saved)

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
        if isinstance(holder := self.parentWidget(), QDockWidget):
            if (window := holder.parentWidget()) is not None:
                self.session.close_with(window)
            holder.setWindowTitle(self.tab_title or holder.windowTitle().partition(" (")[0])
        for kind in (QAbstractSlider, QAbstractSpinBox, QComboBox):
            for control in self.body.findChildren(kind):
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
            if not in_front:  # Out of sight, its tool would turn the next click into a correction.
                self.session.tools.choose(None)
            self.raised_or_lowered.emit()

    def _show_outsiders(self) -> None:
        names = some_of([layer.name for layer in self.session.images.intake.outsiders])
        self.outsiders.say(names and f"Not in the project: {names}.")

    def _show_save_error(self) -> None:
        error = self.session.project.save_error
        self.save_warning.setText(f"Not saved yet. {error} Trying again…" if error else "")
        self.save_warning.setVisible(bool(error))
