"""Scored images of a project, and their cells as one set to look through."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import imagecodecs
import numpy as np
import shapely

from napari_cytoseg.cells.annotation import PROPOSAL, Annotation, Verdict
from napari_cytoseg.cells.cells import Cells, WholeMasks
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.cache import NO_CACHE, StageCache
from napari_cytoseg.core.classes import NUCLEUS
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import as_step
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.scaling import fitted
from napari_cytoseg.project.cell_set import CellSet
from napari_cytoseg.project.comparing import MODEL, Comparison, Reading, Side, choose_pair
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.dependencies import entries_in_use, model_key
from napari_cytoseg.project.editor import Editor
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.learning import Learned, learn
from napari_cytoseg.project.names import distinct_names
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposing import propose
from napari_cytoseg.project.work import Work
from napari_cytoseg.review.reports.assessment import Assessment
from napari_cytoseg.review.reports.evaluation import Evaluation
from napari_cytoseg.review.reports.pictures import scored_cell_picture
from napari_cytoseg.review.scoring.cells import BOX

_PICTURE_SIDE = 96


class _Packed:
    """Labels shrink a hundredfold, so those of every image can stay in memory."""

    def __init__(self, labels: np.ndarray) -> None:
        self._shape, self._dtype = labels.shape, labels.dtype
        self._bytes = imagecodecs.zstd_encode(labels.tobytes(), 1)

    def read(self) -> np.ndarray:
        return np.frombuffer(imagecodecs.zstd_decode(self._bytes), self._dtype).reshape(self._shape)


class _PackedCells:
    """Enough to draw each cell whole."""

    def __init__(self, cells: Cells) -> None:
        self.classes, self.cells = _Packed(cells.classes), _Packed(cells.cells)
        self._masks = {cell: (window, _Packed(mask)) for cell, (window, mask, _) in cells.overlapping.items()}

    def masks(self) -> WholeMasks:
        return {cell: (window, mask.read()) for cell, (window, mask) in self._masks.items()}

    def read(self) -> Cells:
        classes = self.classes.read()
        return Cells.from_labels(self.cells.read(), classes == NUCLEUS, self.masks, classes=classes)


class Reviewed:
    """What is kept of one comparison. Its pictures and verdicts stay about these very outlines."""

    def __init__(self, comparison: Comparison, assessment: Assessment, name: str = "") -> None:
        self.entry, self.window, self.provenance = comparison.entry, comparison.window, comparison.provenance
        self.assessment, self.name = assessment, name or self.entry.record.name
        self.picture = fitted(comparison.pixels, _PICTURE_SIDE)
        self.flags: tuple[str, ...] = ()
        self._key = object()
        self._unchanged: dict[object, bool] = {}
        self._reading, is_layer = comparison.found.reading, comparison.found.is_layer
        found, truth = comparison.segmentations
        self._proposed, self._found = {} if is_layer else found.proposed, _PackedCells(found)
        self._nuclei = None if is_layer else _Packed(found.nuclei)
        self._truth = _PackedCells(truth) if truth else None
        measured = comparison.cells.measure(comparison.pixels, self.entry.record.pixel_size)
        self.table = assessment.cells.merge(
            measured.drop(columns=["verdict", "confidence"], errors="ignore"), "left", "cell"
        )

    def thumbnail(self, row: int, side: int, cache: StageCache) -> np.ndarray:
        def unpack() -> tuple[Cells, Cells | None]:
            return self._found.read(), self._truth.read() if self._truth else None

        found, truth = cache.get(("reviewed", self._key), unpack)
        pixels = cache.get(
            ("window", self.entry.pixels_key, self.window), lambda: self.entry.pixels(self.window)
        )
        cell = {name: self.table[name].iat[row] for name in ("cell", *BOX)}
        return scored_cell_picture(pixels, found, truth, cell, side)

    @property
    def _annotation(self) -> Annotation | None:
        """The one that holds these cells' verdicts."""
        annotations = self.entry.work.annotations
        if self._reading == MODEL:
            annotation = annotations.get(PROPOSAL, Annotation())
            return annotation if annotation.follows_model else None
        return annotations.get(self._reading.name) if self._reading.kind == "annotation" else None

    def verdict_of(self, cell: int) -> Verdict | None:
        annotation = self._annotation
        verdict = annotation and annotation.verdicts.get(cell)
        return verdict if annotation and verdict and self._is_the_scored(annotation, cell) else None

    def _as_scored(self) -> Cells:
        assert self._nuclei is not None
        labels = self._found.cells.read(), self._nuclei.read()
        return Cells.from_labels(*labels, self._found.masks, corner=self.window[:2], boxes=self._proposed)

    def _is_the_scored(self, annotation: Annotation, cell: int) -> bool:
        """The model moves on, while its annotation keeps the outlines that were judged or corrected."""
        if self._reading != MODEL or (kept := annotation.cells.get(cell)) is None:
            return True
        if (key := (cell, kept.cell, kept.nucleus)) not in self._unchanged:
            scored = self._as_scored().outline(cell)
            pairs = (kept.cell, scored.cell), (kept.nucleus, scored.nucleus)
            self._unchanged[key] = all(a is b or shapely.equals(a, b) for a, b in pairs)
        return self._unchanged[key]

    def judge(self, cell: int, verdict: Verdict | None, author: str) -> None:
        if cell < 0:
            raise CytosegError("This cell was missed, so it has no outline to judge.")
        if self._nuclei is None:
            raise CytosegError("A layer's cells cannot keep verdicts: import its file instead.")
        if (annotation := self._annotation) is None:
            raise CytosegError(
                "These cells were approved or deleted since. Score the annotation to judge its cells."
            )
        if not self._is_the_scored(annotation, cell):
            raise CytosegError(
                f"Cell {cell} was judged or corrected with another outline. To judge that one, "
                f"score “{Reading('annotation', PROPOSAL)}”."
            )
        active = self.entry.work.active
        Editor(self.entry, compose(annotation, self._as_scored(), self.window), author).set_verdict(
            cell, verdict
        )
        self.entry.change(replace(self.entry.work, active=active), undoable=False)


