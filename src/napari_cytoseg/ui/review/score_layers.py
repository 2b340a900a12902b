"""Scores as layers, each with its legend."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from qtpy.QtWidgets import QGridLayout, QSizePolicy, QWidget

from napari_cytoseg.classes import CYTOPLASM, NUCLEUS
from napari_cytoseg.evaluation.error_map import ERROR_COLORS, ERROR_NAMES, error_map
from napari_cytoseg.evaluation.homogeneity import homogeneity
from napari_cytoseg.formats.overlay import draw_overlay
from napari_cytoseg.report.pictures import TRUTH_COLOR
from napari_cytoseg.ui.overlays import Colors
from napari_cytoseg.ui.review.page import OnClose, Page, legend, rich_label, swatches
from napari_cytoseg.ui.review.scorer import Scored, Scorer
from napari_cytoseg.ui.session import Session
from napari_cytoseg.ui.status import Status
from napari_cytoseg.ui.widgets import toggle

# From bad to good, apart for colour-blind readers too.
_GRADES = {1: (215, 25, 28), 2: (253, 140, 60), 3: (255, 235, 130), 4: (140, 205, 235), 5: (30, 110, 200)}
_BETTER, _WORSE, _OTHER = 1, 2, 3
_CHANGES = {_BETTER: (0, 150, 255), _WORSE: (255, 60, 0), _OTHER: (255, 220, 0)}


def _mistakes(scored: Scored) -> np.ndarray | None:
    found, truth = scored.comparison.segmentations
    return None if truth is None else error_map(found.classes, truth.classes)


def _truth(scored: Scored) -> np.ndarray | None:
    if (truth := scored.comparison.segmentations[1]) is None:
        return None
    blank = np.zeros_like(scored.comparison.pixels)
    return (draw_overlay(blank, truth.objects(CYTOPLASM), truth.objects(NUCLEUS))[..., 1] > 0).view(np.uint8)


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
    found = homogeneity(scored.comparison.pixels, scored.comparison.found.segmentation.classes)
    return (5 - np.digitize(found.shares, (1e-4, 1e-3, 1e-2, 1e-1))).astype(np.uint8)[found.regions]


def _changes(scored: Scored) -> np.ndarray | None:
    if scored.pin is None:
        return None
    (now, truth), before = scored.comparison.segmentations, scored.pin.found.segmentation.classes
    changes = (now.classes != before) * np.uint8(_OTHER)
    if truth is not None:
        was, is_now = (error_map(classes, truth.classes) > 0 for classes in (before, now.classes))
        changes[was & ~is_now], changes[is_now & ~was] = _BETTER, _WORSE
    return changes


@dataclass(frozen=True)
class _Output:
    tip: str
    make: Callable[[Scored], np.ndarray | None]
    colors: Colors
    legend: str
    needs: str = ""
    opacity: float = 0.6


def _scale(name: str, bad: str, good: str) -> str:
    return f"{name}: {bad} {swatches(_GRADES.values())} {good}"


OUTPUTS = {
    "Mistakes": _Output(
        "Where nucleus or cytoplasm was missed, or found falsely.",
        _mistakes,
        ERROR_COLORS,
        legend({ERROR_NAMES[kind]: color for kind, color in ERROR_COLORS.items()}),
        "truth",
    ),
    "Truth": _Output(
        "The true outlines.", _truth, {1: TRUTH_COLOR}, legend({"Truth": TRUTH_COLOR}), "truth", 1
    ),
    "Changes": _Output(
        "What differs from the pinned result.",
        _changes,
        _CHANGES,
        legend(dict(zip(("Better", "Worse", "Changed"), _CHANGES.values(), strict=True))),
        "a pinned result",
        0.8,
    ),
    "Cell IoU": _Output(
        "Each cell by how well it overlaps its true outline.",
        partial(_graded_cells, "iou", (0.5, 0.7, 0.8, 0.9)),
        _GRADES,
        _scale("IoU", "under 0.5", "over 0.9"),
        "truth",
    ),
    "Confidence": _Output(
        "Each cell by how sure the model is of its pixels.",
        partial(_graded_cells, "confidence", (0.6, 0.7, 0.8, 0.9)),
        _GRADES,
        _scale("Confidence", "under 60%", "over 90%"),
        "the model's own cells",
    ),
    "Liu's share": _Output(
        "Each region by its share of Liu's score. Large regions of uneven colour have the most.",
        _liu_shares,
        _GRADES,
        _scale("Liu's share", "over 10%", "under 0.01%"),
        opacity=0.45,
    ),
}


class ScoreLayers(Page):
    def __init__(self, session: Session, status: Status, scorer: Scorer) -> None:
        super().__init__(session, status)
        self._scorer = scorer
        self._maker = self.new_runner(quiet=True)
        self._shown: set[str] = set()
        self._with_fills = True
        self.buttons = {
            name: toggle(name, out.tip, partial(self._set, name)) for name, out in OUTPUTS.items()
        }
        self.legend = rich_label()
        buttons = QWidget()
        buttons.setStyleSheet("QPushButton { padding: 2px; }")
        grid = QGridLayout(buttons)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        for index, (name, made) in enumerate(self.buttons.items()):
            made.setChecked(name in ("Mistakes", "Truth") or name in session.overlays)
            grid.addWidget(made, *divmod(index, 3))
        self.add(buttons, self.legend, stretched=self.legend)
        self.legend.hide()
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        scorer.changed.connect(self._refresh)
        session.overlays.changed.connect(self._notice_deletion)
        for name in OUTPUTS:  # A closed dock no longer keeps them true.
            OnClose(self, partial(session.overlays.remove, name))

    def show_fills(self, wanted: bool) -> None:
        """They would hide the very cells that the user is asked to judge."""
        self._with_fills = wanted
        self._refresh()

    def _set(self, name: str, wanted: bool) -> None:
        if not wanted:
            self.session.overlays.remove(name)
        self._refresh(asked=name if wanted else "")

    def _refresh(self, asked: str = "") -> None:
        scored, wanted = (
            self._scorer.scored,
            [name for name, made in self.buttons.items() if made.isChecked()],
        )
        if scored is None:
            self._maker.cancel()
            self._show(asked, dict.fromkeys(wanted))
        else:
            made = [name for name in wanted if self._with_fills or name == "Truth"]
            self._maker.submit(
                lambda: {name: OUTPUTS[name].make(scored) if name in made else None for name in wanted},
                partial(self._show, asked),
            )

    def _show(self, asked: str, made: dict[str, np.ndarray | None]) -> None:
        legends = []
        for name, data in made.items():
            output = OUTPUTS[name]
            if data is None:
                self.session.overlays.blank(name)
                if name == asked:
                    self.status.say(f"“{name}” needs {output.needs or 'cells'}, and will appear then.")
            else:
                self.session.overlays.show_labels(name, name, data, output.colors, opacity=output.opacity)
                self._shown.add(name)
                legends.append(output.legend)
        self.legend.setText("<br>".join(legends))
        self.legend.setVisible(bool(legends))

    def _notice_deletion(self) -> None:
        if deleted := {name for name in self._shown if name not in self.session.overlays}:
            self._shown -= deleted
            for name in deleted:
                self.buttons[name].setChecked(False)
            self._refresh()
