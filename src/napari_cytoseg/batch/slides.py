"""Segmenting a whole slide into cells.csv, summary.csv, cells.geojson and labels.ome.zarr.

Tiles are segmented and kept, their seams are matched, and then each writes its share of the outputs.
All of that happens in a hidden folder, named after everything that the result depends on.
"""

import json
import secrets
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import xxhash

from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.counting import COUNT_FILES, Counting
from napari_cytoseg.batch.recipes import LABELS, OUTLINES, SLIDE_SUMMARY, TABLE, WORKBOOK, key_of
from napari_cytoseg.batch.stitching import Pieces, find_pieces, join_pieces
from napari_cytoseg.batch.tasks import Engine, working_in
from napari_cytoseg.batch.tile_store import TileStore
from napari_cytoseg.batch.tiles import BAND, Segmenter, fitting_side
from napari_cytoseg.cell_types.filters import kept_rows
from napari_cytoseg.cell_types.regions import Regions, named_regions
from napari_cytoseg.core.errors import CytosegError, needing_extra
from napari_cytoseg.core.inputs import checked_pixel_size
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.tiles import Place, TileGrid
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.file_names import lies_in
from napari_cytoseg.formats.geojson_parts import ZIPPED
from napari_cytoseg.formats.manifests import STATE_FOLDER, Draft, OutputManifest, Source
from napari_cytoseg.formats.slides.opening import open_slide
from napari_cytoseg.formats.slides.slide import Slide
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.segmentation.model import Model

# The order in which they appear, so that the summary means that all of them are there.
_PARTS = OUTLINES + ZIPPED
_OUTPUTS = (LABELS, OUTLINES, _PARTS, TABLE, WORKBOOK, *COUNT_FILES, SLIDE_SUMMARY)
_TILES_AT_ONCE = 4
_STEPS = {
    "Segmenting": (0.0, 0.72),
    "Matching seams": (0.72, 0.75),
    "Measuring": (0.75, 0.95),
    "Labelling": (0.95, 1.0),
}


class OneSizeUnknownError(CytosegError):
    """The pixel size of the slide is known and that of the model is not, or the reverse."""


@dataclass(frozen=True)
class SlideResult:
    """A finished run's folder, and its summary."""

    folder: Path
    key: str
    """Differs between runs whose outputs could."""
    height: int
    width: int
    pixel_size: float | None
    cells: int
    warning: str = ""
    """If the slide is unlike the painted images, or the model had to adapt to its size."""
    corrections: str = ""
    """The key of the state of the corrections that it has, if any."""

    @classmethod
    def read(cls, folder: Path) -> "SlideResult | None":
        """None unless a run has finished there."""
        try:
            result = cls(folder, **json.loads((folder / SLIDE_SUMMARY).read_bytes()))
        except (OSError, TypeError, ValueError):
            return None
        return result if all((folder / name).exists() for name in (LABELS, OUTLINES, TABLE)) else None


