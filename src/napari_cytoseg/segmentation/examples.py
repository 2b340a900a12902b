"""The painted pixels that a classifier learns from."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.classes import CLASS_NAMES
from napari_cytoseg.core.settings.segmentation import SegmentationSettings, SimplifySettings
from napari_cytoseg.core.window import Window
from napari_cytoseg.segmentation.classifiers.base import Examples
from napari_cytoseg.segmentation.context import COARSEST_STEP, Map
from napari_cytoseg.segmentation.features import Measured, features
from napari_cytoseg.segmentation.painted import painted_windows
from napari_cytoseg.segmentation.specimen import Specimen
from napari_cytoseg.segmentation.stain import StainNormalization
from napari_cytoseg.segmentation.working_image import WorkingGrid, WorkingImage

_MARGIN_RADII = 5
_PIXELS_A_CLASS = 1000
# Bayes learns from every painted pixel, as in the paper, up to a number that no Gaussian needs more than.
_PIXELS_FOR_BAYES = 200_000
_EXAMPLES_A_CLASS = 12_000
# From many images. With their restained copies, these are as many as the network draws.
_MANY_IMAGES, _RESTAINED_A_CLASS = 16, 3400
_RESTAINED_COPIES, _MISLIT_SHARE = 4, 0.3
# 2³² over the golden ratio. Its multiples wrap round evenly, and never repeat.
_GOLDEN_TURN = np.uint32(2654435769)


class PaintedPixels(NamedTuple):
    """Painted pixels of one image."""

    values: np.ndarray
    """A row for each plane of a `Measured`, in one array, so that hundreds of samples are quick to join."""
    planes: tuple[int, ...]
    """How many rows are of each kind."""
    classes: np.ndarray
    strokes: np.ndarray
    """The number of the stroke that each belongs to."""

    @classmethod
    def of(cls, measured: Measured, classes: np.ndarray, strokes: np.ndarray) -> Self:
        values = np.vstack([row.values for kind in measured for row in kind])
        return cls(values, tuple(map(len, measured)), classes, strokes)

    @property
    def measured(self) -> Measured:
        kinds = np.split(self.values, np.cumsum(self.planes)[:-1])
        return Measured(*([Map(row[None]) for row in kind] for kind in kinds))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.values.take(rows, axis=1), self.planes, self.classes[rows], self.strokes[rows])


def painted_fields(
    image: np.ndarray,
    strokes: np.ndarray,
    grid: WorkingGrid,
    normalization: StainNormalization,
    s: SegmentationSettings,
    cache: StageCache,
) -> Iterator[tuple[WorkingImage, np.ndarray]]:
    """The parts of an image around its strokes, each with its own strokes at full size."""
    margin = (_MARGIN_RADII * grid.radius + s.pde_iterations) * grid.factor
    normalization = normalization.on(image)
    for window, own in painted_windows(strokes, margin, grid.factor * COARSEST_STEP):
        part = normalization.part(Window.around(window).overlap(Window.of(image.shape)))
        specimen = Specimen.of(image[window].copy(), own, grid, part, s)
        yield WorkingImage.of(specimen.pixels, grid, normalization, s, cache), own


def _stable_subsample(places: np.ndarray, classes: np.ndarray, most: int) -> np.ndarray:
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


def _joined(samples: Sequence[PaintedPixels], most: int) -> tuple[PaintedPixels, np.ndarray]:
    """All as one, thinned to `most` pixels a class, and which sample each pixel came from."""
    classes = np.concatenate([sample.classes for sample in samples])
    rows = _stable_subsample(np.arange(len(classes), dtype=np.uint32), classes, most)
    starts = np.cumsum([0, *(len(sample.classes) for sample in samples)])
    sources = np.searchsorted(starts, rows, "right") - 1
    ends, rows = np.searchsorted(rows, starts).tolist(), rows - starts[sources]
    kept = [sample.take(rows[a:b]) for sample, a, b in zip(samples, ends, ends[1:], strict=False)]
    firsts = np.cumsum([0, *(sample.strokes.max(initial=0) + 1 for sample in kept)])
    return PaintedPixels(
        np.hstack([sample.values for sample in kept]),
        samples[0].planes,
        np.concatenate([sample.classes for sample in kept]),
        np.concatenate([sample.strokes for sample in kept]) + firsts[sources],
    ), sources


def sample_of(fields: Iterable[tuple[WorkingImage, np.ndarray]], s: SegmentationSettings) -> PaintedPixels:
    """From the `painted_fields` of one image."""
    most, samples = _allowance(s, _PIXELS_A_CLASS), []
    for working, strokes in fields:
        places = np.flatnonzero(strokes > 0)
        painted = np.divmod(
            places[_stable_subsample(places, strokes.ravel()[places], most)], strokes.shape[1]
        )
        ys, xs = (place // working.grid.factor for place in painted)
        measured = Measured.of(working.rgb, working.context() if s.features == "context" else None).at(ys, xs)
        numbers = cv2.connectedComponents((strokes > 0).view(np.uint8))[1]
        samples.append(PaintedPixels.of(measured, strokes[painted], numbers[painted]))
    return _joined(samples, most)[0]


def examples_of(
    samples: Sequence[PaintedPixels], normalizations: Sequence[StainNormalization], s: SegmentationSettings
) -> Examples:
    """Features of the painted pixels and, to allow for other stains, of restained copies of them."""
    most = _RESTAINED_A_CLASS if s.match_stain and len(samples) > _MANY_IMAGES else _EXAMPLES_A_CLASS
    sample, images = _joined(samples, _allowance(s, most))
    versions = [measured := sample.measured]
    if s.match_stain:
        rng = np.random.default_rng(s.seed)
        glasses = np.array([normalization.glass for normalization in normalizations], np.float32)
        for _ in range(_RESTAINED_COPIES):
            # One image may mix fields that were lit differently, and then no white balance suits them all.
            others = rng.integers(len(normalizations), size=len(images))
            balanced_as = np.where(rng.random(len(images)) < _MISLIT_SHARE, others, images)
            versions.append(measured.restained(rng, glasses[images] / glasses[balanced_as]))
    columns = (np.tile(column, len(versions)) for column in (sample.classes, images, sample.strokes))
    return Examples(features(Measured.joined(versions).converted(s.color_space)).T, *columns)
