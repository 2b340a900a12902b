"""Labelled images, divided so that nothing is scored on what it learned from."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.classes import CLASS_NAMES
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.on_demand import OnDemand
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.wording import counted
from napari_cytoseg.imaging.labels import connected
from napari_cytoseg.review.provenance import ScoreProvenance
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.segmentation.training import painted_kinds, train

_MOST_TRAINING_GROUPS, _ENOUGH_GROUPS = 8, 4


@dataclass(frozen=True, eq=False)
class Specimen:
    """Arrays are read when they are needed, since all of them together may not fit in memory."""

    name: str
    image: Callable[[], np.ndarray]
    labels: Callable[[], np.ndarray] | None
    """The strokes or full mask to learn from."""
    truth: Callable[[], Cells] | None = None
    pixel_size: float | None = None
    case: str = ""
    """The images of one case stay on one side of every split."""
    locked: bool = False
    """Part of the user's own test set, which is never learned from nor searched on."""
    from_proposal: bool = False
    key: object = field(default_factory=object, init=False)
    """Stands for it in caches, which must not keep a closed image alive."""

    @property
    def group(self) -> object:
        return self.case or self


Group = list[Specimen]


def _material(specimens: Sequence[Specimen]) -> dict[str, Any]:
    images = OnDemand([specimen.image for specimen in specimens], call)
    labels = OnDemand([specimen.labels for specimen in specimens if specimen.labels], call)
    return {"images": images, "strokes": labels, "pixel_size": [s.pixel_size for s in specimens]}


def train_on(specimens: Sequence[Specimen], settings: Settings, **caching: Any) -> Model:
    return train(settings=settings, **_material(specimens), **caching)


def kinds_among(specimens: Sequence[Specimen], **caching: Any) -> list[list[Specimen]]:
    """Those that are alike, the commonest kind first."""
    groups = painted_kinds(**_material(specimens), **caching).groups
    return [[specimens[image.index] for image in group] for group in groups]


@dataclass(frozen=True, eq=False)
class Fold:
    train: Sequence[Specimen]
    test: Sequence[Specimen]


@dataclass(frozen=True)
class DataSplit:
    folds: Sequence[Fold]
    check: Sequence[Specimen] = ()
    """Kept from the folds, to judge what a search on them has found."""
    unit: str = "images"
    """What is held out: "images" or, where too few have truth, "strokes" or "strips" of each image."""

    @property
    def provenance(self) -> ScoreProvenance:
        scored = [*self.check, *(specimen for fold in self.folds for specimen in fold.test)]
        return ScoreProvenance.of(from_proposal=any(specimen.from_proposal for specimen in scored))

    def __str__(self) -> str:
        tested = len({specimen.image for fold in self.folds for specimen in fold.test})
        if self.unit == "images":
            return counted(tested, "held-out image")
        return f"held-out {self.unit} of {counted(tested, 'image')}"


def divide(specimens: Sequence[Specimen], *, for_search: bool = False) -> DataSplit:
    """One fold or, `for_search`, two that swap roles and a part that neither sees.

    Truth that began as the model's proposal is scored on only if there is too little of any other.
    """
    with_truth = [specimen for specimen in specimens if specimen.truth is not None]
    for scorable in ([specimen for specimen in with_truth if not specimen.from_proposal], with_truth):
        if (split := _by_image(specimens, scorable, for_search)) is not None:
            return split
    return _within_images([specimen for specimen in specimens if not specimen.locked], for_search)


