"""A slide's cells and nuclei as an OME-Zarr 0.4 label image, written tile by tile from any process.

The root is the pyramid of cells, so that any reader shows something, and `labels/nuclei` is the other.
"""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numcodecs
import numpy as np
import zarr

from napari_cytoseg.core.tiles import TileGrid
from napari_cytoseg.formats.reading import reading
from napari_cytoseg.formats.slides.slide import Level, level_of

GROUPS = {"cells": "", "nuclei": "labels/nuclei"}

_VERSION = "0.4"
_SMALLEST_LEVEL = 512
_LARGEST_CHUNK, _SMALLEST_CHUNK = 1024, 32
# Beyond this the chunks of one tile would be tiny, and the levels are small enough to be made in one place.
_LEVELS_FROM_TILES = 4
_CODEC = numcodecs.Blosc("zstd", 1, numcodecs.Blosc.NOSHUFFLE)


@dataclass(frozen=True)
class LabelPyramid:
    path: Path
    shape: tuple[int, int]
    tile: int
    """A multiple of 32. No chunk is shared between two tiles, so that their writers need no lock."""

    def create(self, pixel_size: float | None) -> None:
        root = zarr.open_group(self.path, mode="w", zarr_format=2)
        root.create_group("labels", attributes={"labels": ["nuclei"]})
        for name, place in GROUPS.items():
            group = root.create_group(place) if place else root
            group.attrs.update(_metadata(name, self._count, pixel_size))
            for level in range(self._count):
                group.create_array(
                    _level_path(name, level),
                    shape=tuple(-(-side >> level) for side in self.shape),
                    chunks=(self._chunk(level),) * 2,
                    dtype="<u4",
                    fill_value=0,
                    compressors=_CODEC,
                    chunk_key_encoding={"name": "v2", "separator": "/"},
                )

    def write_tile(self, name: str, top: int, left: int, labels: np.ndarray) -> None:
        """Chunk by chunk, since zarr's own way takes three times as long. Empty ones have no file."""
        for level in range(self._tiled_count):
            labels, side = labels[::2, ::2] if level else labels, self._chunk(level)
            folder = self.path / GROUPS[name] / _level_path(name, level)
            for part in TileGrid((labels.shape[0], labels.shape[1]), side).tiles():
                path = (
                    folder
                    / str(((top >> level) + part.top) // side)
                    / str(((left >> level) + part.left) // side)
                )
                chunk = np.zeros((side, side), "<u4")
                chunk[: part.height, : part.width] = labels[part.slices]
                if chunk.max():
                    path.parent.mkdir(exist_ok=True)
                    path.write_bytes(_CODEC.encode(chunk))
                else:
                    path.unlink(missing_ok=True)

    def _chunk(self, level: int) -> int:
        side = self.tile >> level if level < self._tiled_count else _SMALLEST_LEVEL
        while side > _LARGEST_CHUNK and side % 2 == 0:
            side //= 2
        return side

    def finish(self) -> None:
        """Make the smallest levels, once every tile is written."""
        for arrays in (_open(self.path / place, "r+") for place in GROUPS.values()):
            for larger, array in itertools.pairwise(arrays[self._tiled_count - 1 :]):
                thinned = level_of(larger).thinned(2)
                for tile in TileGrid(array.shape, _SMALLEST_LEVEL).tiles():
                    array[tile.slices] = thinned[tile.slices]

    @property
    def _count(self) -> int:
        return 1 + ((max(self.shape) - 1) // _SMALLEST_LEVEL).bit_length()

    @property
    def _tiled_count(self) -> int:
        return min(self._count, _LEVELS_FROM_TILES, (self.tile // _SMALLEST_CHUNK).bit_length())


def read_label_pyramid(path: Path, name: str) -> list[Level]:
    """The lazy levels of "cells" or "nuclei". Each has every second row and column of the last."""
    with reading(path, "a slide's labels"):
        return list(map(level_of, _open(path / GROUPS[name], "r")))


def read_label_scale(path: Path) -> float | None:
    """The side of a pixel in µm."""
    with reading(path, "a slide's labels"):
        group: Any = zarr.open_group(path, mode="r", zarr_format=2)
        (pyramid,) = group.attrs["multiscales"]
        side = pyramid["datasets"][0]["coordinateTransformations"][0]["scale"][0]
        return side if "unit" in pyramid["axes"][0] else None


def _open(path: Path, mode: Any) -> list[Any]:
    group: Any = zarr.open_group(path, mode=mode, zarr_format=2)
    return [group[dataset["path"]] for dataset in group.attrs["multiscales"][0]["datasets"]]


def _level_path(name: str, level: int) -> str:
    """napari's own reader shows the arrays of the group whose name comes first, if there is any group."""
    return str(level) if GROUPS[name] else f"{name}/{level}"


def _metadata(name: str, count: int, pixel_size: float | None) -> dict[str, Any]:
    unit = {"unit": "micrometer"} if pixel_size else {}
    datasets = [
        {
            "path": _level_path(name, level),
            "coordinateTransformations": [{"type": "scale", "scale": [(pixel_size or 1.0) * 2**level] * 2}],
        }
        for level in range(count)
    ]
    axes = [{"name": axis, "type": "space", **unit} for axis in "yx"]
    pyramid = {"version": _VERSION, "name": name, "axes": axes, "datasets": datasets, "type": "nearest"}
    return {"multiscales": [pyramid], "image-label": {"version": _VERSION}}
