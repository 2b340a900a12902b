"""The small widgets that give the docks one look."""

import html
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from qtpy.QtCore import QObject, Qt, QTimer
from qtpy.QtGui import QImage
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QMenu,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

Menu = Mapping[str, "Callable[[], object] | Menu"]

TABLES = "CSV (*.csv);;Excel (*.xlsx)"


def tooltip(text: str) -> str:
    """`text` as a tooltip that wraps, and in which markup stays text."""
    return f"<qt>{html.escape(text)}</qt>" if text else ""


def text_label(text: str = "") -> QLabel:
    """A label that wraps, never widens the dock, and shows markup as text."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setMinimumWidth(1)
    return label


def heading(text: str) -> QLabel:
    label = text_label(text)
    label.setStyleSheet("font-weight: 600; padding-top: 4px;")
    return label


def button(text: str, tip: str, clicked: Callable[[], object] | None = None) -> QPushButton:
    """A button that leaves the keyboard with the canvas, so that hotkeys go on working."""
    made = QPushButton(text)
    made.setToolTip(tooltip(tip))
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    if clicked is not None:
        made.clicked.connect(lambda *_: clicked())
    return made


def toggle(text: str, tip: str, clicked: Callable[[bool], object]) -> QPushButton:
    """A button that stays down. `clicked` hears only the user, not `setChecked`."""
    made = button(text, tip)
    made.setCheckable(True)
    made.clicked.connect(lambda *_: clicked(made.isChecked()))
    return made


def menu_button(text: str, tip: str, entries: Menu) -> QPushButton:
    made = button(f"{text} ▾", tip)
    menu = QMenu(made)
    _fill(menu, entries)
    made.setMenu(menu)
    made.setStyleSheet("QPushButton::menu-indicator { image: none; width: 0; }")
    return made


def _fill(menu: QMenu, entries: Menu) -> None:
    for name, entry in entries.items():
        if callable(entry):
            menu.addAction(name, lambda entry=entry: entry())
        else:
            menu.addMenu(submenu := QMenu(name, menu))
            _fill(submenu, entry)


def combo_box(tip: str) -> QComboBox:
    """A drop-down list that long entries do not widen."""
    box = QComboBox()
    box.setToolTip(tooltip(tip))
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(6)
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return box


def row(*widgets: QWidget | str) -> QWidget:
    """Widgets side by side, sharing the width equally. A string is a label, as narrow as its text."""
    made = QWidget()
    layout = QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        if isinstance(widget, str):
            layout.addWidget(QLabel(widget))
        else:
            layout.addWidget(widget, 1)
    return made


def column(*widgets: QWidget) -> QWidget:
    made = QWidget()
    layout = QVBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return made


class Fold(QWidget):
    """A title that shows or hides `body`, with an optional small button at its right."""

    def __init__(self, title: str, body: QWidget, corner: QWidget | None = None) -> None:
        super().__init__()
        self._title, self.body = title, body
        self.header = button("", "", self._toggle)
        self.header.setStyleSheet(
            "QPushButton { text-align: left; background: transparent; padding: 3px 0; }"
            "QPushButton:hover { background: rgba(128, 128, 128, 50); }"
        )
        top = QHBoxLayout()
        top.addWidget(self.header, 1)
        if corner is not None:
            top.addWidget(corner)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(top)
        layout.addWidget(body)
        body.setContentsMargins(8, 2, 0, 4)
        self._once_laid_out = deferred(self, self._come_into_sight, 30)
        self.set_open(False)

    def set_open(self, is_open: bool) -> None:
        self.body.setVisible(is_open)
        self.header.setText(f"{'▾' if is_open else '▸'}  {self._title}")

    def _toggle(self) -> None:
        self.set_open(self.body.isHidden())
        self._once_laid_out.start()

    def _come_into_sight(self) -> None:
        area = self.parentWidget()
        while area is not None and not isinstance(area, QScrollArea):
            area = area.parentWidget()
        if area is not None:
            for part in (self.body, self.header):
                area.ensureWidgetVisible(part, 0, 0)


def ask_open_path(parent: QWidget, title: str, kinds: str) -> Path | None:
    path, _ = QFileDialog.getOpenFileName(parent, title, "", kinds)
    return Path(path) if path else None


def ask_save_path(parent: QWidget, title: str, name: str, kinds: str) -> Path | None:
    path, kind = QFileDialog.getSaveFileName(parent, title, name, kinds)
    if not path:
        return None
    chosen = Path(path)
    if chosen.suffix:
        return chosen
    # The dialog asked about overwriting only the name as typed.
    completed = chosen.with_suffix(kind[kind.rfind(".") : -1] or Path(name).suffix)
    return ask_save_path(parent, title, str(completed), kinds) if completed.exists() else completed


def ask_folder(parent: QWidget, title: str) -> Path | None:
    path = QFileDialog.getExistingDirectory(parent, title)
    return Path(path) if path else None


def as_qimage(pixels: np.ndarray) -> QImage:
    """RGB or RGBA. Workers may call it."""
    height, width, channels = pixels.shape
    kind = QImage.Format.Format_RGB888 if channels == 3 else QImage.Format.Format_RGBA8888
    return QImage(pixels.tobytes(), width, height, channels * width, kind).copy()


def deferred(parent: QObject, call: Callable[[], object], milliseconds: int = 0) -> QTimer:
    """A timer that calls once, this long after the last of any number of `start()`s."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(call)
    return timer


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def some_problems(problems: Sequence[str]) -> str:
    return " ".join(problems[:3]) + (f" And {len(problems) - 3:,} more." if len(problems) > 3 else "")


def confirm(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    box = QMessageBox(QMessageBox.Icon.Question, "Cytoseg", question, buttons.Yes | buttons.No, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDefaultButton(buttons.No)
    answer = box.exec()
    box.deleteLater()
    return answer == buttons.Yes
