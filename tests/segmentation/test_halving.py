"""Nuclei that are only a few pixels wide."""

import cv2
import numpy as np

from napari_cytoseg import train
from napari_cytoseg.review.scoring.objects import match_objects
from napari_cytoseg.samples.squamous import SquamousSlide
from napari_cytoseg.samples.strokes import simulate_strokes
from napari_cytoseg.segmentation.halving import Halving


def test_a_pixel_takes_the_class_that_three_of_its_quarters_reach():
    classes = np.array([[3, 3, 3, 3, 1, 2, 3, 2], [2, 3, 2, 2, 1, 2, 1, 2]], np.uint8)
    halving = Halving.of(classes)
    assert halving(classes).tolist() == [[3, 2, 1, 2]]
    assert halving(7 * (classes == 3)).tolist() == [[7, 0, 0, 0]]


def test_tiny_nuclei_are_found_and_every_output_has_the_images_size():
    field = SquamousSlide().draw(np.random.default_rng(0), (322, 402))
    image = cv2.resize(field.image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    strokes = simulate_strokes(field.truth, 9, image=field.image)
    model = train([field.image], [strokes], pixel_size=1)
    result = model.segment(image, strokes[::2, ::2], pixel_size=2)
    assert model.tiling(2).factor == 0.5
    assert match_objects(result.nuclei, field.nuclei[::2, ::2]).scores["f1"] > 0.8
    assert (result.classes == strokes[::2, ::2])[strokes[::2, ::2] > 0].all()
    assert ((result.nuclei > 0) == (result.classes == 3)).all()
    for name in ("cells", "probabilities", "uncertainty", "classified", "markers", "simplified", "gradient"):
        assert getattr(result, name).shape[:2] == image.shape[:2], name
    whole = model.segment(field.image).table["cell_area_px2"].median()
    assert 0.85 < result.table["cell_area_um2"].median() / whole < 1.15
    assert len(result.outlines) == len(result.table)
