import drawn
import numpy as np
import pytest

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.slides.slide import in_rgb8, level_of
from napari_cytoseg.imaging.pixels import as_rgb8

RGB = np.random.default_rng(0).permutation(np.arange(768) % 256).reshape(8, 32, 3).astype(np.uint8)
WIDE = RGB.astype(np.uint16)

FORMS = {
    "16 bits": WIDE * 257,
    "16 bits, shifted": WIDE << 8,
    "big-endian": (WIDE * 257).astype(">u2"),
    "14 bits": WIDE << 6,
    "12 bits": np.round(RGB * (4095 / 255)).astype(np.uint16),
    "10 bits": WIDE << 2,
    "8 bits in 16": WIDE,
    "32 bits": RGB.astype(np.uint32) * 0x01010101,
    "int64": RGB.astype(np.int64),
    "signed 8 bits": (RGB.astype(int) - 128).astype(np.int8),
    "signed 16 bits": (RGB.astype(int) * 257 - 32768).astype(np.int16),
    "float 0 to 1": RGB / 255,
    "half float": (RGB / 255).astype(np.float16),
    "float -1 to 1": RGB / 127.5 - 1,
    "float 0 to 255": RGB.astype(np.float32),
    "float 0 to 65535": RGB * 257.0,
    "opaque": np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)]),
    "padded with zero": np.dstack([RGB, np.zeros(RGB.shape[:2], np.uint8)]),
    "12 bits, 16-bit alpha": np.dstack([WIDE << 4, np.full(RGB.shape[:2], 65535, np.uint16)]),
    "channels first": np.moveaxis(RGB, 2, 0),
    "spare axes": np.moveaxis(RGB, 2, 0)[None, :, None],
    "column-major": np.asfortranarray(RGB),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_picture_that_it_shows(form):
    picture = as_rgb8(FORMS[form])
    assert picture.dtype == np.uint8 and picture.flags.c_contiguous
    np.testing.assert_array_equal(picture, RGB)


def test_plain_rgb_is_not_copied():
    assert as_rgb8(RGB) is RGB


def test_grey_boolean_and_tiny():
    np.testing.assert_array_equal(as_rgb8(RGB[..., 0]), RGB[..., [0, 0, 0]])
    assert as_rgb8([[True, False]]).tolist() == [[[255] * 3, [0] * 3]]
    assert as_rgb8(RGB[:1, :1]).shape == (1, 1, 3)
    assert as_rgb8(RGB[:3, :4]).shape == (3, 4, 3)


def test_transparent_and_missing_pixels_are_glass():
    rgba = np.array([[[0, 0, 0, 0], [0, 100, 0, 128], [9, 9, 9, 255]]], np.uint8)
    assert as_rgb8(rgba).tolist() == [[[255, 255, 255], [127, 177, 127], [9, 9, 9]]]
    floats, expected = RGB / 255, RGB.copy()
    floats[0, 0, 1], expected[0, 0] = np.nan, 255
    np.testing.assert_array_equal(as_rgb8(floats), expected)


def test_a_dark_picture_widened_to_16_bits_stays_dark():
    for step in (256, 257):
        np.testing.assert_array_equal(as_rgb8(WIDE // 8 * step), RGB // 8)


def test_a_little_overshoot_does_not_change_the_scale():
    assert as_rgb8([[-0.02, 0.2, 1.04]])[0, :, 0].tolist() == [0, 51, 255]


@pytest.mark.parametrize(
    "array", [np.zeros(5), np.zeros((0, 4, 3)), np.zeros((7, 8, 9)), np.zeros((4, 4), complex)]
)
def test_what_is_not_a_picture_is_refused(array):
    with pytest.raises(CytosegError):
        as_rgb8(array)


def exposed(top, dtype="u2"):
    """A field with glass at 240 of 255, from a camera that puts that glass at `top`."""
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, (*drawn.SHAPE, 3))
    return ((drawn.field() + noise) * top / 240).astype(dtype)


@pytest.mark.parametrize(
    ("top", "dtype"),
    [(top, "u2") for top in (270, 900, 1100, 3800, 4300, 9000, 17000, 30000, 50000)]
    + [(0.06, "f4"), (1.4, "f4"), (400, "f4"), (4300, "f4"), (70000, "u4"), (4300, "i2")],
)
def test_the_exposure_does_not_change_the_densities(top, dtype):
    stored = exposed(top, dtype)
    picture = as_rgb8(stored).astype(float)
    assert np.median(picture) > 120
    np.testing.assert_allclose(picture * drawn.field().mean() / picture.mean(), drawn.field(), atol=2.5)
    stored[60, 60] = min(top * 7, 65535) if dtype == "u2" else top * 7
    assert np.abs(as_rgb8(stored) - picture)[:60].max() <= 1, "one hot pixel changes no other"


def test_a_stated_depth_is_kept_however_dim_the_picture():
    np.testing.assert_array_equal(as_rgb8(exposed(1000), 12), exposed(1000) >> 4)


@pytest.mark.parametrize("step", [1, 4, 16, 4095 / 255, 64, 1 / 255])
def test_a_dim_8_bit_picture_in_another_type_comes_back_as_it_was(step):
    dim = RGB // 3
    stored = dim * step if step < 1 else np.rint(dim * float(step)).astype(np.uint16)
    np.testing.assert_array_equal(as_rgb8(stored), dim)


def test_every_window_of_a_dim_slide_is_that_of_the_whole():
    stored = exposed(4300)
    (level,) = in_rgb8([level_of(stored)])
    np.testing.assert_array_equal(level[26:34, 26:34], as_rgb8(stored)[26:34, 26:34])
