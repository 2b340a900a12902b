"""What is scored: class values, with numbered nuclei and cells where they are known."""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.errors import CytosegError


def connected(mask: np.ndarray) -> np.ndarray:
    """A number for each part. Pixels that touch at a corner are connected."""
    return cv2.connectedComponents(np.ascontiguousarray(mask).view(np.uint8))[1]


@dataclass(frozen=True, eq=False)
class Segmentation:
    classes: np.ndarray
    nuclei: np.ndarray | None = None
    cells: np.ndarray | None = None

    @classmethod
    def of(cls, given: Any, name: str = "result") -> Self:
        """From class values, or from anything that has `classes`, `nuclei` and `cells`, such as a result."""
        classes = np.asarray(getattr(given, "classes", given))
        if classes.ndim != 2 or not classes.size:
            raise CytosegError(
                f"The {name} must be one class value a pixel, not an array of {classes.shape}."
            )
        whole = classes.dtype.kind in "iu" or (
            classes.dtype.kind == "f" and (classes == classes.round()).all()
        )
        if not whole or classes.min() < 0 or classes.max() > NUCLEUS:
            raise CytosegError(
                f"The {name} holds values other than 0 (unknown), 1 (background), 2 (cytoplasm) "
                "and 3 (nucleus)."
            )
        numbered = [getattr(given, kind, None) for kind in ("nuclei", "cells")]
        if any(labels is not None and np.shape(labels) != classes.shape for labels in numbered):
            raise CytosegError(f"The {name}'s nuclei and cells must have the size of its classes.")
        return cls(np.ascontiguousarray(classes, np.uint8), *numbered)

    @classmethod
    def of_objects(cls, nuclei: np.ndarray | None, cells: np.ndarray | None = None) -> Self:
        """From label images, outside whose objects all is background."""
        given = [labels for labels in (cells, nuclei) if labels is not None]
        classes = np.full(given[0].shape, BACKGROUND, np.uint8)
        for labels, value in ((cells, CYTOPLASM), (nuclei, NUCLEUS)):
            if labels is not None:
                classes[labels > 0] = value
        return cls(classes, nuclei, given[0])

    def has(self, value: int) -> bool:
        return bool((self.classes == value).any())

    def objects(self, value: int, *, numbered: bool = True) -> np.ndarray:
        """Nuclei or, for `CYTOPLASM`, whole cells: as numbered if they are, and else the connected parts."""
        labels = self.nuclei if value == NUCLEUS else self.cells
        return labels if numbered and labels is not None else connected(self.classes >= value)
