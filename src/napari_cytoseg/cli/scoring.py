"""The files that `cytoseg evaluate` scores, paired by name."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from napari_cytoseg.cell_types.typed_outlines import types_of
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cli.options import Hints
from napari_cytoseg.cli.trained import open_model
from napari_cytoseg.core.cache import digest
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import size_of
from napari_cytoseg.formats.images import read_image
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.masks import check_size
from napari_cytoseg.formats.pairing import is_outline_file
from napari_cytoseg.formats.pixel_size import read_pixel_size
from napari_cytoseg.formats.reading import explain_unused, naming
from napari_cytoseg.formats.result_files import FileSet, file_sets, partners, read_types
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.labelled import LabelledProject, is_project
from napari_cytoseg.review.provenance import ScoreProvenance
from napari_cytoseg.review.reports.evaluation import Evaluation


@dataclass(frozen=True)
class _ProjectTruth:
    """One image's truth in a project, read as a `FileSet` is."""

    project: LabelledProject
    entry: Entry

    @property
    def name(self) -> str:
        return self.project.files[self.entry].relative

    def read(self, *_: object) -> Cells:
        return self.project.truth(self.entry)


class Scoring:
    def __init__(
        self,
        results: Path,
        truth: Path | None,
        images: Path | None,
        model: Path | None,
        trained_on: Path | None,
        from_proposal: Path | None,
    ) -> None:
        if truth is not None and truth.exists() and results.exists() and truth.samefile(results):
            raise CytosegError(f"{truth} cannot be its own truth: keep results and truth in two folders.")
        self.model = None if model is None else open_model(model)
        self.unpaired: list[str] = []
        self._project = cache(LabelledProject)
        self._source = results
        self._folders = [path if path.is_dir() else path.parent for path in (results, truth, images) if path]
        self._results = file_sets(results, images=model is not None)
        self._images = self._paired(images, "image")
        self._pictures = self._results if model is not None else self._images or {}
        self._truth = self._in_project(truth) if truth and is_project(truth) else self._paired(truth, "truth")
        self._trained_on: Collection[str] = ()
        self._held_out: Collection[str] = self._results if model is not None else ()
        if trained_on is not None:
            self._divide(trained_on)
        self._from_proposal = set() if from_proposal is None else self._corrected(from_proposal)
        self._tuned_on: set[str] = set()
        for source in (model, trained_on, truth):
            if source is not None and is_project(source):
                self._tuned_on |= self._results_of(source, self._project(source).tuned_on)
        sides = [side for side in (self._truth, self._images) if side is not None]
        self.keys = [key for key in self._results if all(key in side for side in sides)]

    def without_folders(self, text: str) -> str:
        """For the report, which is passed on, while a folder's path can hold a patient's name."""
        for folder in sorted(self._folders, key=lambda folder: -len(str(folder))):
            text = text.replace(f"{folder}{os.sep}", "") if folder.parts else text
        return text

    def score(self, key: str, evaluation: Evaluation, hints: Hints, result_meaning: str | None) -> None:
        own, pictured = self._results[key], self._pictures.get(key)
        true_files = self._truth[key] if self._truth else None
        plane, from_proposal = hints.plane, key in self._from_proposal
        noted = None if self.model is not None else own.noted_layout()
        if noted is not None and plane is None:
            plane = noted.plane
        if isinstance(true_files, _ProjectTruth):
            record = true_files.entry.record
            from_proposal |= true_files.entry in true_files.project.corrected
            if record.planes > 1 and plane not in (None, record.plane):
                raise CytosegError(f"The truth of {record.name} is of plane {record.plane}, not {plane}.")
            plane = record.plane
        image = read_image(pictured.only(), plane) if pictured else None
        layout = Layout.of(pictured.only(), image.shape, plane) if pictured and image is not None else noted
        layout = layout and replace(layout, masks=hints.mask_orientation)

        def sized_by(side: Cells) -> Layout:
            return layout or Layout(side.classes.shape, plane=plane)

        def read_truth(layout: Layout | None) -> Cells | None:
            return true_files.read(layout, hints.mask_meaning, hints.outlines_are) if true_files else None

        result = None
        if self.model is not None and image is not None:
            truth = read_truth(layout)
            with naming(own.only()):
                result = self.model.segment(image, pixel_size=hints.pixel_size or read_pixel_size(own.only()))
            found = result.found
        else:
            # Outlines take their size from the other side's mask.
            truth = read_truth(layout) if all(is_outline_file(file.path) for file in own.files) else None
            try:
                found = own.read(sized_by(truth) if truth else layout, result_meaning, hints.outlines_are)
            except CytosegError as error:
                raise type(error)(str(error).replace("--mask-meaning", "--result-meaning")) from None
            check_size(own.files[0].path, found.classes, sized_by(found).shape)
            truth = truth or read_truth(sized_by(found))
            if truth is not None and types_of(truth) and not types_of(found):
                found = found.with_attributes({"type": self._types.get(key, {})})
        if truth is not None and true_files is not None:
            if truth.classes.shape != found.classes.shape:
                size, true_size = size_of(found.classes.shape), size_of(truth.classes.shape)
                raise CytosegError(
                    f"{own.name} is {size} pixels, but its truth {true_files.name} is {true_size}."
                )
            if not truth.classes.any():
                raise CytosegError(
                    f"The truth {true_files.name} is unknown everywhere, so there is nothing to score."
                )
        model, pixels_name = self.model, None if image is None else digest(image)
        provenance = ScoreProvenance.of(
            trained_on=key in self._trained_on or bool(model and pixels_name in model.trained_on),
            from_proposal=from_proposal,
            known=key in self._held_out,
            tuned_on=key in self._tuned_on or bool(model and pixels_name in model.tuned_on),
        )
        evaluation.add((pictured or own).name, provenance, found, truth, image, result)

    @cached_property
    def _types(self) -> dict[str, dict[int, str]]:
        """Label images hold no types, so those of a folder of results are in its table."""
        return read_types(self._source / "cells.csv")

    def _divide(self, source: Path) -> None:
        """A result is held out only if its name is shown to be of the kind that `source` uses."""
        if is_project(source):
            project = self._project(source)
            # A loaded model did not learn from the project's strokes.
            named = (
                {} if project.project.model else {key: self._entries(key, project) for key in self._results}
            )
            taught = project.teachers
            self._trained_on = {key for key, found in named.items() if found and taught.issuperset(found)}
            doubtful = {key for key, found in named.items() if taught.intersection(found)}
            matches = any(named.values())
        else:
            strokes = file_sets(source)
            self._trained_on = pairs = partners(self._results, strokes)
            lone = {key.rpartition("/")[2] for key in strokes.keys() - set(pairs.values())}
            doubtful = {key for key in self._results if key.rpartition("/")[2] in lone}
            matches = bool(pairs)
        if self.model is not None:
            return
        self._held_out = self._results.keys() - doubtful if matches else ()
        if not matches:
            self.unpaired.append(
                "Nothing in --trained-on is named after a result, so none is known to be held out: "
                "check that path, or give the images with --model, which knows what it learned from."
            )

    def _corrected(self, source: Path) -> set[str]:
        if is_project(source):
            return self._results_of(source, self._project(source).corrected)
        if not (pairs := partners(self._results, file_sets(source))):
            raise CytosegError(
                f"No file in {source} is named after one in {self._source}: check --from-proposal."
            )
        return set(pairs)

    def _results_of(self, source: Path, entries: set[Entry]) -> set[str]:
        return {
            key for key in self._results if entries.intersection(self._entries(key, self._project(source)))
        }

    def _entries(self, key: str, project: LabelledProject) -> list[Entry]:
        """The project's images that a result may be of: by its image's contents, or else by name."""
        if key in self._pictures and (entry := project.entry_of(self._pictures[key].files[0].path)):
            return [entry]
        return project.entries_named(key)

    def _in_project(self, source: Path) -> dict[str, _ProjectTruth]:
        project = self._project(source)
        named = {key: self._entries(key, project) for key in self._results}
        pairs = {
            key: _ProjectTruth(project, found[0])
            for key, found in named.items()
            if len(found) == 1 and found[0] in project.truths
            # Another patient's image may have the same name.
            if key not in self._pictures or project.entry_of(self._pictures[key].files[0].path)
        }
        if not pairs:
            raise CytosegError(
                f"The project {source} has no approved or imported truth for any image of {self._source}."
            )
        self._leave_out(self._results, pairs, "with no truth")
        return pairs

    def _paired(self, source: Path | None, noun: str) -> dict[str, FileSet] | None:
        if source is None:
            return None
        others = file_sets(source, images=noun == "image")
        if source.is_file() and self._source.is_file():
            return dict(zip(self._results, others.values(), strict=True))
        pairs = partners(self._results, others)
        if not pairs:
            explain_unused(source)
            explain_unused(self._source)
            raise CytosegError(
                f"No file in {source} is named after one in {self._source}: "
                "NAME_classes.png pairs with NAME.png or NAME_mask.png."
            )
        self._leave_out(self._results, pairs, f"with no {noun}")
        if self._source.is_dir():
            self._leave_out(others, set(pairs.values()), f"as {noun} with no result")
        return {key: others[other] for key, other in pairs.items()}

    def _leave_out(self, sets: dict[str, FileSet], paired: Collection[str], reason: str) -> None:
        if lone := [files.name for key, files in sets.items() if key not in paired]:
            self.unpaired.append(f"Left out, {reason}: {', '.join(lone)}.")
