"""What happened or what to do next, in words, with the progress of long work."""

from collections.abc import Callable, Sequence

from qtpy.QtCore import QObject, Signal

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.ui.state.workers import Workers


class Status(QObject):
    """A message and the work in progress. Several lines may show one status."""

    changed = Signal()
    cancelling = Signal()
    """The user asks, and the work in progress has yet to hear of it."""

    def __init__(self, workers: Workers, text: str = "") -> None:
        super().__init__()
        self.workers, self.text = workers, text
        self.is_error = False
        self._work: dict[Callable[[], object], tuple[str, float]] = {}

    @property
    def progress(self) -> tuple[str, float] | None:
        """The step and the fraction done of the work that began last."""
        return next(reversed(self._work.values()), None)

    def say(self, text: str) -> None:
        self.text, self.is_error = text, False
        self.changed.emit()

    def fail(self, text: str) -> None:
        self.text, self.is_error = text, True
        self.changed.emit()

    def report(self, done: str, problems: Sequence[str] = ()) -> None:
        """Say how some work went, with the first few of its problems."""
        more = [f"And {len(problems) - 3:,} more."] if len(problems) > 3 else []
        (self.fail if problems else self.say)(" ".join([done, *problems[:3], *more]).strip())

    def attempt(self, action: Callable[[], object]) -> bool:
        """Do something quick, and show its refusal, if any."""
        try:
            action()
        except CytosegError as error:
            self.fail(str(error))
            return False
        return True

    def set_progress(self, cancel: Callable[[], object], progress: tuple[str, float] | None) -> None:
        """Work is known by the function that cancels it. None says that it has ended."""
        if progress is None:
            self._work.pop(cancel, None)
        else:
            self._work[cancel] = progress
        self.changed.emit()

    def cancel(self) -> None:
        self.cancelling.emit()
        for cancel in list(self._work):
            cancel()
            self.say("Cancelled.")


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")
