"""What the Cell types dock folds away: the confusion matrix, the regions and the filters."""

import html
from collections.abc import Sequence
from functools import partial
from typing import Any

from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox, QLineEdit, QMenu, QWidget
from superqt.utils import signals_blocked

from napari_cytoseg.cell_types.filters import CellFilter
from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.cell_types.regions import check_regions, named_regions
from napari_cytoseg.cells.polygons import Area
from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.core.settings.counting import FilterLimits
from napari_cytoseg.formats.regions import read_regions
from napari_cytoseg.project.counting import SavedRegion
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.gestures import Point, lasso
from napari_cytoseg.ui.cell_types.state import TypeState
from napari_cytoseg.ui.layers.tools import TRACE, Tools
from napari_cytoseg.ui.review.markup import rich_label, swatches
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import NO_IMAGE, Workspace
from napari_cytoseg.ui.widgets.basics import (
    Column,
    button,
    labelled,
    menu_button,
    row,
    text_label,
    toggle,
    tooltip,
)
from napari_cytoseg.ui.widgets.dialogs import ask_open_path

_HELD_OUT = {
    "case": "Each case's examples were predicted from the other cases.",
    "image": "Each image's examples were predicted from other images.",
    "cell": "To test it fairly, click each type in two or more images.",
}
_REGION_FILES = "Regions (*.geojson *.json *.roi *.zip)"
_LABEL_WIDTH = 170


class ConfusionPanel(Column):
    def __init__(self, workspace: Workspace, state: TypeState) -> None:
        super().__init__()
        self._workspace, self._state = workspace, state
        self.matrix, self.about = rich_label(), text_label()
        self.add(self.matrix, self.about)
        follow(self._show, state.judged)

    def _show(self) -> None:
        confusion = self._state.confusion
        self.matrix.setVisible(confusion is not None)
        if confusion is None:
            self.about.setText(
                "Give at least two cells of each type, and of at least two types, to find out."
            )
            return
        colors = type_colors([*self._workspace.project.types, *confusion.names])
        marks = [swatches([colors[name]]) for name in confusion.names]
        lines = [["You gave", *marks, "Right"]]
        for index, (name, counts) in enumerate(zip(confusion.names, confusion.counts.tolist(), strict=True)):
            figures = [f"<b>{n}</b>" if other == index else str(n or "·") for other, n in enumerate(counts)]
            lines.append([f"{marks[index]} {html.escape(name)}", *figures, f"{confusion.recalls[index]:.0%}"])
        rows = (
            "".join(f'<td align="{"right" if i else "left"}">{text}</td>' for i, text in enumerate(line))
            for line in lines
        )
        self.matrix.setText(f'<table width="100%"><tr>{"</tr><tr>".join(rows)}</tr></table>')
        self.about.setText(f"A column for each predicted type. {_HELD_OUT[confusion.held_out_by]}")


def refilled(made: Any, fill: Any) -> None:
    """Have a button's menu made anew whenever it opens."""
    menu = made.menu()

    def refill() -> None:
        menu.clear()
        fill(menu)

    menu.aboutToShow.connect(refill)


class RegionPanel(Column):
    def __init__(self, workspace: Workspace, status: Status, tools: Tools) -> None:
        super().__init__()
        self._workspace, self._status, self._tools = workspace, status, tools
        self._reader = Runner(status, self)
        self.name = QLineEdit()
        self.name.setPlaceholderText("Name of the next region")
        self.name.setToolTip(tooltip("Regions of one name are counted together, in one image or in many."))
        self.draw = toggle("Draw", "Draw round a region. Only cells in an image's regions count.", self._draw)
        self.load = button("Import…", "Read this image's regions from QuPath or ImageJ.", self._import)
        self.remove = menu_button("Remove", "Take a region off this image.", {})
        refilled(self.remove, self._list_regions)
        self.add(self.name, row(self.draw, self.load, self.remove))
        follow(self._show, tools.changed, workspace.view_changed, workspace.refresh_due)

    def _show(self) -> None:
        entry = self._workspace.entry
        self.draw.setChecked(self._tools.tool == TRACE)
        self.remove.setEnabled(entry is not None and bool(entry.record.regions))

    def _draw(self, wanted: bool) -> None:
        if wanted:
            self._tools.trace(
                "Draw round a region. Once an image has any, only the cells in them count.", self._take
            )
        else:
            self._tools.choose(None)

    def _take(self, points: Sequence[Point]) -> None:
        if (entry := self._workspace.entry) is not None:
            self._status.attempt(lambda: _add_regions(entry, [(self.name.text().strip(), lasso(points))]))

    def _import(self) -> None:
        if (entry := self._workspace.entry) is None:
            self._status.fail(NO_IMAGE)
        elif path := ask_open_path(self, "Import regions", _REGION_FILES):
            self._reader.submit(
                lambda: read_regions(path, entry.layout()),
                lambda shapes: self._status.attempt(lambda: _add_regions(entry, shapes)),
                "Reading regions",
            )

    def _list_regions(self, menu: QMenu) -> None:
        if (entry := self._workspace.entry) is not None:
            names = dict.fromkeys(shape.name for shape in entry.record.regions)
            for name in names:
                menu.addAction(name.replace("&", "&&"), partial(_remove_regions, entry, [name]))
            menu.addAction("All of this image's", partial(_remove_regions, entry, list(names)))


