"""The project's images, each with a thumbnail, its state and its cell count."""

from typing import Any

import cv2
import numpy as np
from qtpy.QtCore import QAbstractListModel, QModelIndex, QRect, QSize, Qt
from qtpy.QtGui import QColor, QImage, QPainter
from qtpy.QtWidgets import QAbstractItemView, QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import debounced
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import as_qimage, tooltip

_THUMBNAIL = QSize(52, 38)
_STATE_COLORS = {"new": "#8c8c8c", "painted": "#3d8bff", "corrected": "#f0a000", "approved": "#00b386"}
_PROBLEM_COLOR = "#e0563c"
# Of the rows that scrolled past, only the last are still worth a thumbnail.
_MOST_WANTED, _BATCH = 24, 4


def _thumbnail(entry: Entry) -> QImage | None:
    try:
        pixels = None if entry.is_windowed else entry.pixels()
    except CytosegError:
        return None  # The row shows the entry's problem.
    if pixels is None:
        return None
    scale = 2 * min(_THUMBNAIL.height() / pixels.shape[0], _THUMBNAIL.width() / pixels.shape[1])
    height, width = np.maximum(np.rint(np.array(pixels.shape[:2]) * scale), 1).astype(int).tolist()
    return as_qimage(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))


class _Images(QAbstractListModel):
    """Thumbnails are made in the background, and only for rows that are drawn."""

    def __init__(self, parent: QListView, workspace: Workspace) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self.entries: list[Entry] = []
        self._held_out: set[Entry] = set()
        self._thumbnails: dict[object, QImage | None] = {}
        self._wanted: dict[Entry, None] = {}
        self._maker = Runner(workspace.status, self, quiet=True)
        self._make_soon = debounced(self, self._make_thumbnails)
        workspace.project_changed.connect(self.refresh)
        workspace.refresh_due.connect(self.refresh)

    def rowCount(self, parent: Any = None) -> int:
        return len(self.entries)

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        entry = self.entries[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return entry.record.name
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(entry.problem or str(entry.record.path or entry.record.name))
        return None

    def details(self, entry: Entry) -> str:
        record = entry.record
        if entry.problem:
            return f"cannot be read · {record.state}"
        count = "" if record.cell_count is None else counted(record.cell_count, "cell")
        facts = (record.state, count, "test set" if entry in self._held_out else "", record.case)
        return " · ".join(filter(None, facts))

    def thumbnail(self, entry: Entry) -> QImage | None:
        if _key(entry) not in self._thumbnails:
            self._wanted.pop(entry, None)
            self._wanted[entry] = None
            self._make_soon()
        return self._thumbnails.get(_key(entry))

    def refresh(self) -> None:
        entries = self._workspace.project.entries
        self._held_out = set(self._workspace.project.held_out())
        if entries != self.entries:
            self.beginResetModel()
            self.entries = entries
            self._thumbnails = {
                key: self._thumbnails[key] for key in map(_key, entries) if key in self._thumbnails
            }
            self.endResetModel()
        elif entries:
            self.dataChanged.emit(self.index(0), self.index(len(entries) - 1))

    def _make_thumbnails(self) -> None:
        waiting = [entry for entry in self._wanted if _key(entry) not in self._thumbnails][-_MOST_WANTED:]
        self._wanted = dict.fromkeys(waiting)
        if waiting and not self._maker.busy:
            batch = waiting[-_BATCH:]
            self._maker.submit(lambda: {_key(entry): _thumbnail(entry) for entry in batch}, self._take)

    def _take(self, made: dict[object, QImage | None]) -> None:
        self._thumbnails |= made
        self.refresh()
        self._make_thumbnails()


def _key(entry: Entry) -> object:
    record = entry.record
    return record.id, record.path, record.checksum, record.plane


class _Row(QStyledItemDelegate):
    def __init__(self, images: _Images) -> None:
        super().__init__(images)
        self._images = images

    def sizeHint(self, option: QStyleOptionViewItem, index: Any) -> QSize:
        return QSize(100, max(_THUMBNAIL.height(), 2 * option.fontMetrics.lineSpacing()) + 6)

    def paint(self, painter: QPainter | None, option: QStyleOptionViewItem, index: Any) -> None:
        assert painter is not None
        entry, area = self._images.entries[index.row()], option.rect
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, QColor(70, 110, 220, 110))
        frame = QRect(area.left() + 3, area.top() + 3, _THUMBNAIL.width(), _THUMBNAIL.height())
        painter.fillRect(frame, QColor(128, 128, 128, 40))
        if (picture := self._images.thumbnail(entry)) is not None:
            place = QRect(frame.topLeft(), picture.size() / 2)
            place.moveCenter(frame.center())
            painter.drawImage(place, picture)
        left, middle, line = frame.right() + 8, area.center().y(), option.fontMetrics.lineSpacing()
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(_PROBLEM_COLOR if entry.problem else _STATE_COLORS[entry.record.state]))
        painter.drawEllipse(left, middle + line // 2 - 3, 8, 8)
        painter.setPen(option.palette.text().color())
        for text, x, y, elide, opacity in (
            (entry.record.name, left, middle - line, Qt.TextElideMode.ElideMiddle, 1.0),
            (self._images.details(entry), left + 13, middle + 1, Qt.TextElideMode.ElideRight, 0.75),
        ):
            painter.setOpacity(opacity)
            width = area.right() - x - 2
            painter.drawText(QRect(x, y, width, line), 0, option.fontMetrics.elidedText(text, elide, width))
        painter.restore()


class ImageList(QListView):
    """A click shows the image. Several can be selected, to give them one case or remove them."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self.images = _Images(self, workspace)
        self.setModel(self.images)
        self.setItemDelegate(_Row(self.images))
        self.setUniformItemSizes(True)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumHeight(130)
        self.setStyleSheet(
            "QListView { background: rgba(128, 128, 128, 24); border: none; border-radius: 4px; }"
        )
        self.clicked.connect(self._show_clicked)
        self.images.modelReset.connect(self._follow_workspace)
        workspace.view_changed.connect(self._follow_workspace)
        self.images.refresh()

    def sizeHint(self) -> QSize:
        return QSize(100, self.minimumHeight())

    def selected_entries(self) -> list[Entry]:
        return [self.images.entries[row] for row in sorted(index.row() for index in self.selectedIndexes())]

    def _show_clicked(self, index: QModelIndex) -> None:
        entry = self.images.entries[index.row()]
        if entry is not self._workspace.entry and len(self.selectedIndexes()) == 1:
            self._workspace.show(entry)

    def _follow_workspace(self) -> None:
        entry = self._workspace.entry
        if entry in self.images.entries:
            self.setCurrentIndex(self.images.index(self.images.entries.index(entry)))
            self.scrollTo(self.currentIndex())
