"""A project's folder: who may write to it, and what becomes of a damaged file."""

import json
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write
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

    def read(self, path: Path, parse: Callable[[Path], Value]) -> Value | None:
        """What `parse` makes of a file, or None if it is absent or damaged."""
        if not path.is_file():
            return None
        try:
            with reading(path, "part of a project"):
                return parse(path)
        except CytosegError as error:
            self._damaged.add(path)
            self.problems.append(f"{error} The file is kept.")
            return None

    def write(self, path: Path, write: Callable[[Path], object]) -> None:
        if not path.parent.resolve().is_relative_to(self.path):
            raise CytosegError(f"Cannot write {path}: a link leads out of the project's folder.")
        if path in self._damaged:
            if path.exists():
                copy = path.with_name(f"{path.name}.{secrets.token_hex(3)}.damaged")
                with atomic_write(copy) as file:
                    file.write(path.read_bytes())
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
