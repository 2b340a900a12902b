"""A slide's label pyramid, of which only the tiles that changed are written again."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_cytoseg.batch.cell_runs import CELL, NUCLEUS, painted
from napari_cytoseg.batch.recipes import LABELS, key_of
from napari_cytoseg.batch.slide_counts import SlideCounts
from napari_cytoseg.batch.stitching import Numbers, gather
from napari_cytoseg.batch.tasks import Engine, in_step
from napari_cytoseg.batch.tile_store import TileStore, wait_for
from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.tiles import Place, TileGrid
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.slides.label_pyramid import GROUPS, LabelPyramid


def write_labels(counts: SlideCounts, engine: Engine) -> Path:
    """Of the cells that count. Returns the pyramid's place among the work."""
    measured = counts.measured
    segmenter, work = measured.writer.segmenter, measured.writer.folder.parent
    pyramid = LabelPyramid(work / LABELS, segmenter.grid.shape, segmenter.grid.side)
    writer = _LabelWriter(segmenter.grid, measured.writer.store, pyramid, work / "labelled")
    if not (writer.folder.exists() and pyramid.path.exists()):
        shutil.rmtree(writer.folder, ignore_errors=True)
        pyramid.create(segmenter.pixel_size)
        writer.folder.mkdir()
    is_kept = np.zeros(len(measured.numbers.cells) + 1, bool)
    is_kept[counts.kept["cell"].to_numpy(int)] = True
    # A tile that has lost its last cell must be wiped.
    tiles: dict[Place, Numbers] = {p: {} for p in segmenter.grid.places() if writer.note(p).exists()}
    for share in measured.shares:
        tiles[share.place] = {
            place: (cells * is_kept[cells.clip(0)], nuclei)
            for place, (cells, nuclei) in share.numbers.items()
        }
    in_step(engine, "Labelling", (0.93, 0.96), writer, list(tiles.items()))
    for place in tiles:  # The smallest levels would lack a tile that does not show yet.
        wait_for(writer.note(place))
    pyramid.finish()
    return pyramid.path


@dataclass(frozen=True)
class _LabelWriter:
    grid: TileGrid
    store: TileStore
    pyramid: LabelPyramid
    folder: Path

    def note(self, place: Place) -> Path:
        """It names what the pyramid has of this tile, and is empty while that is being written."""
        return self.folder / "{}_{}.txt".format(*place)

    def __call__(self, tile: tuple[Place, Numbers]) -> None:
        place, numbers = tile
        core, note = self.grid.tile(place), self.note(place)
        runs = gather(self.grid, self.store.get, numbers, core)
        # The others lie outside the chosen regions, or were filtered out.
        runs = runs.compress(runs[:, CELL] > 0, axis=0)
        key = key_of(repr(fingerprint(runs))).encode()
        if note.exists() and note.read_bytes() == key:
            return
        note.write_bytes(b"")
        for name, column in zip(GROUPS, (CELL, NUCLEUS), strict=True):
            self.pyramid.write_tile(name, core.top, core.left, painted(runs, column, core))
        with atomic_write(note) as file:
            file.write(key)
