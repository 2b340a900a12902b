"""A button for each type, with its count beside it."""

import math
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QPushButton, QSizePolicy, QWidget

from napari_cytoseg.batch.slide_counts import SlideCounts
from napari_cytoseg.cell_types.counts import ALL_TYPES, StainScoring, describe_left_out, overall
from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.typed_cells import OUTSIDE, TypedCells
from napari_cytoseg.ui.cell_types.state import TypeState
from napari_cytoseg.ui.layers.tools import Tools
from napari_cytoseg.ui.review.markup import ACCENT
from napari_cytoseg.ui.slide.state import WHOLE_SLIDE, SlideState
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Column, Picker, row, swatch, text_label, toggle, tooltip

THIS_IMAGE, THIS_CASE, ALL_IMAGES = "This image", "This case", "All images"
_HEADERS = {
    "Given": "How many examples of this type teach, in all images.",
    "Cells": "How many cells have this type, given or predicted.",
    "%": "Their share of the cells that count.",
    "95% CI": "Where the true share lies with 95% confidence, if the types are right.",
}


class Counts(NamedTuple):
    """Of the images and the region that are chosen."""

    cells: TypedCells
    table: "pd.DataFrame"
    """Of the cells that count."""
    rows: "pd.DataFrame"
    """Of the summary, by type."""
    outside: int
    stain: StainScoring | None


def type_button(place: int, name: str, color: tuple[int, int, int], made: QPushButton) -> QPushButton:
    """Dress a button with a type's key, colour and name."""
    made.setText(f"{place + 1 if place < 9 else ' '} {name}".replace("&", "&&"))
    made.setIcon(swatch(color))
    made.setStyleSheet(
        "QPushButton { text-align: left; padding: 3px 4px; }"
        f"QPushButton:checked {{ background: {ACCENT}; color: white; }}"
    )
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return made


def entries_in_scope(cells: TypedCells, scope: str, shown: Entry | None) -> list[Entry]:
    entries = [part.entry for part in cells.parts]
    if scope == THIS_CASE and shown is not None and shown.record.case:
        return [entry for entry in entries if entry.record.case == shown.record.case]
    return [entry for entry in entries if scope == ALL_IMAGES or entry is shown]


def _figure(text: str = "") -> QLabel:
    label = QLabel(text)
    label.setIndent(0)
    label.setStyleSheet("padding: 0; margin: 0;")
    label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    return label


