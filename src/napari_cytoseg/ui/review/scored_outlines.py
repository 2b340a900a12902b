"""The outlines of what is scored, in place of those of the annotation on show, which may be its truth."""

from contextlib import ExitStack

import numpy as np
from qtpy.QtCore import QObject

from napari_cytoseg.cells.drawing import OUTLINE_COLORS, draw_outlines
from napari_cytoseg.project.comparing import reading_on_show
from napari_cytoseg.ui.layers.live import LiveSegmentation
from napari_cytoseg.ui.layers.outline_layer import OutlineLayer
from napari_cytoseg.ui.layers.overlays import LINES, Overlays
from napari_cytoseg.ui.layers.tools import Tools
from napari_cytoseg.ui.review.scorer import Scorer
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import OnClose
from napari_cytoseg.ui.state.workspace import Workspace

SCORED = "Scored outlines"


class ScoredOutlines(QObject):
    def __init__(
        self,
        parent: QObject,
        workspace: Workspace,
        overlays: Overlays,
        live: LiveSegmentation,
        outlines: OutlineLayer,
        tools: Tools,
        scorer: Scorer,
    ) -> None:
        super().__init__(parent)
        self._workspace, self._scorer = workspace, scorer
        self._overlays, self._live, self._outlines, self._tools = overlays, live, outlines, tools
        self._drawer = Runner(workspace.status, self, quiet=True)
        self._is_wanted = True
        self._undo = ExitStack()
        OnClose(self, self._undo.close)
        scorer.changed.connect(self._draw)
        outlines.drawn.connect(self._draw)

    def want(self, wanted: bool) -> None:
        """Only while the Review dock is in front, since the others work on the annotation on show."""
        self._is_wanted = wanted
        self._draw()

    def _draw(self) -> None:
        scored = self._scorer.scored
        self._drawer.cancel()
        if self._is_wanted and self._workspace.entry is not None and scored is None:
            self._overlays.blank(SCORED)
            if self._workspace.view is None or self._live.learned is None:
                return  # The next image is on its way, and is likely to need the layer too.
        if (
            scored is None
            or not self._is_wanted
            or scored.comparison.found.reading == reading_on_show(scored.comparison.entry.work)
        ):
            self._undo.close()
        else:
            thickness = self._overlays.camera.line_thickness()
            self._drawer.submit(lambda: draw_outlines(scored.comparison.cells, (), thickness), self._show)

    def _show(self, lines: np.ndarray) -> None:
        if SCORED not in self._overlays:
            self._undo.close()
            self._undo.callback(self._overlays.remove, SCORED)
        self._overlays.show_labels(SCORED, lines, OUTLINE_COLORS, 1, LINES)
        if (usual := self._outlines.layer) is not None and usual.visible and self._tools.tool is None:
            usual.visible = False
            self._undo.callback(setattr, usual, "visible", True)
