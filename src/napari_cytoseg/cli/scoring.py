"""The files that `cytoseg evaluate` scores, paired by name."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.evaluation.segmentation import Segmentation
from napari_cytoseg.evaluation.standing import Standing, digest
from napari_cytoseg.formats.images import read_image
from napari_cytoseg.formats.masks import check_size
from napari_cytoseg.formats.pairing import is_outline_file
from napari_cytoseg.formats.pixel_size import read_pixel_size
from napari_cytoseg.formats.reading import AmbiguousError, naming
from napari_cytoseg.formats.result_files import FileSet, file_sets, partners
from napari_cytoseg.pipeline.model import Model
from napari_cytoseg.report.evaluation import Evaluation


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
        self.model = None if model is None else Model.load(model)
        self.unpaired: list[str] = []
        self._source = results
        self._folders = [path if path.is_dir() else path.parent for path in (results, truth, images) if path]
        self._results = file_sets(results, images=model is not None)
        self._truth = self._paired(truth, "truth")
        self._images = self._paired(images, "image")
        self._trained_on, self._from_proposal = (
            None if path is None else partners(self._results, file_sets(path))
            for path in (trained_on, from_proposal)
        )
        sides = [side for side in (self._truth, self._images) if side is not None]
        self.keys = [key for key in self._results if all(key in side for side in sides)]

    def without_folders(self, text: str) -> str:
        """For the report, which is passed on, while a folder's path can hold a patient's name."""
        for folder in sorted(self._folders, key=lambda folder: -len(str(folder))):
            text = text.replace(f"{folder}{os.sep}", "") if folder.parts else text
        return text

    def score(
        self,
        key: str,
        evaluation: Evaluation,
        meanings: tuple[str | None, str | None],
        outlines_are: Any,
        plane: int | None,
    ) -> None:
        own = self._results[key]
        pictured = own if self.model is not None else self._images and self._images[key]
        image = read_image(pictured.only(), plane) if pictured else None
        shape = None if image is None else image.shape[:2]
        true_files = self._truth[key] if self._truth else None

        def read_truth(shape: tuple[int, ...] | None) -> Segmentation | None:
            return Segmentation(*true_files.read(shape, meanings[1], outlines_are)) if true_files else None

        result = None
        if self.model is not None and image is not None:
            truth = read_truth(shape)
            with naming(own.only()):
                result = self.model.segment(image, pixel_size=read_pixel_size(own.only()))
            found = Segmentation.of(result)
        else:
            # Outlines take their size from the other side's mask.
            truth = read_truth(shape) if all(is_outline_file(file.path) for file in own.files) else None
            try:
                found = Segmentation(
                    *own.read(shape or (truth.classes.shape if truth else None), meanings[0], outlines_are)
                )
            except AmbiguousError as error:
                raise AmbiguousError(str(error).replace("--mask-meaning", "--result-meaning")) from None
            check_size(own.files[0].path, found.classes, shape or found.classes.shape)
            truth = truth or read_truth(found.classes.shape)
        if truth is not None and true_files is not None:
            if truth.classes.shape != found.classes.shape:
                sizes = ("×".join(map(str, side.classes.shape[::-1])) for side in (found, truth))
                raise CytosegError(
                    f"{own.name} is {next(sizes)} pixels, but its truth {true_files.name} is {next(sizes)}."
                )
            if not truth.classes.any():
                raise CytosegError(
                    f"The truth {true_files.name} is unknown everywhere, so there is nothing to score."
                )
        evaluation.add((pictured or own).name, self._standing(key, image), found, truth, image, result)

    def _standing(self, key: str, image: np.ndarray | None) -> Standing:
        learned = self.model is not None and image is not None and digest(image) in self.model.trained_on
        if learned or key in (self._trained_on or ()):
            return Standing.TRAINED_ON
        if key in (self._from_proposal or ()):
            return Standing.FROM_PROPOSAL
        return Standing.UNKNOWN if self.model is None and self._trained_on is None else Standing.HELD_OUT

    def _paired(self, source: Path | None, noun: str) -> dict[str, FileSet] | None:
        if source is None:
            return None
        others = file_sets(source, images=noun == "image")
        if source.is_file() and self._source.is_file():
            return dict(zip(self._results, others.values(), strict=True))
        pairs = partners(self._results, others)
        if not pairs:
            raise CytosegError(
                f"No file in {source} is named after one in {self._source}: "
                "NAME_classes.png pairs with NAME.png or NAME_mask.png."
            )
        if lone := [files.name for key, files in self._results.items() if key not in pairs]:
            self.unpaired.append(f"Left out, with no {noun}: {', '.join(lone)}.")
        taken = set(pairs.values())
        if self._source.is_dir() and (
            lone := [files.name for key, files in others.items() if key not in taken]
        ):
            self.unpaired.append(f"Left out, as {noun} with no result: {', '.join(lone)}.")
        return {key: others[other] for key, other in pairs.items()}
