"""A project's summary and its report, as files."""

from collections.abc import Sequence
from pathlib import Path

from napari_cytoseg.formats.tables import write_table
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.typed_cells import TypedCells
from napari_cytoseg.review.reports.counts import write_count_report


def write_summary(path: Path, cells: TypedCells) -> None:
    """A CSV file is the summary alone. A workbook also has the cells that count."""
    if path.suffix.lower() == ".xlsx":
        write_table(path, cells.exported(), cells.summary())
    else:
        write_table(path, cells.summary())


def write_report(
    path: Path, cells: TypedCells, entries: Sequence[Entry], ranked_type: str | None, title: str
) -> None:
    """It names the images that could not be counted, or could not teach."""
    learner, images = cells.learner, cells.examined(entries)
    named = {image.name: entry for entry, image in images.items()}
    write_count_report(
        path,
        list(images.values()),
        lambda image, window: named[image.name].pixels(window, learner.cache),
        cell_filter=cells.counting.cell_filter,
        classifier=learner.classifier,
        ranked_type=ranked_type,
        stain=cells.counting.stain,
        title=title,
        settings=learner.project.settings,
        problems=list(learner.problems.values()),
    )
