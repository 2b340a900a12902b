"""A plot that is drawn off the GUI thread, and can be clicked and dragged on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from napari_cytoseg.review.reports.plots import Plot, render
from napari_cytoseg.ui.layers.camera import CLICK_PIXELS
from napari_cytoseg.ui.review.markup import BAD
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.widgets.basics import as_qimage

_REDRAWING_EVENTS = (QEvent.Type.Show, QEvent.Type.Resize, QEvent.Type.PaletteChange)


class PlotView(QWidget):
    clicked = Signal(object)
    """The (x, y) in the plot's own units."""
    dragged = Signal(object)
    """A rectangle's lowest (x, y) and its highest."""

    def __init__(self, status: Status, height: int) -> None:
        self._draw: Callable[[Any], object] | None = None
        super().__init__()
        self._runner = Runner(status, self, quiet=True)
        self._plot: Plot | None = None
        self._picture = QImage()
        self._drawn: object = None
        self._mark: tuple[float, float] | None = None
        self._drag: list[QPointF] = []
        self._runner.when_idle = self._render
        self.setFixedHeight(height)

    def show_drawing(self, draw: Callable[[Any], object] | None) -> None:
        """`draw` gets matplotlib's axes, on a worker."""
        self._draw = draw
        if draw is None:
            self._runner.cancel()
            self._plot = self._drawn = None
            self.update()
        self._render()

    def mark(self, point: tuple[float, float] | None) -> None:
        """Ring a point or, if its y is not a number, draw a line at its x."""
        self._mark = point
        self.update()

    def positions_of(self, points: Any) -> np.ndarray:
        """Where points of the plot are on the widget."""
        assert self._plot is not None
        return self._plot.to_data.inverted().transform(points) * self._scale() + (0, self.height())

    def _scale(self) -> np.ndarray:
        return np.array([self.width() / self._picture.width(), -self.height() / self._picture.height()])

    def _render(self) -> None:
        """One at a time, so that a stream of changes still shows."""
        draw, size = self._draw, (self.width(), self.height())
        ink = self.palette().windowText().color().name()
        if draw and self.isVisible() and not self._runner.busy and (draw, size, ink) != self._drawn:
            self._drawn, scale = (draw, size, ink), self.devicePixelRatioF()
            self._runner.submit(lambda: render(draw, size, scale, ink), self._take)

    def _take(self, plot: Plot) -> None:
        self._plot, self._picture = plot, as_qimage(plot.pixels)
        self.update()

    def event(self, event: QEvent | None) -> bool:
        if event is not None and self._draw is not None and event.type() in _REDRAWING_EVENTS:
            self._render()
        return super().event(event)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self._plot is None:
            return
        with QPainter(self) as painter:
            painter.drawImage(self.rect(), self._picture)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(BAD), 2))
            if self._mark is not None and np.isfinite(self._mark[0]):
                x, y = self.positions_of(np.nan_to_num(self._mark))
                if np.isfinite(self._mark[1]):
                    painter.drawEllipse(QPointF(x, y), 6, 6)
                else:
                    painter.drawLine(QPointF(x, 4), QPointF(x, y))
            if self._drag:
                painter.fillRect(QRectF(*self._drag).normalized(), QColor(255, 165, 0, 70))

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event is not None and event.button() == Qt.MouseButton.LeftButton:
            self._drag = [event.position()] * 2

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event is not None and self._drag:
            self._drag[1] = event.position()
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        drag, self._drag = self._drag, []
        self.update()
        if event is not None and drag and self._plot is not None:
            ends = np.array([(point.x(), point.y() - self.height()) for point in (drag[0], event.position())])
            points = self._plot.to_data.transform(ends / self._scale())
            if np.abs(ends[1] - ends[0]).max() < CLICK_PIXELS:
                self.clicked.emit(points[0])
            else:
                self.dragged.emit(np.sort(points, axis=0))
