"""Writes that either happen whole or leave the old file as it was."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep
from typing import BinaryIO

from napari_cytoseg.core.errors import CytosegError

IN_USE = "it is open in another program, or read-only"

_PAUSES = (0.02, 0.1, 0.4)


@contextmanager
def atomic_write(path: str | Path) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` once the block has ended without an error."""
    path = Path(path)
    partial = path.parent / f".{secrets.token_hex(6)}.partial"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            move(partial, path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """One sentence for a full disk, or whatever else stops the writing of a file or in a folder."""
    try:
        yield
    except OSError as error:
        raise CytosegError(f"Cannot write {path}: {error.strerror or error}.") from error


def check_writable(path: Path) -> None:
    """Fail before the work, not after it."""
    parent = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir():
        raise CytosegError(f"Cannot write {path}: it is a folder.")
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise CytosegError(f"Cannot write {path}: {parent} is not a folder that you may write in.")
    try:
        if path.exists():
            path.open("r+b").close()
    except PermissionError:  # As when Excel shows last run's table.
        raise CytosegError(f"Cannot write {path}: {IN_USE}.") from None


def move(source: Path, target: Path) -> None:
    """Rename over `target`. Windows refuses while either is open, as a virus scanner has it briefly."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        sleep(pause)
    try:
        source.replace(target)
    except PermissionError as error:
        raise PermissionError(error.errno, IN_USE, str(source)) from error
