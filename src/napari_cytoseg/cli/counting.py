"""The options that `segment`, `measure` and `slide` share for filtering and counting."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from napari_cytoseg.cli.terminal import say
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.pairing import pair_by_name

if TYPE_CHECKING:
    from napari_cytoseg.batch.counting import Counting
    from napari_cytoseg.cell_types.counts import StainScoring

_PANEL = "Counts"


@dataclass(frozen=True)
class CountOptions:
    limits: dict[str, Any]
    """Of `FilterLimits`, whose fields become options."""
    regions: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="GeoJSON or ROIs: one file, or a folder of files named after their images. "
            "Only cells in these shapes are kept, and each name is counted apart.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    leave_out: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TYPE",
            help="Leave out the cells of this type. Repeat it for several.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    keep_debris: Annotated[
        bool, typer.Option("--keep-debris", help='Keep what is typed "Not a cell".', rich_help_panel=_PANEL)
    ] = False
    report: Annotated[
        bool,
        typer.Option(
            "--report", help="Write counts.html, with the counts, plots and 20 cells.", rich_help_panel=_PANEL
        ),
    ] = False
    rank_by: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE",
            help="Write that report, with the 20 cells most like this type. By default it is the rarest.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    each_nucleus: Annotated[
        bool,
        typer.Option(
            "--each-nucleus", help="Write nuclei.csv, with a row for each nucleus.", rich_help_panel=_PANEL
        ),
    ] = False
    reference_type: Annotated[
        str | None,
        typer.Option(
            metavar="TYPE",
            help="Give each nucleus's area against the median of this type, in the same case or else image.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    stain: Annotated[
        Literal["dab", "haematoxylin", "eosin"] | None,
        typer.Option(
            metavar="dab|haematoxylin|eosin",
            help="Grade each cell by this stain, and give percent positive and the H-score.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    stain_in: Annotated[
        Literal["nucleus", "cytoplasm"] | None,
        typer.Option(
            metavar="nucleus|cytoplasm",
            help="Where that stain is measured: by default, in the nucleus.",
            rich_help_panel=_PANEL,
        ),
    ] = None
    stain_thresholds: Annotated[
        str | None,
        typer.Option(
            metavar="X,X,X",
            help="The densities from which a cell is 1+, 2+ and 3+: by default, 0.2,0.4,0.6.",
            rich_help_panel=_PANEL,
        ),
    ] = None

    def resolve(self) -> "Counting":
        from napari_cytoseg.batch.counting import Counting
        from napari_cytoseg.cell_types.filters import CellFilter

        leave_out = [*(() if self.keep_debris else CellFilter().leave_out), *(self.leave_out or ())]
        cell_filter = CellFilter(**self.limits, leave_out=tuple(dict.fromkeys(leave_out)))
        if 0 < cell_filter.max_area < cell_filter.min_area:
            raise CytosegError("--min-area is above --max-area, so no cell would be left.")
        report = self.report or self.rank_by is not None
        return Counting(
            cell_filter, report, self.rank_by, self.reference_type, self._stain(), self.each_nucleus
        )

    def _stain(self) -> "StainScoring | None":
        from napari_cytoseg.cell_types.counts import StainScoring

        if self.stain is None:
            if self.stain_in or self.stain_thresholds:
                raise CytosegError("Say which stain to grade, such as --stain dab.")
            return None
        column = f"{self.stain_in or 'nucleus'}_{self.stain}_od"
        if (text := self.stain_thresholds) is None:
            return StainScoring(column)
        try:
            thresholds = tuple(map(float, text.split(",")))
        except ValueError:
            raise CytosegError(f"--stain-thresholds takes numbers such as 0.2,0.4,0.6, not {text}.") from None
        if thresholds[0] == 0:  # A decimal comma, as in 0,2, would make every cell positive.
            raise CytosegError(f"--stain-thresholds {text} starts at 0: write decimals with a point, as 0.2.")
        return StainScoring(column, thresholds)

    def regions_of(self, images: Path) -> Path | dict[Path, Path] | None:
        """As a job takes them."""
        if self.regions is None:
            return None
        if not self.regions.exists():
            raise CytosegError(f"The regions {self.regions} do not exist.")
        if self.regions.is_file():
            return self.regions.absolute()
        pairs = pair_by_name(images, self.regions, "outlines").pairs
        return {file.path.absolute(): path.absolute() for file, path in pairs}


def say_counts(summary: "pd.DataFrame") -> None:
    """The differential count of all that was examined, and what the filters left out of it."""
    from napari_cytoseg.cell_types.counts import describe_left_out, overall

    total, *types = overall(summary).to_dict("records")
    if types and total["cells"]:
        say(", ".join(f"{row['type']} {row['cells']:,} ({row['share']:.1%})" for row in types) + ".")
    if total.get("percent_positive", -1) >= 0:
        h_score = f", H-score {total['h_score']:.0f}" if total["h_score"] >= 0 else ""
        say(f"{total['percent_positive']:.1f}% positive{h_score}, by {total['stain']}.")
    if left_out := describe_left_out(total):
        say(f"Left out: {left_out}.")
