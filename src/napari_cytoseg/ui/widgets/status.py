"""The one line that says what happened or what to do next, with the progress of long work."""

from collections.abc import Callable

from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtWidgets import QHBoxLayout, QProgressBar, QVBoxLayout, QWidget

from napari_cytoseg.ui.widgets.basics import button, deferred, text_label

# Work that ends sooner shows no bar, which would only flicker.
_PATIENCE_MS = 400


class Status(QObject):
    """A message and the work in progress. Several lines may show one status."""

    changed = Signal()
    cancelling = Signal()
    """The user asks, and the work in progress has yet to hear of it."""

    def __init__(self, text: str = "") -> None:
        super().__init__()
        self.text = text
        self.is_error = False
        self._work: dict[Callable[[], object], tuple[str, float]] = {}

    @property
    def progress(self) -> tuple[str, float] | None:
        """The step and the fraction done of the work that began last."""
        return next(reversed(self._work.values()), None)

    def say(self, text: str) -> None:
        self.text, self.is_error = text, False
        self.changed.emit()

    def fail(self, text: str) -> None:
        self.text, self.is_error = text, True
        self.changed.emit()

    def set_progress(self, cancel: Callable[[], object], progress: tuple[str, float] | None) -> None:
        """Work is known by the function that cancels it. None says that it has ended."""
        if progress is None:
            self._work.pop(cancel, None)
        else:
            self._work[cancel] = progress
        self.changed.emit()

    def cancel(self) -> None:
        self.cancelling.emit()
        for cancel in list(self._work):
            cancel()
            self.say("Cancelled.")


class StatusLine(QWidget):
    def __init__(self, status: Status) -> None:
        super().__init__()
        self._status = status
        self.message = text_label()
        self.message.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.message.setMinimumHeight(2 * self.message.fontMetrics().lineSpacing() + 4)
        self.bar = QProgressBar()
        self.cancel = button("Cancel", "Stop this work. Nothing is lost.", status.cancel)
        self._busy_row = QWidget()
        row = QHBoxLayout(self._busy_row)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.bar, 1)
        row.addWidget(self.cancel)
        self._busy_row.hide()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self._busy_row)
        column.addWidget(self.message)
        self._patience = deferred(self, self._busy_row.show, _PATIENCE_MS)
        status.changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        status = self._status
        self.message.setText(status.text)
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
