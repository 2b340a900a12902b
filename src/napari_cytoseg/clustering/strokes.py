"""Strokes for training, from colour clusters that the user has named."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from napari_cytoseg.clustering.color_planes import color_plane
from napari_cytoseg.clustering.filters import disc
from napari_cytoseg.clustering.pipeline import Clustering
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS, UNPAINTED

_CONFIDENT = 0.7
_PIXELS_A_CLASS = 3000
_LINE_WIDTH = 3


def guess_classes(count: int) -> list[int]:
    """For clusters from lightest to darkest. In a stained field, glass is lightest and nuclei are darkest."""
    return [BACKGROUND, *[CYTOPLASM] * (count - 2), NUCLEUS][:count]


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
    class_of, scope = np.array([UNPAINTED, *classes], np.uint8), found.regions > 0
    # The filter wipes out small nuclei, which must not be painted as the cytoplasm around them.
    pixels = cv2.medianBlur(found.image, 3)
    colors = color_plane(pixels, found.settings.color_plane, scope, like=found.filtered).reshape(2, -1)
    named = class_of[found.partition.labels(colors)].reshape(scope.shape)
    # C-means drags a small cluster, as nuclei are, towards a large one. Its peak is where it is purest.
    at_peaks = replace(found.partition, centres=found.starts, fuzziness=2).memberships(colors)
    for value in set(classes) - {UNPAINTED}:
        membership = at_peaks[class_of[1:] == value].sum(axis=0).reshape(scope.shape)
        sure = scope & (named == value) & (membership >= _CONFIDENT)
        core = cv2.erode(sure.view(np.uint8), disc(_LINE_WIDTH)).view(bool)
        strokes[_hatched(core if core.any() else sure)] = value
    return strokes
