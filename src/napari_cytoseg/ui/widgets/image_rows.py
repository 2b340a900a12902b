"""Which image is being painted, and the size of its pixels."""

from qtpy.QtWidgets import QDoubleSpinBox, QVBoxLayout, QWidget
from superqt.utils import signals_blocked

from napari_cytoseg.project.entry import Entry
from napari_cytoseg.ui.state.session import Session
from napari_cytoseg.ui.widgets.basics import combo_box, tooltip
from napari_cytoseg.ui.widgets.form import LABEL_WIDTH, labelled


class ImageChoice(QWidget):
    """Shown only when there is a choice."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._entries: list[Entry] = []
        self.box = combo_box("The image to paint on. Strokes on all of them train one model.")
        self.box.activated.connect(lambda index: session.show(self._entries[index]))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.box)
        session.project_changed.connect(self._show)
        session.view_changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        entries = self._session.project.entries
        if entries != self._entries:
            self._entries = entries
            self.box.clear()
            self.box.addItems([entry.record.name for entry in entries])
        shown = self._session.entry
        self.box.setCurrentIndex(entries.index(shown) if shown in entries else -1)
        self.setVisible(len(entries) > (shown is not None))


class PixelSize(QWidget):
    def __init__(self, session: Session, label_width: int = LABEL_WIDTH) -> None:
        super().__init__()
        self._session = session
        self.box = QDoubleSpinBox()
        self.box.setDecimals(4)
        self.box.setRange(0, 10_000)
        self.box.setSuffix(" µm")
        self.box.setSpecialValueText("unknown")
        self.box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.box.setKeyboardTracking(False)
        self.box.valueChanged.connect(self._set)
        self.setToolTip(tooltip("The side of one pixel of this image. With it, cells are measured in µm."))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(labelled("Pixel size", self.box, label_width))
        session.view_changed.connect(self._show)
        session.notifier.changed.connect(self._show)
        self._show()

    def _set(self, size: float) -> None:
        if self._session.entry is not None:
            self._session.entry.update(pixel_size=size or None)

    def _show(self) -> None:
        entry = self._session.entry
        self.box.setEnabled(entry is not None)
        size = (entry and entry.record.pixel_size) or 0
        if abs(size - self.box.value()) > 1e-4:
            with signals_blocked(self.box):
                self.box.setValue(size)
