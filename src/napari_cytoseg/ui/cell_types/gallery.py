"""Review's gallery at one magnification, grouped by type, in which many cells can be selected."""

from collections.abc import Callable
from functools import partial

import numpy as np
from qtpy.QtCore import QObject, Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent

from napari_cytoseg.cells.type_colors import NOT_A_CELL_COLOR
from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.cell_order import Arrangement
from napari_cytoseg.project.cell_set import CellSet
from napari_cytoseg.project.typed_cells import TypedCells
from napari_cytoseg.ui.review.gallery import Gallery, Group
from napari_cytoseg.ui.review.selection import CellSelection, value_text
from napari_cytoseg.ui.state.status import Status


class TypeSelection(CellSelection):
    """Its order is worked out elsewhere, off the GUI thread."""

    cells: TypedCells | None
    sort_asked = Signal(str, bool)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.chosen: set[int] = set()
        self.arrangement = Arrangement(self.order, [], np.empty(0))

    def arrange(self, cells: TypedCells | None, arrangement: Arrangement) -> None:
        """The cells that were selected stay so, as far as they are still listed."""
        if cells is not self.cells:
            old = self.cells
            keys = {(old.entry_of(row), old.id_of(row)) for row in self.chosen} if old else set()
            self.chosen = set()
            if cells is not None:
                rows = np.flatnonzero(np.isin(cells.table["cell"], [cell for _, cell in keys])).tolist()
                self.chosen = {row for row in rows if (cells.entry_of(row), cells.id_of(row)) in keys}
        self.chosen &= set(arrangement.rows.tolist())
        self.arrangement, self.order = arrangement, arrangement.rows
        if cells is self.cells:
            self._sort()
        else:
            self.show(cells)

    def sort(self, by: str, descending: bool = True) -> None:
        self.sort_asked.emit(by, descending)

    def select(self, row: int | None, *, visit: bool = True) -> None:
        self.choose(set() if row is None else {row}, row)

    def choose(self, rows: set[int], current: int | None) -> None:
        self.chosen, self.current = rows, current
        self.moved.emit()

    def _sort(self) -> None:
        self._sorted = self.arrangement.rows
        self.current = self.current if self.current in self.chosen else None
        self._list()


class TypeGallery(Gallery):
    narrowest = 112

    def __init__(self, status: Status, selection: TypeSelection) -> None:
        super().__init__(status, selection)
        self._own = selection
        self._zoom = 1.0
        self._anchor: int | None = None
        self._before: set[int] = set()

    @property
    def span(self) -> float:
        """The width of every picture, in the cells' unit."""
        return self._own.cells.span / self._zoom if self._own.cells else 0.0

    def set_zoom(self, zoom: float) -> None:
        self._zoom = zoom
        self._outdate()
        self._lay_out()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        """Ctrl adds or takes away a cell, Shift or a drag selects a run, and a title selects its group."""
        if event is None:
            return
        own, place, modifiers = self._own, self._place_at(event), event.modifiers()
        self._before = own.chosen if modifiers & Qt.KeyboardModifier.ControlModifier else set()
        if place is None:
            self._anchor = None
            own.choose(self._before | self._group_under(event.position().y()), None)
        elif modifiers & Qt.KeyboardModifier.ShiftModifier and own.place is not None:
            self._anchor = own.place
            self._extend_to(place)
        else:
            self._anchor, row = place, int(own.order[place])
            self._followed = place  # Scrolling under the pointer would turn a click into a drag.
            own.choose(self._before ^ {row}, row)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event is not None and (place := self._place_at(event)) not in (None, self._anchor):
            self._extend_to(place or 0)

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        if event is not None and self._place_at(event) is not None:
            self._own.visited.emit()

    def _extend_to(self, place: int) -> None:
        if self._anchor is not None:
            first, last = sorted((self._anchor, place))
            self._own.choose(
                self._before | set(self._own.order[first : last + 1].tolist()), self._own.current
            )

    def _group_under(self, y: float) -> set[int]:
        for group, start, top in zip(self._groups, self._starts, self._tops, strict=False):
            if 0 < top - self.bar.value() - y <= self._title_height:
                return set(self._own.order[start : start + group.size].tolist())
        return set()

    def _color_of(self, name: str) -> QColor:
        return QColor(*(self._own.cells.colors if self._own.cells else {}).get(name, NOT_A_CELL_COLOR))

    def _list_groups(self) -> list[Group]:
        return [
            Group(f"{name or 'No type yet'} · {counted(size, 'cell')}", self._color_of(name), size)
            for name, size in self._own.arrangement.groups
        ]

    def _is_chosen(self, row: int) -> bool:
        return row in self._own.chosen

    def _badge(self, cells: CellSet, row: int) -> tuple[str, str] | None:
        columns = self._own.columns
        return ("✓", self._color_of(columns["type"][row]).name()) if columns["given"][row] else None

    def _caption(self, row: int) -> str:
        own = self._own
        name = "" if own.arrangement.groups else own.columns["type"][row]
        return " · ".join(filter(None, (value_text(own.arrangement.values[row]), name)))

    def _picturing(self, cells: CellSet) -> Callable[[int, int], np.ndarray]:
        assert self._own.cells is not None
        return partial(self._own.cells.thumbnail, span=self.span)
