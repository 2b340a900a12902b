"""What segmenting an image gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from napari_cytoseg.pipeline.measuring import measure_cells

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Result:
    image: np.ndarray
    pixel_size: float | None
    simplified: np.ndarray
    gradient: np.ndarray
    probabilities: np.ndarray
    classified: np.ndarray
    markers: np.ndarray
    watershed: np.ndarray
    classes: np.ndarray
    removed: np.ndarray
    nuclei: np.ndarray
    cells: np.ndarray

    @cached_property
    def uncertainty(self) -> np.ndarray:
        return 1 - self.probabilities.max(axis=2)

    @cached_property
    def table(self) -> "pd.DataFrame":
        return measure_cells(self.image, self.cells, self.nuclei, self.pixel_size)
