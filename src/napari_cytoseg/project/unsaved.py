"""Where work is kept before it has a project, and how it is found again."""

import os
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import platformdirs
import xxhash

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.project.folder import INDEX
from napari_cytoseg.project.store import Store


def _data_folder() -> Path:
    base = os.environ.get("CYTOSEG_HOME") or platformdirs.user_data_dir("napari-cytoseg", appauthor=False)
    return Path(base).resolve()


def _home() -> Path:
    return _data_folder() / "unsaved"


def export_manifests(folder: Path) -> Path:
    """Where we note what was exported to `folder`, which itself is handed on and so holds nothing else."""
    return _data_folder() / "exports" / xxhash.xxh3_64_hexdigest(os.fsencode(folder.resolve()))


def remember_project(folder: Path) -> None:
    with suppress(CytosegError), atomic_write(_data_folder() / "last-project") as file:
        file.write(os.fsencode(folder))


def last_project() -> Path | None:
    """The project that was open last, if it is still there."""
    with suppress(OSError, ValueError):
        folder = Path(os.fsdecode((_data_folder() / "last-project").read_bytes()))
        return folder if (folder / INDEX).is_file() else None
    return None


def new_unsaved_folder() -> Path:
    return _home() / f"{datetime.now():%Y-%m-%d_%H%M%S}_{secrets.token_hex(3)}"


def is_unsaved(folder: Path) -> bool:
    return folder.parent == _home()


@dataclass(frozen=True)
class UnsavedWork:
    path: Path
    names: list[str]
    """The images that were worked on."""
    time: datetime

    def delete(self) -> None:
        folder = Store(self.path).folder
        folder.claim()
        folder.release()
        shutil.rmtree(self.path)


def find_unsaved() -> list[UnsavedWork]:
    """What earlier runs left, newest first. Work that is open in a window is not among it."""
    found = []
    for path in _home().glob("*"):
        store = Store(path)
        try:
            if store.folder.is_in_use():
                continue
            names = [record.name for record in store.read_index()[0] if record.state != "new"]
            if names:
                changed = max(file.stat().st_mtime for file in path.glob("images/**/*.*"))
                found.append(UnsavedWork(path, names, datetime.fromtimestamp(changed)))
        except (CytosegError, OSError, ValueError):
            continue
    return sorted(found, key=lambda work: work.time, reverse=True)
