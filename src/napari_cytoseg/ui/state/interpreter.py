"""Python's own settings that we change to keep the window alive, and put back."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any


class InterpreterSetting:
    """It belongs to the whole process, so it goes back when the last of several viewers lets go."""

    def __init__(
        self, get: Callable[[], Any], put: Callable[[Any], object], wanted: Callable[[Any], Any]
    ) -> None:
        self._get, self._put, self._wanted = get, put, wanted
        self._holders, self._before = 0, None

    @contextmanager
    def held(self) -> Iterator[None]:
        if not self._holders:
            self._before = self._get()
            self._put(self._wanted(self._before))
        self._holders += 1
        yield
        self._holders -= 1
        if not self._holders:
            self._put(self._before)


# The GUI thread gives up the GIL at each call into Qt, and by default waits 5 ms to get it back.
# Python keeps whole microseconds and rounds down, so half of one is added.
QUICK_THREAD_SWITCHES = InterpreterSetting(
    sys.getswitchinterval, lambda seconds: sys.setswitchinterval(seconds + 5e-7), partial(min, 0.0005)
)
# Compiling would set off a dozen, and each holds the GIL, and so the window, for a fifth of a second.
NO_FULL_COLLECTIONS = InterpreterSetting(
    gc.get_threshold, lambda limits: gc.set_threshold(*limits), lambda limits: (*limits[:2], 1_000_000)
)
