"""Smoother borders and fewer pieces for a map of clusters (Schmid and Fischer, section 2.5).

Maps are uint8. 0 is outside the clustered area, and neither gains nor loses a pixel.
"""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_cytoseg.clustering.filters import closed, opened
from napari_cytoseg.core.threads import in_parallel


def smooth_borders(clusters: np.ndarray, diameter: int) -> np.ndarray:
    """Close and open each cluster. A pixel that its own cluster gives up goes to one that gained it."""
    numbers = range(1, int(clusters.max()) + 1)
    shapes = in_parallel(
        lambda n: opened(closed((clusters == n).view(np.uint8), diameter), diameter), numbers
    )
    smoothed, stays = clusters.copy(), clusters == 0
    for number, shape in zip(numbers, shapes, strict=True):
        cv2.copyTo(shape * np.uint8(number), shape, smoothed)
        stays |= shape.view(bool) & (clusters == number)
    return cv2.copyTo(clusters, stays.view(np.uint8), smoothed)


def _runs(clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each row's runs of one value start, the (2, N) pairs of runs that touch, and over what length."""
    width = clusters.shape[1]
    begins = np.ones(clusters.shape, bool)
    np.not_equal(clusters[:, 1:], clusters[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    beside = np.flatnonzero(starts % width)
    stretches = np.flatnonzero(begins[:-1] | begins[1:])
    stacked = np.searchsorted(starts, [stretches, stretches + width], side="right") - 1
    lengths = np.concatenate([np.ones(len(beside)), np.diff(stretches, append=clusters.size - width)])
    return starts, np.hstack([[beside - 1, beside], stacked]), lengths


def _groups(pairs: np.ndarray, size: int) -> np.ndarray:
    links = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(size, size))
    return connected_components(links, directed=False)[1]


def absorb_small_pieces(clusters: np.ndarray, least_area: float) -> np.ndarray:
    """Each 4-connected piece under `least_area` joins the larger neighbour that shares most of its border."""
    starts, pairs, lengths = _runs(clusters)
    widths = np.diff(starts, append=clusters.size)
    values, areas, piece_of_run = clusters.ravel()[starts], widths, np.arange(len(starts))
    while True:
        alike = values[pairs[0]] == values[pairs[1]]
        piece = _groups(pairs[:, alike], len(values))
        areas, piece_of_run = np.bincount(piece, areas), piece[piece_of_run]
        piece_values = np.empty(len(areas), np.uint8)
        piece_values[piece] = values
        values, pairs = piece_values, piece[pairs[:, ~alike]]
        lengths = lengths[~alike]

        # Only ever joining a larger piece rules out two pieces that swap for ever.
        rank = np.argsort(np.argsort(areas, kind="stable"))
        small, large = np.where(rank[pairs[0]] < rank[pairs[1]], pairs, pairs[::-1])
        joins = (areas[small] < least_area) & (values[small] > 0) & (values[large] > 0)
        if not joins.any():
            return np.repeat(values[piece_of_run], widths).reshape(clusters.shape)
        borders = coo_array((lengths[joins], (small[joins], large[joins])), shape=(len(areas),) * 2)
        borders.sum_duplicates()
        order = np.lexsort((-borders.data, borders.row))
        joiners, longest = np.unique(borders.row[order], return_index=True)
        host = np.arange(len(areas))
        host[joiners] = borders.col[order[longest]]
        while (host != host[host]).any():
            host = host[host]
        values = values[host]
