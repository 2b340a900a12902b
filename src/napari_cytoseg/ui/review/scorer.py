"""The scores of the image in view, kept up with each stroke, slider and correction."""

from dataclasses import dataclass
from operator import is_
from typing import Any

from napari.components import LayerList
from napari.layers import Labels
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.project.comparing import (
    LABEL_KINDS,
    NOTHING,
    Comparison,
    Reading,
    Side,
    choose_pair,
    readings_of,
)
from napari_cytoseg.project.reviewing import Reviewed, ReviewedCells
from napari_cytoseg.review.reports.assessment import Assessment, assess
from napari_cytoseg.ui.layers.live import LiveSegmentation
from napari_cytoseg.ui.layers.overlays import is_overlay
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import OnClose, debounced, listen
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Scored:
    comparison: Comparison
    assessment: Assessment
    cells: ReviewedCells
    pin: Comparison | None
    """The pinned result, if it is of these pixels."""
    pinned: Assessment | None
    """Its scores against the present truth."""


class Scorer(QObject):
    changed = Signal()
    """`scored`, which is None while there is nothing to score."""
    offered = Signal()
    """`readings` and `pair`."""

    def __init__(
        self, parent: QObject, workspace: Workspace, status: Status, live: LiveSegmentation, layers: LayerList
    ) -> None:
        super().__init__(parent)
        self._workspace, self._status = workspace, status
        self._live, self._layer_list = live, layers
        self.scored: Scored | None = None
        self.readings: list[Reading] = []
        self.pair = NOTHING, NOTHING
        self.wanted: list[Reading | None] = [None, None]
        self._pin: Comparison | None = None
        self._pinned: dict[object, Assessment] = {}
        self._asked: tuple[object, list[Any]] = None, []
        self._edits = 0
        self._complaint = ""
        self._runner = Runner(status, self, quiet=True)
        self._soon = debounced(self, self._update)
        workspace.view_changed.connect(self._start_over)
        live.cells_changed.connect(self._update_soon)
        workspace.entry_changed.connect(self._update_soon)
        listen(self, layers.events.inserted, self._watch_layers)
        listen(self, layers.events.removed, self._update_soon)
        OnClose(self, self._let_go)
        self._watch_layers()

    def want(self, side: int, reading: Reading) -> None:
        """Choose the result (0) or its truth (1). Choosing the other side's reading swaps the two."""
        if reading == self.pair[1 - side] != NOTHING:
            self.wanted[1 - side] = None if self.pair[side] == NOTHING else self.pair[side]
        self.wanted[side] = reading
        self._update()

    def pin(self, wanted: bool) -> None:
        self._pin = self.scored.comparison if wanted and self.scored else None
        self._update()

    def _layers(self) -> dict[Reading, Labels]:
        own = (x for x in self._layer_list if isinstance(x, Labels) and x.ndim == 2 and not is_overlay(x))
        return {Reading(kind, layer.name): layer for layer in own for kind in LABEL_KINDS}

    def _watch_layers(self, _: object = None) -> None:
        for layer in self._layers().values():
            layer.events.name.connect(self._update_soon)
            for event in (layer.events.paint, layer.events.set_data):  # Undo fires only the second.
                event.connect(self._notice_edit)
        self._update_soon()

    def _let_go(self) -> None:
        """napari's events would go on calling this after Qt has deleted it."""
        self.blockSignals(True)
        for layer in self._layers().values():
            for event in (layer.events.name, layer.events.paint, layer.events.set_data):
                event.disconnect(self)

    def _notice_edit(self, _: object) -> None:
        self._edits += 1
        self._update_soon()

    def _update_soon(self, _: object = None) -> None:
        self._soon()

    def _start_over(self) -> None:
        self._runner.cancel()
        self._asked = None, []
        self._take(None)
        self._update_soon()

    def _update(self) -> None:
        workspace, view = self._workspace, self._workspace.view
        learned, result, proposal = self._live.learned, self._live.result, self._live.proposal
        if view is None or (learned is None and self._live.is_segmenting):
            return
        work, layers, pin = view.entry.work, self._layers(), self._pin
        self.readings = [*readings_of(work), *layers]
        self.pair = pair = choose_pair(work, proposal is not None, self.wanted, list(layers))
        self.offered.emit()
        if pin is not None and (pin.entry, pin.window) != (view.entry, view.window):
            pin = None
        data = {
            r: layer.data[0] if layer.multiscale else layer.data for r in pair if (layer := layers.get(r))
        }
        values = pair, view.entry.record.pixel_size, self._edits if data else 0
        objects = [view, proposal, pin, *(work.annotations.get(reading.name) for reading in pair)]
        if values == self._asked[0] and all(map(is_, objects, self._asked[1])):
            return
        self._asked = values, objects

        def side_of(reading: Reading) -> Side | None:
            if reading in data:
                return Side.of_labels(reading, data[reading], view.entry.shape, view.window)
            return Side.of_work(reading, work, proposal, view.window)

        def score() -> Scored | None:
            found, truth = map(side_of, pair)
            if found is None:
                return None
            comparison = Comparison.of(view.entry, view.window, view.pixels, (found, truth), learned, result)
            assessment = assess(*comparison.segmentations, view.pixels, comparison.result)
            cells = ReviewedCells([Reviewed(comparison, assessment)], workspace.cache)
            return Scored(
                comparison, assessment, cells, pin, self._rescored(pin, comparison) if pin else None
            )

        self._runner.submit(score, self._take, failed=self._fail)

    def _rescored(self, pin: Comparison, present: Comparison) -> Assessment:
        truth = present.segmentations[1]
        arrays: Any = () if truth is None else (truth.classes, truth.nuclei, truth.cells)
        if (key := (pin, *map(fingerprint, arrays))) not in self._pinned:
            self._pinned = {key: assess(pin.found.cells, truth, pin.pixels, pin.result)}
        return self._pinned[key]

    def _fail(self, problem: str) -> None:
        self._take(None)
        self._complaint = problem
        self._status.fail(problem)

    def _take(self, scored: Scored | None) -> None:
        if self._status.text == self._complaint:
            self._status.say("")
        self.scored = scored
        self.changed.emit()
