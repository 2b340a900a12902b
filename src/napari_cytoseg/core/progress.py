"""Progress and cancelling, with no callback threaded through every stage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_latest: ContextVar[tuple[str, float] | None] = ContextVar("latest report", default=None)


class CancelledError(Exception):
    """Raised by a watcher to stop the work that reported to it."""


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send the reports of the work in this block to `watcher`, which may raise `CancelledError`."""
    token, latest = _watcher.set(watcher), _latest.set(None)
    try:
        yield
    finally:
        _watcher.reset(token)
        _latest.reset(latest)


def report(step: str, fraction: float = 0.0) -> None:
    """Say how much of the named step is done. Work can be cancelled only here."""
    if (watcher := _watcher.get()) is not None:
        _latest.set((step, fraction))
        watcher(step, fraction)


def report_again() -> None:
    """Lets work that does not know its step's name be cancelled too."""
    if (latest := _latest.get()) is not None:
        report(*latest)


@contextmanager
def as_step(step: str, fraction: float | Callable[[], float]) -> Iterator[None]:
    """Pass on the reports of this block as those of one step of longer work, which can still be cancelled."""
    outer = _watcher.get()

    def pass_on(*_: object) -> None:
        if outer is not None:
            outer(step, fraction() if callable(fraction) else fraction)

    pass_on()
    with watching(pass_on):
        yield
