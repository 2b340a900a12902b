"""Buttons that each keep one output of a dock in the viewer, as a layer."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QGridLayout, QWidget

from napari_cytoseg.core.progress import report
from napari_cytoseg.ui.internals import narrowed
from napari_cytoseg.ui.layers.overlays import FILL, PICTURE, Colors, Overlays
from napari_cytoseg.ui.widgets.basics import toggle

_COLUMNS = 3


class LayerPixels(NamedTuple):
    data: np.ndarray
    limits: tuple[float, float]


@dataclass(frozen=True)
class Output:
    tip: str
    make: Callable[[Any], np.ndarray | None]
    """From whatever the dock has found, or None while that is not enough."""
    colors: Colors | None = None
    """Without them, each label gets one of napari's own."""
    opacity: float = 0.5
    height: int = FILL
    """At `PICTURE` it is an Image layer, and above that a Labels layer."""
    colormap: Any = None
    """Of a grey picture."""

    def draw(self, found: Any) -> LayerPixels | None:
        """All that takes a pass over the pixels, for a worker."""
        report("Drawing layers")
        if (data := self.make(found)) is None:
            return None
        if self.height != PICTURE:
            return LayerPixels(narrowed(data), (0, 0))
        if data.dtype == np.uint8:
            return LayerPixels(data, (0, 255))
        low = float(data.min())
        return LayerPixels(data, (low, max(float(data.max()), low + 1)))


def picture(
    tip: str, make: Callable[[Any], np.ndarray | None], opacity: float = 1, colormap: Any = None
) -> Output:
    return Output(tip, make, None, opacity, PICTURE, colormap)


class LayerButtons(QWidget):
    """Deleting a layer releases its button."""

    changed = Signal(str)
    """The name of the button that went down or up."""

    def __init__(
        self, overlays: Overlays, outputs: Mapping[str, Output], apart: Collection[str] = ()
    ) -> None:
        """The buttons named in `apart` are left for the dock to place."""
        super().__init__()
        self._overlays, self._outputs = overlays, outputs
        self.shown = {name for name in outputs if name in overlays}
        self.buttons = {
            name: toggle(name, out.tip, partial(self._set, name)) for name, out in outputs.items()
        }
        self.setStyleSheet("QPushButton { padding: 2px; }")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        for index, name in enumerate(name for name in outputs if name not in apart):
            grid.addWidget(self.buttons[name], *divmod(index, _COLUMNS))
        for name in self.shown:
            self.buttons[name].setChecked(True)
        overlays.changed.connect(self._notice_deletion)

    @property
    def wanted(self) -> list[str]:
        return [name for name, made in self.buttons.items() if made.isChecked()]

    def show_drawn(self, drawn: Mapping[str, LayerPixels | None]) -> Iterator[None]:
        """One layer a step. None leaves a layer blank."""
        for name, one in drawn.items():
            output = self._outputs[name]
            if one is None:
                self._overlays.blank(name)
            elif self.buttons[name].isChecked():
                self.shown.add(name)
                if output.height == PICTURE:
                    self._overlays.show_image(name, *one, opacity=output.opacity, colormap=output.colormap)
                else:
                    self._overlays.show_labels(name, one.data, output.colors, output.opacity, output.height)
            yield

    def remove_layers(self) -> None:
        self.shown.clear()
        for name in self._outputs:
            self._overlays.remove(name)

    def _set(self, name: str, wanted: bool) -> None:
        if not wanted:
            self.shown.discard(name)
            self._overlays.remove(name)
        self.changed.emit(name)

    def _notice_deletion(self) -> None:
        for name in [name for name in self.shown if name not in self._overlays]:
            self.buttons[name].setChecked(False)
            self._set(name, False)
