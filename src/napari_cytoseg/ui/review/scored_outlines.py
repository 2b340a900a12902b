"""The outlines of what is scored, in place of those of the annotation on show, which may be its truth."""

from contextlib import ExitStack

import numpy as np
from qtpy.QtCore import QObject

from napari_cytoseg.cells.drawing import OUTLINE_COLORS, draw_outlines
from napari_cytoseg.project.comparing import reading_on_show
from napari_cytoseg.ui.layers.overlays import LINES
from napari_cytoseg.ui.review.scorer import Scorer
from napari_cytoseg.ui.state.closing import OnClose
from napari_cytoseg.ui.state.session import Session
from napari_cytoseg.ui.widgets.status import Status

SCORED = "Scored outlines"


class ScoredOutlines(QObject):
    def __init__(self, parent: QObject, session: Session, status: Status, scorer: Scorer) -> None:
        super().__init__(parent)
        self._session, self._scorer = session, scorer
        self._drawer = session.new_runner(status, owner=self, quiet=True)
        self._is_wanted = True
        self._undo = ExitStack()
        OnClose(self, self._undo.close)
        scorer.changed.connect(self._draw)
        session.outlines.drawn.connect(self._draw)

    def want(self, wanted: bool) -> None:
        """Only while the Review dock is in front, since the others work on the annotation on show."""
        self._is_wanted = wanted
        self._draw()

    def _draw(self) -> None:
        scored = self._scorer.scored
        self._drawer.cancel()
        if self._is_wanted and self._session.entry is not None and scored is None:
            self._session.overlays.blank(SCORED)
            if self._session.view is None or self._session.live.learned is None:
                return  # The next image is on its way, and is likely to need the layer too.
        if (
            scored is None
            or not self._is_wanted
            or scored.comparison.found.reading == reading_on_show(scored.comparison.entry.work)
        ):
            self._undo.close()
        else:
            thickness = self._session.camera.line_thickness()
            self._drawer.submit(lambda: draw_outlines(scored.comparison.cells, (), thickness), self._show)

    def _show(self, lines: np.ndarray) -> None:
        session = self._session
        if SCORED not in session.overlays:
            self._undo.close()
            self._undo.callback(session.overlays.remove, SCORED)
        session.overlays.show_labels(SCORED, lines, OUTLINE_COLORS, 1, LINES)
        if (usual := session.outlines.layer) is not None and usual.visible and session.tools.tool is None:
            usual.visible = False
            self._undo.callback(setattr, usual, "visible", True)
