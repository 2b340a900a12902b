"""A project's strokes and truth as material for comparing and tuning."""

from collections.abc import Hashable
from functools import partial

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.dependencies import entries_in_use, training_key
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.learning import classes_of, training_images_of
from napari_cytoseg.project.names import distinct_names
from napari_cytoseg.project.project import Project
from napari_cytoseg.review.studies.specimens import Specimen


def truths_of(project: Project, shown: Entry | None = None) -> dict[Entry, Annotation]:
    """Each image's approved annotation, or else the first that was imported."""
    truths = {}
    for entry in entries_in_use(project, shown):
        if entry.record.state != "new":
            imported = (a for a in entry.work.annotations.values() if a.origin == "imported")
            truths[entry] = entry.work.truth or next(imported, None)
    return {entry: truth for entry, truth in truths.items() if truth}


def specimens_key(project: Project, shown: Entry | None) -> Hashable:
    """Equal for as long as `specimens_of` would give the same. It reads every image's work."""
    truths = [(e.key, e.problem, truth.name, truth.date) for e, truth in truths_of(project, shown).items()]
    cases = [(r.id, r.case, r.test) for entry in project.entries if (r := entry.record).case or r.test]
    return training_key(project, shown), *truths, *cases


def specimens_of(project: Project, cache: StageCache, shown: Entry | None) -> list[Specimen]:
    """They teach what the project's own model learns from or, if that is nothing, their imported truth."""
    images = [image for image in training_images_of(project, shown) if not image.entry.problem]
    taught, locked, names = classes_of(images), set(project.held_out()), distinct_names(project.entries)
    labels = {(image.entry, image.window): partial(image.labels, taught) for image in images}
    truths = {
        (entry, Window.of(entry.shape)): truth
        for entry, truth in truths_of(project, shown).items()
        if not (entry.problem or entry.is_windowed)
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

        learns_truth = None if images else lambda: truth().classes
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
