"""Compiled kernels and the threads that run them.

Kernels are serial and release the GIL. Numba's own `parallel=True` aborts the process when it meets
napari's parallel kernels.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any, TypeVar, cast

import numba

from napari_cytoseg.progress import report, report_again

Item = TypeVar("Item")
Output = TypeVar("Output")
Function = TypeVar("Function", bound=Callable[..., Any])

_THREAD_NAME = "cytoseg-kernel"
_ITEMS_BETWEEN_REPORTS = 8
# Enough to vectorise sums, while NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the result on disk."""
    compile_ = numba.njit(nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy")
    return cast(Function, compile_(function))


class once(cached_property[Output]):
    """A `cached_property` without Python 3.11's lock, which makes all of a class's instances take turns."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, _THREAD_NAME)  # type: ignore[attr-defined]


def in_parallel(work: Callable[[Item], Output], items: Iterable[Item], step: str = "") -> list[Output]:
    """`work` on every item, on all cores, in order. Nested calls run serially, so they cannot deadlock.

    Long items should name their `step`, to have progress reported after each.
    """
    items = list(items)
    if len(items) < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        return [work(item) for item in items]
    outputs = []
    # Leaving this loop drops the items that have not begun, so cancelled work frees the cores at once.
    for output in _pool(os.getpid()).map(work, items):
        outputs.append(output)
        if step:
            report(step, len(outputs) / len(items))
        elif len(outputs) % _ITEMS_BETWEEN_REPORTS == 0:
            report_again()
    return outputs


def side_by_side(first: Callable[[], Item], second: Callable[[], Output]) -> tuple[Item, Output]:
    return cast(tuple[Item, Output], tuple(in_parallel(lambda work: work(), (first, second))))


def in_bands(work: Callable[[int, int], Output], length: int, band: int) -> list[Output]:
    """`work(start, stop)` over `range(length)`. Bands ignore the number of cores, and so do results."""
    return in_parallel(lambda start: work(start, min(start + band, length)), range(0, length, band))
