"""One function on many items, on this machine's threads or on a Dask cluster."""

import logging
import operator
import pickle
import pkgutil
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import lru_cache, partial, reduce
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

import filelock

from napari_cytoseg.core.errors import CytosegError, needing_extra
from napari_cytoseg.core.progress import CancelledError, report, watching
from napari_cytoseg.core.threads import THREADS
from napari_cytoseg.formats.atomic import writing
from napari_cytoseg.formats.manifests import DRAFTS

Item = TypeVar("Item")
Output = TypeVar("Output")

_SECONDS_TO_CONNECT = 15
_SECONDS_BETWEEN_LOOKS = 1
_GONE = "The scheduler has gone. Run the same command again to go on."


class Engine(Protocol):
    def __call__(
        self, work: Callable[[Item], Output], items: Sequence[Item], done: Callable[[Item, Output], object]
    ) -> None:
        """Call `done(item, work(item))` for each item as it finishes, on the caller's thread.

        An error in either stops the rest, and is raised. On a cluster, `work` may be run twice.
        """


@contextmanager
def working_in(folder: Path, scheduler: str | None = None, at_once: int = 8) -> Iterator[Engine]:
    """Keep `folder` from other runs, and give the engine for tasks that write there.

    Without a scheduler, `at_once` tasks run at most, which bounds memory. Their kernels use every core.
    """
    with writing(folder.parent):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(folder / "lock").acquire(timeout=0)
        except filelock.Timeout:
            raise CytosegError(
                f"Another run is writing in {folder.parent}: wait for it, or stop it."
            ) from None
        with lock:
            shutil.rmtree(folder / DRAFTS, ignore_errors=True)  # Those of a run that was killed.
            if scheduler is None:
                yield partial(_on_threads, at_once)
            else:
                with _connect(scheduler) as client:
                    yield partial(_on_cluster, client, _Workers(client), folder.absolute())


def in_step(
    engine: Engine,
    name: str,
    span: tuple[float, float],
    work: Callable[[Item], Output],
    items: Sequence[Item],
    total: int = 0,
) -> list[Output]:
    """The outputs in the items' order, while progress moves through `span`.

    Of a `total` of items, those that are not given were done before.
    """
    (start, end), outputs = span, dict[int, Output]()
    index_of = {id(item): index for index, item in enumerate(items)}

    def tell() -> None:
        report(name, end - (end - start) * (len(items) - len(outputs)) / max(total, len(items), 1))

    def done(item: Item, output: Output) -> None:
        outputs[index_of[id(item)]] = output
        tell()

    tell()
    engine(work, items, done)
    return [outputs[index] for index in range(len(items))]


def _on_threads(
    at_once: int,
    work: Callable[[Item], Output],
    items: Sequence[Item],
    done: Callable[[Item, Output], object],
) -> None:
    stopping = threading.Event()

    def stop_if_asked(*_: object) -> None:
        if stopping.is_set():
            raise CancelledError

    def run(item: Item) -> Output:
        with watching(stop_if_asked):
            return work(item)

    threads, waiting = min(max(THREADS, 2), at_once), iter(items)
    with ThreadPoolExecutor(threads, "cytoseg-task") as pool:
        try:
            # A task starts only as another is taken, so outputs cannot pile up behind a slow `done`.
            running = {pool.submit(run, item): item for item in islice(waiting, threads)}
            while running:
                # With no timeout, Windows would not deliver Ctrl+C.
                for future in wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done:
                    done(running.pop(future), future.result())
                    running |= {pool.submit(run, item): item for item in islice(waiting, 1)}
        finally:
            stopping.set()


def _connect(address: str) -> Any:
    with needing_extra("slide", "--scheduler"):
        from distributed import Client
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CytosegError(f"No Dask scheduler answers at {address}.") from error


class _Workers:
    """Dask waits without a word while there is no worker."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._were_present = True
        self._looked_at = -float("inf")

    def look(self) -> None:
        if time.monotonic() - self._looked_at < _SECONDS_BETWEEN_LOOKS:
            return
        try:
            present = bool(self._client.nthreads())
        except (OSError, AttributeError, RuntimeError) as error:  # By how far the client has closed.
            raise CytosegError(_GONE) from error
        if not present:
            # A queue may yet start one, so this is no error.
            if self._were_present:
                logging.getLogger(__name__).warning(
                    "The scheduler at %s has no worker: waiting for one. Start one, or stop with Ctrl+C.",
                    self._client.scheduler.address,
                )
            report("Waiting for a worker")
        self._were_present, self._looked_at = present, time.monotonic()


def _on_cluster(
    client: Any,
    workers: _Workers,
    folder: Path,
    work: Callable[[Item], Output],
    items: Sequence[Item],
    done: Callable[[Item, Output], object],
) -> None:
    from concurrent.futures import CancelledError as TaskLostError

    from distributed import KilledWorker, as_completed
    from distributed.client import FutureCancelledError

    workers.look()
    # The result of a task, unlike scattered data, is made again if its worker dies.
    # The token keeps a worker from reusing what it opened for an earlier run.
    packed = client.submit(bytes, pickle.dumps((work, secrets.token_hex())), pure=False)
    shared = [packed, str(folder), version("napari-cytoseg")]
    # Pickled, because Dask would look inside the items for keys and rebuild their containers.
    calls = [[pkgutil.resolve_name, f"{__name__}:_run_packed", [pickle.dumps(i), *shared]] for i in items]
    # Each task is `resolve_name(name)(arguments)`, spelled with the standard library alone. So the scheduler
    # needs none of our code, and a worker that lacks it fails the task instead of dropping out in silence.
    futures = client.map(reduce, [operator.call] * len(calls), calls, pure=False)
    waiting = dict(zip(futures, items, strict=True))
    del futures
    try:
        finishing = as_completed(list(waiting), loop=client.loop)
        while waiting:
            while not finishing.has_ready():
                workers.look()
                time.sleep(0.02)
            future = next(finishing)
            item = waiting.pop(future)
            try:
                output = future.result()
            except KilledWorker as error:
                raise WorkerKilledError(item) from error
            except ImportError as error:
                raise CytosegError(
                    f"A worker cannot load napari-cytoseg ({error}): install the same release on each."
                ) from error
            done(item, output)
            future.release()
    except (FutureCancelledError, TaskLostError) as error:
        raise CytosegError(_GONE) from error
    finally:
        for future in waiting:
            future.release()


class WorkerKilledError(CytosegError):
    """Every worker that tried `item` died."""

    def __init__(self, item: Any) -> None:
        super().__init__("One task ended several workers in turn: they probably need more memory.")
        self.item = item


def _run_packed(arguments: list[Any]) -> Any:
    item, packed, place, release = arguments
    folder = Path(place)
    if (own := version("napari-cytoseg")) != release:
        raise CytosegError(f"A worker has napari-cytoseg {own}, and this machine has {release}.")
    if not (folder / "lock").exists():
        raise CytosegError(f"A worker cannot see {folder.parent}: all machines must share it, at that path.")
    return _unpacked(packed)(pickle.loads(item))


@lru_cache(1)
def _unpacked(packed: bytes) -> Any:
    return pickle.loads(packed)[0]
