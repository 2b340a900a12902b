"""Cells to look through, wherever they come from: one image, a whole project or a slide."""

from abc import ABC, abstractmethod

import numpy as np

from napari_cytoseg.cells.annotation import Verdict
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.project.entry import Entry


class CellSet(ABC):
    """All that the gallery, the table, the plot and the verdict keys need. A `row` is a place in `table`."""

    table: "pd.DataFrame"
    """`cell`, its box `top`, `bottom`, `left` and `right` in the whole image's pixels, and any measurements.

    `iou` or `confidence` puts the worst first. It must not change: offer a new set instead.
    """

    is_part = False
    """Whether these are only the cells in the live frame of a slide."""

    @abstractmethod
    def entry_of(self, row: int) -> Entry:
        """The image that the cell lies in."""

    @abstractmethod
    def thumbnail(self, row: int, side: int) -> np.ndarray:
        """8-bit RGB with this longer side. Called on a worker, and only for cells that are on screen."""

    @abstractmethod
    def verdict_of(self, row: int) -> Verdict | None:
        """Called on the GUI thread whenever the cell is drawn."""

    @abstractmethod
    def judge(self, row: int, verdict: Verdict | None, author: str) -> None:
        """Save a verdict, or clear it. A `CytosegError` says why that cannot be done."""

    def rows_in(self, entry: Entry) -> np.ndarray:
        """The rows of one image. A set that spans several overrides this."""
        return np.arange(len(self.table) if len(self.table) and self.entry_of(0) is entry else 0)

    def exported(self) -> "pd.DataFrame":
        return self.table.assign(verdict=[self.verdict_of(row) or "" for row in range(len(self.table))])
