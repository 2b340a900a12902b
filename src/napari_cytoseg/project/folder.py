"""A project's folder: who may write to it, and what becomes of a damaged file."""

import json
import os
import secrets
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.file_names import without_litter
from napari_cytoseg.formats.limits import MAX_GEOJSON_BYTES, check_limit
from napari_cytoseg.formats.reading import reading

Value = TypeVar("Value")

INDEX = "project.json"
SUBFOLDER = "Cytoseg project"
"""What a project is called when it is made inside a folder that holds other things."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.problems: list[str] = []
        """A sentence for each file that could not be read."""
        self._damaged: set[Path] = set()
        self._lock = FileLock(self.path / ".lock", timeout=0, thread_local=False)
        self._opened_at = self._index_time()

    def claim(self) -> None:
        """Become the only writer, until `release` or the end of the process. Call it before any write."""
        if self._opened_at is not None:
            self.check_present()
        if self._lock.is_locked:
            return
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise CytosegError(
                f"The project {self.path} is open in another window: close it there."
            ) from None
        # A folder that was read-only when we opened it may have been worked on since.
        if self._index_time() != self._opened_at:
            self.release()
            raise CytosegError(f"Another window has since opened {self.path}: save this work elsewhere.")
        if self._opened_at is not None:
            os.utime(self.path / INDEX)
            for leftover in self.path.glob("**/.*.partial"):
                leftover.unlink(missing_ok=True)

    def is_in_use(self) -> bool:
        try:
            with self._lock:
                return False
        except Timeout:
            return True

    def release(self) -> None:
        self._lock.release(force=True)

    def check_present(self) -> None:
        if self._opened_at is not None and not (self.path / INDEX).exists():
            raise CytosegError(
                f"The project {self.path} was moved or deleted: put it back, or save this work elsewhere."
            )

    def read(self, path: Path, parse: Callable[[Path], Value], *, needed: bool = False) -> Value | None:
        """What `parse` makes of a file, or None if it is absent or cannot be read.

        A `needed` file that is only out of reach is an error, or a default would be saved in its place.
        """
        for is_last_try in (False, True):
            try:
                with reading(path, "part of a project"):
                    value = parse(path) if _is_there(path) else None
            except CytosegError as error:
                if _may_pass(error) and not is_last_try:
                    continue
                if _may_pass(error) and needed:
                    raise
                self._damaged.add(path)
                self.problems.append(f"{error} The file is kept.")
                break
            self._damaged.discard(path)
            return value
        return None

    def files_in(self, folder: Path, suffix: str) -> list[Path]:
        """Unlike `glob`, it does not take a folder that cannot be read for an empty one."""
        with reading(folder, "a folder"), suppress(FileNotFoundError):
            return list(without_litter(path for path in folder.iterdir() if path.suffix == suffix))
        return []

    def has_unread(self, folder: Path) -> bool:
        return any(path.parent == folder for path in list(self._damaged))

    def take_unread(self, other: "Folder") -> None:
        """Copy the files that could not be read in `other`, which still hold somebody's work."""
        for path in list(other._damaged):
            target = self.path / path.relative_to(other.path)
            if path.exists():
                if target.exists():
                    _copy(path, _kept_name(target))
                else:
                    _copy(path, target)
                    self._damaged.add(target)

    def write(self, path: Path, write: Callable[[Path], object]) -> None:
        if not path.parent.resolve().is_relative_to(self.path):
            raise CytosegError(f"Cannot write {path}: a link leads out of the project's folder.")
        if path in self._damaged:
            if path.exists():
                _copy(path, _kept_name(path))
            self._damaged.discard(path)
        write(path)
        if self._opened_at is None:
            self._opened_at = self._index_time()

    def write_json(self, path: Path, content: Any, indent: int | None = 1) -> None:
        def dump(path: Path) -> None:
            with atomic_write(path) as file:
                text = json.dumps(content, indent=indent, ensure_ascii=False)
                file.write(text.encode(errors="backslashreplace"))

        self.write(path, dump)

    def delete(self, path: Path) -> None:
        self.write(path, lambda path: path.unlink(missing_ok=True))

    def _index_time(self) -> int | None:
        index = self.path / INDEX
        return index.stat().st_mtime_ns if index.exists() else None


def _is_there(path: Path) -> bool:
    """Unlike `is_file`, it raises where the disk gives no answer."""
    try:
        return stat.S_ISREG(path.stat().st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


def _may_pass(error: BaseException) -> bool:
    """Whether the system failed, and not the file's content. Decoders' own OSErrors have no number."""
    while error.__cause__ is not None and isinstance(error, CytosegError):
        error = error.__cause__
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno is not None)


def _kept_name(path: Path) -> Path:
    return path.with_name(f"{path.name}.{secrets.token_hex(3)}.damaged")


def _copy(path: Path, target: Path) -> None:
    with atomic_write(target) as file:
        file.write(path.read_bytes())


def project_in(path: Path) -> Path:
    """The project's folder, given that, its index, or the folder that it was made in."""
    if path.name == INDEX:
        return path.parent
    return path / SUBFOLDER if (path / SUBFOLDER).is_dir() else path


def project_name(folder: Path) -> str:
    return folder.parent.name if folder.name == SUBFOLDER else folder.name


def read_json(path: Path) -> Any:
    check_limit(path, path.stat().st_size, MAX_GEOJSON_BYTES, "bytes")
    return json.loads(path.read_bytes())
