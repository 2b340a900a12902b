"""The result that follows each stroke, slider and correction."""

import math
from collections.abc import Hashable

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.dependencies import model_key
from napari_cytoseg.project.learning import Learned, learn
from napari_cytoseg.project.measured_cells import outlines_key
from napari_cytoseg.project.proposal import Proposal
from napari_cytoseg.project.proposing import propose, propose_part
from napari_cytoseg.segmentation.result import Result
from napari_cytoseg.ui.layers.camera import Camera
from napari_cytoseg.ui.layers.outline_layer import OutlineImage, OutlineLayer
from napari_cytoseg.ui.layers.stroke_layer import StrokeLayer
from napari_cytoseg.ui.state.advice import advice
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import deferred
from napari_cytoseg.ui.state.workspace import View, Workspace

_Segmented = tuple[Learned, Result | None, Proposal | None, OutlineImage | None]

# On a large image, the part in sight is segmented first, or this much of it around the last stroke.
_QUICK_SIDE, _QUICK_SIDE_RADII = 800, 50
_QUICK_SHARE = 0.35
# Later steps wait this long, so that the outlines reach the screen first.
_FRAME_MS = 60


def _part_to_preview(
    window: Window, sight: Window, stroke: tuple[int, int] | None, side: int
) -> Window | None:
    """In the image's pixels; `sight` and `stroke` are in the window's. None if it would save little."""
    sight = sight.overlap(Window.of(window.shape))
    start, size = np.array(sight[:2]), np.minimum(sight.shape, side)
    centre = stroke if stroke and sight.holds(*stroke) else start + np.array(sight.shape) // 2
    # In steps, so that strokes near each other find the same part in the cache.
    corner = np.clip(np.rint((centre - size / 2) / 128).astype(int) * 128, start, start + sight.shape - size)
    is_worth_it = 0 < size.prod() < _QUICK_SHARE * math.prod(window.shape)
    return Window(*(corner + window[:2]).tolist(), *size.tolist()) if is_worth_it else None


