"""A histogram or scatter plot of measurements. A drag picks cells, and a click goes to one."""

import numpy as np

from napari_cytoseg.review.reports import plots
from napari_cytoseg.ui.review.page import Page
from napari_cytoseg.ui.review.plot_view import PlotView
from napari_cytoseg.ui.review.selection import CellSelection, column_label
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.widgets.basics import Picker, row, tooltip

_COUNT = ""


class CellPlot(Page):
    def __init__(self, status: Status, selection: CellSelection) -> None:
        super().__init__(status)
        self._selection = selection
        self.across, self.up = Picker("The measurement along the plot."), Picker("The one up it.")
        self.view = PlotView(status, 160)
        self.view.setToolTip(tooltip("Drag to list only some cells. Click to go to the nearest."))
        self.add(row("→", self.across, "↑", self.up), self.view, stretched=self.view)
        for picker in (self.across, self.up):
            picker.picked.connect(self._draw)
        self.view.clicked.connect(self._select_nearest)
        self.view.dragged.connect(self._narrow)
        selection.ordered.connect(self._draw)
        selection.moved.connect(self._mark)

    def _points(self) -> np.ndarray:
        """(N, 2). A histogram's second column is not a number."""
        columns = self._selection.columns
        across = columns[self.across.value].astype(float)
        return np.column_stack([across, columns.get(self.up.value, np.full(len(across), np.nan))])

    def _draw(self, _: object = None) -> None:
        selection = self._selection
        if not selection.measurements:
            self.view.show_drawing(None)
            return
        labels = {name: column_label(name) for name in selection.measurements}
        self.across.offer(labels, None if self.across.value in labels else "nc_ratio")
        self.up.offer({_COUNT: "Count"} | labels)
        (x, y), names = self._points().T, (labels[self.across.value], labels.get(self.up.value, "Cells"))
        picked = np.zeros(len(x), bool) if selection.narrowed is None else selection.narrowed
        if self.up.value == _COUNT:
            self.view.show_drawing(lambda axes: plots.histogram(axes, x, *names, picked))
        else:
            self.view.show_drawing(lambda axes: plots.scatter(axes, x, y, names, picked))
        self._mark()

    def _mark(self) -> None:
        row, columns = self._selection.current, self._selection.columns
        if row is None or self.across.value not in columns:
            self.view.mark(None)
        else:
            self.view.mark(
                (columns[self.across.value][row], columns[self.up.value][row] if self.up.value else np.nan)
            )

    def _select_nearest(self, point: np.ndarray) -> None:
        points, used = self._points(), 1 if self.up.value == _COUNT else 2
        offsets = self.view.positions_of(np.nan_to_num(points)) - self.view.positions_of(point)
        distances = np.linalg.norm(offsets[:, :used], axis=1)
        if (defined := np.flatnonzero(np.isfinite(points[:, :used]).all(axis=1))).size:
            self._selection.select(int(defined[distances[defined].argmin()]))

    def _narrow(self, corners: np.ndarray) -> None:
        points = self._points()
        inside = (points >= corners[0]) & (points <= corners[1])
        self._selection.narrow(inside[:, 0] & (inside[:, 1] | (self.up.value == _COUNT)))
