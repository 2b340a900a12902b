"""Random fields of a project's images, checked by a person."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import xxhash

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings.segmentation import SEGMENTATION_STAGES
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.dependencies import entries_in_use, model_key
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.learning import TrainingImage, training_images_of
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.record import CheckedFields
from napari_cytoseg.review.spot_check import Tally

_CELLS_A_FIELD, _SIDES = 10, (96, 1000)


@dataclass(frozen=True)
class SpotCheck:
    """Every image is cut into a grid, and each field not yet checked is equally likely to be drawn."""

    entries: tuple[Entry, ...]
    trained_on: bool
    """Whether these images were painted, which they are only if no others exist."""
    basis: str
    """Names the model, or other subject, since what was found of one says nothing of the next."""
    side: int

    @classmethod
    def of(cls, project: Project, shown: Entry | None, side: int, subject: str = "model") -> "SpotCheck":
        """Go on with the check of this model or, if there is none, begin one with fields of this side."""
        # Once they are read, the records say what their strokes and truth really are.
        taught = [] if project.model is not None else training_images_of(project, shown)
        basis = xxhash.xxh3_128_hexdigest(repr((model_key(project, shown), subject)).encode())
        former = _first_release_basis(project, taught, subject)
        for entry in project.entries:
            if checked := _checked(entry, former):
                entry.note(spot_checks=checked.model_copy(update={"basis": basis}))
        entries = [entry for entry in entries_in_use(project, shown) if entry.record.state != "approved"]
        unpainted = [entry for entry in entries if entry.record.state == "new" or not entry.work.strokes]
        readable = []
        for index, entry in enumerate(unpainted or entries):
            report("Measuring the images", index / len(entries))
            try:
                readable += [entry] if entry.shape and not entry.problem else []
            except CytosegError:
                continue  # The project's list shows the entry's problem.
        if not readable:
            raise CytosegError("There is no image left to check: approved ones need no check.")
        earlier = (checked.side for entry in readable if (checked := _checked(entry, basis)))
        return cls(tuple(readable), not unpainted, basis, next(earlier, max(side, _SIDES[0])))

    @property
    def tallies(self) -> list[Tally]:
        return [tally for entry in self.entries for tally in self._done(entry).values()]

    def draw(self, random: np.random.Generator) -> tuple[Entry, Window] | None:
        """None once every field has been checked."""
        counts = [math.prod(len(edges) - 1 for edges in self._edges(entry)) for entry in self.entries]
        left = np.subtract(counts, [len(self._done(entry)) for entry in self.entries])
        if not left.any():
            return None
        entry = self.entries[random.choice(len(left), p=left / left.sum())]
        done = self._done(entry)
        fields = [field for field in self._grid(entry) if field not in done]
        return entry, fields[random.integers(len(fields))]

    def record(self, entry: Entry, field: Window, tally: Tally | None) -> None:
        """Keep a field's tally with its image or, given None, forget it."""
        done = self._done(entry) | {field: tally}
        fields = [[*window, *counts] for window, counts in done.items() if counts is not None]
        entry.note(spot_checks={"basis": self.basis, "side": self.side, "fields": fields})

    def _done(self, entry: Entry) -> dict[Window, Tally]:
        checked = _checked(entry, self.basis)
        fields = checked.fields if checked is not None and checked.side == self.side else []
        return {Window(*field[:4]): Tally(*field[4:]) for field in fields}

    def _edges(self, entry: Entry) -> list[list[int]]:
        counts = (max(round(length / self.side), 1) for length in entry.shape)
        return [
            np.linspace(0, n, count + 1, dtype=int).tolist()
            for n, count in zip(entry.shape, counts, strict=True)
        ]

    def _grid(self, entry: Entry) -> Iterator[Window]:
        for (top, bottom), (left, right) in product(*map(pairwise, self._edges(entry))):
            yield Window(top, left, bottom - top, right - left)


def field_side(cells: int, window: Window) -> int:
    """About as large as holds ten cells, where this window holds so many."""
    return int(np.clip(np.sqrt(_CELLS_A_FIELD * window.height * window.width / max(cells, 1)), *_SIDES))


def _checked(entry: Entry, basis: str) -> CheckedFields | None:
    checked = entry.record.review.spot_checks
    return checked if checked is not None and checked.basis == basis else None


def _first_release_basis(project: Project, taught: list[TrainingImage], subject: str) -> str:
    """The vaguer name that 0.1.0 stored with its tallies."""
    counts = [
        (x.entry.record.id, x.entry.work.strokes.counts, x.truth and x.truth.approved_on) for x in taught
    ]
    loaded = project.model and sorted(project.model.trained_on)
    named = project.settings.key(*SEGMENTATION_STAGES), counts, loaded, subject
    return xxhash.xxh64_hexdigest(repr(named).encode())
