"""The labelled images that `cytoseg compare` and `cytoseg tune` try settings on."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import typer

from napari_cytoseg.cli.labelled import Hints, read_labelled
from napari_cytoseg.cli.terminal import warn
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.pairing import NamedFile, pair_by_name
from napari_cytoseg.project.labelled import LabelledProject, is_project
from napari_cytoseg.review.scoring.scores import absent_classes
from napari_cytoseg.review.studies.specimens import Specimen

_FEWEST_CASES = 3


@dataclass
class Material:
    specimens: list[Specimen] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """For the report. The terminal has been told."""
    inputs: list[Path] = field(default_factory=list)
    failures: int = 0


def read_material(
    images: Path, truth: Path | None, labels: Path | None, from_proposal: Path | None, hints: Hints
) -> Material:
    """Models learn from `labels` or, without any, from the truth. Each subfolder is a case."""
    if truth is None and labels is None:
        raise CytosegError("Give --truth or, to score on held-out strokes, --labels.")
    material, specimens, truths = Material(), dict[NamedFile, Specimen](), StageCache(300_000_000)

    def read(source: Path, hints: Hints, *, as_truth: bool) -> dict[NamedFile, Specimen]:
        found = read_labelled(images, source, hints, as_truth=as_truth)
        if not found.specimens:
            raise typer.Exit(1)
        material.problems += found.problems
        material.inputs += found.inputs
        material.failures += found.failures
        return found.specimens

    if truth is not None:
        lacking: dict[str, list[str]] = {}
        for file, specimen in read(truth, hints, as_truth=True).items():
            assert specimen.truth is not None
            kept = partial(truths.get, file, specimen.truth)
            specimens[file] = replace(specimen, truth=kept, labels=None if labels else specimen.labels)
            for name in absent_classes(kept().classes):
                lacking.setdefault(name, []).append(file.relative)
        for name, names in lacking.items():
            where = "any image" if len(names) == len(specimens) else ", ".join(names)
            material.problems.append(
                f"The truth has no {name} in {where}, so the scores that need it are not defined there."
            )
            warn(material.problems[-1])
    if labels is not None:
        for_strokes = hints if truth is None or is_project(truth) else replace(hints, meaning=None)
        for file, painted in read(labels, for_strokes, as_truth=False).items():
            known = specimens.get(file, painted)
            specimens[file] = replace(known, labels=painted.labels, case=known.case or painted.case)

    corrected = _corrected(images, from_proposal) if from_proposal else set()
    folders = {file: file.relative.rpartition("/")[0] for file in specimens}
    by_case = len(set(folders.values())) >= _FEWEST_CASES
    material.specimens = [
        replace(
            specimen,
            case=specimen.case or (folders[file] if by_case else ""),
            from_proposal=specimen.from_proposal or file in corrected,
        )
        for file, specimen in specimens.items()
    ]
    return material


def _corrected(images: Path, source: Path) -> set[NamedFile]:
    if is_project(source):
        project = LabelledProject(source)
        return {file for file, entry in project.find(images).items() if entry in project.corrected}
    if not (pairs := pair_by_name(images, source).pairs):
        raise CytosegError(f"No file in {source} is named after an image in {images}: check --from-proposal.")
    return {file for file, _ in pairs}
