import cv2
import dermoscopy
import numpy as np
import pytest
from dermoscopy import ARTEFACTS, dice, mole, shade, skin, soft_spot
from PIL import Image

from napari_cytoseg.clustering.lesion import find_lesion


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("artefact", ARTEFACTS)
def test_artefacts_do_not_lead_the_border_astray(artefact, seed):
    rng = np.random.default_rng(seed)
    image, truth = artefact(*mole(rng), rng)
    assert dice(find_lesion(image), truth) > 0.88


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["hair", "ruler", "stickers", "dark_corners", "shade", "bubbles"])
def test_artefacts_on_bare_skin_are_no_lesion(name, seed):
    rng = np.random.default_rng(seed)
    image, _ = getattr(dermoscopy, name)(skin(rng), np.zeros((300, 400), bool), rng)
    assert not find_lesion(image).any()


@pytest.mark.parametrize("centre", [(200, 150), (20, 150), (200, 290), (95, 95)])
@pytest.mark.parametrize("color", [(139, 69, 19), (25, 20, 20), (80, 70, 75)])
def test_an_even_lesion_is_neither_a_sticker_nor_a_dark_corner(color, centre):
    truth = cv2.circle(np.zeros((300, 400), np.uint8), centre, 90, 1, cv2.FILLED) > 0
    image = skin(np.random.default_rng(0))
    image[truth] = color
    assert dice(find_lesion(image), truth) > 0.9


@pytest.mark.parametrize("softness", [1, 5, 10])
@pytest.mark.parametrize("color", [(70, 40, 30), (190, 135, 100)])
def test_the_diameter_is_that_of_half_the_pigment(color, softness):
    image, _ = soft_spot(np.random.default_rng(0), color, softness, radius=70)
    assert 2 * np.sqrt(find_lesion(image).sum() / np.pi) == pytest.approx(140, rel=0.04)


@pytest.mark.parametrize("seed", range(6))
def test_a_pale_lesion_does_not_run_into_shade(seed):
    rng = np.random.default_rng(seed)
    image, truth = shade(*soft_spot(rng, (190, 135, 100), 4), rng)
    assert dice(find_lesion(image), truth) > 0.94


@pytest.mark.parametrize("corners", [0, 85])
def test_a_lesion_near_the_lens_does_not_run_into_its_rim(corners):
    image = skin(np.random.default_rng(0))
    truth = cv2.circle(np.zeros((300, 400), np.uint8), (275, 185), 75, 1, cv2.FILLED) > 0
    image[truth] = (185, 130, 95)
    y, x = np.ogrid[-150:150, -200:200]
    light = np.clip((205 - np.hypot(y, x)) / 35, 0, 1)[..., None]
    found = find_lesion((image * light + corners * (1 - light)).astype(np.uint8))
    assert dice(found, truth) > 0.95


def test_a_dark_lesion_over_half_the_frame_is_not_cut_like_a_lens():
    image = skin(np.random.default_rng(0))
    truth = cv2.circle(np.zeros((300, 400), np.uint8), (0, 150), 240, 1, cv2.FILLED) > 0
    image[truth] = (95, 55, 35)
    assert dice(find_lesion(image), truth) > 0.97


def test_a_lesion_with_no_tint_is_found():
    image, truth = mole(np.random.default_rng(0))
    assert dice(find_lesion(image[..., [1, 1, 1]].copy()), truth) > 0.95


def test_large_pale_stickers_are_not_taken_for_the_skin():
    image, truth = mole(np.random.default_rng(0))
    image = (image * 0.6).astype(np.uint8)
    for centre in ((-20, 90), (420, 210)):
        cv2.circle(image, centre, 115, (130, 190, 220), cv2.FILLED)
    assert dice(find_lesion(image), truth) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 1), (60, 80)])
@pytest.mark.parametrize("level", [0, 140, 255])
def test_a_flat_image_has_no_lesion(shape, level):
    lesion = find_lesion(np.full((*shape, 3), level, np.uint8))
    assert lesion.shape == shape
    assert not lesion.any()


@pytest.mark.parametrize("collection", ["lesions", "lesions-ph2"])
def test_real_lesions(shared_data, collection):
    images, truths = (
        sorted((shared_data / collection / part).iterdir())[::3] for part in ("images", "truth")
    )
    scores = [
        dice(find_lesion(np.asarray(Image.open(image))), np.asarray(Image.open(truth)) > 0)
        for image, truth in zip(images, truths, strict=True)
    ]
    assert np.mean(scores) > 0.92
