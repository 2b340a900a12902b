"""A tinted box that says something and offers a way on."""

from qtpy.QtWidgets import QBoxLayout, QFrame, QWidget

from napari_cytoseg.ui.widgets.basics import row, text_label


class Banner(QFrame):
    def __init__(self, *, one_line: bool = False) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setStyleSheet(
            "#banner { background: rgba(0, 122, 204, 50); border-radius: 6px; }"
            "QLabel, .QWidget { background: none; }"
        )
        self.message = text_label()
        way = QBoxLayout.Direction
        self._lines = QBoxLayout(way.LeftToRight if one_line else way.TopToBottom, self)
        self._lines.setContentsMargins(*((6, 2, 2, 2) if one_line else (8, 6, 8, 6)))
        self._lines.addWidget(self.message, 1)
        self.hide()

    def offer(self, *buttons: QWidget) -> None:
        self._lines.addWidget(row(*buttons))

    def say(self, text: str) -> None:
        """With nothing to say, it takes no room."""
        self.message.setText(text)
        self.setVisible(bool(text))
