"""Freezing what is on show as ground truth."""

from dataclasses import replace

from napari_cytoseg.cells.annotation import Annotation, now
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.project.entry import Entry


def approved(entry: Entry, cells: Cells, author: str) -> Annotation:
    """The annotation with every cell on show as its own, but for those rejected in review."""
    if entry.is_windowed:
        raise CytosegError(f"{entry.record.name} is too large to be seen, and so approved, as a whole.")
    annotation = cells.annotation
    rejected = {cell for cell, verdict in annotation.verdicts.items() if verdict == "rejected"}
    kept = {cell.id: cell for cell in cells.outlines.cells if cell.id not in rejected}
    return replace(
        annotation,
        cells=kept,
        verdicts={cell: verdict for cell, verdict in annotation.verdicts.items() if cell not in rejected},
        types={cell: name for cell, name in annotation.types.items() if cell in kept},
        cleared=(),
        marks={},
        follows_model=False,
        author=annotation.author or author,
        date=now(),
        approved_on=now(),
    )


def reopen(entry: Entry) -> None:
    """Allow corrections again. The cells stay as they were approved."""
    entry.change(entry.work.with_annotation(replace(entry.work.annotation, approved_on="")))
