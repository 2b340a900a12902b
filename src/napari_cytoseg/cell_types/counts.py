"""The summary: how many cells of each type lie in each image, region and case."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cell_types.features import CellFeatures
from napari_cytoseg.cell_types.filters import REASONS, CellFilter, describe_filter, reasons_left_out
from napari_cytoseg.cell_types.regions import WHOLE_IMAGE
from napari_cytoseg.cells.relative_area import relative_nucleus_area
from napari_cytoseg.cells.stains import STAIN_COLUMNS, USUAL_THRESHOLDS, stain_grades, stain_score
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError

ALL_TYPES, NO_TYPE = "(all)", "(no type)"
MEDIANS = r"^(?:(?:cell|nucleus)_area_(?:um|px)2|nc_ratio|nucleus_mean_od|relative_nucleus_area)$"
"""The columns whose medians the summary gives."""
PROBABILITY_OF = "probability_of_"

_COUNTED = "^(?:cell$|[xy]_|type|region|touches_edge|overlapped|confidence|largest_nucleus_area_)"
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class ExaminedImage:
    """All that is counted of one image."""

    name: str
    table: "pd.DataFrame"
    """Its cells before any filter, from `in_regions`."""
    areas: Mapping[str, float]
    """From `examined_areas`."""
    pixel_size: float | None = None
    case: str = ""
    shape: tuple[int, int] | None = None
    """Height and width, which only the pictures of a report need."""
    plane: int | None = None
    """For where several planes of a stack are counted."""
    flags: Sequence[str] = ()
    """What the model had to say of it."""


@dataclass(frozen=True)
class StainScoring:
    """What percent positive and the H-score are taken from."""

    column: str = "nucleus_dab_od"
    thresholds: tuple[float, ...] = USUAL_THRESHOLDS

    def __post_init__(self) -> None:
        if self.column not in STAIN_COLUMNS:
            raise CytosegError(f"A stain is scored in one of these columns: {', '.join(STAIN_COLUMNS)}.")
        stain_grades([], self.thresholds)

    def __str__(self) -> str:
        return f"{self.column} from {', '.join(f'{threshold:g}' for threshold in self.thresholds)}"

    def columns(self, densities: np.ndarray) -> dict[str, Any]:
        score = stain_score(densities, self.thresholds)
        grades = {f"cells_grade_{grade}": count for grade, count in enumerate(score.counts)}
        return grades | {
            "percent_positive": score.percent_positive,
            "h_score": score.h_score,
            "stain": str(self),
        }


def with_relative_areas(images: Sequence[ExaminedImage], reference: str) -> list[ExaminedImage]:
    """With `relative_nucleus_area`, against the `reference` cells of the same case, or else image.

    Reference cells serve even if a filter leaves them out.
    """
    typed = [i for i, image in enumerate(images) if "type" in image.table and len(image.table)]
    ratios = dict.fromkeys(range(len(images)), np.nan)
    if typed:
        tables = {i: images[i].table.assign(group=images[i].case or i) for i in typed}
        joined = relative_nucleus_area(pd.concat(tables), reference, ["group"])
        ratios |= {i: joined.loc[i].to_numpy() for i in typed}
    return [
        replace(image, table=image.table.assign(relative_nucleus_area=ratios[i]))
        for i, image in enumerate(images)
    ]


def counted_columns(table: "pd.DataFrame", stain: StainScoring | None = None) -> "pd.DataFrame":
    """All that the filters, the summary and the report read, which is what a long run needs to hold."""
    return table.filter(
        regex=f"{_COUNTED}|{MEDIANS}|^{PROBABILITY_OF}" + (f"|^{stain.column}$" if stain else "")
    )


def probability_columns(classifier: TypeClassifier, features: CellFeatures) -> dict[str, np.ndarray]:
    """For a report, which ranks all cells by one type's probability, whatever type they were given."""
    probabilities = classifier.predict(features.values).probabilities
    return {PROBABILITY_OF + name: own for name, own in zip(classifier.names, probabilities.T, strict=True)}


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share (Wilson, 1927). Unlike the normal one, it holds for rare types too."""
    if not total:
        return np.nan, np.nan
    middle, reach = count + _Z**2 / 2, _Z * (count * (total - count) / total + _Z**2 / 4) ** 0.5
    low, high = (middle - reach) / (total + _Z**2), (middle + reach) / (total + _Z**2)
    return low if count else 0.0, high if count < total else 1.0


def summarize(
    images: Sequence[ExaminedImage],
    cell_filter: CellFilter | None = None,
    types: Sequence[str] = (),
    stain: StainScoring | None = None,
) -> "pd.DataFrame":
    """A row for all cells, and one for each type, in each image, each case and all images together.

    Where there are regions, each of those has the same rows for each region. `types` are listed first, and
    also where none was found.
    """
    cell_filter = cell_filter or CellFilter()
    cells = _joined(images, cell_filter, [stain.column] if stain else [])
    found = set(cells["type"].unique())
    names = [*dict.fromkeys([*types, *sorted(found - {NO_TYPE})])]
    names = [name for name in names if name not in cell_filter.leave_out]
    names += [NO_TYPE] if names and NO_TYPE in found else []
    measured = list(cells.filter(regex=MEDIANS))
    values = cells[measured].to_numpy(float)
    kinds, regions, reasons = (
        pd.Categorical(cells[name]) for name in ("type", "region", "reason")
    )  # Comparing codes is far quicker than comparing text.
    starts = np.cumsum([0, *(len(image.table) for image in images)])

    def rows_of(members: list[int], region: str) -> Iterator[dict[str, Any]]:
        inside = np.concatenate([np.arange(starts[i], starts[i + 1]) for i in members])
        inside = inside[regions[inside] == region] if region else inside
        total = int((reasons[inside] == "").sum())
        extent = _extent([images[i] for i in members], region)
        for name in (ALL_TYPES, *names):
            own = inside if name == ALL_TYPES else inside[kinds[inside] == name]
            kept = own[reasons[own] == ""]
            low, high = (np.nan, np.nan) if name == ALL_TYPES else wilson_interval(len(kept), total)
            yield {
                "type": name,
                "cells": len(kept),
                "share": len(kept) / total if total else np.nan,
                "share_low": low,
                "share_high": high,
                **extent,
                "cells_per_mm2": len(kept) / (extent["area_mm2"] or np.nan),
                **{f"median_{c}": _median(v) for c, v in zip(measured, values[kept].T, strict=True)},
                **(stain.columns(cells[stain.column].to_numpy(float)[kept]) if stain else {}),
                **{f"left_out_{reason}": int((reasons[own] == reason).sum()) for reason in REASONS},
            }

    rows = []
    has_planes = any(image.plane is not None for image in images)
    for level, case, image, members in _groups(images):
        plane = {"plane": images[members[0]].plane if level == "image" else None} if has_planes else {}
        units = dict.fromkeys("µm²" if images[i].pixel_size else "pixels" for i in members)
        notes = {"filters": describe_filter(cell_filter, " or ".join(units))}
        if any(image.flags for image in images):
            notes["flags"] = ", ".join(dict.fromkeys(flag for i in members for flag in images[i].flags))
        for region in dict.fromkeys([WHOLE_IMAGE, *(name for i in members for name in images[i].areas)]):
            place = {"level": level, "case": case, "image": image, **plane, "region": region}
            rows += [place | row | notes for row in rows_of(members, region)]
    return pd.DataFrame(rows).astype({"plane": "Int64"} if has_planes else {})


def overall(summary: "pd.DataFrame", *, by_region: bool = False) -> "pd.DataFrame":
    """The rows of all images together, of which the first is of all types."""
    level = "all" if summary["level"].eq("all").any() else "image"
    return summary[(summary["level"] == level) & ((summary["region"] != WHOLE_IMAGE) == by_region)]


def describe_left_out(row: Mapping[str, Any]) -> str:
    """Of a row of the summary, such as "3 for type, 12 for size"."""
    return ", ".join(f"{count:,} for {reason}" for reason in REASONS if (count := row[f"left_out_{reason}"]))


def _joined(images: Sequence[ExaminedImage], cell_filter: CellFilter, more: list[str]) -> "pd.DataFrame":
    """The columns that are counted, with the `reason` for which each cell is left out."""
    tables = [
        image.table.filter(regex=f"^(?:{'|'.join(['type', 'region', *more])})$|{MEDIANS}").assign(
            reason=reasons_left_out(image.table, cell_filter)
        )
        for image in images
    ]
    columns = dict.fromkeys(
        ["type", "region", "reason", *more, *(name for table in tables for name in table)]
    )
    cells = pd.concat([table for table in tables if len(table)] or [pd.DataFrame()], ignore_index=True)
    cells = cells.reindex(columns=list(columns)).astype({"type": object, "region": object})
    return cells.assign(type=cells["type"].where(cells["type"].notna() & (cells["type"] != ""), NO_TYPE))


def _groups(images: Sequence[ExaminedImage]) -> Iterator[tuple[str, str, str, list[int]]]:
    """Each level, case and image that has rows, and the images that it holds."""
    cases: dict[str, list[int]] = {}
    for index, image in enumerate(images):
        cases.setdefault(image.case, []).append(index)
        yield "image", image.case, image.name, [index]
    yield from (("case", case, "", members) for case, members in cases.items() if case)
    if len(images) > 1:
        yield "all", "", "", list(range(len(images)))


def _extent(images: Sequence[ExaminedImage], region: str) -> dict[str, float]:
    """An area in mm² is known only if every image that adds to it has a pixel size."""
    pixels = [image.areas.get(region, 0) if region else sum(image.areas.values()) for image in images]
    sizes = [image.pixel_size or np.nan for image in images]
    return {
        "area_px2": sum(pixels),
        "area_mm2": sum(area * size**2 for area, size in zip(pixels, sizes, strict=True) if area) / 1e6,
    }


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan
