"""A tinted box that says something and offers a way on."""

from qtpy.QtWidgets import QFrame, QVBoxLayout, QWidget

from napari_cytoseg.ui.widgets.basics import row, text_label


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setStyleSheet(
            "#banner { background: rgba(0, 122, 204, 50); border-radius: 6px; }"
            "QLabel, .QWidget { background: none; }"
        )
        self.message = text_label()
        self._lines = QVBoxLayout(self)
        self._lines.setContentsMargins(8, 6, 8, 6)
        self._lines.addWidget(self.message)
        self.hide()

    def offer(self, *buttons: QWidget) -> None:
        self._lines.addWidget(row(*buttons))

    def say(self, text: str) -> None:
        """With nothing to say, it takes no room."""
        self.message.setText(text)
        self.setVisible(bool(text))
