"""Images with their strokes or truth, for the commands that learn from them or score against them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import typer
from cachetools import LRUCache, cached

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cli.folders import pair_files
from napari_cytoseg.cli.options import Hints
from napari_cytoseg.cli.terminal import listed, progress_bar, say, warn
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.annotations import read_outlines
from napari_cytoseg.formats.images import read_image
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.mask_meaning import MaskMeaning
from napari_cytoseg.formats.masks import check_size, read_mask
from napari_cytoseg.formats.pairing import NamedFile, is_outline_file, pair_by_name
from napari_cytoseg.formats.pixel_size import read_pixel_size
from napari_cytoseg.formats.reading import AmbiguousError
from napari_cytoseg.formats.result_files import read_result
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.folder import INDEX, project_in
from napari_cytoseg.project.labelled import LabelledProject, is_project
from napari_cytoseg.project.measured_cells import counted_annotation
from napari_cytoseg.project.type_learning import TypeLearner
from napari_cytoseg.review.studies.specimens import Specimen
from napari_cytoseg.segmentation.type_training import TypedImage

_PIXELS_REMEMBERED = 50_000_000


@dataclass
class Labelled:
    specimens: dict[NamedFile, Specimen] = field(default_factory=dict)
    inputs: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """For a report. The terminal has been told."""
    failures: int = 0
    typed: list[Callable[[], TypedImage]] = field(default_factory=list)
    """Reads each image some of whose cells have a type."""
    type_names: Sequence[str] = ()
    """In the order that gives them their colours, where that is known."""

    def note(self, reason: str, paths: Sequence[Path]) -> None:
        if paths:
            self.problems.append(f"{reason}: {', '.join(path.name for path in paths)}.")

    def extend(self, other: "Labelled") -> None:
        """Take over all but the specimens."""
        self.inputs += other.inputs
        self.problems += other.problems
        self.failures += other.failures

    def take(self, readers: dict[Path, tuple[NamedFile, Callable[[], Specimen]]]) -> None:
        """A bad pair is reported, counted and left out. An ambiguous mask stops everything."""
        failed = []
        with progress_bar() as bar:
            for path, (file, read) in bar.track(readers.items(), description="Reading"):
                try:
                    self.specimens[file] = read()
                    self.inputs += [file.path, path]
                except AmbiguousError:
                    raise
                except CytosegError as error:
                    warn(str(error))
                    failed.append(path)
        self.note("Unreadable or of unequal size", failed)
        self.failures = len(failed)


def read_labelled(images: Path, source: Path, hints: Hints, *, as_truth: bool = False) -> Labelled:
    """Pair and check every image with what `source`, which is files or a project, says about it."""
    # A project may have been made inside a folder that holds masks of its own.
    is_inside = source.is_dir() and project_in(source) != source
    if is_project(source) and not (is_inside and pair_by_name(images, source).pairs):
        found = _read_project(images, source, hints, as_truth)
    else:
        found = _read_files(images, source, hints, as_truth)
    if not found.specimens:
        raise typer.Exit(1)  # Each failure has been reported.
    return found


def _remembering(read: Callable[[Any], np.ndarray]) -> Callable[[Any], np.ndarray]:
    kept = LRUCache[Any, np.ndarray](_PIXELS_REMEMBERED, lambda array: array.shape[0] * array.shape[1])
    return cached(kept, lock=Lock())(read)


def _read_files(images: Path, source: Path, hints: Hints, as_truth: bool) -> Labelled:
    given = None if hints.mask_meaning is None else MaskMeaning.parse(hints.mask_meaning)
    masks = dict(pair_files(images, source))
    meanings: dict[NamedFile, str] = {}
    typed: set[NamedFile] = set()

    @_remembering
    def read_pixels(file: NamedFile) -> np.ndarray:
        return read_image(file.path, hints.plane)

    def layout_of(file: NamedFile) -> Layout:
        return Layout.of(file.path, read_pixels(file).shape, hints.plane, hints.mask_orientation)

    @_remembering
    def read_classes(file: NamedFile) -> np.ndarray:
        path, layout = masks[file], layout_of(file)
        if is_outline_file(path):
            outlines = read_outlines(path, layout, hints.outlines_are)
            if outlines.types:
                typed.add(file)
            meanings[file] = "outlines on a background"
            meanings[file] += ", within the regions that were searched" if outlines.searched else ""
            meanings[file] += ", without other shapes" if outlines.skipped > len(outlines.searched) else ""
            return Cells.from_outlines(outlines, layout.shape).classes
        mask = read_mask(path, layout)
        check_size(path, mask.indices, layout.shape)
        meanings[file] = str(mask.meaning(given))
        return mask.classes(given)

    def read_truth(file: NamedFile) -> Cells:
        return read_result(masks[file], layout_of(file), hints.mask_meaning, hints.outlines_are)

    def specimen(file: NamedFile) -> Specimen:
        read_classes(file)
        return Specimen(
            file.relative,
            partial(read_pixels, file),
            partial(read_classes, file),
            partial(read_truth, file) if as_truth else None,
            hints.pixel_size or read_pixel_size(file.path),
        )

    def read_typed(file: NamedFile) -> TypedImage:
        return read_pixels(file), read_truth(file), found.specimens[file].pixel_size

    found, pairing = Labelled(), pair_by_name(images, source)
    found.note(f"With no {'truth' if as_truth else 'strokes'}", pairing.lone_images)
    found.note("With no image", pairing.lone_masks if images.is_dir() else [])
    found.take({path: (file, partial(specimen, file)) for file, path in masks.items()})
    found.typed = [partial(read_typed, file) for file in found.specimens if file in typed]
    for text, count in Counter(meanings[file] for file in found.specimens).items():
        say(f"Read {counted(count, 'mask')} as {text}.")
    return found


def _read_project(images: Path, source: Path, hints: Hints, as_truth: bool) -> Labelled:
    project, noun = LabelledProject(source), "truth" if as_truth else "strokes"
    wanted, entries = set(project.truths) if as_truth else project.teachers, project.find(images)
    # Of two copies of one image, one is enough.
    files = {
        entry: file for file, entry in reversed(entries.items()) if entry is not None and entry in wanted
    }
    if not files:
        raise CytosegError(f"The project {source} has no {noun} for any image in {images}.")

    @_remembering
    def read_pixels(entry: Entry) -> np.ndarray:
        if entry.is_windowed:
            raise CytosegError(f"{entry.record.name} is too large to read whole: save its model in napari.")
        path = files[entry].path
        if entry.record.slide or path == project.files[entry].path:
            return entry.pixels()
        return read_image(path, entry.record.plane)

    @_remembering
    def read_classes(entry: Entry) -> np.ndarray:
        return project.truth(entry).classes if as_truth else project.labels(entry)

    def specimen(entry: Entry) -> Specimen:
        read_pixels(entry)
        return Specimen(
            files[entry].relative,
            partial(read_pixels, entry),
            partial(read_classes, entry),
            partial(project.truth, entry) if as_truth else None,
            hints.pixel_size or entry.record.pixel_size,
            entry.record.case,
            locked=entry in project.test_set,
            from_proposal=as_truth and entry in project.corrected,
        )

    found = Labelled(inputs=[project.project.path / INDEX])
    for reason, paths in (
        (f"with no {noun} to use in the project", [f.path for f, e in entries.items() if e not in wanted]),
        (
            f"of the project that {images.name} lacks",
            [project.files[e].path for e in project.entries if e in wanted and e not in files],
        ),
    ):
        if paths:
            warn(f"Left out {counted(len(paths), 'image')} {reason}: {listed(paths)}.")
            found.note(f"Images {reason}", paths)
    found.take({files[e].path: (files[e], partial(specimen, e)) for e in project.entries if e in files})
    say(f"Read the project's {noun} for {counted(len(found.specimens), 'image')}.")
    if not as_truth:
        teaching = set(entries.values()) - project.test_set
        given = [entry for entry in project.entries if entry in teaching]
        found.typed, found.type_names = _typed_in(project, given, hints), project.project.types
    return found


def _typed_in(project: LabelledProject, entries: list[Entry], hints: Hints) -> list[Callable[[], TypedImage]]:
    """An image may have types and no strokes. Where none was given, those of its imported truth serve."""
    learner = TypeLearner(project.project, StageCache())

    def read(entry: Entry) -> TypedImage:
        cells = learner.find(entry).cells if counted_annotation(entry).types else project.truth(entry)
        return entry.pixels(), cells, hints.pixel_size or entry.record.pixel_size

    typed = [
        entry
        for entry in entries
        if counted_annotation(entry).types or (entry in project.truths and project.truths[entry].types)
    ]
    if large := [Path(entry.record.name) for entry in typed if entry.is_windowed]:
        warn(f"{listed(large)} is too large for its types to be read: save its model in napari.")
    return [partial(read, entry) for entry in typed if not entry.is_windowed]
