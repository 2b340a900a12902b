"""What people have said about the cells of one image."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.polygons import Area
from napari_cytoseg.project.strokes import Strokes

Origin = Literal["drawn", "corrected", "imported"]
Verdict = Literal["accepted", "rejected", "flagged"]
State = Literal["new", "painted", "corrected", "approved"]

PROPOSAL = "Proposal"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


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
    """Where the model's cells were deleted or replaced, and must not come back."""
    verdicts: Mapping[int, Verdict] = field(default_factory=dict)

    @classmethod
    def standalone(cls, name: str, author: str, outlines: Outlines | None = None) -> "Annotation":
        """A reading that owes nothing to the model: imported outlines, or else a blank one to draw."""
        if outlines is None:
            return cls(name, "drawn", author, now(), follows_model=False)
        cells = {cell.id: cell for cell in outlines.cells}
        return cls(name, "imported", author, now(), False, cells=cells, ignored=outlines.ignored)

    @property
    def approved(self) -> bool:
        return bool(self.approved_on)

    @property
    def outlines(self) -> Outlines:
        """The cells that the annotation itself holds, which are all of them unless it follows the model."""
        return Outlines(tuple(self.cells.values()), self.ignored)


_UNTOUCHED = Annotation()


@dataclass(frozen=True)
class Work:
    """Everything done on one image. Immutable, so a step of its history is just an earlier value."""

    strokes: Strokes
    annotations: Mapping[str, Annotation] = field(default_factory=dict)
    active: str = PROPOSAL

    @property
    def annotation(self) -> Annotation:
        """The one being shown and corrected."""
        return self.annotations.get(self.active, _UNTOUCHED)

    @property
    def truth(self) -> Annotation | None:
        """The annotation that was approved last."""
        approved = (annotation for annotation in self.annotations.values() if annotation.approved)
        return max(approved, key=lambda annotation: annotation.approved_on, default=None)

    @property
    def state(self) -> State:
        if self.truth is not None:
            return "approved"
        if any(a.follows_model or a.cells or a.ignored for a in self.annotations.values()):
            return "corrected"
        return "painted" if self.strokes else "new"

    def with_annotation(self, annotation: Annotation) -> "Work":
        """Add `annotation`, or replace the one of its name, and make it the active one."""
        return replace(
            self, annotations={**self.annotations, annotation.name: annotation}, active=annotation.name
        )

    def without_annotation(self, name: str) -> "Work":
        kept = {other: annotation for other, annotation in self.annotations.items() if other != name}
        return replace(self, annotations=kept, active=PROPOSAL)

    def unused_name(self, wanted: str) -> str:
        name, number = wanted, 1
        while name in self.annotations or name == PROPOSAL:
            number += 1
            name = f"{wanted} {number}"
        return name
