"""What fields and slides do alike once their cells are found: type them, filter them, and write counts."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from napari_cytoseg.cell_types.counts import (
    PROBABILITY_OF,
    ExaminedImage,
    StainScoring,
    counted_columns,
    probability_columns,
    summarize,
    with_relative_areas,
)
from napari_cytoseg.cell_types.filters import CellFilter, kept_rows
from napari_cytoseg.cell_types.regions import check_regions, examined_areas, in_regions, named_regions
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.polygons import Area
from napari_cytoseg.cells.stains import stain_grades
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.manifests import Draft
from napari_cytoseg.formats.tables import write_table
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.segmentation.result import Result

if TYPE_CHECKING:
    from napari_cytoseg.review.reports.ranked_cells import Pixels

SUMMARY, REPORT, NUCLEUS_TABLE = "summary.csv", "counts.html", "nuclei.csv"
COUNT_FILES = (SUMMARY, REPORT, NUCLEUS_TABLE)


@dataclass(frozen=True)
class Counting:
    """Which cells count, and what is written about them."""

    cell_filter: CellFilter = field(default_factory=CellFilter)
    report: bool = False
    ranked_type: str | None = None
    """The type whose likeliest cells the report shows."""
    reference_type: str | None = None
    """The type against whose nuclear area that of every cell is given."""
    stain: StainScoring | None = None
    each_nucleus: bool = False

    @property
    def files(self) -> list[str]:
        return [SUMMARY, *[REPORT] * self.report, *[NUCLEUS_TABLE] * self.each_nucleus]

    @property
    def recipe(self) -> object:
        """What an image's own outputs depend on."""
        return self.cell_filter.model_dump(), self.stain and astuple(self.stain), self.each_nucleus

    @property
    def named_types(self) -> list[str]:
        """Those that the user has spelt out."""
        own = (name for name in self.cell_filter.leave_out if name not in CellFilter().leave_out)
        return [*own, *filter(None, [self.ranked_type, self.reference_type])]

    def check(self, model: Model, given: Sequence[str] = ()) -> None:
        """For when all types are the model's or `given`. A misspelt one would silently change nothing."""
        named = [name for name in self.named_types if name not in given]
        if model.types is None:
            if named or self.cell_filter.min_type_probability:
                raise CytosegError("The model knows no cell types: teach it some, or ask for none.")
        elif unknown := [name for name in named if name not in model.types.names]:
            raise CytosegError(f"The model has no type {unknown[0]}: it has {', '.join(model.types.names)}.")

    def divide(self, table: "pd.DataFrame") -> tuple["pd.DataFrame", "pd.DataFrame"]:
        """The rows that are written, and what is counted of all rows, also of those that are left out."""
        kept = kept_rows(table, self.cell_filter)
        kept = kept.drop(columns=[name for name in kept if name.startswith(PROBABILITY_OF)])
        if self.stain:
            kept = kept.assign(stain_grade=stain_grades(kept[self.stain.column], self.stain.thresholds))
        return kept, counted_columns(table, self.stain)

    def compared(
        self, images: Sequence[ExaminedImage]
    ) -> tuple[Sequence[ExaminedImage], dict[str, np.ndarray]]:
        """With what takes all cells to know, which also comes as columns for the rows that are written."""
        if self.reference_type is None or not images:
            return images, {}
        images = with_relative_areas(images, self.reference_type)
        name = "relative_nucleus_area"
        ratios = [kept_rows(image.table, self.cell_filter)[name].to_numpy(float) for image in images]
        return images, {name: np.concatenate(ratios)}

    def write(
        self,
        draft: Draft,
        images: Sequence[ExaminedImage],
        model: Model | None,
        pixels: "Pixels",
        problems: Sequence[str] = (),
        *,
        outlined: bool = True,
        types: Sequence[str] = (),
    ) -> "pd.DataFrame":
        """Writes the summary, which it returns, and the report. `outlined` is whether the model did that.

        `types` are those to count, if there are more than the model's.
        """
        classifier = model.types if model else None
        summary = summarize(
            images, self.cell_filter, types or (classifier.names if classifier else ()), self.stain
        )
        write_table(draft.path(SUMMARY), summary)
        if self.report:
            from napari_cytoseg.review.reports.counts import write_count_report

            write_count_report(
                draft.path(REPORT),
                images,
                pixels,
                cell_filter=self.cell_filter,
                classifier=classifier,
                ranked_type=self.ranked_type,
                stain=self.stain,
                settings=model.settings if model and outlined else None,
                problems=problems,
            )
        return summary


def typed_by(
    model: Model | None, cells: Cells, image: np.ndarray, pixel_size: float | None
) -> tuple[Cells, dict[str, np.ndarray]]:
    """The cells with their types, and the `probability_columns` of their table."""
    if model is None or model.types is None:
        return cells, {}
    features = model.cell_features(cells, image, pixel_size)
    return model.types.typed(cells, features), probability_columns(model.types, features)


def of_kept_cells(nuclei: "pd.DataFrame", kept: "pd.DataFrame") -> "pd.DataFrame":
    """The rows of the nuclei whose cells are `kept`, each with its cell's type and region."""
    lacking = [name for name in ("type", "type_probability", "region") if name not in nuclei]
    return nuclei.merge(kept.filter(["cell", *lacking]), on="cell")


def count(
    results: Result | Mapping[str, Result],
    *,
    regions: Mapping[str, Area] | None = None,
    cell_filter: CellFilter | None = None,
    stain: StainScoring | None = None,
) -> "pd.DataFrame":
    """The table of `summary.csv`: the number, share and density of each type of cell.

    Parameters
    ----------
    results : Result, or mapping from an image's name to its Result
        What comes before a "/" in a name is the image's case.
    regions : mapping from a name to a shapely area, optional
        In GeoJSON's coordinates, and the same for each image. Only cells in them count.
    cell_filter : CellFilter, optional
        By default only "Not a cell" is left out.
    stain : StainScoring, optional
        Adds percent positive and the H-score.

    Returns
    -------
    summary : pandas.DataFrame
    """
    named = {"": results} if isinstance(results, Result) else results
    if not named:
        raise CytosegError("There is no result to count.")
    areas, images = named_regions(regions.items()) if regions else None, []
    for name, result in named.items():
        found = result.found
        if areas:
            check_regions(areas, found.window.shape)
        table, examined = (
            in_regions(result.table, found, areas),
            examined_areas(found.window, areas, found.excluded),
        )
        images.append(
            ExaminedImage(name, table, examined, result.pixel_size, case_of(name), flags=found.flags)
        )
    return summarize(
        images, cell_filter, [name for r in named.values() for name in r.found.type_colors], stain
    )


def case_of(image: str) -> str:
    """Each subfolder of the images is a case."""
    return image.partition("/")[0] if "/" in image else ""
