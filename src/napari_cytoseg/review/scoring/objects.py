"""Scores of numbered objects, matched where their IoU is above one half, which makes each match unique.

That, and panoptic quality, are from Kirillov et al., "Panoptic segmentation", CVPR 2019. Cells that overlap
can fit several others that well, so they are paired one to one, the best fit first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.review.scoring.pixels import share

MATCHING_IOU = 0.5
OBJECT_SCORES = ("precision", "recall", "f1", "pq", "missed", "false", "split", "merged")


@dataclass(frozen=True)
class Instances:
    """One side of a matching. Objects that lie mostly where the truth is unknown are not among them."""

    numbers: np.ndarray
    iou: np.ndarray
    """With the object of the other side that fits best, unless that is matched with another."""
    holds: np.ndarray
    """How many objects of the other side lie mostly inside each."""

    @property
    def matched(self) -> np.ndarray:
        return self.iou > MATCHING_IOU


@dataclass(frozen=True)
class Matching:
    found: Instances
    true: Instances

    @property
    def scores(self) -> dict[str, float]:
        """Split and merged objects are counted besides the missed and false ones that they cause."""
        found, true = len(self.found.numbers), len(self.true.numbers)
        matched = int(self.found.matched.sum())
        return {
            "precision": share(matched, found),
            "recall": share(matched, true),
            "f1": share(2 * matched, found + true),
            "pq": share(2 * self.found.iou[self.found.matched].sum(), found + true),
            "missed": true - matched,
            "false": found - matched,
            "split": int((self.true.holds > 1).sum()),
            "merged": int((self.found.holds > 1).sum()),
        }


class _Side(NamedTuple):
    numbers: np.ndarray
    areas: np.ndarray
    """Of the pixels whose truth is known."""
    is_mostly_known: np.ndarray


def match_objects(found: np.ndarray, true: np.ndarray, known: np.ndarray | None = None) -> Matching:
    """Compare two label images, within the pixels whose truth is `known`."""
    ours, theirs = (Cells.from_labels(labels, labels) for labels in (found, true))
    return match_cells(ours, theirs, np.ones(found.shape, bool) if known is None else known)


def match_cells(found: Cells, true: Cells, known: np.ndarray) -> Matching:
    """Compare whole cells, which may overlap on either side, within the pixels whose truth is `known`."""
    from scipy.sparse import csr_array

    # Runs of equal pixels are a few hundredths of the pixels, and far quicker to work with.
    changes = np.zeros(known.size + 1, bool)
    changes[[0, -1]] = True
    planes = [plane.ravel() for plane in (found.cells, true.cells, known)]
    for plane in planes:
        changes[1:-1] |= plane[1:] != plane[:-1]
    hidden = [_hidden_runs(side) for side in (found, true)]
    for _, ends in hidden:
        changes[ends] = True
    edges = np.flatnonzero(changes)
    starts, lengths = edges[:-1], np.diff(edges)
    counted = lengths * planes[2][starts]

    sides, members = [], []
    for labels, (cells, ends) in zip(planes, hidden, strict=False):
        first, last = np.searchsorted(edges, ends).T
        counts, on_top = last - first, np.flatnonzero(labels[starts] > 0)
        under = np.arange(counts.sum()) + np.repeat(last - np.cumsum(counts), counts)
        numbers, rows = np.unique(
            np.r_[labels[starts[on_top]], np.repeat(cells, counts)], return_inverse=True
        )
        member = csr_array((np.ones(len(rows)), (rows, np.r_[on_top, under])), (len(numbers), len(starts)))
        sides.append(_Side(numbers, member @ counted, 2 * (member @ counted) >= member @ lengths))
        members.append(member)
    overlaps = (members[0].multiply(counted[None]) @ members[1].T).tocoo()
    f, t, overlap = (part[overlaps.data > 0] for part in (overlaps.row, overlaps.col, overlaps.data))
    return _matching(sides[0], sides[1], f, t, overlap)


def _hidden_runs(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """The cell, and the start and stop among all pixels, of each run that lies under another cell."""
    numbers, ends = [np.zeros(0, int)], [np.zeros((0, 2), int)]
    for cell, (window, mask, _) in cells.overlapping.items():
        y, x = np.nonzero(np.diff(mask & (cells.cells[window.slices] != cell), prepend=False, append=False))
        ends.append(((y + window.top) * cells.window.width + x + window.left).reshape(-1, 2))
        numbers.append(np.full(len(ends[-1]), cell))
    return np.concatenate(numbers), np.concatenate(ends)


def _matching(found: _Side, true: _Side, f: np.ndarray, t: np.ndarray, overlap: np.ndarray) -> Matching:
    """From the `overlap` of each pair of a found and a true object, which are given by their places."""
    iou = overlap / (found.areas[f] + true.areas[t] - overlap)
    partners = np.full(len(found.numbers), -1), np.full(len(true.numbers), -1)
    good = np.flatnonzero(iou > MATCHING_IOU)
    for pair in good[np.argsort(-iou[good], kind="stable")].tolist():
        if partners[0][f[pair]] < 0 and partners[1][t[pair]] < 0:
            partners[0][f[pair]], partners[1][t[pair]] = t[pair], f[pair]
    is_match = partners[0][f] == t

    def instances(side: _Side, own: np.ndarray, is_held: np.ndarray, kept: np.ndarray) -> Instances:
        best, counts = np.zeros(len(side.numbers)), is_match | (iou <= MATCHING_IOU)
        np.maximum.at(best, own[counts], iou[counts])
        kept = kept | (best > MATCHING_IOU)
        return Instances(side.numbers[kept], best[kept], np.bincount(own[is_held], minlength=len(best))[kept])

    # A cell that has its own match lies on or under the other, and is no part of it.
    holds_true = (2 * overlap > true.areas[t]) & (is_match | (partners[1][t] < 0))
    holds_found = (
        (2 * overlap > found.areas[f]) & (is_match | (partners[0][f] < 0)) & found.is_mostly_known[f]
    )
    return Matching(
        instances(found, f, holds_true, found.is_mostly_known),
        instances(true, t, holds_found, true.areas > 0),
    )
