"""Cell by cell: a gallery, a table and a plot, linked to the image, with keys for verdicts."""

from collections.abc import Callable
from functools import partial

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QKeyEvent, QKeySequence

from napari_cytoseg.cells.annotation import Verdict
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.tables import mixed_units, write_table
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.review.scoring.cells import BOX
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.review.canvas import FRAME_COLORS, MarkLayer, draw_frames
from napari_cytoseg.ui.review.cell_plot import CellPlot
from napari_cytoseg.ui.review.cell_table import CellTable
from napari_cytoseg.ui.review.gallery import VERDICT_MARKS, Gallery
from napari_cytoseg.ui.review.page import Page, TabBar
from napari_cytoseg.ui.review.reviewer import ALL_IMAGES, ProjectReviewer
from napari_cytoseg.ui.review.scorer import Scorer
from napari_cytoseg.ui.review.selection import FLAGGED, WORST, CellSelection, column_label, value_text
from napari_cytoseg.ui.state.runner import Runner, save_file
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import FRAME_ONLY, Workspace
from napari_cytoseg.ui.widgets.basics import Picker, button, row, text_label, toggle
from napari_cytoseg.ui.widgets.dialogs import TABLES, ask_save_path

THIS_IMAGE = "This image"
_VERDICTS: dict[Verdict, tuple[str, str]] = {
    "accepted": ("Accept", "Y"),
    "rejected": ("Reject", "X"),
    "flagged": ("Flag", "F"),
}
# The canvas shows a cell among its neighbours, and never so large that its pixels blur.
_CELLS_ACROSS, _LEAST_SPAN = 2.5, 140


