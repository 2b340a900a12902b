"""Leaving cells out of the counts, the gallery and the exports alike."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from pydantic import Field

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.type_colors import NOT_A_CELL
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM
from napari_cytoseg.core.settings.counting import FilterLimits

REASONS = ("type", "size", "edge", "overlap", "confidence")
"""A cell that fails several filters is left out for the first."""


class CellFilter(FilterLimits):
    """Which cells are counted, shown and exported: `CellFilter(min_area=20, edge_cells=False)`."""

    leave_out: tuple[str, ...] = Field(
        (NOT_A_CELL,), title="Types left out", description="Cells of these types are left out."
    )


def reasons_left_out(table: "pd.DataFrame", cell_filter: CellFilter) -> np.ndarray:
    """For each row one of `REASONS`, or "" if the cell is kept. What was not measured fails no filter."""

    def column(*names: str) -> np.ndarray:
        """For each row, the first of these that it has."""
        values = np.full(len(table), np.nan)
        for name in filter(table.__contains__, names):
            own = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
            values = np.where(np.isnan(values), own, values)
        return values

    area = column(*(f"{part}_area_{unit}2" for part in ("cell", "nucleus") for unit in ("um", "px")))
    failed = {
        "type": table["type"].isin(cell_filter.leave_out) if "type" in table else np.zeros(len(table), bool),
        "size": (area < cell_filter.min_area) | (area > (cell_filter.max_area or np.inf)),
        "edge": (column("touches_edge") > 0) & (not cell_filter.edge_cells),
        "overlap": column("overlapped") > cell_filter.max_overlap,
        "confidence": (column("confidence") < cell_filter.min_confidence)
        | (column("type_probability") < cell_filter.min_type_probability),
    }
    return np.select([failed[reason] for reason in REASONS], REASONS, "")


def kept_rows(table: "pd.DataFrame", cell_filter: CellFilter) -> "pd.DataFrame":
    return table[reasons_left_out(table, cell_filter) == ""]


def describe_filter(cell_filter: CellFilter, unit: str = "µm²") -> str:
    """What is left out, such as "Not a cell; area under 20 µm²"."""
    own = cell_filter
    parts = {
        ", ".join(own.leave_out): own.leave_out,
        f"area under {own.min_area:g} {unit}": own.min_area,
        f"area over {own.max_area:g} {unit}": own.max_area,
        "on the edge": not own.edge_cells,
        f"overlap over {own.max_overlap:g}": own.max_overlap < 1,
        f"confidence under {own.min_confidence:g}": own.min_confidence,
        f"probability of type under {own.min_type_probability:g}": own.min_type_probability,
    }
    return "; ".join(text for text, applies in parts.items() if applies)


def only_cells(found: Cells, ids: Collection[int]) -> Cells:
    """With all other cells taken out of the outlines and the label images, where they become background."""
    kept = set(ids)
    if kept >= found.proposed.keys() | found.annotation.cells.keys():
        return found
    cells = found.cells.copy()
    gone = (cells > 0) & ~np.isin(cells, list(kept))
    cells[gone] = 0
    for cell, (window, mask, _) in found.overlapping.items():
        if cell in kept:  # It shows where it was hidden.
            part = cells[window.slices]
            part[mask & (part == 0)] = cell
    classes = found.classes.copy()
    classes[gone] = np.where(cells[gone] > 0, CYTOPLASM, BACKGROUND)
    drawn = {cell: outline for cell, outline in found.annotation.cells.items() if cell in kept}
    return replace(
        found,
        annotation=replace(found.annotation, cells=drawn),
        attributes={
            name: {cell: value for cell, value in values.items() if cell in kept}
            for name, values in found.attributes.items()
        },
        _classes=classes,
        _cells=cells,
        _nuclei=found.nuclei * ~gone,
        _masks=lambda: found.masks,
        _boxes={cell: box for cell, box in found.proposed.items() if cell in kept},
    )
