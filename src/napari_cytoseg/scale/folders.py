"""One job on every image of a folder. A bad file is reported, and the others go on."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.file_names import identity, lies_in
from napari_cytoseg.formats.images import read_image
from napari_cytoseg.formats.pairing import NamedFile, find_images
from napari_cytoseg.formats.pixel_size import read_pixel_size
from napari_cytoseg.formats.reading import naming
from napari_cytoseg.scale.receipts import Receipt
from napari_cytoseg.scale.recipes import key_of
from napari_cytoseg.scale.tasks import Engine, WorkerKilledError

if TYPE_CHECKING:
    import pandas as pd

Warn = Callable[[str], object]
# A large image keeps every core busy by itself, and eight at once could fill a laptop's memory.
_LARGE_PIXELS, _few_large_at_once = 3_000_000, threading.Semaphore(2)


@dataclass(frozen=True, kw_only=True)
class Job(ABC):
    """Reads one image, and writes `output / (name + ending)` for each of its `endings`."""

    ALL_ENDINGS: ClassVar[Sequence[str]]

    output: Path
    pixel_size: float | None = None
    """Overrides the file's own."""
    plane: int | None = None

    @property
    def endings(self) -> Sequence[str]:
        return self.ALL_ENDINGS

    @abstractmethod
    def recipe(self, file: NamedFile) -> object:
        """Whatever else the outputs depend on than the image and the fields above, as JSON can hold it."""

    @abstractmethod
    def __call__(
        self, file: NamedFile, image: np.ndarray, pixel_size: float | None, warn: Warn
    ) -> "pd.DataFrame":
        """Returns the image's rows of the table."""

    def read(self, file: NamedFile) -> tuple[np.ndarray, float | None]:
        return read_image(file.path, self.plane), self.pixel_size or read_pixel_size(file.path)


@dataclass(frozen=True)
class Outcome:
    """A file's rows, or the sentence that says why it has none."""

    file: NamedFile
    columns: dict[str, list[Any]] | None = None
    error: str = ""
    warnings: list[str] = field(default_factory=list)
    was_done: bool = False
    """By an earlier run."""


def find_inputs(source: Path, output: Path, endings: Sequence[str]) -> list[NamedFile]:
    """The images of `source`, without earlier results. A job writes `output / (name + ending)`."""
    found = find_images(source)
    inputs = found
    if source.is_dir() and identity(source) != identity(output):
        # Only beside its namesake's other outputs is a file surely a result, unless it lies in `output`.
        paths = {str(file.path) for file in found}
        inside = lies_in(output, source)

        def is_result(path: Path) -> bool:
            stem = next((str(path).removesuffix(e) for e in endings if path.name.endswith(e)), None)
            return stem is not None and (
                sum(stem + ending in paths for ending in endings) > 1 or (inside and lies_in(path, output))
            )

        inputs = [file for file in found if not is_result(file.path)]
        if not inputs:
            raise CytosegError(f"{source} holds only results, and no images.")
    outputs = (output / (file.name + ending) for file in inputs for ending in endings)
    refuse_overwriting(outputs, (file.path for file in inputs))
    return inputs


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    existing = {identity(path): path for path in outputs if path.exists()}
    for path in inputs if existing else ():
        if identity(path) in existing:
            raise CytosegError(f"An output would replace the input {path}: choose another place with -o.")


def run_jobs(job: Job, files: Sequence[NamedFile], engine: Engine, done: Callable[[Outcome], object]) -> None:
    """Give `done` each file's outcome as it comes. What an earlier run finished alike is not done again."""
    waiting = dict.fromkeys(files)
    suspects = []

    def finished(file: NamedFile, outcome: Outcome) -> None:
        waiting.pop(file, None)
        done(outcome)

    while waiting:
        try:
            engine(partial(_attempt, job), list(waiting), finished)
        except WorkerKilledError as error:
            del waiting[error.item]
            suspects.append(error.item)
    # Dask blames every task that a dying worker held, so each is tried once more, alone.
    for file in suspects:
        try:
            engine(partial(_attempt, job), [file], finished)
        except WorkerKilledError as error:
            done(Outcome(file, error=f"{file.path}: {error}"))


def _run(job: Job, file: NamedFile) -> dict[str, Any]:
    image, pixel_size = job.read(file)
    warnings: list[str] = []
    with _few_large_at_once if image[..., 0].size > _LARGE_PIXELS else nullcontext():
        return {"rows": job(file, image, pixel_size, warnings.append).to_dict("list"), "warnings": warnings}


def _attempt(job: Job, file: NamedFile) -> Outcome:
    receipt = Receipt(job.output, file.name, job.ALL_ENDINGS)
    try:
        with naming(file.path):
            key = key_of(checksum([file.path]), job.pixel_size, job.plane, job.endings, job.recipe(file))
            contents = earlier = receipt.contents_if_current(key)
            if earlier is None:
                receipt.withdraw()
                contents = _run(job, file)
                receipt.write(key, job.endings, contents)
        return Outcome(file, contents["rows"], "", contents["warnings"], earlier is not None)
    except CytosegError as error:
        problem = str(error)
    except MemoryError:
        problem = f"There is not enough memory for {file.path}."
    with suppress(CytosegError):
        receipt.withdraw()
    return Outcome(file, error=problem)


def join_tables(outcomes: Iterable[Outcome]) -> "pd.DataFrame | None":
    """All rows, under a first column `image`. None if every file failed."""
    import pandas as pd

    tables = {done.file.relative: pd.DataFrame(done.columns) for done in outcomes if done.columns is not None}
    if not tables:
        return None
    # An empty table has no types, and would turn whole numbers into floats.
    tables = {name: table for name, table in tables.items() if len(table)} or tables
    return pd.concat(tables, names=["image"]).reset_index("image").reset_index(drop=True)
