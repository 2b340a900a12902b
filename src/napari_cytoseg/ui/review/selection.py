"""The order and selection of a set of cells, which the gallery, the table, the plot and the canvas share."""

import math
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.project.cell_set import CellSet
from napari_cytoseg.review.scoring.cells import BOX, worst_first

WORST, FLAGGED = "Worst first", "Flagged first"

_WORDS = {"iou": "IoU", "nc ratio": "N:C ratio", "od": "density", "sd": "spread"}
_UNITS = {"um2": "µm²", "um": "µm", "px2": "px²", "px": "px"}


def column_label(name: str) -> str:
    words, _, unit = name.rpartition("_")
    text = f"{words} ({_UNITS[unit]})" if words and unit in _UNITS else name
    text = re.sub(rf"\b({'|'.join(_WORDS)})\b", lambda match: _WORDS[match[0]], text.replace("_", " "))
    return text[:1].upper() + text[1:]


def value_text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else ""
    if isinstance(value, float | np.floating) and math.isfinite(number := float(value)):
        is_whole = abs(number) >= 100 or (number > 1 and number.is_integer())
        return f"{number:,.0f}" if is_whole else f"{number:.2f}"
    return str(value) if isinstance(value, str | int | np.integer) else ""


class CellSelection(QObject):
    """A `row` is a place in the set's table, and a `place` one in `order`."""

    replaced = Signal()
    """`cells` and `columns`."""
    ordered = Signal()
    """`order`, after any of the others."""
    moved = Signal()
    """`current`."""
    judged = Signal()
    """A verdict may have changed."""
    visited = Signal()
    """The user chose `current` here, and wants to see it on the canvas."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.cells: CellSet | None = None
        self.columns: dict[str, np.ndarray] = {}
        self.order = self._sorted = np.empty(0, np.intp)
        self.current: int | None = None
        self.narrowed: np.ndarray | None = None
        """The rows that were picked in the plot, as a mask."""
        self.sorted_by, self.descending = WORST, True

    @property
    def measurements(self) -> list[str]:
        numbers = {n: v for n, v in self.columns.items() if v.dtype.kind in "iuf" and n not in ("cell", *BOX)}
        return [name for name, values in numbers.items() if not (len(values) and np.isnan(values).all())]

    @property
    def shown_column(self) -> str:
        """The measurement that the order rests on."""
        return next(name for name in (self.sorted_by, "iou", "confidence", "cell") if name in self.columns)

    @property
    def place(self) -> int | None:
        places = np.flatnonzero(self.order == self.current)
        return int(places[0]) if len(places) else None

    def key(self, row: int) -> Hashable:
        """The same for a cell in every version of the set."""
        assert self.cells is not None
        return self.cells.entry_of(row), self.columns["cell"][row]

    def show(self, cells: CellSet | None) -> None:
        """The current cell, and those that were picked, stay so if the new set has them."""
        if cells is self.cells:
            return
        current = None if self.current is None else self.key(self.current)
        picked = None if self.narrowed is None else set(map(self.key, np.flatnonzero(self.narrowed).tolist()))
        self.cells, self.current, self.narrowed = cells, None, None
        self.columns = {} if cells is None else {name: cells.table[name].to_numpy() for name in cells.table}
        if cells is not None:
            if isinstance(current, tuple):
                same = np.flatnonzero(self.columns["cell"] == current[1]).tolist()
                self.current = next((row for row in same if self.key(row) == current), None)
            if picked:
                kept = np.array([self.key(row) in picked for row in range(len(cells.table))], bool)
                self.narrowed = kept if kept.any() else None
        self.replaced.emit()
        self._sort()

    def sort(self, by: str, descending: bool = True) -> None:
        self.sorted_by, self.descending = by, descending
        self._sort()

    def narrow(self, rows: np.ndarray | None) -> None:
        self.narrowed = rows if rows is not None and rows.any() else None
        if self.narrowed is not None and self.current is not None and not self.narrowed[self.current]:
            self.current = None
        self._list()

    def select(self, row: int | None, *, visit: bool = True) -> None:
        self.current = row
        if row is not None and self.narrowed is not None and not self.narrowed[row]:
            self.narrow(None)
        self.moved.emit()
        if visit and row is not None:
            self.visited.emit()

    def step(self, by: int) -> None:
        if len(self.order):
            place = self.place
            self.select(int(self.order[0 if place is None else np.clip(place + by, 0, len(self.order) - 1)]))

    def _sort(self) -> None:
        order = np.empty(0, np.intp)
        if (cells := self.cells) is not None:
            if self.sorted_by in self.columns:
                column = cells.table[self.sorted_by]
                order = column.sort_values(ascending=not self.descending, kind="stable").index.to_numpy()
            else:
                ranked = [name for name in (*BOX, "iou", "confidence") if name in self.columns]
                order = worst_first(cells.table[ranked]).index.to_numpy()[:: 1 if self.descending else -1]
            if self.sorted_by == FLAGGED:
                ranks = {"flagged": 0, "rejected": 1, None: 2, "accepted": 3}
                order = order[
                    np.argsort([ranks[cells.verdict_of(row)] for row in order.tolist()], kind="stable")
                ]
        self._sorted = order
        self._list()

    def _list(self) -> None:
        self.order = self._sorted if self.narrowed is None else self._sorted[self.narrowed[self._sorted]]
        self.ordered.emit()
        self.moved.emit()
