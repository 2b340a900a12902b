import numpy as np
import pytest
from scipy import ndimage

from napari_cytoseg.clustering.filters import closed, disc, median_window, opened, scaled_median


def test_the_median_window_scales_with_the_image():
    shapes = [(450, 450), (574, 752), (1350, 1350), (8, 8), (20_000, 20_000)]
    assert [median_window(shape, 9) for shape in shapes] == [9, 13, 27, 1, 255]


@pytest.mark.parametrize(("size", "window"), [(15, 3), (35, 7), (75, 15), (85, 17)])
def test_the_median_is_exact(size, window):
    image = np.random.default_rng(size).integers(0, 256, (30, 270, 3), np.uint8)
    image[:, 20:50], image[:, 120:150] = 255, 0
    assert median_window(image.shape, size) == window
    expected = ndimage.median_filter(image, (window, window, 1), mode="nearest")
    assert np.array_equal(scaled_median(image, size), expected)


@pytest.mark.parametrize("diameter", [1, 4, 7, 10])
def test_opening_and_closing_use_a_centred_disc(diameter):
    image = np.random.default_rng(0).integers(0, 256, (50, 50), np.uint8)
    shape, inner = disc(diameter), np.s_[10:-10, 10:-10]
    assert np.array_equal(shape, shape[::-1].T)
    assert np.array_equal(opened(image, diameter)[inner], ndimage.grey_opening(image, footprint=shape)[inner])
    assert np.array_equal(closed(image, diameter)[inner], ndimage.grey_closing(image, footprint=shape)[inner])
