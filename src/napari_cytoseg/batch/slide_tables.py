"""Joining the shares of a slide's tiles into its tables, outlines and counts, one share at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import pandas as pd

from napari_cytoseg.batch.counting import NUCLEUS_TABLE, of_kept_cells
from napari_cytoseg.batch.recipes import OUTLINES, TABLE, WORKBOOK
from napari_cytoseg.batch.slide_counts import SlideCounts
from napari_cytoseg.batch.tile_store import read_arrays
from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.core.progress import report
from napari_cytoseg.formats.geojson import with_properties, write_features
from napari_cytoseg.formats.geojson_parts import zip_if_large
from napari_cytoseg.formats.manifests import Draft
from napari_cytoseg.formats.tables import csv_lines, read_parts, write_lines, write_workbook


def write_tables(counts: SlideCounts, draft: Draft, *, workbook: bool) -> None:
    measured, examined, counting, names = counts.measured, counts.examined, counts.counting, counts.names
    segmenter, nothing = measured.writer.segmenter, measured.writer.nothing()
    images, compared = counting.compared([examined])
    kept = counts.kept.assign(**compared)
    # What a share does not know of its cells.
    added = kept.drop(columns=kept.columns.intersection(nothing.table.columns))
    added = added.assign(flags=", ".join(examined.flags)) if examined.flags else added
    is_kept, colors = examined.table.index.isin(kept.index), type_colors(names)
    image = csv_lines(pd.DataFrame([examined.name]))[0]

    def parts(name: str) -> Iterator[tuple[list[bytes], pd.DataFrame]]:
        """For each share, the lines of its cells that count, and what is added to them."""
        start = first = 0
        for path in measured.files:
            report("Writing", 0.96 + 0.04 * start / len(is_kept))
            lines = read_arrays(path, name)[0].tobytes().split(b"\n")
            own = list(compress(lines, is_kept[start : (start := start + len(lines))]))
            yield own, added.iloc[first : (first := first + len(own))]

    def rows() -> Iterator[bytes]:
        for lines, more in parts("rows"):
            yield from map(
                b",".join, zip([image] * len(lines), lines, *filter(None, [csv_lines(more)]), strict=True)
            )

    def features() -> Iterator[bytes]:
        for lines, more in parts("outlines"):
            if more.empty:
                yield from lines
                continue
            for line, row in zip(lines, more.to_dict("records"), strict=True):
                yield with_properties(line, row, name := row.get("type", ""), colors.get(name))

    def nuclei() -> Iterator[bytes]:
        for path in measured.files:
            report("Writing", 1.0)
            table = of_kept_cells(pd.DataFrame(read_arrays(path, "nuclei")[0]), kept)
            yield from (image + b"," + line for line in csv_lines(table))

    write_features(draft.path(OUTLINES), features())
    zip_if_large(draft.path(OUTLINES))
    texts = [examined.name, *examined.areas, *names, *examined.flags]
    write_lines(draft.path(TABLE), ["image", *nothing.table, *added], rows(), texts)
    if nothing.nuclei is not None:
        write_lines(
            draft.path(NUCLEUS_TABLE), ["image", *of_kept_cells(nothing.nuclei, kept)], nuclei(), texts
        )
    pixels, model = segmenter.slide.levels[0], replace(segmenter.model, types=counts.types)
    summary = counting.write(draft, images, model, lambda _, window: pixels[window.slices], types=names)
    if workbook:
        write_workbook(draft.path(WORKBOOK), read_parts(draft.path(TABLE)), summary)
