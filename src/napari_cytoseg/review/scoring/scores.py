"""Every score of a result against its truth."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.classes import CLASS_NAMES, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.inputs import are_class_values
from napari_cytoseg.core.wording import size_of
from napari_cytoseg.review.scoring.objects import OBJECT_SCORES, Matching, match_cells, match_objects
from napari_cytoseg.review.scoring.pixels import border_distances, confusion_matrix, pixel_scores


class Scores(Mapping[str, float]):
    """`scores.com_nuc` or `scores["com_nuc"]`. Rates are fractions, and NaN where they are not defined."""

    def __init__(self, values: Mapping[str, float], confusion: np.ndarray, absent: list[str]) -> None:
        self._values = values
        self.absent = absent
        """The classes that the truth lacks."""
        self.confusion = confusion
        """Pixels of background, cytoplasm and nucleus: the truth in rows, the result in columns."""

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(f"There is no score called {name!r}.")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Scores({', '.join(f'{name}={value:.4g}' for name, value in self.items())})"


def absent_classes(classes: np.ndarray) -> list[str]:
    return [name for value, name in CLASS_NAMES.items() if not (classes == value).any()]


def as_cells(given: Any, name: str = "result") -> Cells:
    """From class values, a model's result, or anything that has `classes`, `nuclei` and `cells`."""
    if isinstance(found := getattr(given, "found", given), Cells):
        return found
    classes = np.asarray(getattr(given, "classes", given))
    if classes.ndim != 2 or not classes.size:
        raise CytosegError(f"The {name} must be one class value a pixel, not an array of {classes.shape}.")
    if classes.dtype == bool or not are_class_values(classes):
        raise CytosegError(
            f"The {name} holds values other than 0 (unknown), 1 (background), 2 (cytoplasm) and 3 (nucleus)."
        )
    numbered = [getattr(given, kind, None) for kind in ("nuclei", "cells")]
    if any(labels is not None and np.shape(labels) != classes.shape for labels in numbered):
        raise CytosegError(f"The {name}'s nuclei and cells must have the size of its classes.")
    return Cells.from_classes(np.ascontiguousarray(classes, np.uint8), *numbered)


def evaluate(result: Any, truth: Any) -> Scores:
    """Score a result against the truth, leaving out the pixels where that is 0.

    Parameters
    ----------
    result, truth : (H, W) ndarray or Result
        Class values, or anything that has `classes`, `nuclei` and `cells`.

    Returns
    -------
    scores : Scores
        Such as `scores.com_nuc`. Rates are fractions, and NaN where they are not defined.
    """
    found, true = as_cells(result), as_cells(truth, "truth")
    if found.window.shape != true.window.shape:
        sizes = (size_of(side.window.shape) for side in (found, true))
        raise CytosegError("The result is {} pixels, but its truth is {}.".format(*sizes))
    confusion = confusion_matrix(found.classes, true.classes)
    values = pixel_scores(confusion)
    known, outlined = true.classes > 0, confusion[1:].sum(axis=1) > 0
    for kind, value, is_outlined in (("nucleus", NUCLEUS, outlined[1]), ("cell", CYTOPLASM, outlined[0])):
        # Truth with nuclei alone says nothing about cells, and the reverse. Blank truth speaks of both.
        scores = dict.fromkeys((*OBJECT_SCORES, "border_px", "border95_px"), math.nan)
        if is_outlined or not outlined.any():
            scores |= matching(found, true, value).scores
            distances = border_distances(found.classes >= value, true.classes >= value, known)
            scores["border_px"], scores["border95_px"] = distances
        values |= {f"{kind}_{name}": score for name, score in scores.items()}
    return Scores({"error": overall_error(values)} | values, confusion, absent_classes(true.classes))


def matching(found: Cells, true: Cells, value: int) -> Matching:
    """Of nuclei, or of whole cells.

    Truth that does not number them cannot tell touching ones apart, so then the result's are joined too.
    """
    if not true.is_numbered(value):
        found = Cells.from_classes(found.classes)
    known = true.classes > 0
    return (
        match_objects(found.nuclei, true.nuclei, known)
        if value == NUCLEUS
        else match_cells(found, true, known)
    )


def overall_error(scores: Mapping[str, float]) -> float:
    """One figure to rank by: 1 minus the mean of nucleus Dice and cytoplasm Dice.

    Where the truth has no cytoplasm, the nuclei's object F1 takes its place.
    """
    second = scores.get("nucleus_f1", math.nan) if math.isnan(scores["dice_cyt"]) else scores["dice_cyt"]
    return 1 - mean_defined([scores["dice_nuc"], second])


def mean_defined(values: Iterable[float]) -> float:
    defined = [value for value in values if not math.isnan(value)]
    return math.fsum(defined) / len(defined) if defined else math.nan


def mean_scores(rows: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Each score's mean over the images where it is defined, as in the paper's tables."""
    rows = list(rows)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: mean_defined(row.get(name, math.nan) for row in rows) for name in names}
