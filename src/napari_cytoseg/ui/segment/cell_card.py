"""The measurements of the cell under the pointer."""

import math
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QFrame, QGridLayout, QLabel

from napari_cytoseg.core.wording import counted
from napari_cytoseg.ui import keys
from napari_cytoseg.ui.layers.live import LiveSegmentation
from napari_cytoseg.ui.layers.tools import Tools
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.widgets.basics import text_label, tooltip

# Caption: the table's column, with {} for its unit, and what it means.
_FIGURES = {
    "Nucleus": ("nucleus_area_{}2", "The area of the nucleus."),
    "Cell": ("cell_area_{}2", "The area of the whole cell."),
    "N:C ratio": ("nc_ratio", "The nucleus's area over the whole cell's."),
    "Density": ("nucleus_mean_od", "The nucleus's mean optical density, against this image's glass."),
}


class CellCard(QFrame):
    """With no cell under the pointer, it shows the medians of all."""

    def __init__(self, live: LiveSegmentation, tools: Tools) -> None:
        super().__init__()
        self._live, self._tools = live, tools
        self.setObjectName("card")
        self.setStyleSheet(
            "#card { background: rgba(128, 128, 128, 36); border-radius: 6px; } QLabel { background: none; }"
        )
        self.title = text_label()
        self.title.setWordWrap(False)
        self.figures = {caption: QLabel() for caption in _FIGURES}
        grid = QGridLayout(self)
        grid.setContentsMargins(8, 6, 8, 6)
        grid.setSpacing(1)
        grid.addWidget(self.title, 0, 0, 1, len(_FIGURES))
        for place, (caption, figure) in enumerate(self.figures.items()):
            figure.setStyleSheet("font-weight: 600;")
            for line, label in enumerate((figure, QLabel(caption)), 1):
                label.setMinimumWidth(1)
                label.setAlignment(Qt.AlignmentFlag.AlignLeft)
                label.setToolTip(tooltip(_FIGURES[caption][1]))
                grid.addWidget(label, line, place)
            grid.setColumnStretch(place, (15, 17, 14, 11)[place])
        self.setToolTip(
            tooltip(f"Point at a cell to see its own figures. Hold {keys.HIDE} to see the bare image.")
        )
        follow(self._show, tools.pointed, live.measured, live.cells_changed)

    def _show(self) -> None:
        cells, table = self._live.cells, self._live.table
        if table is None:
            self.title.setText(counted(len(cells), "cell") if cells and len(cells) else "No cells yet")
            for figure in self.figures.values():
                figure.setText("–")
            return
        unit = "um" if "cell_area_um2" in table else "px"
        columns = {caption: column.format(unit) for caption, (column, _) in _FIGURES.items()}
        cell = self._tools.cell_under_pointer
        values: Any = table[table["cell"] == cell]
        if len(values):
            values = values.iloc[0]
            nuclei = f"{values['nuclei']} nuclei" if values["nuclei"] > 1 else ""
            facts = f"Cell {cell}", values["type"], nuclei, "at the edge" if values["touches_edge"] else ""
            self.title.setText(" · ".join(filter(None, facts)))
        else:
            values = {column: table[column].dropna().median() for column in columns.values()}
            self.title.setText(f"Median of {counted(len(table), 'cell')} · or point at one")
        for caption, column in columns.items():
            value = float(values[column])
            area_unit = " µm²" if unit == "um" else " px"
            text = f"{value:,.0f}{area_unit}" if "area" in column else f"{value:.3f}"
            self.figures[caption].setText(text if math.isfinite(value) else "–")
