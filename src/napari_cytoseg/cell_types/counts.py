"""The summary: how many cells of each type lie in each image, region and case."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from napari_cytoseg.cell_types.filters import REASONS, CellFilter, describe_filter, reasons_left_out
from napari_cytoseg.cell_types.regions import WHOLE_IMAGE
from napari_cytoseg.core import lazy_pandas as pd

ALL_TYPES, NO_TYPE = "(all)", "(no type)"
MEDIANS = r"^(?:(?:cell|nucleus)_area_(?:um|px)2|nc_ratio|nucleus_mean_od)$"
"""The columns whose medians the summary gives."""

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


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95% interval of a share (Wilson, 1927). Unlike the normal one, it holds for rare types too."""
    if not total:
        return np.nan, np.nan
    middle, reach = count + _Z**2 / 2, _Z * (count * (total - count) / total + _Z**2 / 4) ** 0.5
    low, high = (middle - reach) / (total + _Z**2), (middle + reach) / (total + _Z**2)
    return low if count else 0.0, high if count < total else 1.0


def summarize(
    images: Sequence[ExaminedImage], cell_filter: CellFilter | None = None, types: Sequence[str] = ()
) -> "pd.DataFrame":
    """A row for all cells, and one for each type, in each image, each case and all images together.

    Where there are regions, each of those has the same rows for each region. `types` are listed first, and
    also where none was found.
    """
    cell_filter = cell_filter or CellFilter()
    cells = _joined(images, cell_filter)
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
                **{f"left_out_{reason}": int((reasons[own] == reason).sum()) for reason in REASONS},
            }

    rows = []
    for level, case, image, members in _groups(images):
        units = dict.fromkeys("µm²" if images[i].pixel_size else "pixels" for i in members)
        filters = describe_filter(cell_filter, " or ".join(units))
        for region in dict.fromkeys([WHOLE_IMAGE, *(name for i in members for name in images[i].areas)]):
            place = {"level": level, "case": case, "image": image, "region": region}
            rows += [place | row | {"filters": filters} for row in rows_of(members, region)]
    return pd.DataFrame(rows)


def _joined(images: Sequence[ExaminedImage], cell_filter: CellFilter) -> "pd.DataFrame":
    """The columns that are counted, with the `reason` for which each cell is left out."""
    tables = [
        image.table.filter(regex=f"^(?:type|region)$|{MEDIANS}").assign(
            reason=reasons_left_out(image.table, cell_filter)
        )
        for image in images
    ]
    columns = dict.fromkeys(["type", "region", "reason", *(name for table in tables for name in table)])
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
