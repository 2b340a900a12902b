"""Joining the shares of a slide's tiles into its tables, outlines and counts, one share at a time."""

import csv
import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from napari_cytoseg.batch.counting import NUCLEUS_TABLE, of_kept_cells
from napari_cytoseg.batch.recipes import OUTLINES, TABLE, WORKBOOK
from napari_cytoseg.batch.tile_outputs import ShareWriter
from napari_cytoseg.batch.tile_store import wait_for
from napari_cytoseg.cell_types.counts import ExaminedImage
from napari_cytoseg.cell_types.regions import WHOLE_IMAGE
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.tiles import Place
from napari_cytoseg.formats.geojson import write_features
from napari_cytoseg.formats.geojson_parts import zip_if_large
from napari_cytoseg.formats.manifests import Draft
from napari_cytoseg.formats.tables import decimals, not_a_formula, read_parts, write_rows, write_workbook


def examined_slide(writer: ShareWriter, places: Sequence[Place], areas: np.ndarray) -> ExaminedImage:
    """It holds a few numbers for each cell. `areas` has one for each region."""
    segmenter = writer.segmenter
    tables = [pd.DataFrame(json.loads(_share(writer.counted_path(place)))) for place in places]
    tables = [table for table in tables if len(table)] or [writer.counting.divide(writer.nothing().table)[1]]
    return ExaminedImage(
        segmenter.slide.name,
        pd.concat(tables, ignore_index=True),
        dict(zip(segmenter.regions or [WHOLE_IMAGE], areas.tolist(), strict=True)),
        segmenter.pixel_size,
        shape=segmenter.grid.shape,
        flags=segmenter.model.flags,
    )


def join_shares(
    writer: ShareWriter, places: Sequence[Place], examined: ExaminedImage, draft: Draft, *, workbook: bool
) -> None:
    segmenter, counting = writer.segmenter, writer.counting
    types = segmenter.type_names
    texts = [examined.name, *examined.areas, *types, *examined.flags]

    def features() -> Iterator[bytes]:
        for place in places:
            report("Writing", 1.0)
            wait_for(writer.labelled_path(place))
            yield from _share(writer.features_path(place)).splitlines()

    def rows(
        path: Callable[[Place], Path], empty: pd.DataFrame, more: Mapping[str, np.ndarray]
    ) -> Iterator[list[str]]:
        """With the slide's name before each, and the columns of `more` after it."""
        yield ["image", *empty, *more]
        name, start = str(not_a_formula(examined.name)), 0
        for place in places:
            report("Writing", 1.0)
            _, *own = csv.reader(io.StringIO(_share(path(place)).decode("utf-8-sig"), newline=""))
            added = (decimals(values[start : start + len(own)].tolist()) for values in more.values())
            yield from ([name, *row, *last] for row, *last in zip(own, *added, strict=True))
            start += len(own)

    write_features(draft.path(OUTLINES), features())
    zip_if_large(draft.path(OUTLINES))
    images, columns = counting.compared([examined])
    nothing = writer.nothing()
    no_rows = counting.divide(nothing.table)[0]
    write_rows(draft.path(TABLE), rows(writer.rows_path, no_rows, columns), texts)
    if nothing.nuclei is not None:
        write_rows(
            draft.path(NUCLEUS_TABLE),
            rows(writer.nuclei_path, of_kept_cells(nothing.nuclei, no_rows), {}),
            texts,
        )
    pixels = segmenter.slide.levels[0]
    summary = counting.write(
        draft, images, segmenter.model, lambda _, window: pixels[window.slices], types=types
    )
    if workbook:
        write_workbook(draft.path(WORKBOOK), read_parts(draft.path(TABLE)), summary)


def _share(path: Path) -> bytes:
    wait_for(path)
    return path.read_bytes()
