"""Segmented tiles on disk, where they outlast a killed run and any worker can read them."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.scale.tiles import Place, Tile


@dataclass(frozen=True)
class TileStore:
    folder: Path

    def __contains__(self, place: Place) -> bool:
        return self._path(place).exists() and not self._mark(place).exists()

    def put(self, place: Place, tile: Tile) -> None:
        assert tile.confidence is not None
        packed = np.frombuffer(imagecodecs.zstd_encode(tile.labels.tobytes(), 1), np.uint8)
        with atomic_write(self._path(place)) as file:
            np.savez(
                file, packed=packed, shape=tile.labels.shape, none=tile.labels[:0], confidence=tile.confidence
            )
        self._mark(place).unlink(missing_ok=True)

    def get(self, place: Place) -> Tile | None:
        path = self._path(place)
        try:
            with path.open("rb") as file, np.load(file) as saved:
                labels = np.frombuffer(imagecodecs.zstd_decode(saved["packed"]), saved["none"].dtype)
                return Tile(labels.reshape(saved["shape"]), saved["confidence"])
        except FileNotFoundError:
            return None
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            # Deleting it would let tasks that read it next take it for an empty tile.
            self._mark(place).touch()
            raise CytosegError(f"{path} was damaged: run again to make it anew.") from error

    def _mark(self, place: Place) -> Path:
        return self._path(place).with_suffix(".damaged")

    def _path(self, place: Place) -> Path:
        return self.folder / "{}_{}.npz".format(*place)
