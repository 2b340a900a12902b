"""What happens when the user closes a dock."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QObject

if TYPE_CHECKING:
    from napari.utils.events import EventEmitter


class OnClose(QObject):
    """Something to do when the dock that holds `owner` is closed.

    Not Qt's `destroyed`, which also fires as Python exits, when there is nothing left to tidy.
    """

    def __init__(self, owner: QObject, tidy: Callable[[], object]) -> None:
        super().__init__(owner)
        self.tidy = tidy


def listen(owner: QObject, event: "EventEmitter", callback: Callable[[Any], object]) -> None:
    """Connect one of napari's events, which would otherwise go on calling after Qt has deleted `owner`."""
    event.connect(callback)
    OnClose(owner, lambda: event.disconnect(callback))