class CellsPage(Page):
    hint = "Click a cell here or on the image. Y accepts it, X rejects and F flags; arrows move."

    def __init__(
        self,
        workspace: Workspace,
        overlays: Overlays,
        status: Status,
        scorer: Scorer,
        reviewer: ProjectReviewer,
    ) -> None:
        super().__init__(status)
        self.workspace, self.overlays = workspace, overlays
        self._scorer, self._reviewer = scorer, reviewer
        self._is_open = self._wants_keys = False
        # Going to a cell of a very large image moves the part that is scored, which must not change the list.
        self._held_for: Entry | None = None
        self._framer = Runner(status, self, quiet=True)
        self.selection = selection = CellSelection(self)
        self.scope = Picker("Whose cells to list.")
        self.sorting = Picker("The order of the cells.")
        self.reverse = button(
            "⇅", "Reverse the order.", lambda: self._sort(selection.sorted_by, not selection.descending)
        )
        self.reverse.setFixedWidth(26)
        self.gallery, self.table = Gallery(status, selection), CellTable(selection)
        self.plot = CellPlot(status, selection)
        self.views = TabBar({"Gallery": "A picture of each cell.", "Table": "Its measurements."})
        self.show_plot = toggle(
            "Plot", "A histogram or scatter plot of the measurements.", self.plot.setVisible
        )
        self.about = text_label()
        self.show_all = button("Show all", "List every cell again.", lambda: selection.narrow(None))
        self.save_table = button("Save…", "Write these cells' scores, measurements and verdicts.", self._save)
        self.verdicts = {
            verdict: button(
                f"{VERDICT_MARKS[verdict][0]} {word}  {key}",
                f"{word} this cell and go to the next. Key: {key}. Give it again to take it back.",
                partial(self.judge, verdict),
            )
            for verdict, (word, key) in _VERDICTS.items()
        }
        for verdict, made in self.verdicts.items():
            made.setStyleSheet(
                f"QPushButton {{ padding: 6px 0; border-bottom: 2px solid {VERDICT_MARKS[verdict][1]}; }}"
            )
        self.setStyleSheet("QPushButton { padding: 4px 2px; }")
        self.add(row(self.scope, self.sorting, self.reverse))
        self.add(row(self.views, row(self.show_plot, self.save_table)))
        self.add(self.plot, self.show_all, self.gallery, stretched=self.gallery)
        self.add(self.table, self.about, row(*self.verdicts.values()), stretched=self.table)
        self.plot.hide()
        self.table.hide()

        self._keys: dict[str, Callable[[], object]] = {
            "Left": lambda: selection.step(-1),
            "Right": lambda: selection.step(1),
            "Up": lambda: selection.step(-self.gallery.across if self.table.isHidden() else -1),
            "Down": lambda: selection.step(self.gallery.across if self.table.isHidden() else 1),
        } | {key: partial(self.judge, verdict) for verdict, (_, key) in _VERDICTS.items()}
        self.marks = MarkLayer(self, workspace, overlays, "Selected cells", FRAME_COLORS, self._keys)
        for view in (self.gallery, self.table):
            view.installEventFilter(self)
        self.views.chosen.connect(self._switch_view)
        self.scope.picked.connect(self._choose_scope)
        self.sorting.picked.connect(self._sort)
        self.marks.clicked.connect(self._select_at)
        self.marks.arrived.connect(self._frame)
        selection.ordered.connect(self._offer_orders)
        selection.moved.connect(self._show_current)
        selection.visited.connect(self._visit)
        workspace.refresh_due.connect(selection.judged)
        scorer.changed.connect(self._list)
        workspace.cell_sets_changed.connect(self._offer_scopes)
        self._offer_scopes(next(reversed(self.workspace.cell_sets), THIS_IMAGE))
        self._offer_orders()
        self._show_current()

    def enter(self) -> None:
        super().enter()
        self._is_open = self._wants_keys = True
        self._list()
        self._frame()

    def leave(self) -> None:
        self._is_open, self._held_for = False, None
        self._framer.cancel()
        self.marks.remove()

    def judge(self, verdict: Verdict) -> None:
        selection, cells, row = self.selection, self.selection.cells, self.selection.current
        if cells is None or row is None:
            self.status.say("Click a cell first.")
            return
        again = cells.verdict_of(row) == verdict
        if not self.status.attempt(
            lambda: cells.judge(row, None if again else verdict, self.workspace.author)
        ):
            return
        is_last = selection.place == len(selection.order) - 1
        said = f"Cell {selection.columns['cell'][row]} {'has no verdict' if again else f'is {verdict}'}."
        self.status.say(f"{said} That was the last one." if is_last and not again else said)
        if again or is_last:
            selection.judged.emit()
        else:
            selection.step(1)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress:
            return False
        action = self._keys.get(QKeySequence(event.key()).toString())
        if action is None or event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return False
        action()
        return True

    def _switch_view(self, name: str) -> None:
        self.gallery.setVisible(name == "Gallery")
        self.table.setVisible(name == "Table")

    def _offer_scopes(self, changed: str) -> None:
        """A set from another dock is shown as soon as it is first offered."""
        names = dict.fromkeys((THIS_IMAGE, ALL_IMAGES, *self.workspace.cell_sets))
        is_new = self.scope.findText(changed) < 0 and changed in names
        is_gone = changed == self.scope.value and changed not in self.workspace.cell_sets
        self.scope.offer(
            {name: name for name in names}, changed if is_new else THIS_IMAGE if is_gone else None
        )
        self._list()

    def _choose_scope(self, name: str) -> None:
        self._held_for = None
        if name == ALL_IMAGES and (self._reviewer.review is None or self._reviewer.is_stale):
            self._reviewer.start()
        self._list()

    def _list(self) -> None:
        scored = self._scorer.scored
        if self.scope.value != THIS_IMAGE:
            self.selection.show(self.workspace.cell_sets.get(self.scope.value))
        elif self._is_open and (self._held_for is None or self._held_for is not self.workspace.entry):
            self._held_for = None
            self.selection.show(scored.cells if scored else None)

    def _sort(self, by: str, descending: bool = True) -> None:
        self.selection.sort(by, descending)
        self.gallery.bar.setValue(0)

    def _offer_orders(self) -> None:
        selection = self.selection
        names = [
            name
            for name in selection.columns
            if name in selection.measurements or name == selection.sorted_by
        ]
        arrow = "↓" if selection.descending else "↑"
        labels = {WORST: WORST if selection.descending else "Best first", FLAGGED: FLAGGED}
        self.sorting.offer(
            labels | {name: f"{column_label(name)} {arrow}" for name in names}, selection.sorted_by
        )
        self.show_all.setVisible(selection.narrowed is not None)
        if selection.cells is not None:
            self.show_all.setText(f"{len(selection.order):,} picked. Show all {len(selection.cells.table):,}")

    def _show_current(self) -> None:
        selection, row = self.selection, self.selection.current
        for made in self.verdicts.values():
            made.setEnabled(row is not None)
        self.save_table.setEnabled(selection.cells is not None)
        if selection.cells is None or not len(selection.order):
            self.about.setText("No cells yet.")
        elif row is None or (place := selection.place) is None:
            self.about.setText(
                f"{counted(len(selection.order), 'cell')}, by {column_label(selection.shown_column)}."
            )
        else:
            number = selection.columns["cell"][row]
            names = dict.fromkeys(n for n in (selection.shown_column, "nc_ratio") if n in selection.columns)
            values = ((n, value_text(selection.columns[n][row])) for n in names if n != "cell")
            figures = ", ".join(f"{column_label(name)} {value}" for name, value in values if value)
            name = selection.cells.entry_of(row).record.name
            subject = f"Cell {number}" if number > 0 else "A missed cell"
            self.about.setText(f"{place + 1:,} of {len(selection.order):,} · {subject} in {name}\n{figures}")
        self._frame()

    def _boxes(self, rows: np.ndarray | list[int]) -> np.ndarray:
        return np.column_stack([self.selection.columns[edge][rows] for edge in BOX]).astype(np.int64)

    def _visit(self) -> None:
        cells, row = self.selection.cells, self.selection.current
        if cells is None or row is None:
            return
        if (entry := cells.entry_of(row)).record.removed:
            self.status.fail(f"{entry.record.name} is no longer in the project.")
        else:
            box = self._boxes([row])[0]
            self._wants_keys = True
            span = max(_CELLS_ACROSS * max(box[1] - box[0], box[3] - box[2]), _LEAST_SPAN)
            self._held_for = entry if entry.is_windowed and self.scope.value == THIS_IMAGE else None
            self.marks.go_to(entry, box.tolist(), span)

    def _frame(self) -> None:
        """Frame the current cell or, with none, those that were picked in the plot."""
        selection, view = self.selection, self.workspace.view
        if not self._is_open or view is None:
            return
        boxes, thickness = np.empty((0, 4), np.int64), self.overlays.camera.line_thickness()
        if selection.cells is not None:
            rows = selection.cells.rows_in(view.entry)
            picked = selection.narrowed if selection.current is None else None
            rows = rows[rows == selection.current if picked is None else picked[rows]]
            boxes = self._boxes(rows) - np.repeat(view.window[:2], 2)

        def draw() -> np.ndarray:
            marks = np.zeros(view.window.shape, np.uint8)
            in_view = (boxes[:, 1::2] > 0).all(axis=1) & (boxes[:, ::2] < marks.shape).all(axis=1)
            draw_frames(marks, boxes[in_view], thickness)
            return marks

        def show(marks: np.ndarray) -> None:
            if view is self.workspace.view:
                self.marks.show(marks, take_keys=self._wants_keys)
                self._wants_keys = False

        self._framer.submit(draw, show)

    def _select_at(self, row: float, column: float) -> None:
        self._held_for = None
        self._list()
        cells, entry = self.selection.cells, self.workspace.entry
        if cells is None or entry is None:
            return
        rows = cells.rows_in(entry)
        boxes = self._boxes(rows) - 0.5
        middles, halves = (boxes[:, 1::2] + boxes[:, ::2]) / 2, (boxes[:, 1::2] - boxes[:, ::2]) / 2
        offsets = np.abs(middles - (row, column)) / halves
        # Of the boxes that hold the click, the one whose middle it is nearest to, for its size.
        holding = np.flatnonzero((offsets <= 1).all(axis=1))
        if not len(holding) and (scored := self._scorer.scored) is not None:  # A box may hold only a nucleus.
            clicked, *others = scored.comparison.cells_at(np.vstack([(row, column), middles]))
            holding = np.flatnonzero((np.array(others) == clicked) & (clicked > 0))
        nearest = min(holding, key=lambda index: np.hypot(*offsets[index]), default=None)
        self.selection.select(None if nearest is None else int(rows[nearest]), visit=False)

    def _save(self) -> None:
        cells = self.selection.cells
        if cells is None:
            return
        framed = cells.is_part
        note = FRAME_ONLY if framed else mixed_units(cells.table)
        if path := ask_save_path(self, "Save the table", f"cells{'-in-frame' * framed}.csv", TABLES):
            save_file(self.status, path, lambda: write_table(path, cells.exported()), note)
