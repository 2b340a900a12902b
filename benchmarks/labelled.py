"""The labelled image sets, the eight tasks made of them, and their error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import napari_cytoseg as cytoseg
from napari_cytoseg.core.classes import CYTOPLASM, NUCLEUS
from napari_cytoseg.review.scoring.objects import match_objects


class Case(NamedTuple):
    image: np.ndarray
    strokes: np.ndarray
    truth: np.ndarray
    nuclei: np.ndarray | None


Change = Callable[[Case], Case]


@cache
def read_set(folder: Path) -> list[Case]:
    def part(name: str, image: Path) -> np.ndarray | None:
        path = next((folder / name).glob(f"{image.stem}.*"), None)
        return path and np.asarray(Image.open(path))

    paths = sorted((folder / "images").iterdir())
    return [Case(cytoseg.read_image(p), *(part(name, p) for name in Case._fields[1:])) for p in paths]


def dice(found: np.ndarray, true: np.ndarray) -> float:
    return 2 * (found & true).sum() / max(found.sum() + true.sum(), 1)


def error(classes: np.ndarray, nuclei: np.ndarray, case: Case) -> float:
    """1 less the mean of nucleus Dice and of object F1 or, where nuclei are not numbered, cytoplasm Dice."""
    first, second = (dice((classes == c) & (case.truth > 0), case.truth == c) for c in (NUCLEUS, CYTOPLASM))
    if case.nuclei is not None:
        second = match_objects(nuclei, case.nuclei).scores["f1"]
    return 1 - (first + second) / 2


def unchanged(case: Case) -> Case:
    return case


@dataclass(frozen=True)
class Task:
    """With `folds`, each `count` images in turn teach and the rest are tested. Else each teaches itself."""

    name: str
    count: int
    folds: int = 0

    def __str__(self) -> str:
        return f"{'transfer' if self.folds else 'paint'}/{self.name}"

    def runs(self, data: Path) -> Iterator[tuple[list[Case], list[Case]]]:
        cases = read_set(data / self.name)
        for fold in range(self.folds):
            yield cases[fold * self.count : (fold + 1) * self.count], cases[self.folds * self.count :]
        for case in [] if self.folds else cases[: self.count]:
            yield [case], [case]

    def error(
        self,
        data: Path,
        settings: cytoseg.Settings | None = None,
        both: Change = unchanged,
        tested: Change = unchanged,
    ) -> float:
        """`both` changes every image first, and `tested` then changes those that are segmented."""
        errors = []
        for painted, others in self.runs(data):
            model = trained(list(map(both, painted)), settings)
            for case in map(tested, map(both, others)):
                result = model.segment(case.image, None if self.folds else case.strokes)
                errors.append(error(result.classes, result.nuclei, case))
        return float(np.mean(errors))


def trained(cases: list[Case], settings: cytoseg.Settings | None = None) -> cytoseg.Model:
    return cytoseg.train([case.image for case in cases], [case.strokes for case in cases], settings)


TRANSFER = [
    Task("blood-rapid", 8, 3),
    Task("blood-smear", 8, 3),
    Task("pap-fields", 4, 2),
    Task("tissue-nuclei", 4, 2),
]
PAINT = [Task("pap-cells", 40), Task("blood-smear", 24), Task("pap-fields", 10), Task("tissue-nuclei", 8)]
TASKS = TRANSFER + PAINT
