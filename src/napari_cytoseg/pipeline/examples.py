"""The painted pixels that a classifier learns from."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.classes import CLASS_NAMES
from napari_cytoseg.classifiers.base import Examples
from napari_cytoseg.imaging.painted import painted_windows
from napari_cytoseg.pipeline.cache import StageCache
from napari_cytoseg.pipeline.features import Measured, features
from napari_cytoseg.pipeline.field import Field, Grid
from napari_cytoseg.pipeline.survey import Survey
from napari_cytoseg.settings.segmentation import SegmentationSettings, SimplifySettings

_MARGIN_RADII = 5
_PIXELS_A_CLASS = 1000
# Bayes learns from every painted pixel, as in the paper, up to a number that no Gaussian needs more than.
_PIXELS_FOR_BAYES = 200_000
_EXAMPLES_A_CLASS = 12_000
_RESTAINED_COPIES, _MISLIT_SHARE = 4, 0.3
# 2³² over the golden ratio. Its multiples wrap round evenly, and never repeat.
_GOLDEN_TURN = np.uint32(2654435769)


class Sample(NamedTuple):
    """Painted pixels of one image."""

    measured: Measured
    classes: np.ndarray
    strokes: np.ndarray
    """The number of the stroke that each belongs to."""


def painted_fields(
    image: np.ndarray,
    strokes: np.ndarray,
    grid: Grid,
    survey: Survey,
    s: SegmentationSettings,
    cache: StageCache,
) -> Iterator[tuple[Field, np.ndarray]]:
    """The parts of an image around its strokes, each with its own strokes at full size."""
    margin = (_MARGIN_RADII * grid.radius + s.pde_iterations) * grid.factor
    for window, own in painted_windows(strokes, margin, grid.alignment):
        yield Field.of(image[window].copy(), grid, survey, s, cache), own


def _luckiest(places: np.ndarray, classes: np.ndarray, most: int) -> np.ndarray:
    """The rows of up to `most` pixels of each class, in order.

    A pixel's luck depends on its place alone, so one more stroke leaves most of the draw as it was.
    """
    luck, chosen = places.astype(np.uint32) * _GOLDEN_TURN, np.zeros(len(places), bool)
    for value in CLASS_NAMES:
        own = classes == value
        if np.count_nonzero(own) > most:
            own &= luck < np.partition(luck[own], most)[most]
        chosen |= own
    return np.flatnonzero(chosen)


def _allowance(s: SegmentationSettings, usual: int) -> int:
    is_plain_bayes = s.classifier == "bayes" and s.features == "color" and not s.match_stain
    return _PIXELS_FOR_BAYES if is_plain_bayes else max(usual, s.samples)


def sampling_key(s: SegmentationSettings) -> Hashable:
    """What a sample depends on. Other classifiers and colour spaces share it."""
    return s.key(SimplifySettings), s.features, s.match_stain, s.shapes, _allowance(s, _PIXELS_A_CLASS)


def _joined(samples: Sequence[Sample], most: int) -> tuple[Sample, np.ndarray]:
    """All as one, thinned to `most` pixels a class, and which sample each pixel came from."""
    classes = np.concatenate([sample.classes for sample in samples])
    sources = np.repeat(np.arange(len(samples)), [len(sample.classes) for sample in samples])
    rows = _luckiest(np.arange(len(classes)), classes, most)
    starts = np.cumsum([0, *(sample.strokes.max() + 1 for sample in samples)])
    strokes = np.concatenate([sample.strokes for sample in samples]) + starts[sources]
    measured = Measured.joined([sample.measured for sample in samples]).at(np.zeros_like(rows), rows)
    return Sample(measured, classes[rows], strokes[rows]), sources[rows]


def sample_of(fields: Iterable[tuple[Field, np.ndarray]], s: SegmentationSettings) -> Sample:
    """From the `painted_fields` of one image."""
    most, samples = _allowance(s, _PIXELS_A_CLASS), []
    for field, strokes in fields:
        places = np.flatnonzero(strokes > 0)
        painted = np.divmod(places[_luckiest(places, strokes.ravel()[places], most)], strokes.shape[1])
        ys, xs = (place // field.grid.factor for place in painted)
        measured = Measured.of(field.rgb, field.context() if s.features == "context" else None).at(ys, xs)
        numbers = cv2.connectedComponents((strokes > 0).view(np.uint8))[1]
        samples.append(Sample(measured, strokes[painted], numbers[painted]))
    return _joined(samples, most)[0]


def examples_of(samples: Sequence[Sample], surveys: Sequence[Survey], s: SegmentationSettings) -> Examples:
    """Features of the painted pixels and, to allow for other stains, of restained copies of them."""
    sample, images = _joined(samples, _allowance(s, _EXAMPLES_A_CLASS))
    versions = [sample.measured]
    if s.match_stain:
        rng = np.random.default_rng(s.seed)
        glasses = np.array([survey.glass for survey in surveys], np.float32)
        for _ in range(_RESTAINED_COPIES):
            # One image may mix fields that were lit differently, and then no white balance suits them all.
            others = rng.integers(len(surveys), size=len(images))
            balanced_as = np.where(rng.random(len(images)) < _MISLIT_SHARE, others, images)
            versions.append(sample.measured.restained(rng, glasses[images] / glasses[balanced_as]))
    columns = (np.tile(column, len(versions)) for column in (sample.classes, images, sample.strokes))
    return Examples(features(Measured.joined(versions).converted(s.color_space)).T, *columns)