def _by_image(specimens: Sequence[Specimen], scorable: Group, for_search: bool) -> DataSplit | None:
    locked = [specimen for specimen in scorable if specimen.locked]
    teachers = [specimen for specimen in specimens if specimen.labels is not None and not specimen.locked]
    by_case: dict[object, Group] = {}
    for specimen in scorable:
        if not specimen.locked:
            by_case.setdefault(specimen.group, []).append(specimen)
    groups = list(by_case.values())
    groups = [groups[index] for index in np.random.default_rng(0).permutation(len(groups))]
    idle = [group for group in groups if not any(specimen in teachers for specimen in group)]
    # If enough images have truth and teach nothing, each trial learns from all that the real model will.
    teaching = [] if len(idle) >= _ENOUGH_GROUPS else [group for group in groups if group not in idle]
    groups = teaching + idle

    check: Group = []
    if for_search:
        kept = len(groups) if locked else len(groups) - max(len(groups) // 3, 1)
        groups, check = groups[:kept], locked or _joined(groups[kept:])

    def fold(test: Group, spared: Sequence[Group] = ()) -> Fold:
        unseen = {specimen.group for specimen in (*test, *check, *_joined(spared))}
        return Fold([specimen for specimen in teachers if specimen.group not in unseen], test)

    half = len(groups) // 2
    if for_search and half:
        sides = (groups[::2], groups[1::2])
        folds = [fold(_joined(test), train[_MOST_TRAINING_GROUPS:]) for train, test in (sides, sides[::-1])]
    elif locked and not for_search:
        folds = [fold(locked)]
    else:
        folds = [fold(_joined(groups[min(half, len(teaching), _MOST_TRAINING_GROUPS) :]))]
    folds = [fold for fold in folds if fold.train and fold.test]
    return DataSplit(folds, check) if folds and (check or not for_search) else None


def _joined(groups: Sequence[Group]) -> Group:
    return [specimen for group in groups for specimen in group]


def _within_images(specimens: Group, for_search: bool) -> DataSplit:
    count = 3 if for_search else 2
    if outlined := [specimen for specimen in specimens if specimen.truth is not None]:
        unit = "strips"
        parts = [[_piece(s, partial(_strip, s, part, count)) for s in outlined] for part in range(count)]
    else:
        unit, parts = "strokes", _dealt_strokes(specimens, count)
    folds = [Fold(parts[0], parts[1]), Fold(parts[1], parts[0])]
    return DataSplit(folds, parts[2], unit) if for_search else DataSplit(folds[:1], (), unit)


def _piece(specimen: Specimen, labels: Callable[[], np.ndarray]) -> Specimen:
    return replace(specimen, labels=labels, truth=lambda: Cells.from_classes(labels()))


def _strip(specimen: Specimen, part: int, count: int) -> np.ndarray:
    """Strips hold equal shares of the nuclei. Of equal widths, one may hold nothing but glass."""
    assert specimen.truth is not None
    classes = specimen.truth().classes
    in_column = (classes == classes.max()).sum(axis=0)
    before = np.cumsum(in_column) - in_column
    return classes * (np.minimum(before * count // in_column.sum(), count - 1) == part)


def _dealt_strokes(specimens: Group, count: int) -> list[Group]:
    """Whole strokes are dealt in turn, because a stroke's neighbouring pixels are near copies."""
    dealt: Counter[int] = Counter()
    parts: list[Group] = [[] for _ in range(count)]
    for index, specimen in enumerate(specimens):
        report("Dividing the strokes", index / len(specimens))
        if specimen.labels is None:
            continue
        strokes = specimen.labels()
        places = np.flatnonzero(strokes)
        values, hands = strokes.flat[places], np.zeros(len(places), int)
        for value in np.unique(values).tolist():
            numbers = connected(strokes == value).flat[places[values == value]]
            hands[values == value] = (numbers - 1 + dealt[value]) % count
            dealt[value] += int(numbers.max())
        for hand in np.unique(hands):
            mine = hands == hand
            parts[hand].append(_piece(specimen, partial(_painted, strokes.shape, places[mine], values[mine])))
    scarce = [CLASS_NAMES[value] for value, strokes in sorted(dealt.items()) if strokes < count]
    if scarce or len(dealt) < 2:
        raise CytosegError(
            f"There is too little to hold out: paint {count} or more separate strokes of "
            f"{' and of '.join(scarce) if len(dealt) > 1 else 'each class'}, or give full truth."
        )
    return parts


def _painted(shape: tuple[int, ...], places: np.ndarray, values: np.ndarray) -> np.ndarray:
    strokes = np.zeros(shape, np.uint8)
    strokes.flat[places] = values
    return strokes
