import numpy as np
import pytest
from skimage.measure import label

from napari_cytoseg.clustering.region_cleaning import absorb_small_pieces, smooth_borders


def halves():
    return np.repeat(np.array([[1, 2]], np.uint8), 20, axis=1).repeat(30, axis=0)


def test_smoothing_removes_a_hair_and_leaves_the_outside():
    expected = halves()
    expected[25, 5] = 0
    clusters = expected.copy()
    clusters[10:12, 3:14] = 2
    clusters[20, 26:] = 3
    assert np.array_equal(smooth_borders(clusters, 5), expected)


def test_a_small_piece_joins_the_neighbour_with_the_longest_border():
    clusters, expected = halves(), halves()
    clusters[5:9, 19:24], expected[5:9, 19:24] = 3, 2
    clusters[15:25, 5:10] = expected[15:25, 5:10] = 3
    assert np.array_equal(absorb_small_pieces(clusters, 50), expected)


@pytest.mark.parametrize("shape", [(40, 50), (1, 90), (90, 1)])
def test_no_small_piece_is_left(shape):
    clusters = np.random.default_rng(0).integers(1, 5, shape, np.uint8)
    cleaned = absorb_small_pieces(clusters, 12)
    assert np.bincount(label(cleaned, connectivity=1).ravel())[1:].min() >= 12
    assert np.array_equal(absorb_small_pieces(clusters, 0), clusters)


def test_the_outside_neither_absorbs_nor_is_absorbed():
    clusters = np.zeros((9, 9), np.uint8)
    clusters[2:7, 2:7], clusters[4, 4] = 1, 0
    assert np.array_equal(absorb_small_pieces(clusters, 70), clusters)
