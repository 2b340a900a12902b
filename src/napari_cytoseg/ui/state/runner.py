"""Work off the GUI thread, where the newest request wins."""

import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from qtpy.QtCore import QObject, QTimer

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import CancelledError, watching
from napari_cytoseg.ui.state.signals import OnClose
from napari_cytoseg.ui.state.status import Status

Value = TypeVar("Value")

# Qt repaints the whole window at once for each step of a progress bar.
_SECONDS_BETWEEN_REPORTS = 0.2
_SECONDS_A_TURN = 0.005


@dataclass(eq=False)
class _Request:
    work: Callable[[], Any]
    done: Callable[[Any], object]
    failed: Callable[[str], object]
    step: str
    dropped: Callable[[Any], object]
    last_report: float = 0.0


class Runner:
    """Runs one request at a time. A new one cancels the last, whose outcome is never delivered.

    Work stops at its next `progress.report`. It must not touch layers or widgets; `done` may. A `done` with
    much to do is a generator, and the window answers the user wherever it yields.
    """

    def __init__(self, status: Status, owner: QObject | None = None, *, quiet: bool = False) -> None:
        """It ends with its `owner`'s dock. A `quiet` runner shows no progress, and so offers no Cancel."""
        self.when_idle: Callable[[], object] = lambda: None
        self._workers, self._status, self._quiet = status.workers, status, quiet
        self._wanted: _Request | None = None
        self._drop: Callable[[], object] | None = None
        self._is_closed = False
        if owner is not None:
            OnClose(owner, self.close)

    @property
    def busy(self) -> bool:
        return self in self._workers.threads

    @property
    def is_wanted(self) -> bool:
        """Whether an outcome is still to be delivered. A cancelled runner is `busy` until its work stops."""
        return self._wanted is not None

    def submit(
        self,
        work: Callable[[], Value],
        done: Callable[[Value], object] = lambda _: None,
        step: str = "Working",
        failed: Callable[[str], object] | None = None,
        dropped: Callable[[Value], object] = lambda _: None,
    ) -> None:
        """Call `done(work())`, or `failed(message)`, which by default tells the status line.

        Work may finish though it was cancelled. Its value then goes to `dropped`, to free what it holds.
        """
        if not self._is_closed and not self._workers.is_closed:
            self._wanted = _Request(work, done, failed or self._status.fail, step, dropped)
            self._show_progress(self._wanted, step, 0.0)
            self._start_next()

    def cancel(self) -> None:
        if self._wanted is not None:
            self._wanted = None
            self._status.set_progress(self.cancel, None)

    def close(self) -> None:
        """Cancel, and take no more work."""
        self._is_closed = True
        self.cancel()

    def drop_outcome(self) -> None:
        drop, self._drop = self._drop, None
        if drop is not None:
            drop()

    def _start_next(self) -> None:
        if not self.busy and self._wanted is not None:
            thread = threading.Thread(target=self._run, args=(self._wanted,), name="cytoseg-runner")
            thread.start()
            self._workers.threads[self] = thread

    def _run(self, request: _Request) -> None:
        post = self._workers.posted.emit

        def watch(step: str, fraction: float) -> None:
            is_ending = self._workers.is_closed or not threading.main_thread().is_alive()
            if request is not self._wanted or is_ending:
                raise CancelledError
            if not self._quiet and (now := time.monotonic()) - request.last_report > _SECONDS_BETWEEN_REPORTS:
                request.last_report = now
                post(partial(self._show_progress, request, step, fraction))

        try:
            with watching(watch):
                value = request.work()
        except BaseException as error:  # Even a library's exit or panic must free the runner.
            post(partial(self._deliver, request, None, error))
        else:
            self._drop = partial(request.dropped, value)
            post(partial(self._deliver, request, value, None))

    def _show_progress(self, request: _Request, step: str, fraction: float) -> None:
        if request is self._wanted and not self._quiet:
            self._status.set_progress(self.cancel, (step, fraction))

    def _deliver(self, request: _Request, value: Any, error: BaseException | None) -> None:
        thread, steps = self._workers.threads.pop(self), None
        try:
            if request is not self._wanted:
                self.drop_outcome()
                return
            self._drop = None
            self.cancel()
            if error is None:
                steps = request.done(value)
            else:
                _explain(error, request.failed)
        finally:
            if isinstance(steps, Generator):
                self._wanted = request
                self._go_on(request, steps, thread)
            else:
                self._rest()

    def _go_on(self, request: _Request, steps: Generator[None, None, None], thread: threading.Thread) -> None:
        """Take steps for one turn of the event loop. The runner stays busy, and can be cancelled."""
        deadline, is_paused = time.monotonic() + _SECONDS_A_TURN, False
        self._workers.threads[self] = thread
        try:
            while request is self._wanted and not is_paused and next(steps, True) is None:
                is_paused = time.monotonic() > deadline
        finally:
            if is_paused:
                # At 0 ms the step would come before the user's own events.
                QTimer.singleShot(
                    3, partial(self._workers.posted.emit, partial(self._go_on, request, steps, thread))
                )
            else:
                del self._workers.threads[self]
                if request is self._wanted:
                    self.cancel()
                self._rest()

    def _rest(self) -> None:
        self._start_next()
        if not self.busy and not self._is_closed:
            self.when_idle()


def save_file(status: Status, path: Path, write: Callable[[], object], note: str = "") -> None:
    """Write in the background. Neither another file nor closing the dock stops it."""
    said = f"Saved {path.name}. {note}".strip()
    Runner(status).submit(write, lambda _: status.say(said), f"Saving {path.name}")


def _explain(error: BaseException, failed: Callable[[str], object]) -> None:
    if isinstance(error, CytosegError):
        failed(str(error))
    elif isinstance(error, MemoryError):
        failed("There is not enough memory for this.")
    elif not isinstance(error, CancelledError):
        failed(f"Something went wrong: {error!r}.")
        # A fault of ours: napari shows its traceback.
        raise error if isinstance(error, Exception) else RuntimeError(repr(error))
