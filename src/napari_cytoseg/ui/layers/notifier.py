"""Tells the docks' widgets of changes to the images, when that is in nobody's way."""

from qtpy.QtCore import QObject

from napari_cytoseg.ui.layers.live import LiveSegmentation
from napari_cytoseg.ui.layers.outline_layer import OutlineLayer
from napari_cytoseg.ui.state.signals import deferred
from napari_cytoseg.ui.state.workspace import Workspace

_LONGEST_WAIT_MS = 250


class EntryNotifier(QObject):
    """Qt draws the whole window for any widget that changes, which would take the processor from a stroke's
    segmenting. So the widgets change in the same frame as the outlines.
    """

    def __init__(self, workspace: Workspace, live: LiveSegmentation, outlines: OutlineLayer) -> None:
        super().__init__(workspace)
        self._workspace, self._live, self._is_due = workspace, live, False
        self._soon = deferred(self, self._tell_unless_segmenting)
        self._at_last = deferred(self, self._tell, _LONGEST_WAIT_MS)
        workspace.entry_changed.connect(self._note)
        outlines.drawn.connect(self._tell)
        live.cells_changed.connect(self._tell)

    def _note(self) -> None:
        self._is_due = True
        self._soon.start()
        if not self._at_last.isActive():
            self._at_last.start()

    def _tell_unless_segmenting(self) -> None:
        if not self._live.is_segmenting:
            self._tell()

    def _tell(self) -> None:
        if self._is_due:
            self._is_due = False
            self._at_last.stop()
            self._workspace.refresh_due.emit()
