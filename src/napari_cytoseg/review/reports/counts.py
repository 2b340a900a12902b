"""The counts of a case or a folder as one page. It counts and measures, and never diagnoses."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cell_types.counts import (
    ALL_TYPES,
    NO_TYPE,
    ExaminedImage,
    StainScoring,
    describe_left_out,
    overall,
    summarize,
)
from napari_cytoseg.cell_types.filters import CellFilter, kept_rows
from napari_cytoseg.cell_types.held_out import held_out_confusion
from napari_cytoseg.cells.type_colors import NOT_A_CELL_COLOR, type_colors
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.wording import counted
from napari_cytoseg.review.reports import plots
from napari_cytoseg.review.reports.page import settings_table, write_page
from napari_cytoseg.review.reports.ranked_cells import Pixels, ranked_sheet
from napari_cytoseg.review.reports.tables import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Colors = Mapping[str, Sequence[int]]

_MEASURES = {
    "cell_area_um2": "Cell area (µm²)",
    "cell_area_px2": "Cell area (pixels)",
    "nucleus_area_um2": "Nuclear area (µm²)",
    "nucleus_area_px2": "Nuclear area (pixels)",
    "nc_ratio": "N:C ratio",
    "nucleus_mean_od": "Nuclear density",
    "relative_nucleus_area": "Nuclear area against the reference",
}
_PLOT_WIDTH = 350


def write_count_report(
    path: Path,
    images: Sequence[ExaminedImage],
    pixels: Pixels,
    *,
    cell_filter: CellFilter | None = None,
    classifier: TypeClassifier | None = None,
    ranked_type: str | None = None,
    stain: StainScoring | None = None,
    title: str = "",
    settings: Settings | None = None,
    problems: Sequence[str] = (),
) -> None:
    """The cells shown are those that rank highest for `ranked_type`, by default the rarest that was found."""
    cell_filter = cell_filter or CellFilter()
    summary = summarize(images, cell_filter, classifier.names if classifier else (), stain)
    whole = overall(summary)
    total, by_type = whole.iloc[0], whole.iloc[1:]
    colors = type_colors([*(classifier.names if classifier else ()), *by_type["type"]])
    colors[NO_TYPE] = NOT_A_CELL_COLOR
    tables = [kept_rows(image.table, cell_filter).assign(source=i) for i, image in enumerate(images)]
    cells = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
    found = by_type[(by_type["cells"] > 0) & (by_type["type"] != NO_TYPE)]
    if ranked_type is None and len(found):
        ranked_type = found["type"][found["cells"].idxmin()]
    write_page(
        path,
        "counts.html",
        heading=title,
        lead=_lead(total, len(images)),
        left_out=_left_out(total),
        flagged=[f"{image.name}: {', '.join(image.flags)}" for image in images if image.flags],
        has_types=len(by_type) > 0,
        overall=_type_table(whole),
        charts=_charts(by_type, cells, colors),
        parts_counted=list(filter(None, _part_tables(summary))),
        ranked_type=ranked_type,
        stain=stain and _stain_section(summary, cells, stain),
        sheet=ranked_sheet(cells, ranked_type, images, pixels) if ranked_type else None,
        teaching=classifier and _teaching(classifier),
        problems=problems,
        settings=settings and settings_table("The model's settings", settings),
    )


def _number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _share(row: Mapping[str, Any]) -> tuple[str, str]:
    """The share and its interval."""
    if math.isnan(row["share_low"]):
        return "", ""
    return f"{row['share']:.1%}", f"{100 * row['share_low']:.1f}–{row['share_high']:.1%}"


def _area(row: Mapping[str, Any]) -> str:
    if math.isnan(row["area_mm2"]):
        return f"{row['area_px2']:,.0f} pixels"
    return f"{_number(row['area_mm2'])} mm²"


def _lead(total: Any, images: int) -> str:
    text = f"{counted(total['cells'], 'cell')} counted in {_area(total)} of {counted(images, 'image')}"
    density = _number(total["cells_per_mm2"])
    return f"{text}, which is {density} for each mm²." if density else f"{text}."


def _left_out(total: Any) -> str:
    if not total["filters"]:
        return "No filter was on."
    return f"Filters: {total['filters']}. Left out: {describe_left_out(total) or 'nothing'}."


def _type_table(rows: "pd.DataFrame") -> Table:
    measures = [name for name in _MEASURES if f"median_{name}" in rows]
    header = ["Type", "Cells", "Share", "95% interval", "Cells/mm²", *(_MEASURES[name] for name in measures)]
    records = rows.to_dict("records")
    lines = [
        [
            "All cells" if row["type"] == ALL_TYPES else row["type"],
            f"{row['cells']:,}",
            *_share(row),
            _number(row["cells_per_mm2"]),
            *(_number(row[f"median_{name}"]) for name in measures),
        ]
        for row in (*records[1:], records[0])
    ]
    filled = [column for column in range(len(header)) if any(line[column] for line in lines)]
    header, *lines = ([line[column] for column in filled] for line in (header, *lines))
    return Table("Counts, and the median of each measurement", header, lines)


def _part_tables(summary: "pd.DataFrame") -> list[Table | None]:
    """A line for each region, each case and each image, with a column for each type."""

    def table(title: str, rows: "pd.DataFrame", keys: list[str]) -> Table | None:
        lines = []
        for names, group in rows.groupby(keys, sort=False, dropna=False):
            total, *types = group.to_dict("records")
            shares = (
                "{:,}\n{} ({})".format(row["cells"], *_share(row)) if total["cells"] else "0" for row in types
            )
            label = ", ".join(
                f"plane {n}" if key == "plane" else n for key, n in zip(keys, names, strict=True)
            )
            lines.append([label, f"{total['cells']:,}", _area(total), *shares])
        return Table(title, ["", "Cells", "Area", *summary["type"].unique()[1:]], lines) if lines else None

    level, is_whole = summary["level"], summary["region"] == ""
    return [
        table("Regions", overall(summary, by_region=True), ["region"]),
        table("Cases", summary[is_whole & (level == "case")], ["case"]),
        table(
            "Images",
            summary[is_whole & (level == "image")],
            [key for key in ("image", "plane") if key in summary],
        ),
    ]


def _charts(by_type: "pd.DataFrame", cells: "pd.DataFrame", colors: Colors) -> list[tuple[np.ndarray, str]]:
    if not len(cells):
        return []
    names = by_type["type"].tolist()
    draws: dict[str, Callable[[Axes], None]] = {}
    if names:
        draws["Share of each type"] = partial(_share_bars, by_type, colors)
    for column, label in _MEASURES.items():
        if column in cells and not column.startswith("cell_") and cells[column].nunique() > 1:
            values = cells[column].to_numpy(float)
            if names:
                types = cells["type"].fillna("").replace("", NO_TYPE).to_numpy()
                groups = {name: values[(types == name) & np.isfinite(values)] for name in names}
                draws[label] = partial(_boxes, groups, colors, label)
            else:
                draws[label] = partial(plots.histogram, values=values, label=label, counted="Cells")
    size = _PLOT_WIDTH, max(70 + 24 * len(names), 170)
    return [(plots.render(draw, size).pixels, about) for about, draw in draws.items()]


def _name_rows(axes: "Axes", names: Sequence[str]) -> None:
    labels = [name if len(name) <= 24 else f"{name[:23]}…" for name in names]
    axes.set_yticks(range(len(names)), labels, parse_math=False)
    axes.set_ylim(len(names) - 0.5, -0.5)


def _share_bars(rows: "pd.DataFrame", colors: Colors, axes: "Axes") -> None:
    share, low, high = 100 * rows[["share", "share_low", "share_high"]].to_numpy(float).T
    fills = [np.divide(colors[name], 255) for name in rows["type"]]
    axes.barh(range(len(rows)), share, 0.6, color=fills, edgecolor="#333", linewidth=0.5)
    axes.hlines(range(len(rows)), low, high, color="#333", linewidth=1.2)
    axes.set_xlabel("Share (%), with 95% interval")
    _name_rows(axes, rows["type"].tolist())


def _boxes(groups: Mapping[str, np.ndarray], colors: Colors, label: str, axes: "Axes") -> None:
    """Quartiles, with whiskers to the 5th and 95th percentiles."""
    for place, (name, values) in enumerate(groups.items()):
        if len(values):
            least, low, middle, high, most = np.percentile(values, [5, 25, 50, 75, 95])
            fill = np.divide(colors[name], 255)
            axes.hlines(place, least, most, color="#333", linewidth=0.8, zorder=0)
            axes.barh(place, high - low, 0.6, low, color=fill, edgecolor="#333", linewidth=0.5)
            axes.plot(middle, place, "o", color="white", markeredgecolor="#333", markersize=4)
    axes.use_sticky_edges = False
    axes.set_xlabel(label)
    _name_rows(axes, list(groups))


def _stain_section(
    summary: "pd.DataFrame", cells: "pd.DataFrame", stain: StainScoring
) -> tuple[Table, np.ndarray]:
    """The scores of all cells, each type, region and case, and the histogram with its thresholds."""
    totals = summary[(summary["type"] == ALL_TYPES) & (summary["region"] == "")]
    regions = overall(summary, by_region=True)
    named = [
        (overall(summary), "type"),
        (regions[regions["type"] == ALL_TYPES], "region"),
        (totals[totals["level"] == "case"], "case"),
    ]
    grades = range(len(stain.thresholds) + 1)
    lines = [
        [
            "All cells" if row[key] == ALL_TYPES else row[key],
            *(f"{row[f'cells_grade_{grade}']:,}" for grade in grades),
            *(_number(row[name]) for name in ("percent_positive", "h_score")),
        ]
        for rows, key in named
        for row in rows.to_dict("records")
    ]
    header = ["", *(f"{grade}+" if grade else "Negative" for grade in grades), "Positive (%)", "H-score"]

    densities = cells[stain.column].to_numpy(float)
    draw = partial(plots.graded_histogram, values=densities, label=stain.column, thresholds=stain.thresholds)
    return Table(str(stain), header, lines), plots.render(draw, (_PLOT_WIDTH, 200)).pixels


class _Teaching(NamedTuple):
    table: Table
    note: str


def _teaching(classifier: TypeClassifier) -> _Teaching:
    counts = {name: count for name, count in classifier.example_counts.items() if count}
    types = [classifier.names[label] for label in classifier.labels]
    try:
        confusion = held_out_confusion(classifier.examples, types, names=classifier.names)
    except CytosegError as error:
        lines = [[name, f"{count:,}"] for name, count in counts.items()]
        return _Teaching(Table("Examples", ["Type", "Examples"], lines), f"It could not be tested. {error}")
    at = [list(confusion.names).index(name) for name in counts]
    lines = [
        [name, f"{counts[name]:,}", *(f"{count:,}" for count in row)]
        for name, row in zip(counts, confusion.counts[np.ix_(at, at)], strict=True)
    ]
    return _Teaching(
        Table(
            "Held-out examples: given type in rows, predicted in columns", ["", "Examples", *counts], lines
        ),
        "Each example was predicted by a model that was taught without it, but with other cells of its "
        "image. Expect more mistakes on other cases.",
    )
