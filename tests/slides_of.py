"""Drawn fields of three kinds of specimen, with their strokes."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from napari_cytoseg import train
from napari_cytoseg.samples.blood import BloodSlide
from napari_cytoseg.samples.squamous import SquamousSlide
from napari_cytoseg.samples.strokes import simulate_strokes
from napari_cytoseg.samples.tissue import TissueSlide

SLIDES = {
    "smear": SquamousSlide(radius=36, nucleus_radius=7),
    "blood": replace(
        BloodSlide.random(np.random.default_rng(3)),
        nucleus_radius=25,
        cover=0.3,
        hues=np.array([(0.9, 1.7, 0.5), (1.1, 1.3, 0.5), (0.7, 1.5, 0.7), (0.6, 1.5, 0.9)]),
        nucleus_density=1.2,
        protein=0,
    ),
    "tissue": replace(TissueSlide.random(np.random.default_rng(0)), nucleus_radius=7),
}


@cache
def field(kind, seed=0, **changes):
    return replace(SLIDES[kind], **changes).draw(np.random.default_rng(seed), (288, 352))


def strokes(kind, seed=0):
    return simulate_strokes(field(kind, seed).truth, 6, image=field(kind, seed).image)


@cache
def model(kind, pixel_size=None):
    return train([field(kind).image], [strokes(kind)], pixel_size=pixel_size)


def resized(array, zoom):
    how = cv2.INTER_NEAREST_EXACT if array.ndim == 2 else cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return cv2.resize(array, None, fx=zoom, fy=zoom, interpolation=how)
