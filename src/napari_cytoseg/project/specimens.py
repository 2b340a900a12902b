"""A project's strokes and truth as material for comparing and tuning."""

from collections.abc import Hashable
from functools import partial

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.learning import training_images_of
from napari_cytoseg.project.names import distinct_names
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.work import Work
from napari_cytoseg.review.studies.specimens import Specimen


def truth_of(work: Work) -> Annotation | None:
    """The approved annotation, or else the first that was imported."""
    return work.truth or next((a for a in work.annotations.values() if a.origin == "imported"), None)


def evidence_key(project: Project, shown: Entry | None) -> Hashable:
    """Equal for as long as `specimens_of` would give the same. It reads every image's work."""
    return tuple(
        (
            e.pixels_key,
            r.case,
            r.test,
            r.pixel_size,
            e.problem,
            e.work.strokes,
            (t := truth_of(e.work)) and t.date,
        )
        for e in project.entries
        if (r := e.record).state != "new" and (e is shown or not r.sample)
    )


def specimens_of(project: Project, cache: StageCache, shown: Entry | None) -> list[Specimen]:
    """They teach what the project's own model learns from or, if that is nothing, their imported truth."""
    training_images = [
        training_image
        for training_image in training_images_of(project, shown)
        if not training_image.entry.problem
    ]
    taught = set().union(*(training_image.classes for training_image in training_images))
    locked, names = set(project.held_out()), distinct_names(project.entries)
    labels = {
        (training_image.entry, training_image.window): partial(training_image.labels, taught)
        for training_image in training_images
    }
    truths = {
        (entry, Window(0, 0, *entry.shape)): truth
        for entry in project.entries
        if entry.record.state != "new" and not (entry.problem or entry.is_windowed)
        if (entry is shown or not entry.record.sample) and (truth := truth_of(entry.work))
    }
    if not labels and not truths:
        raise CytosegError(
            "There is nothing to score on yet: paint some strokes, or import or approve truth."
        )

    def specimen(entry: Entry, window: Window) -> Specimen:
        annotation, own, record = truths.get((entry, window)), labels.get((entry, window)), entry.record
        token = object()

        def flatten() -> Cells:
            assert annotation is not None
            cells = Cells(window, annotation)
            _ = cells.classes  # Painted now, so that the cache knows its weight.
            return cells

        def truth() -> Cells:
            return cache.get((token, "truth"), flatten)

        learns_truth = None if training_images else lambda: truth().classes
        return Specimen(
            names[entry],
            partial(entry.pixels, window, cache),
            learns_truth if own is None else partial(cache.get, (token, "labels"), own),
            truth if annotation else None,
            record.pixel_size,
            record.case,
            locked=entry in locked,
            from_proposal=annotation is not None and annotation.origin == "corrected",
        )

    return [specimen(*place) for place in labels | truths]