class LiveSegmentation(QObject):
    """Each step has its own runner, so that a correction never waits for training.

    All attributes belong to the workspace's present view, and are None until they are known.
    """

    segmented = Signal()
    """`learned`, `result` and its numbered `proposal`: what the model says, untouched by corrections."""
    cells_changed = Signal()
    """`cells`: the active annotation, over the model's cells if it follows them."""
    measured = Signal()
    """`table`: a row for each of `cells`."""

    def __init__(
        self, workspace: Workspace, camera: Camera, strokes: StrokeLayer, outlines: OutlineLayer
    ) -> None:
        super().__init__(workspace)
        self._workspace, self._camera = workspace, camera
        self._strokes, self._outlines = strokes, outlines
        self.learned: Learned | None = None
        self.result: Result | None = None
        self.cells: Cells | None = None
        self.table: pd.DataFrame | None = None
        self.proposal: Proposal | None = None
        self._asked: Hashable = None
        self._composed: Annotation | None = None
        self._measured: tuple[Hashable, Annotation, pd.DataFrame] | None = None
        """The last table, with what it was made from."""
        self.was_cancelled = False
        """Whether the user stopped the segmenting, so that there is no result until the next change."""
        self._announce = self._reported = False
        workspace.status.cancelling.connect(self._cancel)
        self._previewer = Runner(workspace.status)
        self._segmenter = Runner(workspace.status)
        self._composer = Runner(workspace.status, quiet=True)
        self._measurer = Runner(workspace.status, quiet=True)
        self._soon = deferred(self, self.update)
        self._segment_soon = deferred(self, self._segment, _FRAME_MS)
        self._compose_soon = deferred(self, self._compose, 2 * _FRAME_MS)
        self._measure_soon = deferred(self, self._measure, _FRAME_MS)
        workspace.view_changed.connect(self._start_over)
        workspace.reported.connect(self._keep_quiet)
        strokes.stroke_ended.connect(self.update)
        for signal in (workspace.settings_changed, workspace.project_changed, workspace.entry_changed):
            signal.connect(self._soon.start)

    @property
    def is_segmenting(self) -> bool:
        return self._soon.isActive() or self._is_under_way

    @property
    def _is_under_way(self) -> bool:
        return self._previewer.is_wanted or self._segment_soon.isActive() or self._segmenter.is_wanted

    def current_cells(self) -> Cells | None:
        """`cells` with the very latest correction, even if the screen has yet to show it."""
        if (view := self._workspace.view) is None:
            return None
        annotation = view.entry.work.annotation
        if self.cells is not None and self.cells.annotation is annotation:
            return self.cells
        return compose(annotation, self.proposal, view.window)

    def _keep_quiet(self) -> None:
        workspace = self._workspace
        self._reported = self.is_segmenting or (workspace.view is None and workspace.entry is not None)

    def _start_over(self) -> None:
        for runner in (self._previewer, self._segmenter, self._composer, self._measurer):
            runner.cancel()
        self._segment_soon.stop()
        self.learned = self.result = self.cells = self.table = None
        self.proposal = self._asked = self._composed = self._measured = None
        self._announce = False
        self.segmented.emit()
        self.cells_changed.emit()
        self.update()

    def update(self) -> None:
        """Start whatever is out of date. Any change leads to this by itself, a moment later."""
        view = self._workspace.view
        if view is None:
            return
        if (inputs := (model_key(self._workspace.project, view.entry), view.entry.key)) != self._asked:
            self._asked, self.was_cancelled = inputs, False
            self._segment_soon.stop()
            is_large = math.prod(view.window.shape) * _QUICK_SHARE > _QUICK_SIDE**2
            if is_large and view.entry.work.annotation.follows_model:
                self._preview(view)
            else:
                self._segment()
        if (annotation := view.entry.work.annotation) is not self._composed:
            if self._composed is not None and outlines_key(annotation) == outlines_key(self._composed):
                self._compose_soon.start()  # Only types are new, and predicting them comes first.
            else:
                self._compose()
        self._reported &= self._is_under_way or self._announce

    def _preview(self, view: View) -> None:
        workspace = self._workspace
        project, cache, style = workspace.project, workspace.cache, self._outlines.style()
        sight, stroke = self._camera.in_sight(), self._strokes.last_place

        def preview() -> tuple[OutlineImage, Window] | None:
            if (model := learn(project, cache, view.entry).model) is None:
                return None
            side = max(_QUICK_SIDE, round(_QUICK_SIDE_RADII * model.nucleus_radius))
            if (part := _part_to_preview(view.window, sight, stroke, side)) is None:
                return None
            proposal = propose_part(view.entry, model, view.pixels, view.window, part, cache)
            return style.draw(compose(view.entry.work.annotation, proposal, proposal.window)), part

        def show(previewed: tuple[OutlineImage, Window] | None) -> None:
            if previewed and previewed[0].cells.annotation is view.entry.work.annotation:
                self._outlines.paste(*previewed)
            self._segment_soon.start()

        for runner in (self._segmenter, self._measurer):
            runner.cancel()
        self._previewer.submit(preview, show, "Segmenting", self._fail)

    def _segment(self) -> None:
        workspace, view = self._workspace, self._workspace.view
        if view is None:
            return
        project, cache, style = workspace.project, workspace.cache, self._outlines.style()

        def segment() -> _Segmented:
            learned = learn(project, cache, view.entry)
            if learned.model is None:
                return learned, None, None, None
            result, proposal = propose(view.entry, learned.model, view.pixels, view.window, cache)
            cells = compose(view.entry.work.annotation, proposal, view.window)
            return learned, result, proposal, style.draw(cells)

        self._previewer.cancel()
        self._segmenter.submit(segment, self._take_result, "Segmenting", self._fail)

    def _cancel(self) -> None:
        if self._is_under_way and self._workspace.view is not None:
            self._segment_soon.stop()
            self._previewer.cancel()
            self._segmenter.cancel()
            self.was_cancelled = True
            self._take_result((Learned(None), None, None, None))
            self._announce = False
            self._workspace.status.say("Cancelled. The cells return with your next stroke or setting.")

    def _fail(self, message: str) -> None:
        """An old result must not pass for that of the new strokes or settings."""
        self._take_result((Learned(None), None, None, None))
        self._announce = False
        self._workspace.status.fail(message)

    def _take_result(self, segmented: _Segmented) -> None:
        assert self._workspace.view is not None
        self.learned, self.result, self.proposal, drawing = segmented
        self._measured = None
        self._measurer.cancel()
        self._announce = True
        if drawing and drawing.cells.annotation is self._workspace.view.entry.work.annotation:
            self._composer.cancel()
            self._composed = drawing.cells.annotation
            self._take_cells(drawing)
        else:
            self._compose()
        self.segmented.emit()

    def _compose(self) -> None:
        self._compose_soon.stop()
        if (view := self._workspace.view) is not None:
            self._composed = annotation = view.entry.work.annotation
            proposal, style = self.proposal, self._outlines.style()
            self._composer.submit(
                lambda: style.draw(compose(annotation, proposal, view.window)), self._take_cells
            )

    def _take_cells(self, drawing: OutlineImage) -> None:
        workspace, view, cells = self._workspace, self._workspace.view, drawing.cells
        assert view is not None
        self.cells, self.table = cells, None
        self._outlines.take(drawing)
        self._measure_soon.start()
        self._measurer.cancel()
        if self.proposal is not None or not cells.annotation.follows_model:
            # For a part of an image the count would mislead. Updating also saves the cells' numbers.
            view.entry.update(cell_count=None if view.entry.is_windowed else len(cells))
            if view.entry.work.annotations or view.entry.work.strokes:
                workspace.project.save_entry(view.entry)
        if self._announce:
            if problems := [] if self._reported else workspace.project.take_problems():
                workspace.status.report("", problems)
            elif not self._reported and self.learned is not None:
                workspace.status.say(advice(workspace.project, view, self.learned, len(cells), self.result))
            self._announce = self._reported = False
        self.cells_changed.emit()

    def _measure(self) -> None:
        view, cells = self._workspace.view, self.cells
        if view is None or cells is None or self.table is not None or not len(cells):
            return
        size = view.entry.record.pixel_size
        key = size, self.proposal, outlines_key(cells.annotation)
        if self._measured is not None and self._measured[0] == key:
            self._take_table(cells.described(self._measured[2]))
            return

        def take(table: "pd.DataFrame") -> None:
            if not self._composer.is_wanted:  # Or these cells may be those of the proposal before.
                self._measured = key, cells.annotation, table
            self._take_table(table)

        self._measurer.submit(lambda: cells.measure(view.pixels, size), take)

    def _take_table(self, table: "pd.DataFrame") -> None:
        self.table = table
        self.measured.emit()
