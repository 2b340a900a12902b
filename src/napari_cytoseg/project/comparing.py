"""Which two readings of an image are compared, and how far their score can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from napari_cytoseg.cells.annotation import PROPOSAL, Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.cache import digest
from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.threads import once
from napari_cytoseg.core.window import Window
from napari_cytoseg.core.wording import size_of
from napari_cytoseg.imaging.labels import connected
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.learning import Learned
from napari_cytoseg.project.work import Work
from napari_cytoseg.review.provenance import ScoreProvenance
from napari_cytoseg.review.scoring.scores import as_cells
from napari_cytoseg.segmentation.result import Result
from napari_cytoseg.segmentation.stain import StainNormalization

LabelKind = Literal["classes", "nuclei", "cells"]
LABEL_KINDS = get_args(LabelKind)


class Reading(NamedTuple):
    """One account of an image's cells. A `LabelKind` says how a label layer's values are read."""

    kind: Literal["nothing", "model", "annotation"] | LabelKind
    name: str = ""

    def __str__(self) -> str:
        if self.kind in LABEL_KINDS:
            return f"{self.name}, as {self.kind}"
        if self.kind == "annotation":
            return f"{PROPOSAL}, with corrections" if self.name == PROPOSAL else self.name
        return "The model's cells" if self.kind == "model" else "No truth"


NOTHING, MODEL = Reading("nothing"), Reading("model")


def readings_of(work: Work) -> list[Reading]:
    return [MODEL, *(Reading("annotation", name) for name in work.annotations)]


def reading_on_show(work: Work) -> Reading:
    return Reading("annotation", work.active) if work.active in work.annotations else MODEL


def choose_pair(
    work: Work,
    has_model: bool,
    wanted: Sequence[Reading | None] = (None, None),
    layers: Sequence[Reading] = (),
) -> tuple[Reading, Reading]:
    """The result and its truth: those `wanted` if this image has them, and else the likeliest."""
    offered = [NOTHING, *readings_of(work), *layers]
    found, truth = (reading if reading in offered else None for reading in wanted)
    active = reading_on_show(work)
    imported = [Reading("annotation", a.name) for a in work.annotations.values() if a.origin == "imported"]
    if truth is None and found is None and work.annotation.origin == "drawn" and not work.annotation.approved:
        return active, NOTHING  # A reading is being drawn blind, and mistakes would give the others away.
    # Imports are named after their files, so another image's import stands for the one that was chosen.
    wants_import = found is None and wanted[0] is not None and wanted[0].kind == "annotation"
    if truth is None:
        approved = [Reading("annotation", work.truth.name)] if work.truth else []
        if approved or has_model or found is not None or len(imported) > 1:
            truth = next((reading for reading in (*approved, *imported) if reading != found), NOTHING)
    truth = truth or NOTHING
    if found is None:
        others = [reading for reading in (active, *imported[::-1]) if reading not in (truth, MODEL)]
        if truth == NOTHING:
            found = active
        else:
            found = others[0] if others and (wants_import or not has_model) else MODEL
    return found, NOTHING if truth == found else truth


@dataclass(frozen=True, eq=False)
class Side:
    """A reading's pixels."""

    reading: Reading
    cells: Cells

    @classmethod
    def of_work(cls, reading: Reading, work: Work, proposal: Cells | None, window: Window) -> "Side | None":
        """None while the reading holds nothing, as the model's does until it has learned."""
        annotation = work.annotations[reading.name] if reading.kind == "annotation" else Annotation()
        if reading == NOTHING or (annotation.follows_model and proposal is None and not annotation.cells):
            return None
        return cls(reading, compose(annotation, proposal, window))

    @classmethod
    def of_labels(cls, reading: Reading, data: Any, shape: tuple[int, int], window: Window) -> "Side":
        if tuple(data.shape) != shape:
            own, wanted = size_of(data.shape), size_of(shape)
            raise CytosegError(f"The layer “{reading.name}” is {own} pixels, but the image is {wanted}.")
        values = np.array(data[window.slices])
        if reading.kind == "classes":
            cells = as_cells(values, f"layer “{reading.name}”")
        else:
            objects, value = (
                np.maximum(values, 0).astype(np.int64),
                NUCLEUS if reading.kind == "nuclei" else CYTOPLASM,
            )
            if ((objects == 0) | (objects == objects.max())).all():
                objects = connected(objects > 0)
            classes = np.where(objects > 0, np.uint8(value), np.uint8(BACKGROUND))
            cells = Cells.from_classes(classes, objects if value == NUCLEUS else None, objects)
        return cls(reading, replace(cells, window=window, taught=list(filter(cells.has, CLASS_NAMES))))

    @property
    def is_layer(self) -> bool:
        return self.reading.kind in LABEL_KINDS

    @property
    def is_models(self) -> bool:
        """Whether it is, or began as, the model's proposal."""
        return not self.is_layer and self.cells.annotation.origin == "corrected"


@dataclass(frozen=True, eq=False)
class Comparison:
    """One image, or a window of it, with a result and perhaps its truth."""

    entry: Entry
    window: Window
    pixels: np.ndarray
    found: Side
    truth: Side | None
    provenance: ScoreProvenance
    result: Result | None
    """The model's own, if `found` follows it."""
    light: StainNormalization | None

    @classmethod
    def of(
        cls,
        entry: Entry,
        window: Window,
        pixels: np.ndarray,
        sides: tuple[Side, Side | None],
        learned: Learned | None,
        result: Result | None,
    ) -> "Comparison":
        found, truth = sides
        annotation = found.cells.annotation if found.is_models else None
        if annotation is None:
            provenance = ScoreProvenance.UNKNOWN if truth is None else ScoreProvenance.AGREEMENT
        else:
            model, pixels_name = learned and learned.model, digest(pixels)
            taught = learned and model and (entry in learned.entries or pixels_name in model.trained_on)
            provenance = ScoreProvenance.of(
                corrected=bool(annotation.cleared or annotation.cells.keys() - annotation.verdicts.keys()),
                # Strokes are obeyed even in the test set, which gives the answer away where they lie.
                trained_on=bool(entry.work.strokes or taught),
                from_proposal=truth is not None and truth.is_models,
                tuned_on=entry.record.review.tuned_on or bool(model and pixels_name in model.tuned_on),
            )
        follows = annotation is not None and annotation.follows_model
        light = None if result is None else result.normalization
        return cls(entry, window, pixels, found, truth, provenance, result if follows else None, light)

    @property
    def segmentations(self) -> tuple[Cells, Cells | None]:
        return self.found.cells, self.truth.cells if self.truth else None

    @once
    def cells(self) -> Cells:
        """The result's cells, also where they come from a layer."""
        if not self.found.is_layer or self.light is None:
            return self.found.cells
        return replace(self.found.cells, glass=self.light.glass, shading=self.light.shading)

    def cells_at(self, points: np.ndarray) -> np.ndarray:
        """The cell at each (row, column) of the whole image, or 0."""
        places = np.rint(points).astype(np.intp) - self.window[:2]
        inside = ((places >= 0) & (places < self.window.shape)).all(axis=1)
        return self.cells.cells[*(places * inside[:, None]).T] * inside