def segment_slide(
    slide: Slide | str | Path,
    model: Model,
    output: str | Path,
    *,
    pixel_size: float | None = None,
    regions: Regions | shapely.Geometry | None = None,
    counting: Counting | None = None,
    workbook: bool = False,
    strokes: Strokes | None = None,
    corrections: Corrections | None = None,
    tile: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> SlideResult:
    """Segment a whole slide tile by tile, going on from where an equal run stopped.

    Parameters
    ----------
    slide : str, Path or Slide
    model : Model
    output : str or Path
        A folder. Earlier outputs in it stay as they are until the new ones are whole.
    pixel_size : float, optional
        In µm. Overrides the slide's own.
    regions : shapely.Geometry, or mapping from a name to one, optional
        In the slide's pixels. Only cells centred in one are kept, and each name is counted apart.
    counting : Counting, optional
        Which cells count, and what else is written of them. By default only "Not a cell" is left out.
    workbook : bool, optional
        Also write cells.xlsx.
    strokes : Strokes, optional
        A project's strokes on this slide, which the result obeys.
    corrections : Corrections, optional
        A project's deleted, drawn, corrected and typed cells on this slide, which the result keeps.
    tile : int, optional
        A tile's side. By default it suits the model.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    overwrite : bool, optional
        Also replace another slide's results, and files that were edited or are not ours.

    Returns
    -------
    result : SlideResult
    """
    slide = slide if isinstance(slide, Slide) else open_slide(slide)
    size = slide.pixel_size if pixel_size is None else checked_pixel_size(pixel_size)
    check_sizes(model, size)
    if tile is not None and tile not in range(64, 4097, 32):
        raise CytosegError(f"A tile's side must be a multiple of 32 from 64 to 4096, not {tile}.")
    normalization = model.normalization(slide)
    model = model.adapted_to(slide, size, normalization=normalization)
    tiling, output = model.tiling(size), Path(output).absolute()
    grid = TileGrid(slide.shape, fitting_side(tiling) if tile is None else tile)
    (counting := counting or Counting()).check(model, corrections.type_names if corrections else ())
    if regions is not None:
        regions = named_regions(regions.items() if isinstance(regions, Mapping) else [("", regions)])
    places = _places(grid, _union(regions), max(2 * tiling.halo, BAND))
    _check_output(output, slide)
    # Pixels that come from no file cannot be known again, but for the sample that tells slides apart.
    contents = checksum(slide.files) if slide.files else None
    mark = contents or xxhash.xxh3_128_hexdigest(slide.sample.tobytes()), slide.plane
    manifest = OutputManifest(
        output, "", _OUTPUTS, Source("another slide or plane", lambda: [mark]), overwrite
    )
    manifest.check([LABELS, OUTLINES, _PARTS, TABLE, *[WORKBOOK] * workbook, *counting.files, SLIDE_SUMMARY])
    key = key_of(
        contents or secrets.token_hex(),
        [slide.shape, slide.plane, size, grid.side, model.checksum, counting.recipe],
        regions and [(name, area.wkb_hex) for name, area in regions.items()],
        sorted(
            (at, xxhash.xxh3_128_hexdigest(t.packed)) for at, t in (strokes.tiles if strokes else {}).items()
        ),
        corrections and corrections.key,
    )
    # What is only in the joined files changes neither a cell's number, nor the work that a stopped run left.
    whole_key = key_of(key, slide.name, workbook, counting.report, counting.named_types, counting.ranked_type)
    with working_in(output / STATE_FOLDER, scheduler, _TILES_AT_ONCE) as engine:
        work = output / STATE_FOLDER / "slide" / key[:12]  # Paths may end at 260 characters on Windows.
        if (summary := manifest.contents_if_current(whole_key)) is None:
            for other in set(work.parent.glob("*")) - {work}:
                shutil.rmtree(other, ignore_errors=True)
            segmenter = Segmenter(
                slide, grid, model, normalization, size, strokes, regions=regions, corrections=corrections
            )
            for name in (WORKBOOK, *COUNT_FILES):  # A run that was stopped may have asked for more.
                (work / "outputs" / name).unlink(missing_ok=True)
            count = _run(segmenter, places, counting, work, engine, workbook=workbook)
            summary = {
                "height": grid.shape[0],
                "width": grid.shape[1],
                "pixel_size": size,
                "cells": count,
            }
            if corrections is not None:
                summary["corrections"] = corrections.key
            if model.likeness and model.flags:
                summary["warning"] = model.likeness.told("The slide")
            with atomic_write(work / "outputs" / SLIDE_SUMMARY) as file:
                file.write(json.dumps({"key": key, **summary}, indent=1).encode())
            manifest.publish(Draft(work / "outputs", "", whole_key, summary))
        shutil.rmtree(work.parent, ignore_errors=True)
    return SlideResult(output, key, **summary)


def check_sizes(model: Model, pixel_size: float | None) -> None:
    """A 20× model on a 40× scan gives nonsense that looks like a result, so one size is never assumed."""
    if model.pixel_size is None and pixel_size is not None:
        raise OneSizeUnknownError(
            f"The slide's pixel size is {pixel_size:g} µm, but the model does not know its own."
        )
    if model.pixel_size is not None and pixel_size is None:
        raise OneSizeUnknownError(
            f"The model's pixel size is {model.pixel_size:g} µm, but the slide does not say its own."
        )


def _union(regions: Regions | None) -> shapely.Geometry | None:
    return None if regions is None else shapely.union_all([*regions.values()])


def _places(grid: TileGrid, regions: shapely.Geometry | None, halo: int) -> list[Place]:
    """The tiles to segment. Those near a region hold the cells on its border, and those that overlap them."""
    if regions is None:
        return grid.places()
    if not regions.intersects(shapely.box(0, 0, *grid.shape[::-1])):
        raise CytosegError("No region lies on the slide.")
    shapely.prepare(regions)
    near = ((place, *grid.tile(place, halo).slices) for place in grid.places())
    return [
        place for place, y, x in near if regions.intersects(shapely.box(x.start, y.start, x.stop, y.stop))
    ]


def _check_output(output: Path, slide: Slide) -> None:
    for file in slide.files:
        if lies_in(output / LABELS, file) or lies_in(file, output / LABELS):
            raise CytosegError(
                f"The results would be written over the slide in {file}: choose another folder."
            )


def _run(
    segmenter: Segmenter,
    places: list[Place],
    counting: Counting,
    work: Path,
    engine: Engine,
    *,
    workbook: bool,
) -> int:
    """Fill `work / "outputs"`, and return the number of cells that count."""
    with needing_extra("slide", "Segmenting a slide"):
        from napari_cytoseg.batch.slide_tables import examined_slide, join_shares
        from napari_cytoseg.batch.tile_outputs import Share, ShareWriter
        from napari_cytoseg.formats.slides.label_pyramid import LabelPyramid

    grid, store, outputs = segmenter.grid, TileStore(work / "tiles", frozenset(places)), work / "outputs"
    waiting = [place for place in places if place not in store]
    _step(engine, "Segmenting", partial(_segment, segmenter, store), waiting, len(places))
    pieces: list[tuple[Place, tuple[Pieces, Pieces, np.ndarray]]]
    pieces = _step(engine, "Matching seams", partial(_pieces_and_areas, grid, store), places, len(places))
    areas = np.sum([found[2] for _, found in sorted(pieces, key=lambda pair: pair[0])], axis=0)
    of_cells = {place: found[0] for place, found in pieces}
    cells = join_pieces(grid, of_cells, _union(segmenter.regions))
    nuclei = join_pieces(grid, {place: found[1] for place, found in pieces})
    shares = list(Share.of_each_tile(grid, of_cells, cells, nuclei))
    del pieces, of_cells

    pyramid = LabelPyramid(outputs / LABELS, grid.shape, grid.side)
    writer = ShareWriter(segmenter, store, pyramid, outputs / "shares", counting)
    if not (writer.folder.exists() and pyramid.path.exists()):
        shutil.rmtree(writer.folder, ignore_errors=True)
        pyramid.create(segmenter.pixel_size)
        writer.folder.mkdir()
    _step(
        engine,
        "Measuring",
        writer.measure,
        [s for s in shares if not writer.is_measured(s.place)],
        len(shares),
    )
    examined = examined_slide(writer, [share.place for share in shares], areas)
    is_kept = np.zeros(len(cells.boxes) + 1, bool)
    is_kept[kept_rows(examined.table, counting.cell_filter)["cell"].to_numpy(int)] = True
    unlabelled = [s.keeping(is_kept) for s in shares if not writer.labelled_path(s.place).exists()]
    _step(engine, "Labelling", writer.label, unlabelled, len(shares))
    # First, since it fails if a share does not show yet, whose labels the smallest levels would lack.
    join_shares(writer, [share.place for share in shares], examined, Draft(outputs, ""), workbook=workbook)
    pyramid.finish()
    return int(is_kept.sum())


def _pieces_and_areas(grid: TileGrid, store: TileStore, place: Place) -> tuple[Pieces, Pieces, np.ndarray]:
    tiles = cache(store.get)
    tile = tiles(place)
    assert tile is not None
    return *find_pieces(grid, tiles, place), tile.areas


def _segment(segmenter: Segmenter, store: TileStore, place: Place) -> None:
    store.put(place, segmenter(place))


def _step(
    engine: Engine, name: str, work: Callable[[Any], Any], items: Sequence[Any], total: int
) -> list[Any]:
    """Each item with its output. Of `total` items, those that are not given were done before."""
    start, end = _STEPS[name]
    outputs: list[Any] = []

    def done(*finished: Any) -> None:
        outputs.append(finished)
        report(name, end - (end - start) * (len(items) - len(outputs)) / total)

    report(name, end - (end - start) * len(items) / max(total, 1))
    engine(work, items, done)
    return outputs
