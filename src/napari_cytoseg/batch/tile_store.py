"""Segmented tiles on disk, where they outlast a killed run and any worker can read them."""

import zipfile
from dataclasses import dataclass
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


def wait_for(path: Path) -> None:
    """Until a file that some task has written can be seen from here."""
    for pause in _PAUSES:
        if path.exists():
            return
        sleep(pause)
    if not path.exists():
        raise CytosegError(f"{path} is missing, or the shared disk does not show it yet: run again to go on.")


@dataclass(frozen=True)
class TileStore:
    folder: Path
    places: frozenset[Place]
    """The tiles that are to be segmented. Only the others may be taken for empty."""

    def __contains__(self, place: Place) -> bool:
        return self._path(place).exists() and not self._mark(place).exists()

    def put(self, place: Place, tile: SegmentedTile) -> None:
        runs = np.frombuffer(imagecodecs.zstd_encode(tile.runs.tobytes(), 1), np.uint8)
        with atomic_write(self._path(place)) as file:
            np.savez(
                file,
                runs=runs,
                cell_of=tile.cell_of,
                is_loose=tile.is_loose,
                confidence=tile.confidence,
                areas=tile.areas,
                drawn=tile.drawn,
                typed=tile.typed,
            )
        self._mark(place).unlink(missing_ok=True)

    def get(self, place: Place) -> SegmentedTile | None:
        if place not in self.places:
            return None
        wait_for(path := self._path(place))
        try:
            with path.open("rb") as file, np.load(file) as saved:
                runs = np.frombuffer(imagecodecs.zstd_decode(saved["runs"]), np.int32).reshape(-1, 5)
                names = "cell_of", "is_loose", "confidence", "areas", "drawn", "typed"
                return SegmentedTile(runs, *(saved[name] for name in names))
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            self._mark(place).touch()
            raise CytosegError(f"{path} was damaged: run again to make it anew.") from error

    def _mark(self, place: Place) -> Path:
        return self._path(place).with_suffix(".damaged")

    def _path(self, place: Place) -> Path:
        return self.folder / "{}_{}.npz".format(*place)
