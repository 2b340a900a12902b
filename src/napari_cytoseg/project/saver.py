"""Writes a project's changes in the background, and goes on trying when it cannot."""

import threading
from collections.abc import Callable, Hashable

from napari_cytoseg.core.errors import CytosegError

_PAUSE_SECONDS = 0.15
_RETRY_SECONDS = 1.0


class Saver:
    """Jobs run in the order of their keys' first request; a newer job replaces a waiting one of its key.

    A job stays until it has succeeded. `changed` is called, on any thread, when `error` changes.
    """

    def __init__(self, before_writing: Callable[[], None]) -> None:
        self.error: str | None = None
        self.changed: Callable[[], object] = lambda: None
        self._before_writing = before_writing
        self._jobs: dict[Hashable, Callable[[], None]] = {}
        self._guard = threading.Lock()
        self._writing = threading.Lock()
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def waiting(self) -> bool:
        return bool(self._jobs)

    def request(self, key: Hashable, job: Callable[[], None]) -> None:
        with self._guard:
            if self._closed.is_set():
                return
            self._jobs[key] = job
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="cytoseg-saver", daemon=True)
                self._thread.start()

    def flush(self) -> bool:
        """Write now. Returns whether everything was written."""
        with self._writing:
            with self._guard:
                jobs = list(self._jobs.items())
            error = self._attempt(self._before_writing) if jobs else None
            if error is None:
                for key, job in jobs:
                    failure = self._attempt(job)
                    error = error or failure
                    with self._guard:
                        if failure is None and self._jobs[key] is job:
                            del self._jobs[key]
            if error != self.error:
                self.error = error
                self.changed()
            return error is None

    def stop(self) -> None:
        """Drop what is waiting, and write nothing more."""
        self._closed.set()
        with self._writing, self._guard:
            self._jobs.clear()

    @staticmethod
    def _attempt(job: Callable[[], None]) -> str | None:
        try:
            job()
        except CytosegError as error:
            return str(error)
        except OSError as error:
            return f"Cannot write {error.filename or 'the project'}: {error.strerror or error}."
        except Exception as error:  # Whatever it is, the user must hear that saving has stopped.
            return f"Cannot write the project: {error!r}."
        return None

    def _run(self) -> None:
        while not self._closed.wait(_RETRY_SECONDS if self.error else _PAUSE_SECONDS):
            self.flush()
            with self._guard:
                if not self._jobs:
                    self._thread = None
                    return