class CountTable(Column):
    counted = Signal()
    """`counts`."""

    def __init__(
        self, workspace: Workspace, status: Status, state: TypeState, tools: Tools, slides: SlideState
    ) -> None:
        super().__init__()
        self._slides, self._of_slide = slides, (False, slides.counts)
        self._workspace, self._state, self._tools = workspace, state, tools
        self._counter = Runner(status, self, quiet=True)
        self.wanted_scope = ALL_IMAGES
        self.counts: Counts | None = None
        self.scope, self.region = Picker("Whose cells to count."), Picker("Where to count them.")
        self.buttons: dict[str, QPushButton] = {}
        self.figures: dict[str, list[QLabel]] = {}
        self.total = text_label()
        self._table = QWidget()
        self.add(row("Count", self.scope, self.region), self._table, self.total)
        self.scope.picked.connect(self._choose_scope)
        self.region.picked.connect(self._count)
        follow(self._list_types, workspace.project_changed)
        follow(self._count, state.changed)
        slides.changed.connect(self._follow_slide)
        tools.changed.connect(self._show_tool)

    def _list_types(self) -> None:
        names = type_list(self._workspace.project.types)
        if names == tuple(self.buttons):
            return
        old, self._table = self._table, QWidget()
        self.lines.replaceWidget(old, self._table)
        old.hide()
        old.deleteLater()
        grid = QGridLayout(self._table)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(2)
        grid.setHorizontalSpacing(7)
        grid.setColumnStretch(0, 1)
        for column, (title, tip) in enumerate(_HEADERS.items(), 1):
            grid.addWidget(header := _figure(title), 0, column)
            header.setToolTip(tooltip(tip))
        self.buttons, self.figures = {}, {name: [_figure() for _ in _HEADERS] for name in names}
        for place, (name, color) in enumerate(type_colors(names).items()):
            tip = f"{name}: press this, then click cells. Or point at a cell and press the number."
            made = toggle("", tip, partial(self._take, name))
            self.buttons[name] = type_button(place, name, color, made)
            for column, widget in enumerate([made, *self.figures[name]]):
                grid.addWidget(widget, place + 1, column)
        self._show_tool()
        self._show(self.counts)

    def _take(self, name: str, wanted: bool) -> None:
        self._tools.type = name
        self._tools.choose("Type" if wanted else None)

    def _show_tool(self) -> None:
        for name, made in self.buttons.items():
            made.setChecked(self._tools.tool == "Type" and self._tools.type == name)

    def _choose_scope(self, scope: str) -> None:
        self.wanted_scope = scope
        self._count()

    @property
    def is_of_whole_slide(self) -> bool:
        return self._slides.follower is not None and self.scope.value == ALL_IMAGES

    def _follow_slide(self) -> None:
        if (latest := (self._slides.follower is not None, self._slides.counts)) != self._of_slide:
            self._of_slide = latest
            self._count()

    def _count(self, _: object = None) -> None:
        state, shown = self._state, self._workspace.entry
        if (cells := state.every or state.shown) is None:
            self._counter.cancel()
            self.region.hide()
            self._show(None)
            return
        scopes = {THIS_IMAGE: "The framed part" if cells.is_part else THIS_IMAGE}
        if len(cells.parts) > 1:
            if shown is not None and shown.record.case:
                scopes[THIS_CASE] = f"Case {shown.record.case}"
            scopes[ALL_IMAGES] = f"All {len(cells.parts):,} images"
        if cells.is_part and self._slides.follower is not None:
            scopes = {THIS_IMAGE: scopes[THIS_IMAGE], ALL_IMAGES: WHOLE_SLIDE}
        self.scope.offer(scopes, self.wanted_scope)
        entries = entries_in_scope(cells, self.scope.value, shown)
        names = [shape.name for entry in entries for shape in entry.record.regions]
        if slide := self._slides.counts if self.is_of_whole_slide else None:
            names = list(slide.measured.regions or ())
        self.region.offer({"": "All regions"} | {name: name for name in names})
        self.region.setVisible(bool(names))
        region = self.region.value

        def count() -> Counts | None:
            if not entries:
                return None
            rows = overall(cells.summary(entries), by_region=bool(region))
            rows = rows[rows["region"] == region].set_index("type")
            own = np.concatenate([cells.rows_in(entry) for entry in entries])
            kept = own[cells.left_out[own] == ""]
            if region and len(rows):
                kept = kept[cells.table["region"].to_numpy()[kept] == region]
            outside = int((cells.left_out[own] == OUTSIDE).sum())
            return (
                Counts(cells, cells.table.iloc[kept], rows, outside, cells.counting.stain)
                if len(rows)
                else None
            )

        def count_slide(slide: SlideCounts) -> Counts:
            rows, kept = overall(slide.summary, by_region=bool(region)), slide.kept
            kept = kept[kept["region"] == region] if region else kept
            return Counts(
                cells, kept, rows[rows["region"] == region].set_index("type"), 0, slide.counting.stain
            )

        if not self.is_of_whole_slide:
            self._counter.submit(count, self._show)
        elif slide is not None:
            self._counter.submit(partial(count_slide, slide), self._show)
        else:
            self._counter.cancel()
            self._show(None)

    def _show(self, counts: Counts | None) -> None:
        self.counts = counts
        cells = counts.cells if counts else self._state.every or self._state.shown
        examples = Counter(cells.learner.examples.types if cells else ())
        for name, labels in self.figures.items():
            texts = [f"{examples[name]:,}" if examples[name] else "", "", "", ""]
            # A type that was never taught cannot be found, so a count of none would mislead.
            if counts and name in counts.rows.index and (examples[name] or counts.rows["cells"][name]):
                own: Any = counts.rows.loc[name]
                texts[1] = f"{own['cells']:,}"
                if math.isfinite(own["share"]):
                    low, high = math.floor(100 * own["share_low"]), math.ceil(100 * own["share_high"])
                    texts[2:] = f"{100 * own['share']:.1f}", f"{low}–{high}"
            for label, text in zip(labels, texts, strict=True):
                label.setText(text)
        waiting = "The slide's counts are not up to date yet." if self.is_of_whole_slide else ""
        self.total.setText(waiting if counts is None else _total(counts))
        self.counted.emit()


def _total(counts: Counts) -> str:
    total: Any = counts.rows.loc[ALL_TYPES]
    text = counted(int(total["cells"]), "cell")
    if math.isfinite(total["cells_per_mm2"]):
        text += f" in {total['area_mm2']:.3g} mm², or {total['cells_per_mm2']:,.0f} for each mm²"
    outside = f"{counts.outside:,} outside the regions" if counts.outside else ""
    said = ", ".join(filter(None, (describe_left_out(total), outside)))
    return f"{text}. Left out: {said}." if said else f"{text}."
