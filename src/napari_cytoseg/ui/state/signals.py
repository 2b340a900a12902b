"""When things are called: after a signal, a little later, or as a dock closes."""

from collections.abc import Callable
from typing import Any

from napari.utils.events import EventEmitter
from qtpy.QtCore import QObject, QTimer
from superqt.utils import qdebounced


class OnClose(QObject):
    """Something to do when the dock that holds `owner` is closed.

    Not Qt's `destroyed`, which also fires as Python exits, when there is nothing left to tidy.
    """

    def __init__(self, owner: QObject, tidy: Callable[[], object]) -> None:
        super().__init__(owner)
        self.tidy = tidy


def listen(owner: QObject, event: EventEmitter, callback: Callable[..., object]) -> None:
    """Connect one of napari's events, which would otherwise go on calling after Qt has deleted `owner`."""
    event.connect(callback)
    OnClose(owner, lambda: event.disconnect(callback))


def follow(show: Callable[[], object], *signals: Any) -> None:
    """Call `show` now, and after each of these signals."""
    for signal in signals:
        signal.connect(show)
    show()


def debounced(parent: QObject, call: Callable[[], object], milliseconds: int = 0) -> Callable[[], None]:
    """A slot for Qt's signals or napari's events, which calls once, this long after the last of them."""
    return qdebounced(call, milliseconds, leading=False, parent=parent).throttle


def deferred(parent: QObject, call: Callable[[], object], milliseconds: int = 0) -> QTimer:
    """As `debounced`, but it can be asked whether a call is still to come, which superqt's cannot."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(call)
    return timer
