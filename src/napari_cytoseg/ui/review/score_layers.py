"""Scores as layers, each with its legend."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from napari_cytoseg.cells.drawing import draw_overlay
from napari_cytoseg.review.reports.pictures import TRUTH_DASHES, dashed
from napari_cytoseg.review.scoring.cells import BOX
from napari_cytoseg.review.scoring.error_map import (
    ERROR_COLORS,
    ERROR_NAMES,
    FALSE_NUCLEUS,
    MISSED_NUCLEUS,
    error_map,
)
from napari_cytoseg.review.scoring.homogeneity import homogeneity
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.review.markup import legend, rich_label, swatches
from napari_cytoseg.ui.review.scorer import Scored, Scorer
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import OnClose
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.widgets.layer_buttons import LayerButtons, LayerPixels, Output

# From bad to good, apart for colour-blind readers too.
_GRADES = {1: (215, 25, 28), 2: (253, 140, 60), 3: (255, 235, 130), 4: (140, 205, 235), 5: (30, 110, 200)}
_BETTER, _WORSE, _OTHER = 1, 2, 3
_CHANGES = {_BETTER: (0, 150, 255), _WORSE: (255, 60, 0), _OTHER: (255, 220, 0)}


def _mistakes(scored: Scored) -> np.ndarray | None:
    found, truth = scored.comparison.segmentations
    if truth is None:
        return None
    mistakes, table = error_map(found.classes, truth.classes), scored.assessment.cells
    thickness = max(2, max(mistakes.shape) // 300)
    # A few wrong pixels cannot be seen among a hundred cells.
    for problem, top, bottom, left, right in table.loc[table["problem"] != "", ["problem", *BOX]].to_numpy():
        centre, radius = ((left + right) // 2, (top + bottom) // 2), max(bottom - top, right - left) // 2
        value = MISSED_NUCLEUS if problem == "missed" else FALSE_NUCLEUS
        cv2.circle(mistakes, centre, radius + 4 * thickness, value, thickness)
    return mistakes


def _truth(scored: Scored) -> np.ndarray | None:
    if (truth := scored.comparison.segmentations[1]) is None:
        return None
    blank = np.zeros_like(scored.comparison.pixels)
    return dashed(draw_overlay(blank, truth)[..., 1] > 0)


def _graded_cells(column: str, limits: tuple[float, ...], scored: Scored) -> np.ndarray | None:
    table = scored.assessment.cells
    if column not in table:
        return None
    table = table[(table["cell"] > 0) & table[column].notna()].sort_values("cell")
    cells = scored.comparison.cells.cells
    graded, inside = np.zeros(cells.shape, np.uint8), np.isin(cells, table["cell"])
    graded[inside] = 1 + np.digitize(table[column], limits)[np.searchsorted(table["cell"], cells[inside])]
    return graded


def _liu_shares(scored: Scored) -> np.ndarray:
    found = homogeneity(scored.comparison.pixels, scored.comparison.found.cells.classes)
    return (5 - np.digitize(found.shares, (1e-4, 1e-3, 1e-2, 1e-1))).astype(np.uint8)[found.regions]


def _changes(scored: Scored) -> np.ndarray | None:
    if scored.pin is None:
        return None
    (now, truth), before = scored.comparison.segmentations, scored.pin.found.cells.classes
    changes = (now.classes != before) * np.uint8(_OTHER)
    if truth is not None:
        was, is_now = (error_map(classes, truth.classes) > 0 for classes in (before, now.classes))
        changes[was & ~is_now], changes[is_now & ~was] = _BETTER, _WORSE
    return changes


@dataclass(frozen=True, kw_only=True)
class _Output(Output):
    legend: str
    needs: str = "cells"


def _scale(name: str, bad: str, good: str) -> str:
    return f"{name}: {bad} {swatches(_GRADES.values())} {good}"


OUTPUTS = {
    "Mistakes": _Output(
        "Where nucleus or cytoplasm was missed, or found falsely. Each wrong cell has a ring.",
        _mistakes,
        ERROR_COLORS,
        0.75,
        legend=legend({ERROR_NAMES[kind]: color for kind, color in ERROR_COLORS.items()})
        + "<br>Rings: blue if missed, red if otherwise wrong",
        needs="truth",
    ),
    "Truth": _Output(
        "The true outlines.",
        _truth,
        TRUTH_DASHES,
        1,
        legend=f"{swatches(TRUTH_DASHES.values())}&nbsp;Truth, dashed",
        needs="truth",
    ),
    "Changes": _Output(
        "What differs from the pinned result.",
        _changes,
        _CHANGES,
        0.8,
        legend=legend(dict(zip(("Better", "Worse", "Changed"), _CHANGES.values(), strict=True))),
        needs="a pinned result",
    ),
    "Cell IoU": _Output(
        "Each cell by how well it overlaps its true outline.",
        partial(_graded_cells, "iou", (0.5, 0.7, 0.8, 0.9)),
        _GRADES,
        0.6,
        legend=_scale("IoU", "under 0.5", "over 0.9"),
        needs="truth",
    ),
    "Confidence": _Output(
        "Each cell by how sure the model is of its outline.",
        partial(_graded_cells, "confidence", (0.6, 0.7, 0.8, 0.9)),
        _GRADES,
        0.6,
        legend=_scale("Confidence", "under 60%", "over 90%"),
        needs="the model's own cells",
    ),
    "Liu's share": _Output(
        "Each region by its share of Liu's score. Large regions of uneven colour have the most.",
        _liu_shares,
        _GRADES,
        0.45,
        legend=_scale("Liu's share", "over 10%", "under 0.01%"),
    ),
}


class ScoreLayers(LayerButtons):
    """`legend` is left for the page to place."""

    def __init__(self, overlays: Overlays, status: Status, scorer: Scorer) -> None:
        super().__init__(overlays, OUTPUTS)
        self._status, self._scorer = status, scorer
        self._maker = Runner(status, self, quiet=True)
        self._allowed = set(OUTPUTS)
        for name in ("Mistakes", "Truth"):
            self.buttons[name].setChecked(True)
        self.legend = rich_label()
        self.legend.hide()
        self.changed.connect(self._refresh)
        scorer.changed.connect(self._refresh)
        OnClose(self, self.remove_layers)  # A closed dock no longer keeps them true.

    def allow(self, names: Collection[str]) -> None:
        """The other layers go blank, whatever their buttons say."""
        if set(names) != self._allowed:
            self._allowed = set(names)
            self._refresh()

    def _refresh(self, pressed: str = "") -> None:
        scored, wanted = self._scorer.scored, self.wanted
        names = [name for name in wanted if scored is not None and name in self._allowed]
        self._maker.submit(
            lambda: {name: OUTPUTS[name].draw(scored) if name in names else None for name in wanted},
            partial(self._show, pressed),
        )

    def _show(self, pressed: str, drawn: dict[str, LayerPixels | None]) -> Iterator[None]:
        if pressed in drawn and drawn[pressed] is None:
            self._status.say(f"“{pressed}” needs {OUTPUTS[pressed].needs}, and will appear then.")
        legends = [OUTPUTS[name].legend for name, one in drawn.items() if one is not None]
        self.legend.setText("<br>".join(legends))
        self.legend.setVisible(bool(legends))
        yield from self.show_drawn(drawn)
