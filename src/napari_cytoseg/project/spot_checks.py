"""Random fields of a project's images, checked by a person."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import xxhash
from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings.segmentation import SEGMENTATION_STAGES
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.learning import training_images_of
from napari_cytoseg.project.project import Project
from napari_cytoseg.review.spot_check import Tally

_KEY = "spot_checks"
_CELLS_A_FIELD, _SIDES = 10, (96, 1000)


class _Checked(BaseModel):
    """One image's checked fields, each a window followed by its tally."""

    basis: str
    side: PositiveInt
    fields: list[tuple[int, int, int, int, NonNegativeInt, NonNegativeInt, NonNegativeInt]]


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
        training_images = [] if project.model is not None else training_images_of(project, shown)
        taught = [
            (x.entry.record.id, x.strokes.counts, x.truth and x.truth.approved_on) for x in training_images
        ]
        loaded = project.model and sorted(project.model.trained_on)
        basis = xxhash.xxh64_hexdigest(
            repr((project.settings.key(*SEGMENTATION_STAGES), taught, loaded, subject)).encode()
        )
        entries = [
            e for e in project.entries if e.record.state != "approved" and (e is shown or not e.record.sample)
        ]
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
        left = np.array(
            [
                np.prod([len(e) - 1 for e in self._edges(entry)]) - len(self._done(entry))
                for entry in self.entries
            ]
        )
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
        checked = {"basis": self.basis, "side": self.side, "fields": fields}
        entry.update(review=entry.record.review | {_KEY: checked})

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


def _checked(entry: Entry, basis: str) -> _Checked | None:
    try:
        checked = _Checked.model_validate(entry.record.review[_KEY])
    except (KeyError, ValidationError):
        return None
    return checked if checked.basis == basis else None
