"""Everything that people have done on one image."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import xxhash

from napari_cytoseg.cells.annotation import PROPOSAL, Annotation
from napari_cytoseg.core.threads import once
from napari_cytoseg.project.strokes import Strokes

State = Literal["new", "painted", "corrected", "approved"]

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

    @once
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

    def title_of(self, name: str) -> str:
        """What people are shown for an annotation's name."""
        if not (annotation := self.annotations.get(name, _UNTOUCHED)).approved:
            return f"{name} (imported)" if annotation.origin == "imported" else name
        return "Approved truth" if name == PROPOSAL else f"{name} (approved)"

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


def labels_checksum(strokes: Strokes, truth: Annotation | None) -> str:
    """Names all that a model learns from an image's work. Empty if that is nothing."""
    # Approved cells cannot change, so the moment of approving names them.
    checksum = xxhash.xxh3_128(truth.approved_on.encode(errors="replace") if truth else b"")
    for corner, tile in sorted(strokes.tiles.items()):
        checksum.update(b"%d,%d" % corner + tile.packed)
    return checksum.hexdigest() if strokes or truth else ""
