"""The large gallery, in a window of its own: select many cells, and press a key to type them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtGui import QHideEvent, QKeyEvent, QKeySequence, QShowEvent
from qtpy.QtWidgets import QHBoxLayout, QPushButton, QSlider, QWidget

from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.cell_order import Arrangement, Listing, Order, arrange
from napari_cytoseg.project.typed_cells import TypedCells
from napari_cytoseg.review.scoring.cells import BOX
from napari_cytoseg.ui import keys
from napari_cytoseg.ui.cell_types.count_table import type_button
from napari_cytoseg.ui.cell_types.gallery import TypeGallery, TypeSelection
from napari_cytoseg.ui.cell_types.state import NO_CELLS, TypeState
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.review.canvas import FRAME_COLORS, MarkLayer
from napari_cytoseg.ui.review.cell_table import CellTable
from napari_cytoseg.ui.review.selection import column_label
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Column, Picker, button, heading, row, text_label, toggle, tooltip
from napari_cytoseg.ui.widgets.status_line import StatusLine

SUGGESTED, SUREST = Order("suggested"), Order("column", "type_probability")
_HINT = (
    "Select cells with a click, a drag, Shift or Ctrl, and press a type's number. A double click goes to one."
)
_ZOOM_STEPS = 4
"""Of the slider, to each doubling."""
_NOTHING = Arrangement(np.empty(0, np.intp), [], np.empty(0))


class GalleryWindow(Column):
    opened_or_closed = Signal()

    def __init__(
        self, parent: QWidget, workspace: Workspace, overlays: Overlays, status: Status, state: TypeState
    ) -> None:
        super().__init__(spacing=6)
        self.setParent(parent, Qt.WindowType.Window)
        self.setWindowTitle("Gallery of cell types")
        self.setContentsMargins(8, 8, 8, 4)
        self._workspace, self._status, self._state = workspace, status, state
        self._arranger = Runner(status, self, quiet=True)
        self._marks = MarkLayer(self, workspace, overlays, "Cell from the gallery", FRAME_COLORS, {})
        self._listed: Listing | None = None
        self._descending = True
        self.selection = TypeSelection(self)
        self.gallery, self.table = TypeGallery(status, self.selection), CellTable(self.selection)
        self.showing, self.order = Picker("Which cells to show."), Picker("The order of the cells.")
        self.reverse = button("⇅", "Reverse the order.", self._reverse)
        self.reverse.setFixedWidth(30)
        self.grouped = toggle("Group by type", "Put the cells of each type together.", self._arrange)
        self.grouped.setChecked(True)
        self.as_table = toggle("Table", "Show the measurements instead.", self._switch_view)
        self.zoom = QSlider(Qt.Orientation.Horizontal)
        self.zoom.setRange(-_ZOOM_STEPS, 2 * _ZOOM_STEPS)
        self.zoom.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.zoom.setToolTip(tooltip("The magnification, which is the same for every cell."))
        self.about, self.scale = text_label(), text_label()
        self.buttons: dict[str, QPushButton] = {}
        self._types = Column(spacing=2)
        self.approve = button("✓  Approve  (Enter)", "The predicted types are right.", self._approve)
        self.clear = button("0  No type", "Take back the types that were given.", partial(self._give, ""))
        side = Column()
        side.setFixedWidth(170)
        side.add_at_top(heading("The selected cells are"), self._types, self.approve, self.clear, self.about)
        side.add(self.scale, self.zoom)
        middle, bar = QWidget(), row("Show", self.showing, "Order", self.order)
        for widget in (self.reverse, self.grouped, self.as_table):
            bar.layout().addWidget(widget)  # type: ignore[union-attr]
        across = QHBoxLayout(middle)
        across.setContentsMargins(0, 0, 0, 0)
        for part in (side, self.gallery, self.table):
            across.addWidget(part)
        self.add(bar, middle, StatusLine(status), stretched=middle)
        self.table.hide()
        self.resize(1010, 640)

        step = self.selection.step
        self._keys: dict[str, Callable[[], object]] = {
            "Left": lambda: step(-1),
            "Right": lambda: step(1),
            "Up": lambda: step(-self.gallery.across if self.table.isHidden() else -1),
            "Down": lambda: step(self.gallery.across if self.table.isHidden() else 1),
            "Return": self._approve,
            "Enter": self._approve,
            "Esc": lambda: self.selection.select(None),
            "Ctrl+A": lambda: self.selection.choose(set(self.selection.order.tolist()), None),
            "Ctrl+Z": self._undo,
        } | {str(digit): partial(self._give_numbered, digit) for digit in range(10)}
        for view in (self, self.gallery, self.table):
            view.installEventFilter(self)
        self.showing.picked.connect(self._arrange)
        self.order.picked.connect(self._choose_order)
        self.zoom.valueChanged.connect(self._set_zoom)
        self.selection.sort_asked.connect(self._sort_by_column)
        self.selection.visited.connect(self._visit)
        follow(self._show_selection, self.selection.moved)
        follow(self._list_types, workspace.project_changed)
        state.changed.connect(self._arrange)

    def showEvent(self, event: QShowEvent | None) -> None:
        self.gallery.setFocus()
        self._arrange()
        self.opened_or_closed.emit()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self.opened_or_closed.emit()

    def open(self) -> None:
        self.show()
        self.raise_()
        self.activateWindow()
        self._status.say(_HINT)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        """Keys that are not ours stop here too, or napari would take them for its own."""
        if not isinstance(event, QKeyEvent) or event.type() == QEvent.Type.KeyRelease:
            return False
        control = "Ctrl+" * bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
        if (action := self._keys.get(control + QKeySequence(event.key()).toString())) is None:
            return watched is self and event.type() == QEvent.Type.KeyPress
        event.accept()
        if event.type() == QEvent.Type.KeyPress:
            action()
        return True

    def _list_types(self) -> None:
        names = type_list(self._workspace.project.types)
        if names != tuple(self.buttons):
            for old in self.buttons.values():
                old.hide()
                old.deleteLater()
            self.buttons = {
                name: type_button(place, name, color, button("", name, partial(self._give, name)))
                for place, (name, color) in enumerate(type_colors(names).items())
            }
            self._types.add(*self.buttons.values())

    def _offer(self, cells: TypedCells) -> None:
        only = {(name, False): name for name in cells.names}
        self.showing.offer({(None, False): "All cells that count"} | only | {(None, True): "Those left out"})
        taught = [name for name in cells.names if name in cells.learner.examples.types]
        numbers = cells.table.select_dtypes("number").columns.drop(["cell", "type_probability", *BOX])
        arrow = "↓" if self._descending else "↑"
        self.order.offer(
            {
                SUREST: "Surest first" if self._descending else "Least sure first",
                SUGGESTED: "Would teach most",
            }
            | {
                Order("unusual", name): f"Most unusual first, if {name} is normal"
                for name in taught
                if name != cells.names[-1]
            }
            | {Order("probability", name): f"Probability of {name} {arrow}" for name in cells.probabilities}
            | {Order("column", name): f"{column_label(name)} {arrow}" for name in numbers}
        )

    def _choose_order(self, order: Order) -> None:
        """A ranking is of all cells, whatever their types."""
        self._descending = True
        self.grouped.setChecked(order == SUREST or (order.kind == "column" and self.grouped.isChecked()))
        self._arrange()

    def _reverse(self) -> None:
        self._descending = not self._descending
        self._arrange()

    def _sort_by_column(self, name: str, descending: bool) -> None:
        if (
            self.order.findText(f"{column_label(name)} ", Qt.MatchFlag.MatchStartsWith) >= 0
            or name == SUREST.name
        ):
            self.order.pick(Order("column", name))
            self._descending = descending
            self._arrange()

    def _arrange(self, _: object = None) -> None:
        cells = self._state.every or self._state.shown
        if not self.isVisible() or cells is None:
            self._arranger.cancel()
            self.selection.arrange(None, _NOTHING)
            return
        self._offer(cells)
        listing = Listing(self.order.value, self._descending, self.grouped.isChecked(), *self.showing.value)
        self.reverse.setEnabled(listing.order.kind in ("column", "probability"))

        def take(arrangement: Arrangement) -> None:
            self.selection.sorted_by, self.selection.descending = listing.order.name, listing.descending
            self.selection.arrange(cells, arrangement)
            if listing != self._listed or listing.order == SUGGESTED:
                self.gallery.bar.setValue(0)
            self._listed = listing

        def refuse(message: str) -> None:
            take(_NOTHING)
            self._status.fail(message)

        self._arranger.submit(lambda: arrange(cells, listing), take, failed=refuse)

    def _switch_view(self, as_table: bool) -> None:
        self.gallery.setVisible(not as_table)
        self.table.setVisible(as_table)
        (self.table if as_table else self.gallery).setFocus()

    def _set_zoom(self, steps: int) -> None:
        self.gallery.set_zoom(2 ** (steps / _ZOOM_STEPS))
        self._show_selection()

    def _show_selection(self) -> None:
        selection, cells = self.selection, self.selection.cells
        for made in (self.approve, self.clear):  # The types' buttons would lose their colours.
            made.setEnabled(bool(selection.chosen))
        self.scale.setText(f"Each picture is {self.gallery.span:,.0f} {cells.unit} wide." if cells else "")
        if cells is None:
            self.about.setText(NO_CELLS)
        elif len(selection.chosen) == 1:
            (chosen,) = selection.chosen
            self.about.setText(f"Cell {cells.id_of(chosen)} of {selection.columns['image'][chosen]}.")
        else:
            self.about.setText(
                f"{len(selection.chosen):,} of {counted(len(selection.order), 'cell')} selected."
            )

    def _give_numbered(self, digit: int) -> None:
        names = ["", *self.buttons]
        if digit < len(names):
            self._give(names[digit])
        else:
            self._status.fail(f"There is no type {digit}: press Edit types in the dock to add one.")

    def _give(self, name: str) -> None:
        self._type(dict.fromkeys(self.selection.chosen, name))

    def _approve(self) -> None:
        if (cells := self.selection.cells) is not None:
            self._type({row: cells.types[row] for row in self.selection.chosen if cells.types[row]})

    def _type(self, types: dict[int, str]) -> None:
        cells = self.selection.cells
        if cells is None or not types:
            self._status.say(_HINT)
        elif self._status.attempt(lambda: self._state.give(cells.by_image(types))):
            self.selection.select(None)

    def _undo(self) -> None:
        if not self._state.undo():
            self._status.say(
                f"There is nothing to undo here. On the image, {keys.spelled('Ctrl+Z')} goes on."
            )

    def _visit(self) -> None:
        cells, row = self.selection.cells, self.selection.current
        if cells is not None and row is not None and not cells.entry_of(row).record.removed:
            box = [int(self.selection.columns[edge][row]) for edge in BOX]
            self._marks.go_to(cells.entry_of(row), box, max(2.5 * max(box[1] - box[0], box[3] - box[2]), 140))
