"""Typing a slide's cells, and joining its shares into its tables, outlines and counts, one at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.counting import NUCLEUS_TABLE, Counting, of_kept_cells
from napari_cytoseg.batch.measured_slide import MeasuredSlide
from napari_cytoseg.batch.recipes import OUTLINES, TABLE, WORKBOOK
from napari_cytoseg.batch.tile_outputs import BOX_COLUMNS
from napari_cytoseg.batch.tile_store import read_arrays
from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cell_types.counts import PROBABILITY_OF, ExaminedImage, counted_columns
from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.cell_types.regions import region_of_boxes
from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.core.progress import report
from napari_cytoseg.formats.geojson import with_properties, write_features
from napari_cytoseg.formats.geojson_parts import zip_if_large
from napari_cytoseg.formats.manifests import Draft
from napari_cytoseg.formats.tables import csv_lines, read_parts, write_lines, write_workbook


def examined_slide(
    measured: MeasuredSlide, types: TypeClassifier | None, corrections: Corrections | None, counting: Counting
) -> ExaminedImage:
    """Every cell with its type and its region, in the order of the shares."""
    segmenter, tables, probabilities = measured.writer.segmenter, [], []
    for path in measured.files:
        report("Counting", 0.92)
        records, *features = read_arrays(path, "table", *["features"] * (types is not None))
        table = pd.DataFrame(records)
        tables.append(counted_columns(table, counting.stain))
        if measured.regions:
            tables[-1]["region"] = region_of_boxes(table[BOX_COLUMNS].to_numpy(), measured.regions)
        if types is not None:
            probabilities.append(types.predict(features[0]).probabilities)
    if not tables:
        tables = [counted_columns(measured.writer.nothing().table, counting.stain)]
        tables[0] = tables[0].assign(region="") if measured.regions else tables[0]
    table = pd.concat(tables, ignore_index=True)
    given = measured.given_types(corrections) if corrections and corrections.annotation.types else {}
    names = np.array([given.get(cell, "") for cell in table["cell"].tolist()], object)
    if types is not None:
        table = table.assign(
            **_typed(types, np.vstack(probabilities or [np.zeros((0, len(types.names)))]), names)
        )
    elif given:
        table["type"] = names
    return ExaminedImage(
        segmenter.slide.name,
        table,
        measured.areas,
        segmenter.pixel_size,
        shape=segmenter.grid.shape,
        flags=segmenter.model.flags,
    )


def _typed(types: TypeClassifier, probabilities: np.ndarray, given: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of types. A given one is certain."""
    is_given = given != ""
    return {
        "type": np.where(is_given, given, np.array(types.names, object)[probabilities.argmax(axis=1)]),
        "type_probability": np.where(is_given, 1.0, probabilities.max(axis=1)),
        **{
            PROBABILITY_OF + name: np.where(is_given, given == name, own)
            for name, own in zip(types.names, probabilities.T, strict=True)
        },
    }


def type_names(examined: ExaminedImage, types: TypeClassifier | None) -> tuple[str, ...]:
    """The classifier's, and any other that a person gave."""
    known = types.names if types else ()
    given = sorted(set(examined.table["type"].unique()) - {""}) if "type" in examined.table else []
    return *known, *(name for name in (type_list(given) if given else ()) if name not in known)


def write_tables(
    measured: MeasuredSlide,
    examined: ExaminedImage,
    types: TypeClassifier | None,
    counting: Counting,
    draft: Draft,
    *,
    workbook: bool,
) -> None:
    segmenter, nothing, names = (
        measured.writer.segmenter,
        measured.writer.nothing(),
        type_names(examined, types),
    )
    images, compared = counting.compared([examined])
    kept = counting.divide(examined.table)[0].assign(**compared)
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
    pixels, model = segmenter.slide.levels[0], replace(segmenter.model, types=types)
    summary = counting.write(draft, images, model, lambda _, window: pixels[window.slices], types=names)
    if workbook:
        write_workbook(draft.path(WORKBOOK), read_parts(draft.path(TABLE)), summary)
