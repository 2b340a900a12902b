"""One job on every image of a folder. A bad file is reported, and the others go on."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from napari_cytoseg.batch.recipes import key_of
from napari_cytoseg.batch.tasks import Engine, WorkerKilledError
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.file_names import comparable, identity
from napari_cytoseg.formats.images import count_planes, read_image
from napari_cytoseg.formats.manifests import Draft, OutputManifest, Source
from napari_cytoseg.formats.pairing import NamedFile, find_images, named_apart
from napari_cytoseg.formats.pictures_only import split_off_masks
from napari_cytoseg.formats.pixel_size import read_pixel_sides, read_pixel_size
from napari_cytoseg.formats.reading import naming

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
    overwrite: bool = False

    @property
    def endings(self) -> Sequence[str]:
        return self.ALL_ENDINGS

    @abstractmethod
    def recipe(self, file: NamedFile) -> object:
        """Whatever else the outputs depend on than the image and the fields above, as JSON can hold it."""

    @abstractmethod
    def __call__(
        self, file: NamedFile, image: np.ndarray, pixel_size: float | None, draft: Draft, warn: Warn
    ) -> "pd.DataFrame":
        """Writes into `draft`, and returns the image's rows. Warnings are kept, so they hold no full path.

        What it puts in `draft.contents` comes back as the outcome's `details`.
        """

    def read(self, file: NamedFile) -> tuple[np.ndarray, float | None]:
        if file.plane is None and (count := count_planes(file.path)) > 1:
            raise CytosegError(
                f"{file.path} is a stack of {count} planes: choose one with --plane, counting from 0, "
                "or give --plane all."
            )
        return read_image(file.path, file.plane), self.pixel_size or read_pixel_size(file.path)

    def manifest(self, file: NamedFile, contents: Callable[[], str] | None = None) -> OutputManifest:
        """An image is still the same one after it was either edited or moved. `contents` is its checksum."""

        def marks() -> Iterable[object]:
            yield str(file.path.resolve()), file.plane or 0
            yield contents() if contents else checksum([file.path]), file.plane or 0

        other = "another image of that name" if file.plane is None else "another plane or image"
        other += "" if file.plane is None else " (--plane all keeps every plane)"
        return OutputManifest(self.output, file.name, self.ALL_ENDINGS, Source(other, marks), self.overwrite)


@dataclass(frozen=True)
class FileOutcome:
    """A file's rows, or the sentence that says why it has none."""

    file: NamedFile
    columns: dict[str, list[Any]] | None = None
    error: str = ""
    warnings: list[str] = field(default_factory=list)
    was_done: bool = False
    """By an earlier run."""
    details: Any = None


def find_inputs(source: Path) -> tuple[list[NamedFile], list[NamedFile]]:
    """The images of `source`, and the masks and results that lie among them."""
    found = find_images(source)
    images, others = split_off_masks(found) if source.is_dir() else (found, [])
    if not images:
        raise CytosegError(f"{source} holds only masks and results, and no images.")
    # A mask that is left out must not change the name of its image's outputs.
    return named_apart(images) if others else images, others


def in_planes(file: NamedFile, plane: int | Literal["all"] | None) -> list[NamedFile]:
    """The pictures of this file that `plane` asks for. Under "all", each of a stack has its own name."""
    count = 1
    with suppress(CytosegError):  # Reading the file will say so again, and the others go on.
        count = 1 if plane is None else count_planes(file.path)
        if count == 1:
            return [file]
    if plane != "all":
        return [replace(file, plane=plane)]
    return (
        [replace(file, plane=i, name=f"{file.name}_plane{i}") for i in range(count)] if count > 1 else [file]
    )


def check_outputs(job: Job, files: Sequence[NamedFile]) -> None:
    """Stop before any work, if an output would take the place of something that must be kept."""
    named: dict[str, NamedFile] = {}
    for file in files:
        if (first := named.setdefault(comparable(file.name), file)) is not file:
            raise CytosegError(f"{first.path} and {file.path} would have the same outputs: rename one.")
    outputs = (job.output / (file.name + ending) for file in files for ending in job.endings)
    refuse_overwriting(outputs, (file.path for file in files))
    for file in files:
        job.manifest(file).check(job.endings)


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    existing = {identity(path): path for path in outputs if path.exists()}
    for path in inputs if existing else ():
        if identity(path) in existing:
            raise CytosegError(f"An output would replace the input {path}: choose another place with -o.")


def run_jobs(
    job: Job, files: Sequence[NamedFile], engine: Engine, done: Callable[[FileOutcome], object]
) -> None:
    """Give `done` each file's outcome as it comes. What an earlier run finished alike is not done again."""
    waiting = dict.fromkeys(files)
    suspects = []

    def finished(file: NamedFile, outcome: FileOutcome) -> None:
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
            done(FileOutcome(file, error=f"{file.path}: {error}"))


def _run(job: Job, file: NamedFile, draft: Draft) -> dict[str, Any]:
    image, pixel_size = job.read(file)
    warnings: list[str] = []
    if pixel_size is None and (sides := _oblong_sides(file.path)):
        warnings.append(
            f"{file.relative} has pixels of {sides[0]:.3g}×{sides[1]:.3g} µm, which are not square, so it is "
            "measured in pixels and its shapes are stretched: resample it, or give --pixel-size."
        )
    with _few_large_at_once if image[..., 0].size > _LARGE_PIXELS else nullcontext():
        rows = job(file, image, pixel_size, draft, warnings.append)
    return {"rows": rows.to_dict("list"), "warnings": warnings, "details": draft.contents}


def _oblong_sides(path: Path) -> tuple[float, float] | None:
    with suppress(CytosegError):
        return read_pixel_sides(path)
    return None


def _attempt(job: Job, file: NamedFile) -> FileOutcome:
    try:
        with naming(file.path):
            image = checksum([file.path])
            manifest = job.manifest(file, lambda: image)
            key = key_of(image, job.pixel_size, file.plane, job.endings, job.recipe(file))
            contents = earlier = manifest.contents_if_current(key)
            if earlier is None:
                with manifest.replacing(key) as draft:
                    contents = draft.contents = _run(job, file, draft)
        return FileOutcome(
            file, contents["rows"], "", contents["warnings"], earlier is not None, contents.get("details")
        )
    except CytosegError as error:
        problem = str(error)
    except MemoryError:
        problem = f"There is not enough memory for {file.path}."
    return FileOutcome(file, error=problem)


def join_tables(outcomes: Iterable[FileOutcome], *, planes: bool = False) -> "pd.DataFrame | None":
    """All rows, after a column `image` and, if asked, `plane`. None if every file failed."""
    tables = {
        (done.file.relative, done.file.plane or 0): pd.DataFrame(done.columns)
        for done in outcomes
        if done.columns is not None
    }
    if not tables:
        return None
    # An empty table has no types, and would turn whole numbers into floats.
    tables = {name: table for name, table in tables.items() if len(table)} or tables
    joined = pd.concat(tables, names=["image", "plane"])
    return joined.reset_index(["image", "plane"] if planes else "image").reset_index(drop=True)
