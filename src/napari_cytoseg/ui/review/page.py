"""What the Review dock's pages are made of."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QHBoxLayout, QLabel, QVBoxLayout, QWidget

from napari_cytoseg.formats.tables import write_table
from napari_cytoseg.review.reports.tables import Table
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.session import Session
from napari_cytoseg.ui.widgets.basics import ask_save_path, combo_box, confirm, text_label, toggle
from napari_cytoseg.ui.widgets.status import Status

if TYPE_CHECKING:
    import pandas as pd

GOOD, BAD, WARY, ACCENT = "#00a87e", "#e0563c", "#c77d00", "#3d8bff"
PANEL = "background: rgba(128, 128, 128, 30); border: none; border-radius: 6px;"


class Page(QWidget):
    hint = ""
    """What the status line says when the user turns to this page."""

    def __init__(self, session: Session, status: Status) -> None:
        super().__init__()
        self.session, self.status = session, status
        self.lines = QVBoxLayout(self)
        self.lines.setContentsMargins(0, 0, 0, 0)
        self.lines.setSpacing(5)

    def add(self, *widgets: QWidget, stretched: QWidget | None = None) -> None:
        """The spare height goes to `stretched`, or else to the foot."""
        for widget in widgets:
            self.lines.addWidget(widget, int(widget is stretched))
        if stretched is None:
            self.lines.addStretch()

    def new_runner(self, *, quiet: bool = False) -> Runner:
        return self.session.new_runner(self.status, owner=self, quiet=quiet)

    def save_report(
        self, name: str, write: Callable[[Path], object], table: Callable[[], "pd.DataFrame"]
    ) -> None:
        """Ask where, and write a report with its table beside it."""
        if not (path := ask_save_path(self, "Save the report", name, "Web page (*.html)")):
            return
        beside = path.with_suffix(".csv")

        def write_both() -> None:
            write_table(beside, table())
            write(path)

        if not beside.exists() or confirm(self, f"{beside.name} is written beside it. Replace that too?"):
            self.session.save_file(path, write_both, self.status)

    def enter(self) -> None:
        self.status.say(self.hint)

    def leave(self) -> None:
        """Take off the canvas whatever belongs to this page alone."""


class Switch(QWidget):
    """A row of buttons, one of which is down."""

    chosen = Signal(str)

    def __init__(self, tips: Mapping[str, str], style: str = "") -> None:
        super().__init__()
        self.buttons = {
            name: toggle(name, tip, lambda _, name=name: self.choose(name))  # type: ignore[misc]
            for name, tip in tips.items()
        }
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        for made in self.buttons.values():
            layout.addWidget(made)
        self.setStyleSheet(style)
        self.current = next(iter(tips))
        self.buttons[self.current].setChecked(True)

    def choose(self, name: str) -> None:
        self.current = name
        for other, made in self.buttons.items():
            made.setChecked(other == name)
        self.chosen.emit(name)


class Book(Page):
    """Pages behind a switch. Unlike a stacked widget's, hidden pages take no room."""

    def __init__(self, session: Session, status: Status, pages: Mapping[str, Page], style: str = "") -> None:
        super().__init__(session, status)
        self.pages = pages
        self.switch = Switch({name: page.hint for name, page in pages.items()}, style)
        self.page = pages[self.switch.current]
        self.lines.addWidget(self.switch)
        for page in pages.values():
            self.lines.addWidget(page, 1)
            page.setVisible(page is self.page)
        self.switch.chosen.connect(self._turn)

    def enter(self) -> None:
        self.page.enter()

    def leave(self) -> None:
        self.page.leave()

    def _turn(self, name: str) -> None:
        self.page.leave()
        self.page.hide()
        self.page = self.pages[name]
        self.page.show()
        self.page.enter()


def rich_label() -> QLabel:
    """Only for markup that we built, with users' text escaped."""
    label = text_label()
    label.setTextFormat(Qt.TextFormat.RichText)
    return label


def colored(text: str, color: str) -> str:
    return f'<span style="color: {color}">{html.escape(text)}</span>'


def swatches(colors: Iterable[Sequence[int]]) -> str:
    return "".join(colored("■", "#" + bytes(color[:3]).hex()) for color in colors)


def legend(colors: Mapping[str, Sequence[int]]) -> str:
    return " &nbsp;".join(f"{swatches([c])}&nbsp;{name.replace(' ', '&nbsp;')}" for name, c in colors.items())


def tables_html(tables: Iterable[Table]) -> str:
    def line(texts: Sequence[str]) -> str:
        rule = "border-bottom: 1px solid rgba(128, 128, 128, 70)"
        cells = (
            f'<td style="{rule}" align="{"right" if i else "left"}">{html.escape(t)}</td>'
            for i, t in enumerate(texts)
        )
        return f"<tr>{''.join(cells)}</tr>"

    def whole(table: Table) -> str:
        rows = [table.header, *table.rows] if len(table.header) > 2 else table.rows
        lines = "".join(map(line, rows))
        title = f'<p style="margin: 8px 0 2px 0"><b>{html.escape(table.title)}</b></p>'
        return f'{title}<table width="100%" style="border-collapse: collapse" cellpadding="2">{lines}</table>'

    return "".join(map(whole, tables))


class Picker(QWidget):
    """A drop-down list of any values. `picked` hears only the user."""

    picked = Signal(object)

    def __init__(self, tip: str) -> None:
        super().__init__()
        self.box = combo_box(tip)
        self.box.setMaxVisibleItems(24)
        self._values: list[Any] = []
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.box)
        self.box.activated.connect(lambda index: self.picked.emit(self._values[index]))

    @property
    def value(self) -> Any:
        return self._values[self.box.currentIndex()] if self._values else None

    def offer(self, labels: Mapping[Any, str], chosen: Any = None) -> None:
        """Select `chosen`, or else keep what is selected. An unchanged list may be open, so it stays."""
        chosen = self.value if chosen is None else chosen
        if [self.box.itemText(index) for index in range(self.box.count())] != list(labels.values()):
            self.box.clear()
            self.box.addItems(list(labels.values()))
        self._values = list(labels)
        self.box.setCurrentIndex(self._values.index(chosen) if chosen in labels else 0)

    def pick(self, value: Any) -> None:
        self.box.setCurrentIndex(self._values.index(value))
        self.picked.emit(value)
