import cv2
import drawn
import numpy as np
import pytest
from artefacts import ARTEFACTS, LAMPS, SHAPE, field, lit, tissue

from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.backdrop import Backdrop, Overview


def backdrop(image):
    return Backdrop.of(Overview.of(image))


@pytest.mark.parametrize("name", ARTEFACTS)
def test_what_is_not_specimen_is_excluded_and_the_cells_are_not(name):
    image, added = ARTEFACTS[name](field())
    excluded = backdrop(image).excluded()
    assert excluded[added].mean() > 0.99
    far = cv2.distanceTransform((~added).view(np.uint8), cv2.DIST_L2, 5) > 55
    assert far.any() and not excluded[far].any()


def test_a_clean_field_is_left_as_it_is():
    for image in (field(), tissue(), drawn.field(), np.zeros((200, 300, 3), np.uint8), field()[:1]):
        found = backdrop(image)
        assert found.excluded() is None and found.evened(image) is image


@pytest.mark.parametrize(
    "color", [(50, 35, 90), (140, 90, 50), (60, 40, 25)], ids=["clump", "DAB", "pigment"]
)
@pytest.mark.parametrize("center", [(200, 150), (0, 0)])
def test_dark_specimen_is_neither_excluded_nor_shade(color, center):
    for image in (field(), tissue()):
        mass = cv2.ellipse(np.zeros(SHAPE, np.float32), center, (120, 80), 20, 0, 360, 1, -1)
        stained = image * (np.array(color) / 240) ** cv2.GaussianBlur(mass, None, 3)[..., None]
        found = backdrop(stained.astype(np.uint8))
        assert found.excluded() is None and found.shading is None


def test_a_wide_pale_clump_that_fades_into_the_glass_is_not_shade():
    rows, columns = np.indices(SHAPE)
    thickness = np.exp(-((rows - 180) ** 2 + (columns - 260) ** 2) / 150**2)
    assert backdrop((field() * (1 - 0.3 * thickness[..., None])).astype(np.uint8)).shading is None


@pytest.mark.parametrize("lamp", LAMPS)
def test_evened_light_gives_back_the_picture(lamp):
    image = field()
    shaded = lit(image, lamp)
    ratio = cv2.blur(backdrop(shaded).evened(shaded) / image, (15, 15))
    assert np.ptp(np.quantile(ratio, [0.01, 0.99])) < 0.03


def test_a_cast_across_the_field_does_not_hide_the_shade():
    down, across = (np.linspace(-1, 1, side) for side in SHAPE)
    shade, cast = 1 - 0.06 * (1 + across)[:, None], 1 + 0.04 * down[:, None, None] * np.array([1, -1, 0])
    image = field()
    shaded = (0.9 * image * shade * cast).astype(np.uint8)
    ratio = cv2.blur(backdrop(shaded).evened(shaded) / image, (15, 15))
    assert np.ptp(np.quantile(ratio, [0.01, 0.99], axis=(0, 1)), axis=0).max() < 0.03


def test_a_window_has_the_pixels_and_the_exclusions_of_the_whole():
    image = ARTEFACTS["blue line"](lit(field(), "off centre"))[0]
    whole, window = backdrop(image), Window(37, 301, 200, 230)
    part = whole.part(Window(30, 300, 300, 240)).part(Window(7, 1, 200, 230))
    assert whole.shading and whole.excluded()[window.slices].any()
    np.testing.assert_array_equal(part.evened(image[window.slices]), whole.evened(image)[window.slices])
    np.testing.assert_array_equal(part.excluded(), whole.excluded()[window.slices])


@pytest.mark.parametrize(("color", "noise"), [((30, 60, 160), 3), (0, 0), (255, 0)])
def test_a_tile_that_is_all_ink_or_padding_is_excluded(color, noise):
    tile = np.random.default_rng(0).normal(color, noise, (400, 400, 3)).astype(np.uint8)
    assert Backdrop.of(Overview.of(tile), np.full(3, 240.0)).excluded().all()
