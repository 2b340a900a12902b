"""What lies on the canvas to show where one is: a scale bar, and a map of a slide."""

import math

import numpy as np
from napari.layers import Image
from qtpy.compat import isalive
from qtpy.QtCore import QPoint, QRectF, Qt
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.pixels import as_rgb8
from napari_cytoseg.ui.layers.image_layers import ImageLayers
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.layers.placement import plane_affine
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.workspace import Workspace

_MARGIN, _PADDING = 10, 6
_LONGEST_BAR, _MAP_SIDE = 150, 160


class _Guide(QWidget):
    """It follows the camera, and hides while napari is the user's own."""

    def __init__(
        self, canvas: QWidget, workspace: Workspace, overlays: Overlays, images: ImageLayers
    ) -> None:
        super().__init__(canvas)
        self._canvas, self._workspace, self._overlays, self._images = canvas, workspace, overlays, images
        self.hide()
        viewer = overlays.viewer
        for signal in (
            workspace.view_changed,
            workspace.entry_changed,
            viewer.scene.camera.events.zoom,
            viewer.scene.camera.events.center,
            viewer.canvas.events.size,
            viewer.canvas.overlays.scale_bar.events.visible,
        ):
            signal.connect(self.refresh)

    def refresh(self, _: object = None) -> None:
        if isalive(self):
            self.setVisible(not self._images.is_paused and self._place())
            self.update()

    def _place(self) -> bool:
        """Returns whether there is anything to show."""
        raise NotImplementedError


class ScaleBar(_Guide):
    """napari's own goes by the layers' units, and so says "pixel" of a field whose size the project knows."""

    text, length = "", 0

    def __init__(
        self, canvas: QWidget, workspace: Workspace, overlays: Overlays, images: ImageLayers
    ) -> None:
        super().__init__(canvas, workspace, overlays, images)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def _place(self) -> bool:
        entry, overlays = self._workspace.entry, self._overlays
        if entry is None or not entry.record.pixel_size or overlays.viewer.canvas.overlays.scale_bar.visible:
            return False
        per_pixel = entry.record.pixel_size / overlays.camera.magnification()
        if not 0 < (most := _LONGEST_BAR * per_pixel) < math.inf:
            return False
        power = 10.0 ** math.floor(math.log10(most))
        microns = power * max((n for n in (2, 5) if n * power <= most), default=1)
        self.text = f"{microns / 1000:g} mm" if microns >= 1000 else f"{microns:g} µm"
        self.length = round(microns / per_pixel)
        width = max(self.length, self.fontMetrics().horizontalAdvance(self.text)) + 2 * _PADDING
        self.resize(width, self.fontMetrics().height() + 2 * _PADDING + 2)
        self.move(self._canvas.rect().bottomRight() - self.rect().bottomRight() - QPoint(_MARGIN, _MARGIN))
        return True

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(0, 0, 0, 170))
            white, left = QColor("white"), (self.width() - self.length) // 2
            painter.fillRect(left, self.height() - _PADDING - 2, self.length, 3, white)
            painter.setPen(white)
            painter.drawText(self.rect().adjusted(0, 2, 0, 0), Qt.AlignmentFlag.AlignHCenter, self.text)


class OverviewMap(_Guide):
    """All of a slide, with a frame around what is in view. A click or a drag goes there."""

    def __init__(
        self, canvas: QWidget, workspace: Workspace, overlays: Overlays, images: ImageLayers
    ) -> None:
        super().__init__(canvas, workspace, overlays, images)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click or drag to go to that part of the slide.")
        self._reader = Runner(workspace.status, quiet=True)
        self._picture, self._pictured, self._seen = QImage(), "", QRectF()
        workspace.view_changed.connect(self._read)
        self._read()

    @property
    def _slide(self) -> Image | None:
        entry = self._workspace.entry
        layer = self._images.layer_of(entry) if entry is not None and entry.is_windowed else None
        return layer if layer is not None and layer.multiscale and layer.rgb and layer.ndim == 2 else None

    def _read(self, _: object = None) -> None:
        if (slide := self._slide) is None or self._workspace.view is None:
            return
        slide.events.data.connect(self._read)  # The overview may be still on its way.
        smallest, name = slide.data[-1], slide.unique_id
        step = max(max(smallest.shape[:2]) // (2 * _MAP_SIDE), 1)

        def show(pixels: np.ndarray) -> None:
            height, width = pixels.shape[:2]
            self._picture = QImage(
                pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888
            ).copy()
            self._pictured = str(name)
            self.refresh()

        self._reader.submit(lambda: as_rgb8(np.asarray(smallest[::step, ::step])), show)

    def _place(self) -> bool:
        if (slide := self._slide) is None or str(slide.unique_id) != self._pictured:
            return False
        whole = Window.of(slide.data.shape)
        seen = self._overlays.camera.in_sight(plane_affine(slide)).overlap(whole)
        scale = _MAP_SIDE / max(whole.shape)
        self.resize(max(round(whole.width * scale), 1), max(round(whole.height * scale), 1))
        self.move(self._canvas.width() - self.width() - _MARGIN, _MARGIN)
        self._seen = QRectF(*(scale * value for value in (seen.left, seen.top, seen.width, seen.height)))
        return seen != whole

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self.rect(), self._picture)
            painter.setPen(QColor(90, 90, 90))
            painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
            painter.setPen(QPen(QColor(0, 90, 255), 2))
            painter.drawRect(self._seen)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event is None or (slide := self._slide) is None:
            return
        point, shape = event.position(), slide.data.shape[:2]
        row, column = np.clip((point.y() / self.height(), point.x() / self.width()), 0, 1) * shape
        self._overlays.camera.go_to(row, column, affine=plane_affine(slide))

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event is not None and event.buttons():
            self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        """Not passed on to the canvas, which saw no press."""
