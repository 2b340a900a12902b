"""Work off the GUI thread, where the newest request wins."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from qtpy.compat import isalive
from qtpy.QtCore import QObject, Qt, Signal

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.progress import CancelledError, watching
from napari_cytoseg.ui.status import Status

Value = TypeVar("Value")

# Qt repaints the whole window at once for each step of a progress bar.
_SECONDS_BETWEEN_REPORTS = 0.2


@dataclass(eq=False)
class _Request:
    work: Callable[[], Any]
    done: Callable[[Any], object]
    failed: Callable[[str], object]
    step: str
    last_report: float = 0.0


class Runner(QObject):
    """Runs one request at a time. A new one cancels the last, whose outcome is never delivered.

    Work stops at its next `progress.report`. It must not touch layers or widgets; `done` may.
    """

    idle = Signal()
    _reported = Signal(object, str, float)
    _ended = Signal(object, object, object)

    def __init__(self, status: Status, *, quiet: bool = False) -> None:
        """A `quiet` runner shows no progress, and so offers no Cancel."""
        super().__init__()
        self._status = status
        self._quiet = quiet
        self._wanted: _Request | None = None
        self._thread: threading.Thread | None = None
        self._reported.connect(self._show_progress, Qt.ConnectionType.QueuedConnection)
        self._ended.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        if not quiet:
            status.cancel_asked.connect(self._cancel_for_user)

    @property
    def busy(self) -> bool:
        return self._thread is not None

    @property
    def is_wanted(self) -> bool:
        """Whether an outcome is still to be delivered. A cancelled runner is `busy` until its work stops."""
        return self._wanted is not None

    def submit(
        self,
        work: Callable[[], Value],
        done: Callable[[Value], object],
        step: str = "Working",
        failed: Callable[[str], object] | None = None,
    ) -> None:
        """Call `done(work())`, or `failed(message)`, which by default tells the status line."""
        self._wanted = _Request(work, done, failed or self._status.fail, step)
        self._show_progress(self._wanted, step, 0.0)
        self._start_next()

    def cancel(self) -> None:
        if self._wanted is not None:
            self._wanted = None
            self._status.set_progress(self, None)

    def close(self) -> None:
        """Cancel, and wait until the thread has ended."""
        self._wanted = None
        if self._thread is not None:
            self._thread.join()

    def _cancel_for_user(self) -> None:
        if self._wanted is not None:
            self.cancel()
            self._status.say("Cancelled.")

    def _start_next(self) -> None:
        if self._thread is None and self._wanted is not None:
            self._thread = threading.Thread(target=self._run, args=(self._wanted,), name="cytoseg-runner")
            self._thread.start()

    def _run(self, request: _Request) -> None:
        def watch(step: str, fraction: float) -> None:
            if request is not self._wanted or not threading.main_thread().is_alive():
                raise CancelledError
            if (now := time.monotonic()) - request.last_report > _SECONDS_BETWEEN_REPORTS:
                request.last_report = now
                self._reported.emit(request, step, fraction)

        try:
            with watching(watch):
                value = request.work()
        except Exception as error:
            self._ended.emit(request, None, error)
        else:
            self._ended.emit(request, value, None)

    def _show_progress(self, request: _Request, step: str, fraction: float) -> None:
        if request is self._wanted and not self._quiet:
            self._status.set_progress(self, (step, fraction))

    def _deliver(self, request: _Request, value: Any, error: Exception | None) -> None:
        self._thread = None
        if request is not self._wanted:
            self._start_next()
        else:
            self.cancel()
            if error is None:
                # The dock that asked may have been closed since.
                if not isinstance(asker := getattr(request.done, "__self__", None), QObject) or isalive(
                    asker
                ):
                    request.done(value)
            elif isinstance(error, CytosegError):
                request.failed(str(error))
            elif isinstance(error, MemoryError):
                request.failed("There is not enough memory for this.")
            elif not isinstance(error, CancelledError):
                request.failed(f"Something went wrong: {error!r}.")
                raise error  # A fault of ours: napari shows its traceback.
        if not self.busy:
            self.idle.emit()
