"""The three brushes, the eraser, and undo."""

from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QPushButton, QSlider
from superqt.utils import signals_blocked

from napari_cytoseg.core.classes import BACKGROUND, CLASS_COLORS, CLASS_NAMES, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.ui.layers.stroke_layer import BRUSH_KEYS, StrokeLayer
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Column, button, row, toggle, tooltip
from napari_cytoseg.ui.widgets.history import HistoryButtons

_WHAT_TO_PAINT = {
    NUCLEUS: "Paint inside a few nuclei, pale and dark ones.",
    CYTOPLASM: "Paint cytoplasm of each colour, clear of the nuclei.",
    BACKGROUND: "Paint bare glass, and mucus, debris and other things that are not cells.",
}


class BrushButton(QPushButton):
    """A class's colour, name, key and amount painted. The one in hand is filled with its colour."""

    def __init__(self, value: int) -> None:
        super().__init__(CLASS_NAMES[value].capitalize())
        self.amount = ""
        self._key = BRUSH_KEYS[value]
        self._color = QColor(*CLASS_COLORS[value])
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setFixedHeight(4 * self.fontMetrics().lineSpacing() + 4)
        self.setToolTip(tooltip(f"{_WHAT_TO_PAINT[value]} Key: {self._key}."))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        fill, ink = QColor(self._color), self.palette().buttonText().color()
        if self.isChecked():
            ink = QColor("black" if fill.lightnessF() > 0.37 else "white")
        else:
            fill.setAlpha(70 if self.underMouse() else 32)
        painter.setBrush(fill)
        painter.setPen(QPen(self._color, 2))
        painter.drawRoundedRect(QRectF(self.rect()).adjusted(1, 1, -1, -1), 6, 6)
        painter.setPen(ink)
        inner = self.rect().adjusted(6, 4, -6, -6)
        font = self.font()
        painter.setOpacity(0.75)
        painter.drawText(inner, Qt.AlignmentFlag.AlignTop | Qt.AlignmentFlag.AlignLeft, self._key)
        painter.drawText(inner, Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignHCenter, self.amount)
        painter.setOpacity(1)
        font.setBold(True)
        painter.setFont(font)
        painter.drawText(self.rect().adjusted(0, 0, 0, -4), Qt.AlignmentFlag.AlignCenter, self.text())


class Brushes(Column):
    def __init__(self, workspace: Workspace, strokes: StrokeLayer) -> None:
        super().__init__()
        self._workspace, self._strokes = workspace, strokes
        self.classes = {value: BrushButton(value) for value in (NUCLEUS, CYTOPLASM, BACKGROUND)}
        for value, brush in self.classes.items():
            brush.clicked.connect(lambda *_, value=value: strokes.choose(value))
        self.eraser = toggle(
            "Eraser",
            f"Rub out strokes. Key: {BRUSH_KEYS[UNPAINTED]}.",
            lambda _: strokes.choose(UNPAINTED),
        )
        self.pan = button(
            "Move",
            "Drag the image. Or hold the space bar while painting.",
            lambda: strokes.choose(None),
        )
        self.history = history = HistoryButtons(self, workspace)
        self.width_slider = QSlider(Qt.Orientation.Horizontal)
        self.width_slider.setRange(1, 40)
        self.width_slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.width_slider.setToolTip(tooltip("The brush's width in pixels. Keys: [ and ]."))
        self.width_slider.valueChanged.connect(strokes.set_brush_size)
        self.add(
            row(*self.classes.values()),
            row(self.eraser, self.pan, history.undo, history.redo),
            row("Brush width", self.width_slider),
        )
        follow(self._show, strokes.brush_changed, workspace.view_changed, workspace.refresh_due)

    def _show(self) -> None:
        strokes, view = self._strokes, self._workspace.view
        counts = view.entry.work.strokes.counts if view else {}
        for value, brush in self.classes.items():
            brush.setChecked(strokes.brush == value)
            brush.amount = f"{counts[value]:,} px" if counts.get(value) else "not painted"
            brush.update()
        self.eraser.setChecked(strokes.brush == UNPAINTED)
        with signals_blocked(self.width_slider):
            self.width_slider.setValue(strokes.brush_size)
