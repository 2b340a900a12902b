"""Adding the time that is left to the progress of long work."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context

from napari_cytoseg.core.progress import report, watching


@contextmanager
def telling_time_left(clock: Callable[[], float] = time.monotonic) -> Iterator[None]:
    """Each step's own pace is used, so that work which an earlier run did is not counted as quick."""
    outside = copy_context()
    began: dict[str, tuple[float, float]] = {}

    def watch(step: str, fraction: float) -> None:
        then, start = began.setdefault(step, (now := clock(), fraction))
        if fraction > start:
            seconds = (now - then) * (1 - fraction) / (fraction - start)
            step += f", {seconds:.0f} s left" if seconds < 90 else f", {seconds / 60:.0f} min left"
        outside.run(report, step, fraction)

    with watching(watch):
        yield
