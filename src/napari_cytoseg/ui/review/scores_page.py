"""The scores of the image in view."""

import html
import math
from functools import partial

from napari_cytoseg.project.comparing import MODEL, NOTHING, Reading
from napari_cytoseg.review.provenance import ScoreProvenance
from napari_cytoseg.review.reports.assessment import summary_tables
from napari_cytoseg.review.scoring.names import SCORE_LABELS, written, written_change
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.project.imports import Imports
from napari_cytoseg.ui.review.markup import BAD, GOOD, WARY, colored, figure_label, rich_label, tables_html
from napari_cytoseg.ui.review.page import Page
from napari_cytoseg.ui.review.score_layers import ScoreLayers
from napari_cytoseg.ui.review.scorer import Scored, Scorer
from napari_cytoseg.ui.state.signals import OnClose, follow
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import NO_IMAGE, Workspace
from napari_cytoseg.ui.widgets.basics import (
    Column,
    Fold,
    Picker,
    heading,
    labelled,
    menu_button,
    row,
    toggle,
    tooltip,
)

# The first three that are known make the headline. The sign is that of a change for the better.
_HEADLINES = {
    "wrong_cells": (
        -1,
        "True cells that were missed, and found ones that are false. A cell that shares under half of the "
        "area that it and its true outline cover is both.",
    ),
    "cells": (0, "How many cells were found."),
    "error": (
        -1,
        "1 minus the mean of nucleus Dice and cytoplasm Dice, or F1 where the truth has only nuclei.",
    ),
    "confidence": (1, "How well the model expects its outlines to fit. It can be sure and wrong."),
    "liu": (-1, "How uneven in colour the regions are. Lower is better, but only on the same image."),
    "borsotti": (-1, "Liu's score, with a penalty for many small regions. Lower is better."),
}
_SHORT = {"cells": "Cells found", "error": "Area error"}
_MISTAKES = "<b>{missed:,} missed, {false:,} false.</b> {split:,} split, {merged:,} merged."


def provenance_html(provenance: ScoreProvenance) -> str:
    color = WARY if provenance.flatters else GOOD if provenance == ScoreProvenance.HELD_OUT else "#8c8c8c"
    return f"{colored('●', color)} <b>{provenance.capitalize()}.</b> {html.escape(provenance.explanation)}"


