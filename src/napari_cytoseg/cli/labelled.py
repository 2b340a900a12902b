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
from napari_cytoseg.pipeline.on_demand import OnDemand

Pair = tuple[NamedFile, Path]

_CACHE_BYTES = 300_000_000


def _remembering(read: Callable[[Pair], np.ndarray]) -> Callable[[Pair], np.ndarray]:
    return cached(LRUCache(_CACHE_BYTES, getsizeof=lambda array: array.nbytes), lock=Lock())(read)


@dataclass
class Labelled:
    pairs: list[Pair]
    images: Sequence[np.ndarray]
    labels: Sequence[np.ndarray]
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

    @_remembering
    def read_pixels(pair: Pair) -> np.ndarray:
        return read_image(pair[0].path, plane)

    @_remembering
    def read_classes(pair: Pair) -> np.ndarray:
        path, shape = pair[1], read_pixels(pair).shape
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

    pairs: list[Pair] = []
    found = Labelled(pairs, OnDemand(pairs, read_pixels), OnDemand(pairs, read_classes))
    with progress_bar() as bar:
        for file, path in bar.track(pair_files(images, labels), description="Reading"):
            try:
                read_classes((file, path))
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
