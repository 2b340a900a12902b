"""What tells cells apart, as a row of numbers for each."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_cytoseg.cells.cells import Cells

FEATURE_NAMES = (
    "cell_area_um2", "nucleus_area_um2", "nc_ratio", "cell_circularity", "nucleus_circularity",
    "nucleus_solidity", "nucleus_mean_od", "cytoplasm_mean_od", "chromatin_od_sd", "chromatin_contrast",
)  # fmt: skip


class CellFeatures(NamedTuple):
    """Of the cells of one image, in the order of their ids, which is the table's."""

    ids: np.ndarray
    values: np.ndarray
    """(cells, features) float32, all finite."""

    def of(self, ids: Iterable[int]) -> np.ndarray:
        """The rows of these cells."""
        row_of = {cell: row for row, cell in enumerate(self.ids.tolist())}
        return self.values[[row_of[cell] for cell in ids]]


def cell_features(cells: Cells, image: np.ndarray, zoom: float = 1.0) -> CellFeatures:
    """`image` is the uint8 RGB of the cells' window, `zoom` times as large as those that teach."""
    table = replace(cells, attributes={}).measure(image, 1 / zoom)
    values = np.log(np.nan_to_num(table[list(FEATURE_NAMES)].to_numpy(np.float32)).clip(0) + 0.02)
    return CellFeatures(table["cell"].to_numpy(), values)
