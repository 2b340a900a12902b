"""The model's cells on a project's images."""

from dataclasses import replace

import numpy as np

from napari_cytoseg.cells.numbering import Numbering
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.learning import learn, probe_of, stain_of
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposal import Proposal
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.segmentation.result import Result
from napari_cytoseg.segmentation.stain import StainNormalization

_QUICK_HALO_RADII = 4


def propose(
    entry: Entry, model: Model, pixels: np.ndarray, window: Window, cache: StageCache
) -> tuple[Result, Proposal]:
    """Segment an entry's pixels, obeying its strokes, and give the cells their lasting numbers."""
    result = _segment(entry, _adapted(entry, model, pixels, cache), pixels, window, window, cache)
    report("Numbering cells", 1.0)
    return result, _numbered(entry, entry.numbering, result, window)


def propose_part(
    entry: Entry, model: Model, pixels: np.ndarray, window: Window, part: Window, cache: StageCache
) -> Proposal:
    """A quick look at the cells in and around a `part` of the window. New numbers do not last."""
    model = _adapted(entry, model, pixels, cache)
    alignment, halo, _ = model.tiling(entry.record.pixel_size)
    around = part.grown(min(halo, round(_QUICK_HALO_RADII * model.nucleus_radius)), alignment).overlap(window)
    result = _segment(entry, model, pixels, window, around, cache)
    return _numbered(entry, Numbering(entry.numbering.anchors, entry.numbering.next_id), result, around)


def _adapted(entry: Entry, model: Model, pixels: np.ndarray, cache: StageCache) -> Model:
    return model.adapted_to(probe_of(entry, cache, pixels), entry.record.pixel_size, cache=cache)


def _numbered(entry: Entry, numbering: Numbering, result: Result, window: Window) -> Proposal:
    readings = [annotation for annotation in entry.work.annotations.values() if annotation.follows_model]
    taken, typed = {n for a in readings for n in a.cells}, {n for a in readings for n in a.types}
    cells, outliner = numbering.number(replace(result.found, window=window), taken, typed), result.outliner
    return Proposal.of(cells, outliner and replace(outliner, corner=window[:2]))


def _segment(
    entry: Entry, model: Model, pixels: np.ndarray, window: Window, part: Window, cache: StageCache
) -> Result:
    """`pixels` are those of the `window`. Any part of it is seen in the light of the whole image."""
    strokes = entry.work.strokes
    return model.segment(
        pixels[part.within(window)],
        strokes.read(part) if strokes else None,
        pixel_size=entry.record.pixel_size,
        normalization=normalization_of(entry, model, pixels, cache).part(part),
        cache=cache,
    )


def normalization_of(entry: Entry, model: Model, pixels: np.ndarray, cache: StageCache) -> StainNormalization:
    return stain_of(entry, cache, pixels).normalization(model.stain)


def least_certain(project: Project, cache: StageCache, other_than: Entry | None = None) -> Entry | None:
    """The image that the model is least sure of, among those that are neither approved nor held out."""
    passed_over = {*project.held_out(), other_than}
    entries = [e for e in project.entries if e not in passed_over and e.record.state != "approved"]
    doubts = {}
    for index, entry in enumerate(entries):
        report(f"Looking at image {index + 1} of {len(entries)}", index / len(entries))
        if entry.is_windowed or entry.record.sample:
            continue
        try:
            pixels = entry.pixels()
        except CytosegError:
            continue  # The list shows the entry's problem.
        if (model := learn(project, cache, other_than, entry).model) is not None:
            result = model.segment(pixels, pixel_size=entry.record.pixel_size)
            # A model can be sure of itself where it has no business to be.
            doubts[entry] = result.likeness.is_unlike, float(result.uncertainty.mean())
    return max(doubts, key=doubts.__getitem__, default=None)
