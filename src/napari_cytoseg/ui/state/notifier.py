"""Tells the docks' widgets of changes to the images, when that is in nobody's way."""

from typing import TYPE_CHECKING

from qtpy.QtCore import QObject, Signal

from napari_cytoseg.ui.widgets.basics import deferred

if TYPE_CHECKING:
    from napari_cytoseg.ui.state.session import Session

_LONGEST_WAIT_MS = 250


class EntryNotifier(QObject):
    """Qt draws the whole window for any widget that changes, which would take the processor from a stroke's
    segmenting. So the widgets change in the same frame as the outlines.
    """

    changed = Signal()
    """`Session.entry_changed`, once for any number of them."""

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self._soon = deferred(self, self._tell_unless_segmenting)
        self._at_last = deferred(self, self._tell, _LONGEST_WAIT_MS)
        session.entry_changed.connect(self._note)
        session.outlines.drawn.connect(self._tell)
        session.live.cells_changed.connect(self._tell)

    def _note(self) -> None:
        self._soon.start()
        if not self._at_last.isActive():
            self._at_last.start()

    def _tell_unless_segmenting(self) -> None:
        if not self._session.live.is_segmenting:
            self._tell()

    def _tell(self) -> None:
        if self._at_last.isActive():
            self._at_last.stop()
            self.changed.emit()
