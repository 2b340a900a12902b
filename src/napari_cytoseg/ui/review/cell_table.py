"""The cells' measurements as a sortable table."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_cytoseg.review.scoring.cells import BOX
from napari_cytoseg.ui.review.markup import ACCENT
from napari_cytoseg.ui.review.selection import FLAGGED, CellSelection, column_label, value_text

_FIRST = ("cell", "problem", "iou", "verdict", "confidence", "nc_ratio", "type", "type_probability", "image")


class _Rows(QAbstractTableModel):
    def __init__(self, selection: CellSelection) -> None:
        super().__init__()
        self._selection = selection
        self.names: list[str] = []
        self._count = 0

    def refresh(self) -> None:
        columns = [*self._selection.columns, "verdict"] if self._selection.columns else []
        names = list(
            dict.fromkeys(name for name in (*_FIRST, *columns) if name in columns and name not in BOX)
        )
        if (names, len(self._selection.order)) != (self.names, self._count):
            self.beginResetModel()
            self.names, self._count = names, len(self._selection.order)
            self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return self._count

    def columnCount(self, parent: Any = None) -> int:
        return len(self.names)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_asked = role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole)
        is_across = orientation == Qt.Orientation.Horizontal
        return column_label(self.names[section]) if is_asked and is_across else None

    def data(self, index: Any, role: int = 0) -> Any:
        selection = self._selection
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role != Qt.ItemDataRole.DisplayRole or selection.cells is None:
            return None
        name, row = self.names[index.column()], int(selection.order[index.row()])
        if name == "verdict":
            return selection.cells.verdict_of(row)
        value = selection.columns[name][row]
        return "" if name == "cell" and value < 0 else value_text(value)


class CellTable(QTableView):
    def __init__(self, selection: CellSelection) -> None:
        super().__init__()
        self._selection = selection
        self.rows = _Rows(selection)
        self.setModel(self.rows)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setStyleSheet(f"QTableView::item:selected {{ background: {ACCENT}; color: white; }}")
        self.setMinimumHeight(120)
        lines: Any = self.verticalHeader()
        lines.hide()
        lines.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        lines.setDefaultSectionSize(self.fontMetrics().height() + 4)
        header: Any = self.horizontalHeader()
        self._header = header
        header.setSortIndicatorShown(True)
        header.setHighlightSections(False)
        header.sectionClicked.connect(self._sort)
        self.rows.modelReset.connect(self._size_columns)
        self.pressed.connect(self._select)
        selection.ordered.connect(self._show_order)
        selection.judged.connect(self._repaint)
        selection.moved.connect(self._follow)

    def sizeHint(self) -> QSize:
        return QSize(300, self.minimumHeight())

    def _size_columns(self) -> None:
        for index, name in enumerate(self.rows.names):
            widest = {"verdict": "accepted", "image": "a long file name", "type": "a type's name"}.get(
                name, column_label(name)
            )
            self.setColumnWidth(index, self.fontMetrics().horizontalAdvance(widest) + 26)

    def _sort(self, section: int) -> None:
        name, selection = self.rows.names[section], self._selection
        if name == "verdict":
            selection.sort(FLAGGED)
        else:
            selection.sort(name, name != selection.sorted_by or not selection.descending)

    def _show_order(self) -> None:
        self.rows.refresh()
        names, selection, order = self.rows.names, self._selection, Qt.SortOrder
        self._header.setSortIndicator(
            names.index(selection.sorted_by) if selection.sorted_by in names else -1,
            order.DescendingOrder if selection.descending else order.AscendingOrder,
        )

    def _select(self, index: QModelIndex) -> None:
        self._selection.select(int(self._selection.order[index.row()]))

    def _follow(self) -> None:
        if (place := self._selection.place) is None:
            self.clearSelection()
        else:
            self.selectRow(place)
        self._repaint()

    def _repaint(self) -> None:
        if (port := self.viewport()) is not None:
            port.update()
