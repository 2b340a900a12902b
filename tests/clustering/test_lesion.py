import cv2
import dermoscopy
import numpy as np
import pytest
from dermoscopy import ARTEFACTS, dice, mole, skin
from PIL import Image

from napari_cytoseg.clustering.lesion import find_lesion


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("artefact", ARTEFACTS)
def test_artefacts_do_not_lead_the_border_astray(artefact, seed):
    rng = np.random.default_rng(seed)
    image, truth = artefact(*mole(rng), rng)
    assert dice(find_lesion(image), truth) > 0.88


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["hair", "ruler", "stickers", "dark_corners", "bubbles"])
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


def test_real_lesions(shared_data):
    images, truths = (
        sorted((shared_data / "lesions" / part).iterdir())[1::4] for part in ("images", "truth")
    )
    scores = [
        dice(find_lesion(np.asarray(Image.open(image))), np.asarray(Image.open(truth)) > 0)
        for image, truth in zip(images, truths, strict=True)
    ]
    assert np.mean(scores) > 0.93