def _add_regions(entry: Entry, shapes: Sequence[tuple[str, Area]]) -> None:
    """One without a name takes the first free number."""
    kept = entry.record.regions
    taken = {shape.name for shape in kept} | {name for name, _ in shapes}
    free = (name for n in range(1, len(taken) + len(shapes) + 1) if (name := f"Region {n}") not in taken)
    shapes = [(name or next(free), area) for name, area in shapes]
    check_regions(named_regions(shapes), entry.shape)
    entry.update(regions=(*kept, *(SavedRegion.of(*shape) for shape in shapes)))


def _remove_regions(entry: Entry, names: Sequence[str]) -> None:
    entry.update(regions=tuple(shape for shape in entry.record.regions if shape.name not in names))


class FilterPanel(Column):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(spacing=2)
        self._workspace = workspace
        self.controls: dict[str, Any] = {}
        for name, field in FilterLimits.model_fields.items():
            self.controls[name] = self._control_for(name)
            line = labelled(field.title or name, self.controls[name], _LABEL_WIDTH)
            line.setToolTip(tooltip(field.description or ""))
            self.add(line)
        self.types = menu_button("Types", "Tick the types that are left out.", {})
        refilled(self.types, self._list_types)
        self.add(labelled("Types left out", self.types, _LABEL_WIDTH))
        self.reset = button(
            "Reset",
            "Count every cell again.",
            lambda: workspace.project.set_counting(cell_filter=CellFilter()),
        )
        self.reset.setStyleSheet("padding: 1px 8px;")
        follow(self._show, workspace.project_changed, workspace.view_changed, workspace.refresh_due)

    @property
    def _filter(self) -> CellFilter:
        return self._workspace.project.counting.cell_filter

    def _control_for(self, name: str) -> QWidget:
        field, change = FilterLimits.model_fields[name], partial(self._change, name)
        if field.annotation is bool:
            tick = QCheckBox("count")
            tick.toggled.connect(change)
            return tick
        high = next(limit.le for limit in field.metadata if hasattr(limit, "le"))
        box = number_box(high, 2 if high <= 1 else 1)
        box.setSpecialValueText("" if field.default else "any")
        box.valueChanged.connect(change)
        return box

    def _change(self, name: str, value: object) -> None:
        self._workspace.project.set_counting(cell_filter=self._filter.replace(**{name: value}))

    def _list_types(self, menu: Any) -> None:
        left_out = self._filter.leave_out
        for name in dict.fromkeys([*type_list(self._workspace.project.types), *left_out]):
            others = tuple(other for other in left_out if other != name)
            changed = others if name in left_out else (*others, name)
            action = menu.addAction(name.replace("&", "&&"), partial(self._change, "leave_out", changed))
            action.setCheckable(True)
            action.setChecked(name in left_out)

    def _show(self) -> None:
        entry = self._workspace.entry
        for name, control in self.controls.items():
            with signals_blocked(control):
                if isinstance(control, QCheckBox):
                    control.setChecked(getattr(self._filter, name))
                elif control.value() != getattr(self._filter, name):
                    control.setValue(getattr(self._filter, name))
                if name.endswith("_area"):
                    control.setSuffix(" µm²" if entry and entry.record.pixel_size else " px")
        self.types.setText(f"{len(self._filter.leave_out)} ▾")
        self.reset.setVisible(self._filter != CellFilter())


def number_box(high: float, decimals: int) -> QDoubleSpinBox:
    box = QDoubleSpinBox()
    box.setDecimals(decimals)
    box.setRange(0, high)
    box.setSingleStep(0.05 if decimals > 1 else 10)
    box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
    box.setKeyboardTracking(False)
    box.setStyleSheet("min-width: 36px; padding: 1px 3px;")
    return box
