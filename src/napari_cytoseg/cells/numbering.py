"""Cell numbers that survive retraining."""

import threading
from collections.abc import Collection, Mapping

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.window import Box

# Points of cells that have vanished are remembered, since the next stroke may bring them back.
_MOST_DORMANT = 5000


class Numbering:
    """One point inside each cell ever proposed. A new cell that covers a point inherits its number."""

    def __init__(self, anchors: np.ndarray | None = None, next_id: int = 1) -> None:
        self.anchors = np.empty((0, 3), np.int64) if anchors is None else anchors
        """(id, row, column), the most recently used first. Replaced, never changed in place."""
        self.next_id = next_id
        # Two locks, so that drawing a cell never waits while a large image is numbered.
        self._counting, self._anchoring = threading.Lock(), threading.Lock()

    def new_ids(self, count: int = 1) -> range:
        with self._counting:
            self.next_id += count
            return range(self.next_id - count, self.next_id)

    def number(self, found: Cells, taken: Collection[int] = (), typed: Collection[int] = ()) -> Cells:
        """A result's cells under their lasting numbers.

        `taken` ones go only to cells that have no other. `typed` ones come first, and are never forgotten.
        """
        boxes = found.proposed
        with self._anchoring:
            ids = self._anchored_ids(found, boxes, taken, typed)
        return found.renumbered(ids)

    def _anchored_ids(
        self, found: Cells, boxes: Mapping[int, Box], taken: Collection[int], typed: Collection[int]
    ) -> np.ndarray:
        """The lasting number of each label. A cell that had none gets an anchor."""
        cells, nuclei, window = found.cells, found.nuclei, found.window
        anchors = self.anchors
        points = anchors[:, 1:] - window[:2]
        seen = np.flatnonzero(((points >= 0) & (points < window.shape)).all(axis=1))
        at = tuple(points[seen].T)
        is_typed = np.isin(anchors[:, 0], list(typed))
        best_first = np.lexsort((~is_typed[seen], nuclei[at] == 0, np.isin(anchors[seen, 0], list(taken))))
        labels, first = np.unique(cells[at][best_first], return_index=True)
        used = seen[best_first[first[labels > 0]]]

        ids = np.zeros(max(boxes, default=0) + 1, np.int32)
        ids[labels[labels > 0]] = anchors[used, 0]
        fresh = [label for label in boxes if not ids[label]]
        ids[fresh] = self.new_ids(len(fresh))
        added = [(ids[label], *_inner_point(cells, nuclei, label, boxes[label])) for label in fresh]
        if added:
            placed = np.array(added, np.int64) + np.array((0, *window[:2]))
            rest = np.delete(np.arange(len(anchors)), used)
            dormant = anchors[rest[is_typed[rest] | (np.arange(len(rest)) < _MOST_DORMANT)]]
            self.anchors = np.concatenate([anchors[used], placed, dormant])
        return ids


def _inner_point(cells: np.ndarray, nuclei: np.ndarray, label: int, box: Box) -> np.ndarray:
    mine = cells[box] == label
    core = mine & (nuclei[box] > 0)
    points = np.argwhere(core if core.any() else mine)
    return points[np.abs(points - points.mean(axis=0)).sum(axis=1).argmin()] + (box[0].start, box[1].start)
