"""The line at the foot of a dock, with the progress of long work."""

from qtpy.QtCore import Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QFrame, QProgressBar, QScrollArea, QSizePolicy

from napari_cytoseg.ui.state.signals import deferred, follow
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.widgets.basics import Column, button, row, text_label, tooltip

# Work that ends sooner shows no bar, which would only flicker.
_PATIENCE_MS = 400
# Enough for two beneath the bar.
_LINES = 4


class StatusLine(Column):
    """Its height never changes, or the buttons above it would move from under the pointer."""

    def __init__(self, status: Status) -> None:
        super().__init__(spacing=2)
        self._status = status
        self.message = text_label()
        self.message.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.message.setIndent(0)  # It would count above the text too.
        area = QScrollArea()
        area.setViewportMargins(3, 0, 0, 0)
        area.setWidget(self.message)
        area.setWidgetResizable(True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.bar = QProgressBar()
        self.cancel = button("Cancel", "Stop this work. Nothing is lost.", status.cancel)
        self.cancel.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._busy_row = row(self.bar, self.cancel)
        self._busy_row.hide()
        self.add(self._busy_row, area, stretched=area)
        self._patience = deferred(self, self._busy_row.show, _PATIENCE_MS)
        follow(self._show, status.changed)

    def showEvent(self, event: QShowEvent | None) -> None:
        """Only now has napari given the text its size."""
        self.setFixedHeight(_LINES * (self.message.fontMetrics().lineSpacing() + 1) + 6)

    def _show(self) -> None:
        status = self._status
        self.message.setText(status.text)
        self.message.setToolTip(tooltip(status.text))
        if self.message.property("error") != status.is_error:
            self.message.setProperty("error", status.is_error)
            self.message.setStyleSheet(
                "border-left: 3px solid #e0563c; padding-left: 4px;" if status.is_error else ""
            )
        if status.progress is None:
            self._patience.stop()
            self._busy_row.hide()
            return
        step, fraction = status.progress
        self.bar.setFormat(f"{step[:1].upper()}{step[1:]}…")
        self.bar.setValue(round(100 * fraction))
        if self._busy_row.isHidden() and not self._patience.isActive():
            self._patience.start()
