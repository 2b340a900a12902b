"""Progress and cancelling, with no callback threaded through every stage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, float], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


class CancelledError(Exception):
    """Raised by a watcher to stop the work that reported to it."""


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Send the reports of the work in this block to `watcher`, which may raise `CancelledError`."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(step: str, fraction: float = 0.0) -> None:
    """Say how much of the named step is done. Work can be cancelled only here."""
    if (watcher := _watcher.get()) is not None:
        watcher(step, fraction)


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
