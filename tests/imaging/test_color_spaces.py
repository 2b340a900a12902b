import colorsys
from typing import get_args

import numpy as np
import pytest
from skimage import color

from napari_cytoseg.core.settings.segmentation import ColorSpace
from napari_cytoseg.imaging.color_spaces import convert, coordinates
from napari_cytoseg.imaging.planes import planes_of
from napari_cytoseg.segmentation.distinct_colors import distinct_colors

IMAGE = np.random.default_rng(0).integers(0, 256, (20, 20, 3)).astype(np.uint8)
RGB = IMAGE / 255
R, G, B = RGB.transpose(2, 0, 1)
HLS = np.apply_along_axis(lambda rgb: colorsys.rgb_to_hls(*rgb), 2, RGB)
EXPECTED = {
    "RGB": RGB,
    "XYZ": color.rgb2xyz(RGB),
    "LUV": color.rgb2luv(RGB),
    "LAB": color.rgb2lab(RGB),
    "LCH": color.lab2lch(color.rgb2lab(RGB)) * [1, 1, 180 / np.pi],
    "YIQ": color.rgb2yiq(RGB),
    "YUV": color.rgb2yuv(RGB),
    "YCbCr": color.rgb2ypbpr(RGB),
    "YCh1Ch2": np.dstack([(R + G + B) / 3, R - (G + B) / 2, np.sqrt(3) / 2 * (B - G)]),
    "I1I2I3": np.dstack([(R + G + B) / 3, (R - B) / 2, (2 * G - R - B) / 4]),
    "HSL": HLS[..., [0, 2, 1]] * [360, 1, 1],
}


@pytest.mark.parametrize("space", get_args(ColorSpace))
def test_each_space_matches_its_definition(space):
    error = np.abs(convert(IMAGE, space) - EXPECTED[space])
    assert (error <= 2e-3 * np.abs(EXPECTED[space]).max(axis=(0, 1))).all()


@pytest.mark.parametrize("space", get_args(ColorSpace))
def test_all_spaces_share_one_scale_and_pinks_stay_neighbours(space):
    colors = [(0, 0, 0), (255, 255, 255), (230, 150, 151), (230, 151, 150), (230, 150, 177), (230, 150, 174)]
    points = coordinates(planes_of(np.array([colors], np.uint8)), space)[:, 0].T
    distances = np.linalg.norm(points[::2] - points[1::2], axis=1)
    assert distances[0] == pytest.approx(1)
    assert distances[1:].max() < 0.03


def test_distinct_colors_rebuild_the_image():
    image = IMAGE // 64 * 65
    colors, index = distinct_colors(image)
    assert len(colors) == len(np.unique(image.reshape(-1, 3), axis=0))
    assert np.array_equal(colors[index], image)


@pytest.mark.parametrize("space", get_args(ColorSpace))
def test_white_and_black_stay_themselves_through_the_rounding_of_a_blur(space):
    errors = np.random.default_rng(0).choice([-3e-5, -1.5e-5, 0, 1.5e-5, 3e-5], (3, 1, 200))
    for exact in (np.full_like(errors, 255), np.zeros_like(errors)):
        blurred = (exact + errors).clip(0).astype(np.float32)
        assert np.allclose(
            coordinates(blurred, space), coordinates(exact.astype(np.float32), space), atol=1e-3
        )
