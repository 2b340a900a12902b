"""File names as Windows and macOS treat them, whichever system this is."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

_LITTER = re.compile(
    r"\._.*|\.ds_store|__macosx|thumbs\.db|desktop\.ini|\$recycle\.bin|system volume information",
    re.IGNORECASE,
)
_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(\..*)?", re.IGNORECASE)
# A name may have 255 bytes, and endings such as `-12_classes.png` are yet to come.
_LONGEST_STEM = 200


def is_litter(name: str) -> bool:
    """Whether a file manager or the system leaves such files about, merely for looking at a folder."""
    return _LITTER.fullmatch(name) is not None


def is_hidden(name: str) -> bool:
    return name.startswith(".") or is_litter(name)


def without_litter(paths: Iterable[Path]) -> list[Path]:
    """In an order that is the same everywhere. Windows sorts paths without regard to letter case."""
    return sorted((path for path in paths if not is_litter(path.name)), key=lambda path: path.parts)


def looks_empty(folder: Path) -> bool:
    return all(is_hidden(path.name) for path in folder.iterdir())


def comparable(name: str) -> str:
    """Equal for names that some system takes for the same file."""
    return unicodedata.normalize("NFC", name).casefold()


def legal_stem(text: str) -> str:
    """Any text as the start of a file's name."""
    stem = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", text).encode(errors="ignore")[:_LONGEST_STEM]
    name = stem.decode(errors="ignore").strip(". ") or "image"
    return f"_{name}" if _DEVICE.fullmatch(name) else name


def identity(path: Path) -> tuple[int, int] | Path:
    """The same for every name of one file, whatever its letter case or links."""
    status = path.stat() if path.exists() else None
    return (status.st_dev, status.st_ino) if status and status.st_ino else path.resolve()


def lies_in(path: Path, folder: Path) -> bool:
    """Whether `path` is `folder` or is inside it. On macOS, `resolve` keeps the case that was typed."""
    path = path.resolve()
    return identity(folder) in map(identity, (path, *path.parents))