class ScoresPage(Page):
    hint = "The scores follow each stroke and slider. Pin a result to see what a change does."

    def __init__(self, workspace: Workspace, overlays: Overlays, status: Status, scorer: Scorer) -> None:
        super().__init__(status)
        self.workspace, self._scorer = workspace, scorer
        self.found = Picker("What to score: the model's cells, an annotation, or any Labels layer.")
        self.truth = Picker("What to take as the truth: an annotation, or any Labels layer.")
        for side, picker in enumerate((self.found, self.truth)):
            picker.picked.connect(partial(scorer.want, side))
        self.imports = Imports(workspace, self, lambda: scorer.scored is not None and scorer.pair[0] == MODEL)
        importing = menu_button("Import", "Take in truth, or another tool's results.", self.imports.menu())
        self.pin = toggle(
            "Pin this result", "Keep this result, to see how later ones differ from it.", scorer.pin
        )
        self.on_canvas = toggle(
            "Show on image", "Show the headline figures on the canvas.", lambda _: self._show()
        )
        self.on_canvas.setChecked(True)
        self.figures = [figure_label() for _ in range(3)]
        self._figure_row = row(*self.figures)
        self.mistakes, self.provenance = rich_label(), rich_label()
        self._line_is_allowed = {True: True, False: True}
        """By whether there is truth."""
        self.tables = rich_label()
        self.fold = Fold("All scores, with the paper's", self.tables)
        self.layers = ScoreLayers(overlays, status, scorer)
        self.add_at_top(
            Column(labelled("Score", self.found, 56), labelled("against", self.truth, 56)),
            self._figure_row,
            self.mistakes,
            self.provenance,
            row(self.pin, self.on_canvas, importing),
            heading("Show as a layer"),
            self.layers,
            self.layers.legend,
            self.fold,
        )
        self._canvas_text = overlays.viewer.canvas.overlays.text
        OnClose(self, partial(setattr, self._canvas_text, "visible", False))
        follow(self._offer, scorer.offered)
        follow(self._show, scorer.changed)

    def allow_line(self, *, with_truth: bool, without: bool) -> None:
        """Whether the headline figures may be on the canvas."""
        if (allowed := {True: with_truth, False: without}) != self._line_is_allowed:
            self._line_is_allowed = allowed
            self._show()

    def _title(self, reading: Reading) -> str:
        view = self.workspace.view
        title = (
            view.entry.work.title_of(reading.name) if view and reading.kind == "annotation" else reading.name
        )
        return str(reading) if title == reading.name else title

    def _offer(self) -> None:
        readings, (found, truth) = self._scorer.readings, self._scorer.pair
        self.found.offer({reading: self._title(reading) for reading in readings}, found)
        self.truth.offer({reading: self._title(reading) for reading in (NOTHING, *readings)}, truth)

    def _show(self) -> None:
        scored = self._scorer.scored
        self._figure_row.setVisible(scored is not None)
        self.pin.setEnabled(scored is not None)
        self.pin.setChecked(scored is not None and scored.pin is not None)
        self.pin.setText("Unpin" if self.pin.isChecked() else "Pin this result")
        is_allowed = scored is not None and self._line_is_allowed[scored.comparison.truth is not None]
        self._canvas_text.visible = is_allowed and self.on_canvas.isChecked()
        self.fold.setVisible(scored is not None)
        mistakes = scored.assessment.mistakes if scored else {}
        self.mistakes.setVisible(bool(mistakes))
        self.mistakes.setText(_MISTAKES.format(**mistakes) if mistakes else "")
        if scored is None:
            advice = (
                "No cells to score yet. Paint strokes in “Segment cells”, import results, or choose a layer."
            )
            self.provenance.setText(NO_IMAGE if self.workspace.entry is None else advice)
            self.tables.clear()
            return
        lines = self._show_figures(scored)
        comparison, notes = scored.comparison, []
        if (against_truth := scored.assessment.against_truth) is None:
            notes.append("With no truth, these are only hints. Import some, or approve corrected cells.")
        else:
            notes.append(provenance_html(comparison.provenance))
            lines.append(comparison.provenance.capitalize())
            if against_truth.absent:
                notes.append(f"The truth has no {' and no '.join(against_truth.absent)}.")
        if comparison.entry.is_windowed:
            notes.append("Only the part in view is scored.")
        self.provenance.setText(" ".join(notes))
        self._canvas_text.update({"text": " · ".join(lines), "font_size": 7, "position": "top_left"})
        self.tables.setText(tables_html(summary_tables("Overall", [scored.assessment])))

    def _show_figures(self, scored: Scored) -> list[str]:
        """Returns a line of plain text for each."""
        scores, before = scored.assessment.scores, scored.pinned.scores if scored.pinned else {}
        names = [name for name in _HEADLINES if not math.isnan(scores.get(name, math.nan))]
        lines = []
        for figure, name in zip(self.figures, names, strict=False):
            (better, tip), label = _HEADLINES[name], _SHORT.get(name, SCORE_LABELS[name])
            value, change = written(name, scores[name]), scores[name] - before.get(name, math.nan)
            shift = written_change(name, change)
            color = GOOD if change * better > 0 else BAD if change * better < 0 else "#8c8c8c"
            parts = [
                f'<b style="font-size: 18px">{value}</b>',
                f'<span style="font-size: 11px">{html.escape(label)}</span>',
                shift and colored(shift, color),
            ]
            figure.setText(f"<center>{'<br>'.join(filter(None, parts))}</center>")
            figure.setToolTip(tooltip(tip))
            lines.append(f"{label} {value}" + (shift and f" ({shift})"))
        return lines
