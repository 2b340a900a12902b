"""The 2-D histogram with its peaks, on which a click adds or removes a centre."""

import cv2
import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from napari_cytoseg.clustering.color_planes import AXIS_NAMES
from napari_cytoseg.clustering.pipeline import Clustering
from napari_cytoseg.ui.cluster.layers import CLUSTER_COLORS
from napari_cytoseg.ui.widgets.basics import as_qimage, tooltip

_HEIGHT = 150
_MARGIN = 14
_MARK_RADIUS = 7
# An axis with fewer bins holds little but noise, and is not stretched over the whole picture.
_FEWEST_BINS_SHOWN = 48


class HistogramView(QWidget):
    """The first component runs across and the second up. Brightness is the logarithm of the count."""

    added = Signal(object)
    """A point of the colour plane."""
    removed = Signal(int)
    """The index of a cluster."""

    def __init__(self) -> None:
        super().__init__()
        self._found: Clustering | None = None
        self._smoothed = True
        self._picture = QImage()
        self.setFixedHeight(_HEIGHT)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setToolTip(
            tooltip(
                "How common each colour is. A numbered mark is where a cluster starts, and its line ends at "
                "the cluster's final centre. Click a mark to remove it, or anywhere else to add one."
            )
        )

    def show_result(self, found: Clustering | None) -> None:
        self._found = found
        if found is not None:
            counts = found.smoothed_counts if self._smoothed else found.histogram.counts
            heights = np.log1p(counts.T[::-1])
            levels = np.ascontiguousarray(heights * (255 / heights.max()), np.uint8)
            self._picture = as_qimage(cv2.applyColorMap(levels, cv2.COLORMAP_MAGMA)[..., ::-1])
        self.update()

    def show_smoothed(self, smoothed: bool) -> None:
        self._smoothed = smoothed
        self.show_result(self._found)

    def position_of(self, color: np.ndarray) -> QPointF:
        """Where a point of the colour plane is drawn."""
        middle, scale = self._mapping()
        x, y = (color - middle) * scale
        return QPointF(self.width() / 2 + x, self.height() / 2 + y)

    def _mapping(self) -> tuple[np.ndarray, np.ndarray]:
        """The colour in the widget's middle, and the screen's pixels for a unit of each component."""
        assert self._found is not None
        histogram = self._found.histogram
        bins = np.array(histogram.counts.shape)
        room = np.array([self.width() - 2 * _MARGIN, 2 * _MARGIN - self.height()])
        scale = room / (np.maximum(bins, _FEWEST_BINS_SHOWN) * histogram.bin_width)
        return histogram.origin + bins * histogram.bin_width / 2, scale

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            # The colour of an empty bin, in either theme.
            painter.fillRect(self.rect(), QColor(0, 0, 4))
            if self._found is not None:
                self._paint(painter, self._found)

    def _paint(self, painter: QPainter, found: Clustering) -> None:
        histogram = found.histogram
        corners = np.diag(histogram.counts.shape)[::-1] * histogram.bin_width + histogram.origin
        painter.drawImage(QRectF(*map(self.position_of, corners)), self._picture)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        font = painter.font()
        font.setPixelSize(10)
        painter.setFont(font)
        painter.setPen(QColor(190, 190, 190))
        across, up = AXIS_NAMES[found.settings.color_plane]
        inner, align = self.rect().adjusted(4, 1, -4, -1), Qt.AlignmentFlag
        painter.drawText(inner, align.AlignBottom | align.AlignRight, f"{across} →")
        painter.drawText(inner, align.AlignTop | align.AlignLeft, f"↑ {up}")

        for number, (start, centre) in enumerate(zip(found.starts, found.centres, strict=True), start=1):
            color = QColor(*CLUSTER_COLORS[number])
            mark, end = self.position_of(start), self.position_of(centre)
            painter.setPen(QPen(color, 1.5))
            painter.drawLine(mark, end)
            painter.setPen(QColor("black"))
            painter.setBrush(color)
            painter.drawEllipse(end, 3, 3)
            painter.drawEllipse(mark, _MARK_RADIUS, _MARK_RADIUS)
            painter.drawText(QRectF(mark.x() - 10, mark.y() - 10, 20, 20), align.AlignCenter, str(number))

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if self._found is None or event is None or event.button() != Qt.MouseButton.LeftButton:
            return
        middle, scale = self._mapping()
        offset = np.array([event.position().x() - self.width() / 2, event.position().y() - self.height() / 2])
        distances = np.linalg.norm((self._found.starts - middle) * scale - offset, axis=1)
        if distances.min(initial=np.inf) <= _MARK_RADIUS + 2:
            self.removed.emit(int(distances.argmin()))
        else:
            self.added.emit(middle + offset / scale)
