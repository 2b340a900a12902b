"""Compiled kernels and the threads that run them.

Kernels are serial and release the GIL. Numba's own `parallel=True` aborts the process when it meets
napari's parallel kernels.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache, cached_property, partial
from typing import Any, TypeVar, cast

import numba

from napari_cytoseg.core.kernel_cache import keep_on_disk
from napari_cytoseg.core.progress import as_step, report, report_again

Item = TypeVar("Item")
Output = TypeVar("Output")
Function = TypeVar("Function", bound=Callable[..., Any])

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_ITEMS_BETWEEN_REPORTS = 8
# Enough to vectorise sums, while NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def _compiled(function: Function, **options: Any) -> Any:
    options |= {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(**options)(function)


def kernel(function: Function) -> Function:
    """Compile `function` on first use, and keep the result on disk."""
    keep_on_disk(compiled := _compiled(function))
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """For what only kernels call, which then needs no wrapper compiled. Python cannot call it."""
    return cast(Function, _compiled(function, no_cpython_wrapper=True))


class once(cached_property[Output]):
    """A `cached_property` without Python 3.11's lock, which makes all of a class's instances take turns."""

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork. The caller takes the last core."""
    return ThreadPoolExecutor(THREADS - 1, "cytoseg-kernel")


def _drain(tasks: deque[Callable[[], None]]) -> Iterator[None]:
    """Do tasks until none is left, and pause after each. Any number of threads may."""
    while True:
        try:
            task = tasks.popleft()
        except IndexError:
            return
        task()
        yield


def in_parallel(work: Callable[[Item], Output], items: Iterable[Item], step: str = "") -> list[Output]:
    """`work` on every item, on all cores, in order. Long items should name their `step`, to report progress.

    The caller works too, and never waits for a thread that has not begun, so nested calls cannot deadlock.
    """
    items = list(items)
    if len(items) < 2:
        return [work(item) for item in items]
    outputs: dict[int, Output] = {}

    def do(index: int) -> None:
        outputs[index] = work(items[index])

    tasks = deque[Callable[[], None]](partial(do, index) for index in range(len(items)))
    helpers = [_pool(os.getpid()).submit(list, _drain(tasks)) for _ in range(min(THREADS, len(items)) - 1)]
    try:
        with as_step(step, lambda: len(outputs) / len(items)) if step else nullcontext():
            for count, _ in enumerate(_drain(tasks), 1):
                if step:
                    report(step)
                elif count % _ITEMS_BETWEEN_REPORTS == 0:
                    report_again()
    finally:
        tasks.clear()  # Cancelled work frees the cores at once.
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [outputs[index] for index in range(len(items))]


def side_by_side(first: Callable[[], Item], second: Callable[[], Output]) -> tuple[Item, Output]:
    return cast(tuple[Item, Output], tuple(in_parallel(lambda work: work(), (first, second))))


def in_bands(work: Callable[[int, int], Output], length: int, band: int) -> list[Output]:
    """`work(start, stop)` over `range(length)`. Bands ignore the number of cores, and so do results."""
    return in_parallel(lambda start: work(start, min(start + band, length)), range(0, length, band))
