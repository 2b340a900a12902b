"""What people have said about the cells of one image."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.polygons import Area

Origin = Literal["drawn", "corrected", "imported"]
Verdict = Literal["accepted", "rejected", "flagged"]

PROPOSAL = "Proposal"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Mark(NamedTuple):
    """A point that a drag gave to a cell, or took from it."""

    x: float
    y: float
    is_inside: bool


@dataclass(frozen=True)
class Annotation:
    """One reading of an image. Cells may overlap; coordinates are those of the whole image."""

    name: str = PROPOSAL
    origin: Origin = "corrected"
    author: str = ""
    date: str = ""
    follows_model: bool = True
    """Whether the model's cells are shown wherever no hand has been. Approving ends this."""
    approved_on: str = ""
    cells: Mapping[int, CellOutline] = field(default_factory=dict)
    ignored: tuple[Area, ...] = ()
    cleared: tuple[Area, ...] = ()
    """Where the model's nuclei were deleted or replaced, and their cells must not come back."""
    types: Mapping[int, str] = field(default_factory=dict)
    """By lasting number, of its own cells and of the model's, some of which may have vanished for now."""
    verdicts: Mapping[int, Verdict] = field(default_factory=dict)
    marks: Mapping[int, tuple[Mark, ...]] = field(default_factory=dict)
    """By cell, so that a later drag does not undo an earlier one."""
    are_patches: bool = False
    """Whether its cells are a class mask's connected patches, in which touching cells are one."""

    @classmethod
    def standalone(cls, name: str, author: str, outlines: Outlines | None = None) -> "Annotation":
        """A reading that owes nothing to the model: imported outlines, or else a blank one to draw."""
        if outlines is None:
            return cls(name, "drawn", author, now(), follows_model=False)
        cells = {cell.id: cell for cell in outlines.cells}
        return cls(
            name,
            "imported",
            author,
            now(),
            False,
            cells=cells,
            ignored=outlines.ignored,
            types=outlines.types,
        )

    @property
    def approved(self) -> bool:
        return bool(self.approved_on)
