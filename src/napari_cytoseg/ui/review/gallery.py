"""Thumbnails of cells. Only those on screen are ever drawn or made, so their number does not matter."""

from bisect import bisect_right
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from qtpy.QtCore import QRect, QSize, Qt
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from qtpy.QtWidgets import QAbstractScrollArea, QFrame

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.project.cell_set import CellSet
from napari_cytoseg.ui.review.markup import ACCENT, BAD, GOOD, WARY
from napari_cytoseg.ui.review.selection import CellSelection, value_text
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.widgets.basics import as_qimage

VERDICT_MARKS = {"accepted": ("✓", GOOD), "rejected": ("✕", BAD), "flagged": ("⚑", WARY)}

_GAP = 3
_MOST_KEPT, _BATCH = 400, 6


class Group(NamedTuple):
    """Cells that follow each other in the order, beneath a title."""

    title: str
    color: QColor
    size: int


class Gallery(QAbstractScrollArea):
    narrowest = 92
    """Of a tile. They widen to fill the lines."""

    def __init__(self, status: Status, selection: CellSelection) -> None:
        super().__init__()
        self._selection = selection
        self.bar: Any = self.verticalScrollBar()
        self._port: Any = self.viewport()
        self._maker = Runner(status, self, quiet=True)
        # An outdated picture stands in until its successor is made, so that nothing flickers.
        self._pictures: LRUCache[Hashable, QImage] = LRUCache(_MOST_KEPT)
        self._fresh: set[int] = set()
        self._followed: int | None = None
        self._groups: list[Group] = []
        self._starts, self._tops = [0], [0]
        """The place of each group's first cell, and the height at which that lies."""
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumHeight(120)
        self._maker.when_idle = self._lay_out
        selection.replaced.connect(self._outdate)
        selection.ordered.connect(self._lay_out)
        selection.judged.connect(self._lay_out)
        selection.moved.connect(self._follow)

    def sizeHint(self) -> QSize:
        return QSize(300, self.minimumHeight())

    @property
    def across(self) -> int:
        return max(self._port.width() // self.narrowest, 1)

    def tile(self, place: int) -> QRect:
        """Where a cell and its caption are on the viewport."""
        width = self._port.width() // self.across
        height = width + self.fontMetrics().height()
        group = bisect_right(self._starts, place) - 1
        line, step = divmod(place - self._starts[group], self.across)
        return QRect(step * width, self._tops[group] + line * height - self.bar.value(), width, height)

    def _on_screen(self) -> range:
        places = range(len(self._selection.order))
        first = bisect_right(places, 0, key=lambda place: self.tile(place).bottom())
        return range(
            first, bisect_right(places, self._port.height(), key=lambda place: self.tile(place).top())
        )

    def _place_at(self, event: QMouseEvent) -> int | None:
        point = event.position().toPoint()
        return next((place for place in self._on_screen() if self.tile(place).contains(point)), None)

    def _list_groups(self) -> list[Group]:
        return []

    def _is_chosen(self, row: int) -> bool:
        return row == self._selection.current

    def _badge(self, cells: CellSet, row: int) -> tuple[str, str] | None:
        """A mark and its colour."""
        verdict = cells.verdict_of(row)
        return verdict and VERDICT_MARKS[verdict]

    def _caption(self, row: int) -> str:
        columns = self._selection.columns
        names = [name for name in dict.fromkeys((self._selection.shown_column, "problem")) if name in columns]
        return " · ".join(filter(None, (value_text(columns[name][row]) for name in names)))

    def _picturing(self, cells: CellSet) -> Callable[[int, int], np.ndarray]:
        """What a worker calls with a row and a side."""
        return cells.thumbnail

    @property
    def _title_height(self) -> int:
        return self.fontMetrics().height() + 12

    def _outdate(self) -> None:
        self._maker.cancel()
        self._fresh.clear()

    def _lay_out(self) -> None:
        bar, height, room = self.bar, self.tile(0).height(), self._port.height()
        self._groups = self._list_groups()
        self._starts, self._tops, start, top = [], [], 0, 0
        for size in [group.size for group in self._groups] or [len(self._selection.order)]:
            top += self._title_height * bool(self._groups)
            self._starts.append(start)
            self._tops.append(top)
            start, top = start + size, top + -(-size // self.across) * height
        bar.setRange(0, max(top - room, 0))
        bar.setPageStep(room)
        bar.setSingleStep(height // 3)
        self._port.update()

    def _follow(self) -> None:
        """Scroll to the current cell when it changes, and otherwise leave the user's scrolling alone."""
        if (place := self._selection.place) is not None and place != self._followed:
            tile, bar = self.tile(place), self.bar
            bar.setValue(bar.value() + min(tile.top(), max(tile.bottom() - self._port.height(), 0)))
        self._followed = place
        self._port.update()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._lay_out()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event is not None and (place := self._place_at(event)) is not None:
            self._selection.select(int(self._selection.order[place]))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if (cells := self._selection.cells) is None:
            return
        rows = {place: int(self._selection.order[place]) for place in self._on_screen()}
        with QPainter(self._port) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            for group, top in zip(self._groups, self._tops, strict=False):
                self._paint_title(painter, group, top - self.bar.value() - self._title_height)
            for place, row in rows.items():
                self._paint(painter, self.tile(place), cells, row)
        key = self._selection.key
        wanted = [row for row in rows.values() if row not in self._fresh or key(row) not in self._pictures]
        if wanted and not self._maker.busy:
            side = round(self.tile(0).width() * self.devicePixelRatioF())
            make = partial(_thumbnail, self._picturing(cells))
            self._maker.submit(lambda: {row: make(row, side) for row in wanted[:_BATCH]}, self._take)

    def _take(self, made: dict[int, QImage]) -> None:
        self._fresh |= made.keys()
        self._pictures.update({self._selection.key(row): picture for row, picture in made.items()})

    def _paint_title(self, painter: QPainter, group: Group, top: int) -> None:
        line = QRect(_GAP, top + 6, self._port.width() - 2 * _GAP, self._title_height - 8)
        painter.fillRect(line, QColor(128, 128, 128, 40))
        painter.fillRect(QRect(line.topLeft(), QSize(line.height(), line.height())), group.color)
        painter.setPen(self.palette().windowText().color())
        painter.drawText(
            line.adjusted(line.height() + 6, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, group.title
        )

    def _paint(self, painter: QPainter, tile: QRect, cells: CellSet, row: int) -> None:
        selection = self._selection
        frame = QRect(tile.left(), tile.top(), tile.width(), tile.width()).adjusted(_GAP, _GAP, -_GAP, -_GAP)
        painter.setPen(Qt.PenStyle.NoPen)
        if is_chosen := self._is_chosen(row):
            painter.setBrush(QColor(ACCENT))
            painter.drawRoundedRect(tile, 4, 4)
        painter.fillRect(frame, QColor(128, 128, 128, 50))
        if (picture := self._pictures.get(selection.key(row))) is not None:
            size = picture.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
            place = QRect(frame.topLeft(), size)
            place.moveCenter(frame.center())
            painter.drawImage(place, picture)
        if (marked := self._badge(cells, row)) is not None:
            mark, color = marked
            badge = QRect(frame.right() - 22, frame.top() + 3, 20, 20)
            painter.setBrush(QColor(color))
            painter.setPen(QPen(QColor("white"), 1.2))
            painter.drawEllipse(badge)
            painter.setPen(QColor("black" if QColor(color).lightness() > 200 else "white"))
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, mark)
        painter.setPen(QColor("white") if is_chosen else self.palette().windowText().color())
        caption = self.fontMetrics().elidedText(
            self._caption(row), Qt.TextElideMode.ElideRight, tile.width() - 2
        )
        painter.drawText(
            tile.adjusted(0, 0, 0, -1), Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, caption
        )


def _thumbnail(picture: Callable[[int, int], np.ndarray], row: int, side: int) -> QImage:
    report("Drawing cells")
    try:
        return as_qimage(picture(row, side))
    except CytosegError:  # Its image has gone, which going to the cell will say.
        return as_qimage(np.zeros((1, 1, 4), np.uint8))
