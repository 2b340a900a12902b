"""What is said of a batch: spot checks' intervals, and flags on whole images."""

import cv2
import drawn
import numpy as np
import pytest
from scipy.stats import binomtest

from napari_cytoseg import read_image
from napari_cytoseg.review.quality import BLURRED, EMPTY, flags_of, quality_of
from napari_cytoseg.review.spot_check import Tally, error_rates
from napari_cytoseg.segmentation.likeness import OTHER_COLORS


def test_with_a_cell_a_field_the_interval_is_clopper_and_pearsons():
    wrong, missed = error_rates([Tally(1, int(index < 20), 0) for index in range(400)])
    assert wrong == pytest.approx((0.05, *binomtest(20, 400).proportion_ci()), abs=1e-4)
    assert missed[:2] == (0, 0) and 0.005 < missed.high < 0.015


def test_intervals_cover_the_true_rate_though_mistakes_come_in_clusters():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        found = rng.poisson(12, 30)
        wrong = rng.binomial(found, rng.beta(0.6, 3.4, 30))
        rate, _ = error_rates([Tally(*counts, 0) for counts in zip(found, wrong, strict=True)])
        covered.append(rate.low <= 0.15 <= rate.high)
    assert 0.91 < np.mean(covered) < 0.995


def test_too_few_fields_promise_nothing():
    assert error_rates([])[0][1:] == error_rates([Tally(30, 3, 1)])[0][1:] == (0, 1)
    assert error_rates([Tally(0, 0, 2), Tally(8, 2, 0)])[1].value == 2 / 8


def test_blur_an_empty_field_and_other_colours_are_flagged():
    image = drawn.field()
    unevenly_lit = (drawn.field(centres=[(-99, -99)]) * np.linspace(0.7, 1, 180)[:, None]).astype(np.uint8)
    batch = [drawn.field(1), cv2.GaussianBlur(image, (0, 0), 3), unevenly_lit, image[..., [2, 0, 1]].copy()]
    assert flags_of(list(map(quality_of, batch)), [quality_of(image)]) == [
        (),
        (BLURRED,),
        (EMPTY,),
        (OTHER_COLORS,),
    ]


def test_real_images_are_flagged_when_blurred_or_of_another_stain(shared_data):
    def images(name):
        return [read_image(path) for path in sorted((shared_data / name / "images").iterdir())[:20]]

    smears = images("blood-smear")
    known = list(map(quality_of, smears[:6]))

    def flagged(batch, flag):
        return np.mean([flag in flags for flags in flags_of(list(map(quality_of, batch)), known)])

    assert flagged(smears[6:], BLURRED) == flagged(smears[6:], EMPTY) == 0
    assert flagged(smears[6:], OTHER_COLORS) < 0.2 < 0.8 < flagged(images("pap-cells"), OTHER_COLORS)
    assert flagged([cv2.GaussianBlur(image, (0, 0), 4) for image in smears[6:]], BLURRED) > 0.9
