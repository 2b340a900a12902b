"""Which files were written under one name, and from what. A receipt comes last, so it means "finished"."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import xxhash

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.scale.recipes import STATE_FOLDER


@dataclass(frozen=True)
class Receipt:
    output: Path
    name: str
    endings: Sequence[str]
    """Of every file that this kind of job can write: `output / (name + ending)`."""

    def contents_if_current(self, key: str) -> Any:
        """What `write` was given, or None unless it had this key and its files are still as they were."""
        is_current = self._saved.get("key") == key and self._intact() == list(self._saved["files"])
        return self._saved["contents"] if is_current else None

    def withdraw(self) -> None:
        """Delete the earlier outputs, but none that somebody has changed since."""
        for path in (*map(self._file, self._intact()), self._path):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:  # As on Windows, when another program has it open.
                raise CytosegError(f"Cannot replace {path}: {error.strerror}.") from error
        self._saved["files"] = {}

    def write(self, key: str, endings: Sequence[str], contents: Any) -> None:
        files = {ending: checksum([self._file(ending)]) for ending in self.endings if ending in endings}
        with atomic_write(self._path) as file:
            file.write(json.dumps({"key": key, "files": files, "contents": contents}).encode())

    @property
    def _path(self) -> Path:
        name = xxhash.xxh3_128_hexdigest((self.name + self.endings[0]).encode(errors="backslashreplace"))
        return self.output / STATE_FOLDER / "receipts" / f"{name}.json"

    @cached_property
    def _saved(self) -> dict[str, Any]:
        try:
            saved = json.loads(self._path.read_bytes())
            return {"key": saved["key"], "files": dict(saved["files"]), "contents": saved["contents"]}
        except (OSError, LookupError, TypeError, ValueError):
            return {"files": {}}

    def _file(self, ending: str) -> Path:
        return self.output / (self.name + ending)

    def _intact(self) -> list[str]:
        def is_intact(ending: str) -> bool:
            try:
                return checksum([self._file(ending)]) == self._saved["files"][ending]
            except CytosegError:
                return False

        return [ending for ending in self.endings if ending in self._saved["files"] and is_intact(ending)]
