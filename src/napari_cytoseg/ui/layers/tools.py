"""The correction tools: mouse gestures and keys on the canvas."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from napari.layers import Labels
from qtpy.QtCore import QObject, QTimer, Signal

from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.approval import approved, reopen
from napari_cytoseg.project.editor import Correction, Editor
from napari_cytoseg.project.gestures import Point, lasso
from napari_cytoseg.ui import keys
from napari_cytoseg.ui.layers.camera import CLICK_PIXELS
from napari_cytoseg.ui.layers.live import LiveSegmentation
from napari_cytoseg.ui.layers.outline_layer import OutlineLayer
from napari_cytoseg.ui.layers.overlays import Overlays, reveal
from napari_cytoseg.ui.layers.stroke_layer import StrokeLayer
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.workspace import NO_IMAGE, Workspace


@dataclass(frozen=True)
class Tool:
    key: str
    hint: str


TOOLS = {
    "Cell border": Tool("W", "Drag from a cell's nucleus to where the cell should end, or draw round it."),
    "Add cell": Tool("N", "Click a missed cell, or draw round a cell to outline it yourself."),
    "Delete": Tool("R", "Click a false cell or nucleus, or draw round several."),
    "Nucleus border": Tool("U", "Brush outwards to enlarge a nucleus, or inwards to trim it."),
    "Add nucleus": Tool("K", "Click a nucleus that its cell lacks, or draw round one."),
    "Move nucleus": Tool("G", "Drag a nucleus to the cell that it belongs to."),
    "Split": Tool("C", "Draw a line across a cell."),
    "Merge": Tool("J", "Drag from one cell to another."),
    "Ignore": Tool("I", "Draw round an area that cannot be judged. Click it to bring it back."),
    "Type": Tool(
        "T", "Click a cell to give it the chosen type, or point at it and press 1 to 9. 0 clears it."
    ),
}
_ADDING = "Add cell", "Add nucleus"
TRACE = "Trace"
"""In hand while a dock waits for a line to be drawn."""


class Tools(QObject):
    """While a tool is in hand the outlines are the selected layer, and dragging does not move the view."""

    changed = Signal()
    pointed = Signal()
    """`cell_under_pointer`."""

    def __init__(
        self,
        workspace: Workspace,
        overlays: Overlays,
        strokes: StrokeLayer,
        outlines: OutlineLayer,
        live: LiveSegmentation,
    ) -> None:
        super().__init__()
        self._workspace, self._overlays = workspace, overlays
        self._strokes, self._outlines, self._live = strokes, outlines, live
        self.tool: str | None = None
        self.type = ""
        self._layer: Labels | None = None
        self._traced: Callable[[Sequence[Point]], object] = lambda _: None
        self.cell_under_pointer = 0
        workspace.view_changed.connect(partial(self._point_at, 0))
        strokes.put_down.connect(partial(self.choose, None))
        overlays.viewer.mouse_drag_callbacks.append(self._gesture)
        overlays.viewer.layers.selection.events.active.connect(self._notice_selection)
        overlays.viewer.mouse_move_callbacks.append(self._point)

    @property
    def tool_keys(self) -> keys.Actions:
        return {tool.key: partial(self.choose, name) for name, tool in TOOLS.items()}

    @property
    def hotkeys(self) -> keys.Actions:
        step = self._workspace.step
        return {
            "PageDown": partial(step, 1),
            "PageUp": partial(step, -1),
            keys.APPROVE: self.approve,
            **self.tool_keys,
        }

    def trace(self, hint: str, traced: Callable[[Sequence[Point]], object]) -> None:
        """Hand each gesture to `traced`, until another tool is chosen."""
        self._traced = traced
        self.choose(TRACE, hint)

    def choose(self, tool: str | None, hint: str = "") -> None:
        workspace = self._workspace
        if tool is not None and workspace.view is None:
            tool = None
            workspace.status.say("Open an image first.")
        if tool is not None:
            self._take_layer(self._outlines.ensure_layer())
            workspace.status.say(hint or TOOLS[tool].hint)
        self.tool = tool
        if self._layer is not None:
            self._layer.mouse_pan = tool is None
        self.changed.emit()

    def hide_other_layers(self) -> None:
        self._overlays.hide_all_but(self._outlines.layer)

    def edit(self, correction: Correction) -> bool:
        """Make a correction to the cells on show, and say what it did or why it could not."""
        workspace = self._workspace

        def apply() -> None:
            cells = self._live.current_cells()
            if workspace.view is None or cells is None:
                raise CytosegError(NO_IMAGE)
            outliner = None if self._live.proposal is None else self._live.proposal.outliner
            workspace.status.say(correction(Editor(workspace.view.entry, cells, workspace.author, outliner)))

        workspace.commit()
        return workspace.status.attempt(apply)

    def use(self, points: Sequence[Point]) -> None:
        """Apply the tool in hand to a gesture in the whole image's coordinates. One point is a click."""
        if self.tool == TRACE:
            self._traced(points)
        else:
            self.edit(lambda editor: self._correct(editor, points))

    def approve(self) -> None:
        workspace = self._workspace
        view, cells = workspace.view, self._live.current_cells()
        if view is None or cells is None or cells.annotation.approved:
            return
        if cells.annotation.follows_model and self._live.is_segmenting:
            workspace.status.say("The cells are still changing. Approve them once they are on screen.")
            return
        is_blank = self._live.result is None and not cells.annotation.cells
        if cells.annotation.follows_model and (is_blank or self._live.was_cancelled):
            workspace.status.fail(
                "There are no cells to approve. If there truly are none, approve a new reading."
            )
            return

        def keep(annotation: Annotation) -> None:
            entry = view.entry
            if entry.work.annotation is cells.annotation:
                entry.change(entry.work.with_annotation(annotation))
            else:
                workspace.status.fail(
                    f"{entry.record.name} changed while it was being approved: approve it again."
                )

        author = workspace.author
        Runner(workspace.status).submit(lambda: approved(view.entry, cells, author), keep, "Approving")

    def reopen(self) -> None:
        if self._workspace.view is not None:
            reopen(self._workspace.view.entry)

    def _correct(self, editor: Editor, points: Sequence[Point]) -> str:
        workspace, start, is_click = self._workspace, points[0], len(points) == 1
        assert workspace.view is not None
        pixels, result = workspace.view.pixels, self._live.result
        follows_model = workspace.view.entry.work.annotation.follows_model
        spare = result.removed if result and follows_model and self.tool in _ADDING else None
        match self.tool:
            case "Add cell":
                return editor.add_at(start, pixels, spare) if is_click else editor.add_cell(lasso(points))
            case "Add nucleus" if is_click:
                return editor.add_nucleus_at(start, pixels, spare)
            case "Add nucleus":
                return editor.add_nucleus(lasso(points), spare)
            case "Delete":
                return editor.delete(start) if is_click else editor.delete_region(lasso(points))
            case "Split":
                return editor.split(points)
            case "Merge":
                return editor.merge(points)
            case "Cell border":
                return editor.move_border(points, self._strokes.brush_size, "cell")
            case "Nucleus border":
                return editor.move_border(points, self._strokes.brush_size, "nucleus")
            case "Move nucleus":
                return editor.give_nucleus(start, points[-1])
            case "Ignore":
                return editor.stop_ignoring(start) if is_click else editor.ignore(lasso(points))
            case "Type" if self.type in type_list(workspace.project.types):
                return editor.set_type(editor.cell_at(start).id, self.type)
        raise CytosegError("Choose a type first, in the Cell types dock.")

    def _take_layer(self, layer: Labels) -> None:
        reveal(layer)
        self._overlays.viewer.layers.selection.active = layer
        if layer is self._layer:
            return
        self._layer = layer

        def pan(_: object) -> Iterator[None]:
            layer.mouse_pan = True
            yield
            layer.mouse_pan = self.tool is None

        layer.bind_key("Space", pan, overwrite=True)
        widen = self._strokes.widen_brush
        keys.bind(
            layer, {"Escape": partial(self.choose, None), "[": partial(widen, -1), "]": partial(widen, 1)}
        )
        keys.bind(layer, {str(digit): partial(self._type_pointed, digit) for digit in range(10)})

    def _type_pointed(self, digit: int) -> None:
        names = ["", *type_list(self._workspace.project.types)]
        if digit >= len(names):
            self._workspace.status.fail(
                f"There is no type {digit}: add it to the list in the Cell types dock."
            )
        elif not self.cell_under_pointer:
            self._workspace.status.say("Point at a cell, then press its type's number.")
        else:
            self.edit(lambda editor: editor.set_type(self.cell_under_pointer, names[digit]))

    def _point(self, _: object, event: Any) -> None:
        if (cells := self._live.cells) is not None:
            row, column = map(round, self._overlays.camera.pixel_at(event.position))
            is_inside = Window.of(cells.window.shape).holds(row, column)
            self._point_at(int(cells.cells[row, column]) if is_inside else 0)

    def _point_at(self, cell: int) -> None:
        if cell != self.cell_under_pointer:
            self.cell_under_pointer = cell
            self.pointed.emit()

    def _notice_selection(self, event: Any) -> None:
        if self.tool is not None and event.value is not self._layer:
            self.choose(None)

    def _gesture(self, _: object, event: Any) -> Iterator[None]:
        workspace, view = self._workspace, self._workspace.view
        is_in_hand = self.tool is not None and self._layer is not None and not self._layer.mouse_pan
        if not is_in_hand or view is None or event.button != 1:
            return
        trail = [self._overlays.camera.pixel_at(event.position)]
        yield
        while event.type == "mouse_move":
            trail.append(self._overlays.camera.pixel_at(event.position))
            if workspace.view is view:
                self._outlines.draw_gesture(
                    trail[-2], trail[-1], self._strokes.brush_size if self.tool == "Nucleus border" else 1
                )
            yield
        if workspace.view is not view:
            return
        if len(trail) > 1:  # A plain click left no trail to rub out.
            self._outlines.redraw()
        trail.append(self._overlays.camera.pixel_at(event.position))
        if (
            max(math.dist(trail[0], place) for place in trail) * self._overlays.camera.magnification()
            < CLICK_PIXELS
        ):
            del trail[1:]
        points = [(view.window.left + column + 0.5, view.window.top + row + 0.5) for row, column in trail]
        if self.tool == TRACE:
            # It may open a dialog, during which napari would hand this very gesture the next mouse event.
            QTimer.singleShot(0, partial(self._traced, points))
        else:
            self.use(points)
