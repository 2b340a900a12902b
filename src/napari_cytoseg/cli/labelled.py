"""Images with their strokes or truth, for the commands that learn from them or score against them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from napari_cytoseg.cli.folders import pair_files
from napari_cytoseg.cli.terminal import counted, progress_bar, say, warn
from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.images import read_image
from napari_cytoseg.formats.mask_meaning import MaskMeaning
from napari_cytoseg.formats.masks import check_size, read_mask
from napari_cytoseg.formats.pairing import NamedFile, is_outline_file
from napari_cytoseg.formats.pixel_size import read_pixel_size
from napari_cytoseg.formats.reading import AmbiguousError

_CACHE_BYTES = 300_000_000


class _Lazy(Sequence[np.ndarray]):
    """Arrays that are read when asked for, since a folder of them may not fit in memory."""

    def __init__(
        self, read: Callable[[NamedFile, Path], np.ndarray], pairs: list[tuple[NamedFile, Path]]
    ) -> None:
        self.read = cached(LRUCache(_CACHE_BYTES, getsizeof=lambda array: array.nbytes), lock=Lock())(read)
        self._pairs = pairs

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: Any) -> Any:
        return self.read(*self._pairs[index])


@dataclass
class Labelled:
    pairs: list[tuple[NamedFile, Path]]
    images: _Lazy
    labels: _Lazy
    pixel_sizes: list[float | None] = field(default_factory=list)
    failures: int = 0


def read_labelled(
    images: Path,
    labels: Path,
    *,
    meaning: str | None = None,
    outlines_are: Any = None,
    pixel_size: float | None = None,
    plane: int | None = None,
) -> Labelled:
    """Pair and check every file, and say how masks were understood.

    A bad pair is reported, counted and left out. An ambiguous mask stops everything.
    """
    given = None if meaning is None else MaskMeaning.parse(meaning)
    meanings: dict[Path, str] = {}

    def read_classes(file: NamedFile, path: Path) -> np.ndarray:
        shape = found.images.read(file, path).shape
        if is_outline_file(path):
            from napari_cytoseg.formats.annotations import read_outlines
            from napari_cytoseg.formats.outlines import classes_from_outlines

            outlines = read_outlines(path, shape, outlines_are)
            skipped = ", without points, lines or search regions" if outlines.skipped else ""
            meanings[path] = f"outlines on a background{skipped}"
            return classes_from_outlines(outlines, shape)
        mask = read_mask(path)
        check_size(path, mask.indices, shape)
        meanings[path] = str(mask.meaning(given))
        return mask.classes(given)

    pairs: list[tuple[NamedFile, Path]] = []
    found = Labelled(
        pairs, _Lazy(lambda file, _: read_image(file.path, plane), pairs), _Lazy(read_classes, pairs)
    )
    with progress_bar() as bar:
        for file, path in bar.track(pair_files(images, labels), description="Reading"):
            try:
                found.labels.read(file, path)
                found.pixel_sizes.append(pixel_size or read_pixel_size(file.path))
                pairs.append((file, path))
            except AmbiguousError:
                raise
            except CytosegError as error:
                warn(str(error))
                found.failures += 1
    for text, count in Counter(meanings[path] for _, path in pairs).items():
        say(f"Read {counted(count, 'mask')} as {text}.")
    return found
