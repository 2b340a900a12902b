"""Random fields, checked by eye, give the batch's error rates. Only this can find missed cells."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.window import Window
from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.comparing import MODEL
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.spot_checks import SpotCheck, field_side
from napari_cytoseg.review.scoring.cells import locate
from napari_cytoseg.review.spot_check import Rate, Tally, error_rates
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.review.canvas import DARK, FRAME_COLORS, LIGHT, MarkLayer, draw_frames
from napari_cytoseg.ui.review.markup import WARY, colored, figure_label, legend, rich_label
from napari_cytoseg.ui.review.page import Page
from napari_cytoseg.ui.review.scorer import Scorer
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import button, row, text_label

_WRONG, _MISSED = 3, 4
_COLORS = FRAME_COLORS | {_WRONG: (255, 40, 0), _MISSED: (0, 110, 255)}
_MARK_PIXELS = 9
_HOW = (
    "Without truth, the gallery cannot show missed cells. Here you check fields drawn at random.\n\n"
    "Inside the frame, click each dotted cell that is wrong, and each cell that was missed. Click again to "
    "take a mark back. Shift-click marks a missed cell that lies on another."
)


@dataclass
class _CheckedField:
    entry: Entry
    window: Window
    cells: Cells | None = None
    centres: dict[int, tuple[float, float]] = field(default_factory=dict)
    """The cells that count, which are those whose middle is inside, in the whole image's pixels."""
    wrong: set[int] = field(default_factory=set)
    missed: list[tuple[float, float]] = field(default_factory=list)

    @property
    def tally(self) -> Tally:
        return Tally(len(self.centres), len(self.wrong & self.centres.keys()), len(self.missed))


