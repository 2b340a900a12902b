"""The small widgets that give the docks one look."""

import html
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor, QIcon, QImage, QPixmap
from qtpy.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from napari_cytoseg.ui.state.signals import debounced

Menu = Mapping[str, "Callable[[], object] | Menu"]

LABEL_WIDTH = 112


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
    made.setStyleSheet(
        "QPushButton::menu-indicator { image: none; width: 0; } QMenu::item { padding: 3px 20px 3px 8px; }"
    )
    # Qt would leave the button lit, as if the pointer were still on it.
    menu.aboutToHide.connect(lambda: made.setAttribute(Qt.WidgetAttribute.WA_UnderMouse, False))
    return made


def _fill(menu: QMenu, entries: Menu) -> None:
    for name, entry in entries.items():
        if callable(entry):
            menu.addAction(name, lambda entry=entry: entry())
        else:
            menu.addMenu(submenu := QMenu(name, menu))
            _fill(submenu, entry)


def keep_narrow(box: QComboBox) -> None:
    """Keep long entries from widening a drop-down list, and leave the keyboard with the canvas."""
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(6)
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    box.setFocusPolicy(Qt.FocusPolicy.NoFocus)


class Picker(QComboBox):
    """A drop-down list of any values. `picked` hears only the user."""

    picked = Signal(object)

    def __init__(self, tip: str) -> None:
        super().__init__()
        self._values: list[Any] = []
        self.setToolTip(tooltip(tip))
        self.setMaxVisibleItems(24)
        keep_narrow(self)
        self.activated.connect(lambda index: self.picked.emit(self._values[index]))

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    def offer(self, labels: Mapping[Any, str], chosen: Any = None) -> None:
        """Select `chosen`, or else keep what is selected. An unchanged list may be open, so it stays."""
        chosen = self.value if chosen is None else chosen
        if [self.itemText(index) for index in range(self.count())] != list(labels.values()):
            self.clear()
            self.addItems(list(labels.values()))
        self._values = list(labels)
        self.setCurrentIndex(self._values.index(chosen) if chosen in labels else 0)

    def pick(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value))
        self.picked.emit(value)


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


def labelled(name: str, control: QWidget, width: int = LABEL_WIDTH) -> QWidget:
    """A line of a form. The labels of all lines are equally wide."""
    label = text_label(name)
    label.setFixedWidth(width)
    return row(label, control)


class Column(QWidget):
    """Widgets one above the other."""

    def __init__(self, *widgets: QWidget, spacing: int = 4) -> None:
        super().__init__()
        self.lines = QVBoxLayout(self)
        self.lines.setContentsMargins(0, 0, 0, 0)
        self.lines.setSpacing(spacing)
        self.add(*widgets)

    def add(self, *widgets: QWidget, stretched: QWidget | None = None) -> None:
        """The spare height goes to `stretched`."""
        for widget in widgets:
            self.lines.addWidget(widget, int(widget is stretched))

    def add_at_top(self, *widgets: QWidget) -> None:
        """The spare height goes to the foot."""
        self.add(*widgets)
        self.lines.addStretch()


class Fold(QCollapsible):
    """A title that shows or hides `body`, with an optional small button at its right."""

    def __init__(self, title: str, body: QWidget, corner: QWidget | None = None) -> None:
        # superqt paints its arrows once, in a colour that does not follow napari's theme.
        super().__init__(f"▸  {title}", expandedIcon=QIcon(), collapsedIcon=QIcon())
        self._title, self.body, self.header = title, body, self.toggleButton()
        self.header.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.header.setStyleSheet(
            "QPushButton { text-align: left; background: transparent; padding: 3px 0; }"
            "QPushButton:hover { background: rgba(128, 128, 128, 50); }"
        )
        self.setDuration(0)  # Qt would draw the whole window for each frame.
        self.addWidget(body)
        body.setContentsMargins(3, 2, 0, 4)
        body.hide()
        layout: Any = self.layout()
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        if corner is not None:
            corner.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
            layout.insertWidget(0, row(self.header, corner))
        self.toggled.connect(self._show)
        self.toggled.connect(debounced(self, self._come_into_sight, 30))

    def _show(self, is_open: bool) -> None:
        self.setText(f"{'▾' if is_open else '▸'}  {self._title}")
        self.body.setVisible(is_open)

    def _come_into_sight(self) -> None:
        area = self.parentWidget()
        while area is not None and not isinstance(area, QScrollArea):
            area = area.parentWidget()
        if area is not None and self.isVisible():
            for part in (self.body, self.header):
                area.ensureWidgetVisible(part, 0, 0)


def swatch(color: tuple[int, ...]) -> QIcon:
    picture = QPixmap(12, 12)
    picture.fill(QColor(*color))
    return QIcon(picture)


def as_qimage(pixels: np.ndarray) -> QImage:
    """RGB or RGBA. Workers may call it."""
    height, width, channels = pixels.shape
    kind = QImage.Format.Format_RGB888 if channels == 3 else QImage.Format.Format_RGBA8888
    return QImage(pixels.tobytes(), width, height, channels * width, kind).copy()
