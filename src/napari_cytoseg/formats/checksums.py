"""What files and folders hold, as a short text."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import xxhash

from napari_cytoseg.core.progress import report
from napari_cytoseg.formats.file_names import without_litter
from napari_cytoseg.formats.reading import reading

Item = TypeVar("Item")

_BLOCK = 1 << 20
_BLOCKS_SAMPLED = 128


def checksum(paths: Iterable[Path], *, sampled: bool = False) -> str:
    """`sampled` reads about 128 MB at most: enough to know a slide again, but not to notice every edit."""
    digest = xxhash.xxh3_128()
    for path in paths:
        with reading(path, "an image"):
            files = without_litter(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
            blocks = [(file, start) for file in files for start in range(0, file.stat().st_size, _BLOCK)]
            blocks = _spread(blocks) if sampled else blocks
            for index, (file, start) in enumerate(blocks):
                if index % _BLOCKS_SAMPLED == _BLOCKS_SAMPLED - 1:
                    report("Checking the file", index / len(blocks))
                if file != path:
                    digest.update(file.relative_to(path).as_posix().encode(errors="replace"))
                with file.open("rb") as opened:
                    opened.seek(start)
                    digest.update(opened.read(_BLOCK))
    return f"xxh128:{digest.hexdigest()}"


def _spread(items: Sequence[Item]) -> list[Item]:
    """Evenly spaced items, with the first and the last."""
    last = len(items) - 1
    picks = {round(i * last / (_BLOCKS_SAMPLED - 1)) for i in range(_BLOCKS_SAMPLED)} if items else ()
    return [items[i] for i in sorted(picks)]
