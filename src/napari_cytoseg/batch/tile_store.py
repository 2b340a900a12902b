"""What is known of each tile, on disk, where it outlasts a killed run and any worker can read it.

Each file is named after all that it was made from, so a correction spoils only those of its own tiles.
"""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path
from time import sleep

import imagecodecs
import numpy as np

from napari_cytoseg.batch.tiles import SegmentedTile
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.tiles import Place
from napari_cytoseg.formats.atomic import atomic_write

# A shared disk can take a while to show what another machine wrote.
_PAUSES = (0.1, 0.4, 1.5, 3, 5)
# Each tile is wanted by its eight neighbours too.
_TILES_IN_MEMORY = 16


def wait_for(path: Path) -> None:
    """Until a file that some task has written can be seen from here."""
    for pause in _PAUSES:
        if path.exists():
            return
        sleep(pause)
    if not path.exists():
        raise CytosegError(f"{path} is missing, or the shared disk does not show it yet: run again to go on.")


def tile_path(folder: Path, place: Place, key: str) -> Path:
    return folder / "{}_{}-{}.npz".format(*place, key[:12])  # Paths may end at 260 characters on Windows.


def is_stored(path: Path) -> bool:
    return path.exists() and not _mark_of_damage(path).exists()


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    def packed(array: np.ndarray) -> np.ndarray:
        np.save(plain := io.BytesIO(), array, allow_pickle=False)
        return np.frombuffer(imagecodecs.zstd_encode(plain.getvalue(), 1), np.uint8)

    with atomic_write(path) as file:
        np.savez(file, **{name: packed(array) for name, array in arrays.items()})  # type: ignore[arg-type]
    _mark_of_damage(path).unlink(missing_ok=True)


def read_arrays(path: Path, *names: str) -> list[np.ndarray]:
    wait_for(path)
    try:
        with path.open("rb") as file, np.load(file) as saved:
            return [np.load(io.BytesIO(imagecodecs.zstd_decode(saved[name]))) for name in names]
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError, imagecodecs.ZstdError) as error:
        _mark_of_damage(path).touch()
        raise CytosegError(f"{path} was damaged: run again to make it anew.") from error


def _mark_of_damage(path: Path) -> Path:
    return path.with_suffix(".damaged")


@dataclass(frozen=True)
class TileStore:
    folder: Path
    keys: Mapping[Place, str]
    """Of the tiles that are to be segmented. Only the others may be taken for empty."""

    def __contains__(self, place: Place) -> bool:
        return is_stored(self._path(place))

    def put(self, place: Place, tile: SegmentedTile) -> None:
        write_arrays(self._path(place), vars(tile))

    def get(self, place: Place) -> SegmentedTile | None:
        if place not in self.keys:
            return None
        wait_for(path := self._path(place))
        return _read_tile(path, path.stat().st_mtime_ns)

    def _path(self, place: Place) -> Path:
        return tile_path(self.folder, place, self.keys[place])


@lru_cache(_TILES_IN_MEMORY)
def _read_tile(path: Path, written: int) -> SegmentedTile:
    return SegmentedTile(*read_arrays(path, *(field.name for field in fields(SegmentedTile))))
