"""Numbers that a slide's cells keep while others are corrected, so that verdicts and notes stay true."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from napari_cytoseg.batch.stitching import StitchedObjects
from napari_cytoseg.batch.tile_store import is_stored, read_arrays, write_arrays
from napari_cytoseg.core import lazy_pandas as pd


def _no_boxes() -> np.ndarray:
    return np.zeros((0, 4), np.int32)


@dataclass(frozen=True)
class LastingNumbers:
    """An object is known by its box. A number is never given twice, so Undo brings a cell's own back."""

    key: str
    """Names this numbering, however many numbers are added."""
    cells: np.ndarray = field(default_factory=_no_boxes)
    """The box of every cell that there has been. Row 0 is number 1."""
    nuclei: np.ndarray = field(default_factory=_no_boxes)

    @classmethod
    def read(cls, path: Path, new_key: str) -> Self:
        if not is_stored(path):
            return cls(new_key)
        key, cells, nuclei = read_arrays(path, "key", "cells", "nuclei")
        return cls(str(key), cells, nuclei)

    def write(self, path: Path) -> None:
        write_arrays(path, {"key": np.array(self.key), "cells": self.cells, "nuclei": self.nuclei})

    def given_to(
        self, cells: StitchedObjects, nuclei: StitchedObjects
    ) -> tuple[Self, StitchedObjects, StitchedObjects]:
        """With the numbers that were added, and the objects under theirs."""
        all_cells, cells = _numbered(self.cells, cells)
        all_nuclei, nuclei = _numbered(self.nuclei, nuclei)
        return replace(self, cells=all_cells, nuclei=all_nuclei), cells, nuclei


def _numbered(known: np.ndarray, objects: StitchedObjects) -> tuple[np.ndarray, StitchedObjects]:
    if not len(known):
        return objects.boxes, objects
    ids = _names(known).get_indexer(_names(objects.boxes)) + 1
    is_new = ids == 0
    ids[is_new] = len(known) + 1 + np.arange(is_new.sum())
    return np.vstack([known, objects.boxes[is_new]]), objects.renumbered(ids.astype(np.int32))


def _names(boxes: np.ndarray) -> "pd.MultiIndex":
    """Objects with the very same box are told apart by their order."""
    table = pd.DataFrame(boxes)
    return pd.MultiIndex.from_frame(table.assign(turn=table.groupby(list(table)).cumcount()))
