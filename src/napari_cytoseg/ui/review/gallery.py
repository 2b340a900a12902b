"""Thumbnails of cells. Only those on screen are ever drawn or made, so their number does not matter."""

from collections.abc import Hashable
from typing import Any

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

_NARROWEST, _GAP = 92, 3
_MOST_KEPT, _BATCH = 400, 6


class Gallery(QAbstractScrollArea):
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
        return max(self._port.width() // _NARROWEST, 1)

    def tile(self, place: int) -> QRect:
        """Where a cell and its caption are on the viewport."""
        width = self._port.width() // self.across
        height = width + self.fontMetrics().height()
        line, step = divmod(place, self.across)
        return QRect(step * width, line * height - self.bar.value(), width, height)

    def _on_screen(self) -> range:
        top, height = self.bar.value(), self.tile(0).height()
        last = ((top + self._port.height()) // height + 1) * self.across
        return range(top // height * self.across, min(last, len(self._selection.order)))

    def _outdate(self) -> None:
        self._maker.cancel()
        self._fresh.clear()

    def _lay_out(self) -> None:
        bar, height, room = self.bar, self.tile(0).height(), self._port.height()
        bar.setRange(0, max(-(-len(self._selection.order) // self.across) * height - room, 0))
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
        for place in self._on_screen():
            if event is not None and self.tile(place).contains(event.position().toPoint()):
                self._selection.select(int(self._selection.order[place]))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if (cells := self._selection.cells) is None:
            return
        rows = {place: int(self._selection.order[place]) for place in self._on_screen()}
        with QPainter(self._port) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            for place, row in rows.items():
                self._paint(painter, self.tile(place), cells, row)
        key = self._selection.key
        wanted = [row for row in rows.values() if row not in self._fresh or key(row) not in self._pictures]
        if wanted and not self._maker.busy:
            side = round(self.tile(0).width() * self.devicePixelRatioF())
            self._maker.submit(
                lambda: {row: _thumbnail(cells, row, side) for row in wanted[:_BATCH]}, self._take
            )

    def _take(self, made: dict[int, QImage]) -> None:
        self._fresh |= made.keys()
        self._pictures.update({self._selection.key(row): picture for row, picture in made.items()})

    def _paint(self, painter: QPainter, tile: QRect, cells: CellSet, row: int) -> None:
        selection = self._selection
        frame = QRect(tile.left(), tile.top(), tile.width(), tile.width()).adjusted(_GAP, _GAP, -_GAP, -_GAP)
        painter.setPen(Qt.PenStyle.NoPen)
        if row == selection.current:
            painter.setBrush(QColor(ACCENT))
            painter.drawRoundedRect(tile, 4, 4)
        painter.fillRect(frame, QColor(128, 128, 128, 50))
        verdict = cells.verdict_of(row)
        if (picture := self._pictures.get(selection.key(row))) is not None:
            size = picture.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
            place = QRect(frame.topLeft(), size)
            place.moveCenter(frame.center())
            painter.drawImage(place, picture)
        if verdict is not None:
            mark, color = VERDICT_MARKS[verdict]
            badge = QRect(frame.right() - 22, frame.top() + 3, 20, 20)
            painter.setBrush(QColor(color))
            painter.setPen(QPen(QColor("white"), 1.2))
            painter.drawEllipse(badge)
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, mark)
        names = [
            name for name in dict.fromkeys((selection.shown_column, "problem")) if name in selection.columns
        ]
        caption = " · ".join(filter(None, (value_text(selection.columns[name][row]) for name in names)))
        painter.setPen(QColor("white") if row == selection.current else self.palette().windowText().color())
        caption = self.fontMetrics().elidedText(caption, Qt.TextElideMode.ElideRight, tile.width() - 2)
        painter.drawText(
            tile.adjusted(0, 0, 0, -1), Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom, caption
        )


def _thumbnail(cells: CellSet, row: int, side: int) -> QImage:
    report("Drawing cells")
    try:
        return as_qimage(cells.thumbnail(row, side))
    except CytosegError:  # Its image has gone, which going to the cell will say.
        return as_qimage(np.zeros((1, 1, 4), np.uint8))
