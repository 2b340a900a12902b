"""Scores of numbered objects, matched where their IoU is above one half, which makes each match unique.

That, and panoptic quality, are from Kirillov et al., "Panoptic segmentation", CVPR 2019.
"""

from dataclasses import dataclass

import numpy as np

from napari_cytoseg.review.scoring.pixels import share

MATCHING_IOU = 0.5
OBJECT_SCORES = ("precision", "recall", "f1", "pq", "missed", "false", "split", "merged")


@dataclass(frozen=True)
class Instances:
    """One side of a matching. Objects that lie mostly where the truth is unknown are not among them."""

    numbers: np.ndarray
    iou: np.ndarray
    """With the object of the other side that fits best."""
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


def match_objects(found: np.ndarray, true: np.ndarray, known: np.ndarray | None = None) -> Matching:
    """Compare two label images, within the pixels whose truth is `known`."""
    found, true = found.ravel(), true.ravel()
    known = np.ones(len(found), bool) if known is None else known.ravel()
    # Runs of equal pixels are a few hundredths of the pixels, and far quicker to sort.
    changes = (found[1:] != found[:-1]) | (true[1:] != true[:-1]) | (known[1:] != known[:-1])
    starts = np.flatnonzero(np.concatenate([[True], changes]))
    lengths = np.diff(starts, append=len(found))
    (found_numbers, f), (true_numbers, t) = (
        np.unique(np.maximum(labels[starts], 0), return_inverse=True) for labels in (found, true)
    )
    counted = lengths * known[starts]
    found_area, true_area = np.bincount(f, counted), np.bincount(t, counted)
    mostly_known = 2 * found_area >= np.bincount(f, lengths)

    both = (found_numbers[f] > 0) & (true_numbers[t] > 0) & (counted > 0)
    pairs, index = np.unique(f[both].astype(np.int64) * len(true_numbers) + t[both], return_inverse=True)
    f, t = np.divmod(pairs, len(true_numbers))
    overlap = np.bincount(index, counted[both])
    iou = overlap / (found_area[f] + true_area[t] - overlap)

    def side(numbers: np.ndarray, own: np.ndarray, held: np.ndarray, kept: np.ndarray) -> Instances:
        best = np.zeros(len(numbers))
        np.maximum.at(best, own, iou)
        kept = (numbers > 0) & (kept | (best > MATCHING_IOU))
        return Instances(numbers[kept], best[kept], np.bincount(own[held], minlength=len(numbers))[kept])

    return Matching(
        side(found_numbers, f, 2 * overlap > true_area[t], mostly_known),
        side(true_numbers, t, (2 * overlap > found_area[f]) & mostly_known[f], true_area > 0),
    )
