"""The labelled images that `cytoseg compare` and `cytoseg tune` try settings on."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import typer

from napari_cytoseg.cli.labelled import Labelled, read_labelled
from napari_cytoseg.cli.terminal import warn
from napari_cytoseg.errors import CytosegError
from napari_cytoseg.evaluation.scores import absent_classes
from napari_cytoseg.evaluation.segmentation import Segmentation
from napari_cytoseg.formats.pairing import NamedFile, pair_by_name
from napari_cytoseg.formats.result_files import read_result
from napari_cytoseg.pipeline.cache import StageCache
from napari_cytoseg.pipeline.specimens import Specimen

_FEWEST_CASES = 3


@dataclass
class Material:
    specimens: list[Specimen] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """For the report. The terminal has been told."""
    inputs: list[Path] = field(default_factory=list)
    failures: int = 0


def read_material(
    images: Path,
    truth: Path | None,
    labels: Path | None,
    from_proposal: Path | None,
    meaning: str | None,
    outlines_are: Any,
    pixel_size: float | None,
    plane: int | None,
) -> Material:
    """Models learn from `labels` or, without any, from the truth. Each subfolder is a case."""
    if truth is None and labels is None:
        raise CytosegError("Give --truth or, to score on held-out strokes, --labels.")
    material, specimens, truths = Material(), dict[NamedFile, Specimen](), StageCache(300_000_000)

    def read(source: Path, noun: str, meaning: str | None) -> Labelled:
        found = read_labelled(
            images, source, meaning=meaning, outlines_are=outlines_are, pixel_size=pixel_size, plane=plane
        )
        if not found.pairs:
            raise typer.Exit(1)
        pairing = pair_by_name(images, source)
        for reason, paths in (
            (f"With no {noun}", pairing.lone_images),
            ("With no image", pairing.lone_masks if images.is_dir() else []),
            ("Unreadable or of unequal size", [pair[1] for pair in pairing.pairs if pair not in found.pairs]),
        ):
            if paths:
                material.problems.append(f"{reason}: {', '.join(path.name for path in paths)}.")
        material.failures += found.failures
        for index, (file, path) in enumerate(found.pairs):
            material.inputs += [file.path, path]
            image = partial(found.images.__getitem__, index)
            specimens.setdefault(
                file, Specimen(file.relative, image, None, pixel_size=found.pixel_sizes[index])
            )
            if labels is None or noun == "strokes":
                specimens[file] = replace(specimens[file], labels=partial(found.labels.__getitem__, index))
        return found

    def read_truth(file: NamedFile, path: Path) -> Segmentation:
        def decode() -> Segmentation:
            return Segmentation(*read_result(path, specimens[file].image().shape, meaning, outlines_are))

        return truths.get(path, decode)

    if truth is not None:
        lacking: dict[str, list[str]] = {}
        for file, path in read(truth, "truth", meaning).pairs:
            specimens[file] = replace(specimens[file], truth=partial(read_truth, file, path))
            for name in absent_classes(read_truth(file, path).classes):
                lacking.setdefault(name, []).append(file.relative)
        for name, names in lacking.items():
            where = "any image" if len(names) == len(specimens) else ", ".join(names)
            material.problems.append(
                f"The truth has no {name} in {where}, so the scores that need it are not defined there."
            )
            warn(material.problems[-1])
    if labels is not None:
        read(labels, "strokes", meaning if truth is None else None)

    corrected = {file for file, _ in pair_by_name(images, from_proposal).pairs} if from_proposal else set()
    folders = {file: file.relative.rpartition("/")[0] for file in specimens}
    by_case = len(set(folders.values())) >= _FEWEST_CASES
    material.specimens = [
        replace(specimen, case=folders[file] if by_case else "", from_proposal=file in corrected)
        for file, specimen in specimens.items()
    ]
    return material
