"""One job on every image of a folder. A bad file is reported, and the others go on."""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.pairing import NamedFile, find_images
from napari_cytoseg.formats.reading import naming

if TYPE_CHECKING:
    import pandas as pd

Job = Callable[[NamedFile], "pd.DataFrame"]
"""Reads one image, writes its outputs, and returns its rows of the table."""

# While one image is in the kernels, which use every core, another is decoded or written.
_IMAGES_AT_ONCE = 2


@dataclass(frozen=True)
class Outcome:
    """A file's rows, or the sentence that says why it has none."""

    file: NamedFile
    table: "pd.DataFrame | None" = None
    error: str = ""


def find_inputs(source: Path, output: Path, endings: Sequence[str]) -> list[NamedFile]:
    """The images of `source`, without earlier results. A job writes `output / (name + ending)`."""
    found = find_images(source)
    inputs = found
    if source.is_dir() and source.resolve() != output.resolve():
        # Only beside its namesake's other outputs is a file surely a result, unless it lies in `output`.
        paths = {str(file.path) for file in found}
        inside = source.resolve() in output.resolve().parents

        def is_result(path: Path) -> bool:
            stem = next((str(path).removesuffix(e) for e in endings if path.name.endswith(e)), None)
            return stem is not None and (
                sum(stem + ending in paths for ending in endings) > 1
                or (inside and output.resolve() in path.resolve().parents)
            )

        inputs = [file for file in found if not is_result(file.path)]
        if not inputs:
            raise CytosegError(f"{source} holds only results, and no images.")
    outputs = (output / (file.name + ending) for file in inputs for ending in endings)
    refuse_overwriting(outputs, (file.path for file in inputs))
    return inputs


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    existing = {_identity(path): path for path in outputs if path.exists()}
    for path in inputs if existing else ():
        if path.exists() and _identity(path) in existing:
            raise CytosegError(f"An output would replace the input {path}: choose another place with -o.")


def run_jobs(job: Job, files: Sequence[NamedFile]) -> Generator[Outcome, None, None]:
    """Each file's outcome, in order. Closing the iterator drops the jobs that have not started."""
    with ThreadPoolExecutor(_IMAGES_AT_ONCE, "cytoseg-file") as pool:
        yield from pool.map(partial(attempt, job), files)


def attempt(job: Job, file: NamedFile) -> Outcome:
    try:
        with naming(file.path):
            return Outcome(file, job(file))
    except CytosegError as error:
        return Outcome(file, error=str(error))
    except MemoryError:
        return Outcome(file, error=f"There is not enough memory for {file.path}.")


def join_tables(outcomes: Iterable[Outcome]) -> "pd.DataFrame | None":
    """All rows, under a first column `image`. None if every file failed."""
    import pandas as pd

    tables = {outcome.file.relative: outcome.table for outcome in outcomes if outcome.table is not None}
    if not tables:
        return None
    return pd.concat(tables, names=["image"]).reset_index("image").reset_index(drop=True)


def _identity(path: Path) -> tuple[int, int] | Path:
    """The same for every name of one file, whatever its letter case or links."""
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
