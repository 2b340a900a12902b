"""The labelled images that `cytoseg compare` and `cytoseg tune` try settings on."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from napari_cytoseg.cli.labelled import Labelled, read_labelled
from napari_cytoseg.cli.options import Hints, StudyLabels
from napari_cytoseg.cli.terminal import warn
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.pairing import NamedFile, pair_by_name
from napari_cytoseg.project.labelled import LabelledProject, is_project
from napari_cytoseg.review.scoring.scores import absent_classes

_FEWEST_CASES = 3


def read_material(images: Path, sources: StudyLabels, hints: Hints) -> Labelled:
    """Models learn from the labels or, without any, from the truth. Each subfolder is a case."""
    truth, labels = sources.truth, sources.labels
    if truth is None and labels is None:
        raise CytosegError("Give --truth or, to score on held-out strokes, --labels.")
    material, truths = Labelled(), StageCache(170_000_000)
    specimens = material.specimens
    if truth is not None:
        lacking: dict[str, list[str]] = {}
        material.extend(found := read_labelled(images, truth, hints, as_truth=True))
        for file, specimen in found.specimens.items():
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
        for_strokes = hints if truth is None or is_project(truth) else replace(hints, mask_meaning=None)
        material.extend(found := read_labelled(images, labels, for_strokes))
        for file, painted in found.specimens.items():
            known = specimens.get(file, painted)
            specimens[file] = replace(known, labels=painted.labels, case=known.case or painted.case)

    corrected = _corrected(images, sources.from_proposal) if sources.from_proposal else set()
    folders = {file: file.relative.rpartition("/")[0] for file in specimens}
    by_case = len(set(folders.values())) >= _FEWEST_CASES
    for file, specimen in specimens.items():
        case = specimen.case or (folders[file] if by_case else "")
        specimens[file] = replace(
            specimen, case=case, from_proposal=specimen.from_proposal or file in corrected
        )
    return material


def _corrected(images: Path, source: Path) -> set[NamedFile]:
    if is_project(source):
        project = LabelledProject(source)
        return {file for file, entry in project.find(images).items() if entry in project.corrected}
    if not (pairs := pair_by_name(images, source).pairs):
        raise CytosegError(f"No file in {source} is named after an image in {images}: check --from-proposal.")
    return {file for file, _ in pairs}
