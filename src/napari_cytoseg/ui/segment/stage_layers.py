"""Each stage's output, one click from being a layer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from napari.utils.colormaps import Colormap
from qtpy.QtWidgets import QGridLayout, QWidget

from napari_cytoseg.classes import BACKGROUND, CLASS_COLORS
from napari_cytoseg.pipeline.result import Result
from napari_cytoseg.project.cell_map import CellMap
from napari_cytoseg.ui.outline_layer import CELLS_KEY
from napari_cytoseg.ui.overlays import Colors
from napari_cytoseg.ui.session import Session
from napari_cytoseg.ui.widgets import toggle


@dataclass(frozen=True)
class _Output:
    tip: str
    of_result: Callable[[Result], np.ndarray] | None = None
    of_cells: Callable[[CellMap], np.ndarray] | None = None
    colors: Colors | None = None
    picture_style: dict[str, Any] | None = None
    """None for a Labels layer."""


def _class_mixture(result: Result) -> np.ndarray:
    colors = np.array(list(CLASS_COLORS.values()), np.float32)
    return cv2.convertScaleAbs(cv2.transform(np.ascontiguousarray(result.probabilities), colors.T))


def _brightened(values: np.ndarray, top: float) -> np.ndarray:
    return cv2.convertScaleAbs(np.ascontiguousarray(values, np.float32), alpha=255 / (top or 1))


_CELL_CLASSES = {value: color for value, color in CLASS_COLORS.items() if value != BACKGROUND}
_DOUBT = Colormap([(1, 0.3, 0, 0), (1, 0.3, 0, 0.1), (1, 0.3, 0, 0.9)], controls=[0, 0.4, 1], name="doubt")

OUTPUTS = {
    "Simplified": _Output("The image after smoothing.", lambda r: r.simplified, picture_style={}),
    "Gradient": _Output(
        "The strength of edges, which the watershed stops at.",
        lambda r: _brightened(r.gradient, float(np.quantile(r.gradient[::4, ::4], 0.99))),
        picture_style={"limits": (0, 255)},
    ),
    "Probabilities": _Output(
        "The brushes' colours, mixed by how likely each class is.",
        _class_mixture,
        picture_style={"opacity": 0.7},
    ),
    "Classified": _Output("Each pixel's likeliest class.", lambda r: r.classified, colors=_CELL_CLASSES),
    "Markers": _Output(
        "The pixels that the watershed starts from.", lambda r: r.markers, colors=CLASS_COLORS
    ),
    "Watershed": _Output("The regions that the markers grew into.", lambda r: r.watershed),
    "Removed": _Output(
        "What clean-up took out, such as cytoplasm with no nucleus.",
        lambda r: r.removed,
        colors=dict.fromkeys(CLASS_COLORS, (255, 64, 0)),
    ),
    "Nuclei": _Output("Each nucleus in a colour of its own.", of_cells=lambda cells: cells.nuclei),
    "Cells": _Output("Each cell in a colour of its own, with its measurements.", of_cells=lambda c: c.cells),
    "Uncertainty": _Output(
        "Orange where the model is unsure, and a stroke would help.",
        lambda r: _brightened(r.uncertainty, 0.5),
        picture_style={"limits": (0, 255), "colormap": _DOUBT},
    ),
}


class StageLayers(QWidget):
    """A button for each output. The one for uncertainty is left for the dock to place."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._maker = session.new_runner(quiet=True)
        self.buttons = {
            name: toggle(name, output.tip, lambda wanted, name=name: self._set(name, wanted))  # type: ignore[misc]
            for name, output in OUTPUTS.items()
        }
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        for index, name in enumerate(name for name in OUTPUTS if name != "Uncertainty"):
            self.buttons[name].setStyleSheet("padding: 2px;")
            grid.addWidget(self.buttons[name], *divmod(index, 3))
        self._shown = {name for name in OUTPUTS if name in session.overlays}
        for name in self._shown:
            self.buttons[name].setChecked(True)
        session.live.cells_changed.connect(self._refresh)
        session.live.measured.connect(self._attach_table)
        session.overlays.changed.connect(self._notice_deletion)

    def _set(self, name: str, wanted: bool) -> None:
        if not wanted:
            self._session.overlays.remove(name)
        elif self._session.live.result is None and OUTPUTS[name].of_result:
            self._session.status.say(f"“{name}” will appear once two classes are painted.")
        self._refresh()

    def _refresh(self) -> None:
        result, cells = self._session.live.result, self._session.live.cells
        wanted = {name: OUTPUTS[name] for name, chosen in self.buttons.items() if chosen.isChecked()}
        if not wanted or cells is None:
            self._maker.cancel()
            return

        def data_of(output: _Output) -> np.ndarray | None:
            if output.of_cells is not None:
                return output.of_cells(cells)
            return None if result is None or output.of_result is None else output.of_result(result)

        self._maker.submit(lambda: {name: data_of(output) for name, output in wanted.items()}, self._show)

    def _show(self, made: dict[str, np.ndarray | None]) -> None:
        overlays = self._session.overlays
        for name, data in made.items():
            output = OUTPUTS[name]
            if data is None:
                overlays.blank(name)
            elif not self.buttons[name].isChecked():
                continue
            elif output.picture_style is None:
                overlays.show_labels(name, name, data, output.colors, opacity=0.5)
            else:
                overlays.show_image(name, name, data, **output.picture_style)
            if name in overlays:
                self._shown.add(name)
        self._attach_table()

    def _attach_table(self) -> None:
        layer, table = self._session.overlays.get("Cells"), self._session.live.table
        if layer is not None:
            layer.metadata[CELLS_KEY] = self._session.live.cells
            layer.features = None if table is None else table.rename(columns={"cell": "index"})

    def _notice_deletion(self) -> None:
        for name in [name for name in self._shown if name not in self._session.overlays]:
            self._shown.remove(name)
            self.buttons[name].setChecked(False)
