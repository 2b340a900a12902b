"""Numbered objects as stretches of rows, of which there are far fewer than pixels."""

from typing import NamedTuple

import numpy as np


class Runs(NamedTuple):
    """Each lies in one row of one cell, and in one nucleus or in none. They are sorted by cell."""

    cell: np.ndarray
    nucleus: np.ndarray
    row: np.ndarray
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray, nuclei: np.ndarray) -> "Runs":
        is_first = np.ones(cells.shape, bool)
        np.not_equal(cells[:, 1:], cells[:, :-1], out=is_first[:, 1:])
        is_first[:, 1:] |= nuclei[:, 1:] != nuclei[:, :-1]
        starts = np.flatnonzero(is_first)
        rows, columns = np.divmod(starts, cells.shape[1])
        lasts = columns + np.diff(starts, append=cells.size) - 1
        runs = cls(cells.ravel()[starts], nuclei.ravel()[starts], rows, columns, lasts)
        inside = np.flatnonzero(runs.cell > 0)
        return runs.only(inside[np.argsort(runs.cell[inside], kind="stable")])

    @property
    def length(self) -> np.ndarray:
        return self.last - self.first + 1

    def only(self, which: np.ndarray) -> "Runs":
        return Runs(*(values[which] for values in self))

    def sums(self, values: np.ndarray, count: int) -> np.ndarray:
        """For each cell number below `count`, of a value for each run."""
        return np.bincount(self.cell, values, count).astype(float)

    def largest_nuclei(self, count: int) -> tuple["Runs", np.ndarray]:
        """The runs of each cell's largest nucleus, and how many nuclei each cell has."""
        inner = self.only(np.flatnonzero(self.nucleus > 0))
        pairs, which = np.unique(inner.nucleus.astype(np.int64) * count + inner.cell, return_inverse=True)
        # Among equals the one that starts first wins, since nuclei are numbered differently in tiles.
        start = np.full(len(pairs), len(which))
        np.minimum.at(start, which, np.arange(len(which)))
        order = np.lexsort((-start, np.bincount(which, inner.length)))
        largest = np.zeros(count, int)
        largest[pairs[order] % count] = order
        kept = inner.only(np.flatnonzero(largest[inner.cell] == which))
        return kept, np.bincount(pairs % count, minlength=count)