class SpotCheckPage(Page):
    hint = "Estimate how many cells of the whole batch are wrong or missed, from random fields."

    def __init__(self, workspace: Workspace, overlays: Overlays, status: Status, scorer: Scorer) -> None:
        super().__init__(status)
        self.workspace, self.overlays = workspace, overlays
        self._scorer = scorer
        self.check: SpotCheck | None = None
        self.field: _CheckedField | None = None
        self._history: list[_CheckedField] = []
        self._random = np.random.default_rng()
        self._drawer, self._counter = Runner(status, self), Runner(status, self, quiet=True)
        self.marks = MarkLayer(self, workspace, overlays, "Spot check", _COLORS, {"Enter": self.go_on})
        self.rates = [figure_label(), figure_label()]
        self.basis, self.here = rich_label(), rich_label()
        self.next = button("", "Count this field and draw another. Key: Enter.", self.go_on)
        self.next.setStyleSheet("QPushButton { font-weight: 600; padding: 7px; }")
        self.back = button("Back", "Return to the last field, to change its marks.", self._go_back)
        self.stop = button("Stop", "Leave this field uncounted. The others are saved.", self.leave)
        self.add_at_top(
            row(*self.rates), self.basis, self.next, row(self.back, self.stop), self.here, text_label(_HOW)
        )
        self.marks.clicked.connect(self._mark)
        self.marks.arrived.connect(self._count)
        scorer.changed.connect(self._count)
        workspace.project_changed.connect(self._notice_project)
        self._show()

    def enter(self) -> None:
        super().enter()
        self._ask(draw=False)

    def leave(self) -> None:
        self._drawer.cancel()
        self._counter.cancel()
        self.field = None
        self.marks.remove()
        self._show()

    def go_on(self) -> None:
        if self._drawer.busy and self.field is None and self.check is not None:
            return
        if self.field is not None and self.check is not None:
            if self.field.cells is None:  # Nobody can have checked cells that are not on screen.
                self._open(self.field)
                return
            self.check.record(self.field.entry, self.field.window, self.field.tally)
            self._history.append(self.field)
            self.field = None
        elif self._scorer.scored is None:
            self.status.say("There are no cells to check yet: paint some strokes, or import results.")
            return
        self._ask(draw=True)

    def _ask(self, *, draw: bool) -> None:
        project, shown, scored = self.workspace.project, self.workspace.entry, self._scorer.scored
        side = field_side(len(scored.assessment.cells), scored.comparison.window) if scored else 0
        subject = (self._scorer.wanted[0] or MODEL).kind

        def prepare() -> tuple[SpotCheck, tuple[Entry, Window] | None]:
            check = SpotCheck.of(project, shown, side, subject)
            return check, check.draw(self._random) if draw else None

        def take(made: tuple[SpotCheck, tuple[Entry, Window] | None]) -> None:
            if self.check is not None and made[0].basis != self.check.basis and self._history:
                self._history.clear()
                self.status.say("The model has changed, so the count starts again.")
            self.check, place = made
            if place is not None:
                self._open(_CheckedField(*place))
            elif draw:
                self.leave()
                self.status.say("Every field has been checked.")
            self._show()

        if draw or any(entry.record.review.spot_checks for entry in project.entries):
            self._drawer.submit(prepare, take, "Drawing a field")

    def _go_back(self) -> None:
        if self._history and self.check is not None:
            self._drawer.cancel()
            last = self._history.pop()
            self.check.record(last.entry, last.window, None)
            self._open(last)

    def _open(self, shown: _CheckedField) -> None:
        self.field, shown.cells = shown, None
        top, left, height, width = shown.window
        self.marks.go_to(shown.entry, (top, top + height, left, left + width), 1.15 * max(height, width))
        self._show()

    def _count(self) -> None:
        shown, scored = self.field, self._scorer.scored
        if shown is None:
            return
        shown.cells = None
        self._counter.cancel()
        self._show()
        if scored is None or scored.comparison.entry is not shown.entry:
            return
        cells = scored.comparison.cells
        if shown.window.overlap(cells.window) != shown.window:
            return

        def count() -> dict[int, tuple[float, float]]:
            numbers, boxes, _ = locate(cells.cells)
            middles = (boxes[:, ::2] + boxes[:, 1::2] - 1) / 2 + cells.window[:2]
            return {
                n: (y, x)
                for n, (y, x) in zip(numbers.tolist(), middles.tolist(), strict=True)
                if shown.window.holds(y, x)
            }

        def take(centres: dict[int, tuple[float, float]]) -> None:
            shown.cells, shown.centres = cells, centres
            self._draw(shown, take_keys=True)

        self._counter.submit(count, take)

    def _mark(self, row: float, column: float, on_another: bool) -> None:
        shown, scored = self.field, self._scorer.scored
        if shown is None or shown.cells is None or scored is None:
            return
        reach = _MARK_PIXELS / self.overlays.camera.magnification()
        near = [point for point in shown.missed if math.dist(point, (row, column)) < 1.5 * reach]
        under = scored.comparison.cells_at(np.array([(row, column)]))[0]
        dots = (n for n, centre in shown.centres.items() if math.dist(centre, (row, column)) < reach)
        cell = 0 if on_another else next(dots, int(under))
        if near:
            shown.missed.remove(near[0])
        elif cell in shown.centres:
            shown.wrong ^= {cell}
        elif cell:
            self.status.say("That cell has no dot: its middle is outside the frame, so it does not count.")
        elif shown.window.holds(row, column):
            shown.missed.append((row, column))
        self._draw(shown)

    def _draw(self, shown: _CheckedField, *, take_keys: bool = False) -> None:
        assert shown.cells is not None
        view, thickness = shown.cells.window, self.overlays.camera.line_thickness()
        marks = np.zeros(view.shape, np.uint8)
        radius = max(round(_MARK_PIXELS / self.overlays.camera.magnification()), 3)
        rows, columns = shown.window.within(view)
        inset = 2 * thickness + 1  # A frame around the whole image must still be on it.
        box = np.array([[rows.start, rows.stop, columns.start, columns.stop]]) + inset * np.array(
            [1, -1, 1, -1]
        )
        draw_frames(marks, box, thickness)

        def pixel(point: tuple[float, float]) -> tuple[int, int]:
            return round(point[1] - view.left), round(point[0] - view.top)

        for cell, centre in shown.centres.items():
            if cell in shown.wrong:
                cv2.drawMarker(
                    marks, pixel(centre), _WRONG, cv2.MARKER_TILTED_CROSS, 2 * radius, thickness + 1
                )
            else:
                cv2.circle(marks, pixel(centre), radius // 3 + thickness, DARK, cv2.FILLED)
                cv2.circle(marks, pixel(centre), radius // 3, LIGHT, cv2.FILLED)
        for point in shown.missed:
            cv2.circle(marks, pixel(point), radius, _MISSED, thickness + 1)
        self.marks.show(marks, take_keys=take_keys)
        self._show()

    def _notice_project(self) -> None:
        if self.check is not None and self.check.entries[0] not in self.workspace.project.entries:
            self.check = None
            self._history.clear()
            self.leave()

    def _show(self) -> None:
        tallies = self.check.tallies if self.check else []
        captions = "of cells are wrong", "of cells were missed"
        for label, rate, caption in zip(self.rates, error_rates(tallies), captions, strict=True):
            label.setText(_rate_html(rate, caption))
        basis = (
            f"From {counted(len(tallies), 'field')} with {counted(sum(t.found for t in tallies), 'cell')}."
        )
        if self.check is not None and self.check.trained_on:
            basis += " " + colored("Every image is painted, so new ones will do worse.", WARY)
        self.basis.setText(
            f"{basis} The ranges are 95% confidence intervals." if tallies else "No field checked yet."
        )
        shown = self.field
        self.next.setText("Done, next field" if shown else "Go on checking" if tallies else "Start checking")
        self.back.setEnabled(bool(self._history))
        self.stop.setEnabled(shown is not None)
        if shown is None or shown.cells is None:
            self.here.setText("Waiting for the field to come into view." if shown else "")
        else:
            found, wrong, missed = shown.tally
            marked = legend({f"{wrong} wrong": _COLORS[_WRONG], f"{missed} missed": _COLORS[_MISSED]})
            self.here.setText(f"This field: {counted(found, 'cell')} &nbsp;{marked}")


def _rate_html(rate: Rate, caption: str) -> str:
    value, span = f"{rate.value:.1%}", f"{rate.low:.1%} to {rate.high:.1%}"
    if math.isnan(rate.value):
        value, span = "–", ""
    return f'<center><b style="font-size: 18px">{value}</b><br>{caption}<br>{span}</center>'
