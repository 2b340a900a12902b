"""The cells' measurements as a sortable table."""

from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from napari_cytoseg.review.scoring.cells import BOX
from napari_cytoseg.ui.review.listing import FLAGGED, Listing, column_label, value_text
from napari_cytoseg.ui.review.markup import ACCENT

_FIRST = ("cell", "iou", "confidence", "verdict", "problem", "nc_ratio")


class _Rows(QAbstractTableModel):
    def __init__(self, listing: Listing) -> None:
        super().__init__()
        self._listing = listing
        self.names: list[str] = []
        self._count = 0

    def refresh(self) -> None:
        columns = [*self._listing.columns, "verdict"] if self._listing.columns else []
        names = list(
            dict.fromkeys(name for name in (*_FIRST, *columns) if name in columns and name not in BOX)
        )
        if (names, len(self._listing.order)) != (self.names, self._count):
            self.beginResetModel()
            self.names, self._count = names, len(self._listing.order)
            self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return self._count

    def columnCount(self, parent: Any = None) -> int:
        return len(self.names)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        is_asked = role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole)
        return (
            column_label(self.names[section])
            if is_asked and orientation == Qt.Orientation.Horizontal
            else None
        )

    def data(self, index: Any, role: int = 0) -> Any:
        listing = self._listing
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role != Qt.ItemDataRole.DisplayRole or listing.cells is None:
            return None
        name, row = self.names[index.column()], int(listing.order[index.row()])
        if name == "verdict":
            return listing.cells.verdict_of(row)
        value = listing.columns[name][row]
        return "" if name == "cell" and value < 0 else value_text(value)


class CellTable(QTableView):
    def __init__(self, listing: Listing) -> None:
        super().__init__()
        self._listing = listing
        self.rows = _Rows(listing)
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
        listing.ordered.connect(self._show_order)
        listing.judged.connect(self._repaint)
        listing.moved.connect(self._follow)

    def sizeHint(self) -> QSize:
        return QSize(300, self.minimumHeight())

    def _size_columns(self) -> None:
        for index, name in enumerate(self.rows.names):
            widest = {"verdict": "accepted", "image": "a long file name"}.get(name, column_label(name))
            self.setColumnWidth(index, self.fontMetrics().horizontalAdvance(widest) + 26)

    def _sort(self, section: int) -> None:
        name, listing = self.rows.names[section], self._listing
        if name == "verdict":
            listing.sort(FLAGGED)
        else:
            listing.sort(name, name != listing.sorted_by or not listing.descending)

    def _show_order(self) -> None:
        self.rows.refresh()
        names, listing, order = self.rows.names, self._listing, Qt.SortOrder
        self._header.setSortIndicator(
            names.index(listing.sorted_by) if listing.sorted_by in names else -1,
            order.DescendingOrder if listing.descending else order.AscendingOrder,
        )

    def _select(self, index: QModelIndex) -> None:
        self._listing.select(int(self._listing.order[index.row()]))

    def _follow(self) -> None:
        if (place := self._listing.place) is None:
            self.clearSelection()
        else:
            self.selectRow(place)
        self._repaint()

    def _repaint(self) -> None:
        if (port := self.viewport()) is not None:
            port.update()
