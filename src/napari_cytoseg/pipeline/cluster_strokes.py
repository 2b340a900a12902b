"""Strokes for training, from colour clusters that the user has named."""

from collections.abc import Sequence

import cv2
import numpy as np

from napari_cytoseg.classes import BACKGROUND, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.imaging.filters import disc
from napari_cytoseg.pipeline.clustering import Clustering

_CONFIDENT = 0.7
_PIXELS_A_CLASS = 3000
_LINE_WIDTH = 3


def guess_classes(count: int) -> list[int]:
    """For clusters from lightest to darkest: glass is the lightest thing in a stained field, nuclei the darkest."""
    return [BACKGROUND, *[CYTOPLASM] * (count - 2), NUCLEUS][:count]


def _nearest_region(found: Clustering) -> np.ndarray:
    """For each pixel before filtering, the region with the nearest mean colour."""
    colors = cv2.blur(found.image, (3, 3)).astype(np.float32)
    means = found.table[["mean_red", "mean_green", "mean_blue"]].to_numpy(np.float32)
    nearness = colors @ means.T - (means**2).sum(axis=1) / 2
    return found.table["region"].to_numpy(np.uint8)[nearness.argmax(axis=2)]


def _hatched(core: np.ndarray) -> np.ndarray:
    """Lines across the core. Strokes are obeyed and hide the image, so a large core is not filled."""
    spacing = _LINE_WIDTH * max(round(np.count_nonzero(core) / _PIXELS_A_CLASS), 1)
    # No wider than this, so that lines reach every part of the image.
    spacing = min(spacing, max(len(core) // 8, _LINE_WIDTH))
    lines = core & ((np.arange(len(core)) + spacing // 2) % spacing < _LINE_WIDTH)[:, None]
    return lines if lines.any() else core


def strokes_from_clusters(found: Clustering, classes: Sequence[int]) -> np.ndarray:
    """(H, W) class values in the clusters' confident cores. `classes` has one for each cluster, or 0."""
    strokes = np.zeros(found.regions.shape, np.uint8)
    if not found.regions.any():
        return strokes
    class_of = np.array([UNPAINTED, *classes], np.uint8)
    # The filter wipes out small nuclei, which must not be painted as the cytoplasm around them.
    named, unfiltered = class_of[found.regions], class_of[_nearest_region(found)]
    for value in set(classes) - {UNPAINTED}:
        membership = found.memberships[..., class_of[1:] == value].sum(axis=2)
        sure = (named == value) & (unfiltered == value) & (membership >= _CONFIDENT)
        cores = (cv2.erode(sure.view(np.uint8), disc(diameter)).view(bool) for diameter in (5, 3))
        strokes[_hatched(next((core for core in cores if core.any()), sure))] = value
    return strokes
