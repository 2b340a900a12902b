"""What the Review dock's pages are made of."""

from collections.abc import Callable, Mapping
from pathlib import Path

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QHBoxLayout, QWidget

from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.formats.tables import write_table
from napari_cytoseg.ui.state.runner import save_file
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.widgets.basics import Column, toggle
from napari_cytoseg.ui.widgets.dialogs import ask_save_path, confirm


class Page(Column):
    hint = ""
    """What the status line says when the user turns to this page."""

    def __init__(self, status: Status) -> None:
        super().__init__(spacing=5)
        self.status = status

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
            save_file(self.status, path, write_both)

    def enter(self) -> None:
        self.status.say(self.hint)

    def leave(self) -> None:
        """Take off the canvas whatever belongs to this page alone."""


class TabBar(QWidget):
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
        self.choose(next(iter(tips)))

    def choose(self, name: str) -> None:
        self.current = name
        for other, made in self.buttons.items():
            made.setChecked(other == name)
        self.chosen.emit(name)


class Tabs(Page):
    """Pages behind a tab bar. Unlike a stacked widget's, hidden pages take no room."""

    def __init__(self, status: Status, pages: Mapping[str, Page], style: str = "") -> None:
        super().__init__(status)
        self.pages = pages
        self.bar = TabBar({name: page.hint for name, page in pages.items()}, style)
        self.page = pages[self.bar.current]
        self.add(self.bar)
        for page in pages.values():
            self.add(page, stretched=page)
            page.setVisible(page is self.page)
        self.bar.chosen.connect(self._turn)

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