class ReviewedCells(CellSet):
    def __init__(self, images: Sequence[Reviewed], cache: StageCache) -> None:
        self._images, self._cache = images, cache
        self.is_part = any(image.entry.is_windowed for image in images)
        lengths = [len(image.table) for image in images]
        self._owners, self._starts = np.repeat(np.arange(len(images)), lengths), np.cumsum([0, *lengths])
        self.table = pd.concat([image.table for image in images], ignore_index=True)
        corners = np.array([image.window[:2] for image in images])
        self.table[BOX] += np.repeat(corners, 2, axis=1)[self._owners]
        if len(images) > 1:
            self.table.insert(0, "image", np.array([image.name for image in images], object)[self._owners])
        self._numbers = self.table["cell"].tolist()

    def entry_of(self, row: int) -> Entry:
        return self._images[self._owners[row]].entry

    def rows_in(self, entry: Entry) -> np.ndarray:
        return np.flatnonzero(np.array([image.entry is entry for image in self._images])[self._owners])

    def thumbnail(self, row: int, side: int) -> np.ndarray:
        owner = self._owners[row]
        return self._images[owner].thumbnail(row - self._starts[owner], side, self._cache)

    def verdict_of(self, row: int) -> Verdict | None:
        return self._images[self._owners[row]].verdict_of(self._numbers[row])

    def judge(self, row: int, verdict: Verdict | None, author: str) -> None:
        self._images[self._owners[row]].judge(self._numbers[row], verdict, author)


@dataclass
class ProjectReview:
    """Every image of a project, the worst first."""

    evaluation: Evaluation
    images: list[Reviewed] = field(default_factory=list)


def review_key(project: Project, shown: Entry | None) -> object:
    """Equal for as long as a review would find the same. Verdicts leave it alone."""
    # This reads the work, which brings the records up to date, so it comes before the keys.
    edits = {e: _edits(e.work) if e.record.state != "new" else [] for e in entries_in_use(project, shown)}
    images = [(entry.key, entry.record.review.tuned_on, edits[entry]) for entry in edits]
    return model_key(project, shown), images


def _edits(work: Work) -> list[object]:
    edits: list[object] = []
    for a in work.annotations.values():
        cells = {n: cell for n, cell in a.cells.items() if not (a.follows_model and n in a.verdicts)}
        if cells or a.types or a.cleared or a.ignored or not a.follows_model:
            edits.append((a.name, a.approved_on, a.cleared, a.ignored, a.types, cells))
    return edits


def review_project(
    project: Project,
    cache: StageCache,
    wanted: Sequence[Reading | None] = (None, None),
    shown: Entry | None = None,
) -> ProjectReview:
    """An image that cannot be scored is named among the evaluation's problems."""
    learned = learn(project, cache, shown)
    found = ProjectReview(Evaluation(learned.model.settings if learned.model else None))
    entries = entries_in_use(project, shown)
    names = distinct_names(project.entries)
    for index, entry in enumerate(entries):
        with as_step(f"Image {index + 1} of {len(entries)}", index / len(entries)):
            try:
                comparison = _compared(entry, learn(project, cache, shown, entry), wanted)
            except CytosegError as error:
                found.evaluation.problems.append(
                    f"{names[entry]} cannot be read." if entry.problem else str(error)
                )
                continue
            assessment = found.evaluation.add(
                names[entry],
                comparison.provenance,
                *comparison.segmentations,
                comparison.pixels,
                comparison.result,
            )
            found.images.append(Reviewed(comparison, assessment, names[entry]))
    if not found.images:
        raise CytosegError(next(iter(found.evaluation.problems), "There are no images to review."))
    for image, flags in zip(found.images, found.evaluation.flags(), strict=True):
        image.flags = flags
    found.images.sort(key=lambda image: image.assessment.badness, reverse=True)
    return found


def _compared(entry: Entry, learned: Learned, wanted: Sequence[Reading | None]) -> Comparison:
    if entry.is_windowed:
        raise CytosegError(f"{entry.record.name} is too large to score whole.")
    pixels, work = entry.pixels(), entry.work
    window, result, proposal = Window.of(pixels.shape), None, None
    if learned.model is not None:
        result, proposal = propose(entry, learned.model, pixels, window, NO_CACHE)
    pair = choose_pair(work, proposal is not None, wanted)
    found, truth = (Side.of_work(reading, work, proposal, window) for reading in pair)
    if found is None:
        raise CytosegError(f"{entry.record.name} has no cells yet: paint some strokes, or import results.")
    return Comparison.of(entry, window, pixels, (found, truth), learned, result)
