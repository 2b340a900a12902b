"""The threads that are at work."""

import threading
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal


class Workers(QObject):
    """The runners that are at work, and their way back to the GUI thread. An idle one is only its owner's."""

    posted = Signal(object)
    """Any thread may emit a function, which the GUI thread then calls."""

    def __init__(self) -> None:
        super().__init__()
        self.threads: dict[Any, threading.Thread] = {}
        self.is_closed = False
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def close(self) -> None:
        """Cancel everything, and wait until the threads have ended."""
        self.is_closed = True
        for runner, thread in self.threads.items():
            thread.join()
            runner.drop_outcome()
        self.threads.clear()

    def _call(self, function: Callable[[], object]) -> None:
        if not self.is_closed:
            function()
