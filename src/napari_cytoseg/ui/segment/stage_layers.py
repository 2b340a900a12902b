"""Each stage's output, one click from being a layer."""

from collections.abc import Iterator

import cv2
import numpy as np
from napari.utils.colormaps import Colormap

from napari_cytoseg.core.classes import BACKGROUND, CLASS_COLORS
from napari_cytoseg.segmentation.result import Result
from napari_cytoseg.ui.layers.live import LiveSegmentation
from napari_cytoseg.ui.layers.outline_layer import CELLS_KEY
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import OnClose
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.widgets.layer_buttons import LayerButtons, LayerPixels, Output, picture


def _class_mixture(result: Result) -> np.ndarray:
    colors = np.array(list(CLASS_COLORS.values()), np.float32)
    return cv2.convertScaleAbs(cv2.transform(np.ascontiguousarray(result.probabilities), colors.T))


def _brightened(values: np.ndarray, top: float) -> np.ndarray:
    return cv2.convertScaleAbs(np.ascontiguousarray(values, np.float32), alpha=255 / (top or 1))


_CELL_CLASSES = {value: color for value, color in CLASS_COLORS.items() if value != BACKGROUND}
_DOUBT = Colormap([(1, 0.3, 0, 0), (1, 0.3, 0, 0.1), (1, 0.3, 0, 0.9)], controls=[0, 0.4, 1], name="doubt")

UNCERTAINTY = "Uncertainty"
_OF_THE_RESULT = {
    "Simplified": picture("The image after smoothing.", lambda r: r.simplified),
    "Gradient": picture(
        "The strength of edges, which the watershed stops at.",
        lambda r: _brightened(r.gradient, float(np.quantile(r.gradient[::4, ::4], 0.99))),
    ),
    "Probabilities": picture("The brushes' colours, mixed by how likely each class is.", _class_mixture, 0.7),
    "Classified": Output("Each pixel's likeliest class.", lambda r: r.classified, _CELL_CLASSES),
    "Markers": Output("The pixels that the watershed starts from.", lambda r: r.markers, CLASS_COLORS),
    "Watershed": Output("The regions that the markers grew into.", lambda r: r.watershed),
    "Removed": Output(
        "What clean-up took out, such as cytoplasm with no nucleus.",
        lambda r: r.removed,
        dict.fromkeys(CLASS_COLORS, (255, 64, 0)),
    ),
    "Excluded": Output(
        "What is not specimen, such as a pen mark. Paint a cell there to take it back.",
        lambda r: r.excluded.view(np.uint8),
        {1: (255, 200, 0)},
    ),
    UNCERTAINTY: picture(
        "Orange where the model is unsure, and a stroke would help.",
        lambda r: _brightened(r.uncertainty, 0.5),
        colormap=_DOUBT,
    ),
}
_OF_THE_CELLS = {
    "Nuclei": Output("Each nucleus in a colour of its own.", lambda cells: cells.nuclei),
    "Cells": Output("Each cell in a colour of its own, with its measurements.", lambda cells: cells.cells),
}
OUTPUTS = _OF_THE_RESULT | _OF_THE_CELLS


class StageLayers(LayerButtons):
    """The button for uncertainty is left for the dock to place."""

    def __init__(self, status: Status, overlays: Overlays, live: LiveSegmentation) -> None:
        super().__init__(overlays, OUTPUTS, apart=[UNCERTAINTY])
        self._status, self._live = status, live
        self._maker = Runner(status, self, quiet=True)
        self._sources: dict[str, object] = {}
        """What each layer was last drawn from."""
        self.changed.connect(self._pressed)
        live.cells_changed.connect(self._refresh)
        live.measured.connect(self._attach_table)
        OnClose(self, self.remove_layers)  # A closed dock no longer keeps them true.

    def _pressed(self, name: str) -> None:
        self._sources.pop(name, None)
        if name in self.wanted and name in _OF_THE_RESULT and self._live.result is None:
            self._status.say(f"“{name}” will appear once two classes are painted.")
        self._refresh()

    def _refresh(self) -> None:
        live = self._live
        sources = {name: live.cells if name in _OF_THE_CELLS else live.result for name in self.wanted}
        stale = {name: s for name, s in sources.items() if s is not self._sources.get(name, sources)}
        if live.cells is None:
            self._sources.clear()
        if not stale or live.cells is None:
            self._maker.cancel()
            return

        def draw() -> dict[str, LayerPixels | None]:
            return {name: None if s is None else OUTPUTS[name].draw(s) for name, s in stale.items()}

        def show(drawn: dict[str, LayerPixels | None]) -> Iterator[None]:
            for name, _ in zip(drawn, self.show_drawn(drawn), strict=True):
                self._sources[name] = stale[name]
                yield
            self._attach_table()

        self._maker.submit(draw, show)

    def _attach_table(self) -> None:
        layer, table = self._overlays.get("Cells"), self._live.table
        if layer is not None:
            layer.metadata[CELLS_KEY] = self._live.cells
            layer.features = None if table is None else table.rename(columns={"cell": "index"})
