"""Learning a model from painted images."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from napari_cytoseg.core.cache import NO_CACHE, StageCache, fingerprint
from napari_cytoseg.core.classes import CLASS_NAMES, NUCLEUS
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.inputs import checked_pixel_size, checked_strokes, magnification
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.imaging.pixels import as_rgb8
from napari_cytoseg.segmentation.appearance import Appearance, Probe
from napari_cytoseg.segmentation.examples import (
    PaintedPixels,
    examples_of,
    painted_fields,
    sample_of,
    sampling_key,
)
from napari_cytoseg.segmentation.kinds import Kinds, PaintedImage
from napari_cytoseg.segmentation.likeness import PaintedLooks
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.segmentation.painted import LARGEST_WINDOW
from napari_cytoseg.segmentation.pixel_classifier import PixelClassifier
from napari_cytoseg.segmentation.shapes.calibration import calibrate
from napari_cytoseg.segmentation.shapes.prior import ShapePrior
from napari_cytoseg.segmentation.stain import StainNormalization, StainStatistics
from napari_cytoseg.segmentation.stroke_summary import (
    StrokeSummary,
    common_radius,
    summarize_strokes,
)
from napari_cytoseg.segmentation.working_image import WorkingGrid, WorkingImage

_IMAGES_FOR_SHAPES = 8
# Strokes cover a few hundredths of an image.
_SHARE_OF_A_MASK = 0.25
# Lets one call share its work between steps when the caller brings no cache.
_OWN_CACHE_BYTES = 192 << 20

_Field = tuple[WorkingImage, np.ndarray]


class _Painted(NamedTuple):
    """An image that has strokes."""

    place: int
    key: Hashable
    """Its name in the cache."""
    summary: StrokeSummary
    appearance: Appearance | None


@dataclass(frozen=True)
class _TrainingInputs:
    """Images and strokes, which are read only when the cache does not know them."""

    images: Sequence[np.ndarray]
    strokes: Sequence[np.ndarray]
    cache: StageCache
    keys: Sequence[Hashable] | None
    stains: Sequence[StainStatistics | None] | None
    appearances: Sequence[Appearance | None] | None
    _last: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """Each step reads every image, and a single one need not be read again."""

    def read(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        if index not in self._last:
            self._last.clear()
            image = as_rgb8(self.images[index])
            name = f"image {index + 1}" if len(self.images) > 1 else "the image"
            self._last[index] = image, checked_strokes(self.strokes[index], image, name)
        return self._last[index]

    def _summary(self, index: int) -> tuple[StrokeSummary, Appearance | None] | None:
        image, strokes = self.read(index)
        summary = summarize_strokes(image, strokes, None if self.stains is None else self.stains[index])
        if summary is None:
            return None
        if self.appearances is not None:
            return summary, self.appearances[index]
        return summary, Probe.of(image, summary.stain.backdrop).appearance

    def _key(self, index: int) -> Hashable:
        if self.keys is not None:
            return self.keys[index]
        stain = None if self.stains is None else self.stains[index]
        return *map(fingerprint, self.read(index)), stain and stain.key

    def painted(self) -> list[_Painted]:
        found = []
        for index in range(len(self.images)):
            report("Reading strokes", index / len(self.images))
            key = self._key(index)
            if summary := self.cache.get(
                ("stroke summary", key), partial(self._summary, index), lasting=True
            ):
                found.append(_Painted(index, key, *summary))
        return found


def _yardsticks(summaries: Sequence[StrokeSummary], classes: set[int]) -> list[int]:
    """Which images tell the sizes of nuclei and cells: all, unless many and most of them have full masks.

    A stroke on another image then measures nothing again.
    """
    masks = [nth for nth, summary in enumerate(summaries) if summary.share >= _SHARE_OF_A_MASK]
    suffice = len(masks) > max(_IMAGES_FOR_SHAPES, len(summaries) / 2)
    if suffice and classes == {value for nth in masks for value in summaries[nth].colors}:
        return masks
    return list(range(len(summaries)))


def _enough_of(fields: Iterable[_Field]) -> Iterator[_Field]:
    """A few megapixels of one image have nuclei enough to measure."""
    pixels = 0
    for working, strokes in fields:
        yield working, strokes
        pixels += math.prod(working.shape) * bool((strokes == NUCLEUS).any())
        if pixels > LARGEST_WINDOW:
            return


def _painted_classes(summaries: Sequence[StrokeSummary]) -> set[int]:
    classes = {value for summary in summaries for value in summary.colors}
    if not classes:
        raise CytosegError("There are no strokes to learn from: paint at least two classes.")
    if len(classes) == 1:
        raise CytosegError(f"Only {CLASS_NAMES[min(classes)]} is painted: paint at least two classes.")
    return classes


def _pixel_sizes(given: float | Sequence[float | None] | None, count: int) -> list[float | None]:
    sizes = [given] * count if np.ndim(given) == 0 else list(given)  # type: ignore[arg-type]
    if len(sizes) != count:
        raise CytosegError(f"There are {count} images but {len(sizes)} pixel sizes.")
    return [None if size is None else checked_pixel_size(size) for size in sizes]  # type: ignore[arg-type]


def _zooms(sizes: Sequence[float | None]) -> tuple[float | None, list[float]]:
    """The model's pixel size, and each painted image's magnification against it."""
    known = sorted(filter(None, sizes))
    model_size = known[len(known) // 2] if known else None
    return model_size, [magnification(model_size, size) for size in sizes]


def painted_kinds(
    images: Sequence[np.ndarray],
    strokes: Sequence[np.ndarray],
    *,
    pixel_size: Sequence[float | None],
    cache: StageCache,
    keys: Sequence[Hashable] | None = None,
    stains: Sequence[StainStatistics | None] | None = None,
    appearances: Sequence[Appearance | None] | None = None,
) -> Kinds:
    """Which of the images that `train` would be given are alike. The two share their work in the `cache`."""
    painted, found = _TrainingInputs(images, strokes, cache, keys, stains, appearances).painted(), []
    model_size, zooms = _zooms([pixel_size[image.place] for image in painted])
    for (index, _, summary, look), zoom in zip(painted, zooms, strict=True):
        size = np.log2(summary.radius / zoom) if NUCLEUS in summary.colors else np.nan
        found.append(PaintedImage(index, look and look.at(zoom), size, frozenset(summary.colors)))
    return Kinds.of(found, model_size)


def train(
    images: Sequence[np.ndarray],
    strokes: Sequence[np.ndarray],
    settings: Settings | None = None,
    *,
    pixel_size: float | Sequence[float | None] | None = None,
    cache: StageCache = NO_CACHE,
    keys: Sequence[Hashable] | None = None,
    stains: Sequence[StainStatistics | None] | None = None,
    appearances: Sequence[Appearance | None] | None = None,
) -> Model:
    """Learn a model from images and their strokes or full masks.

    Parameters
    ----------
    images : sequence of (H, W, 3) ndarray
    strokes : sequence of (H, W) ndarray
        Class values for each image: 0 unpainted, 1 background, 2 cytoplasm, 3 nucleus.
    settings : Settings, optional
    pixel_size : float or sequence of float, optional
        In µm: one for all images, or one each.
    cache, keys : optional
        `keys` name each image, its strokes and its stain in the `cache`. Those it knows are not read at all.
    stains, appearances : sequences of StainStatistics and of Appearance, optional
        Those of the whole slides that the images were cut from.

    Returns
    -------
    model : Model

    References
    ----------
    .. [1] C. Meurie, G. Lebrun, O. Lezoray and A. Elmoataz, "A comparison of supervised pixel-based color
           image segmentation methods. Application in cancerology".
    """
    if np.ndim(strokes[0] if len(strokes) else 0) == 1 or (
        isinstance(images, np.ndarray) and len(images) != len(strokes)
    ):
        raise CytosegError("Give lists of images and of strokes, such as train([image], [strokes]).")
    if not isinstance(settings, Settings | None):
        raise CytosegError("Give the settings as Settings(...) or Settings.preset(...).")
    if len(images) != len(strokes):
        raise CytosegError(f"There are {len(images)} images but {len(strokes)} sets of strokes.")
    s, sizes = settings or Settings(), _pixel_sizes(pixel_size, len(images))
    cache = StageCache(_OWN_CACHE_BYTES) if cache is NO_CACHE else cache
    inputs = _TrainingInputs(images, strokes, cache, keys, stains, appearances)
    painted = inputs.painted()
    summaries = [image.summary for image in painted]
    classes = _painted_classes(summaries)
    model_size, zooms = _zooms([sizes[image.place] for image in painted])
    seen = (image.appearance for image in painted)
    looks = PaintedLooks.of([look.at(zoom) for look, zoom in zip(seen, zooms, strict=True) if look])
    yardsticks = _yardsticks(summaries, classes)
    radius = common_radius([summaries[nth] for nth in yardsticks], [zooms[nth] for nth in yardsticks])
    stain = StainStatistics.usual([summary.stain for summary in summaries])
    shared = radius, stain.key, sampling_key(s)

    def fields(nth: int) -> Iterator[_Field]:
        grid, normalization = WorkingGrid.of(radius, zooms[nth], s), summaries[nth].stain.normalization(stain)
        return painted_fields(*inputs.read(painted[nth].place), grid, normalization, s, cache)

    def sample(nth: int) -> tuple[PaintedPixels, StainNormalization]:
        report("Training", nth / len(painted))
        return cache.get(
            ("sample", painted[nth].key, zooms[nth], shared),
            lambda: (sample_of(fields(nth), s), summaries[nth].stain.normalization(stain)),
            lasting=True,
        )

    def fit(some: Iterable[int]) -> PixelClassifier:
        samples, normalizations = zip(*map(sample, some), strict=True)
        return PixelClassifier.fit(examples_of(samples, normalizations, s), s)

    def shapes() -> ShapePrior:
        with_nuclei = [nth for nth in yardsticks if NUCLEUS in summaries[nth].colors]
        some = with_nuclei[:: -(-len(with_nuclei) // _IMAGES_FOR_SHAPES)]
        own = classifier if len(yardsticks) == len(painted) else fit(yardsticks)
        return calibrate(own, (part for nth in some for part in _enough_of(fields(nth))))

    classifier, prior = fit(range(len(painted))), ShapePrior()
    if s.shapes and NUCLEUS in classes:
        names = tuple((painted[nth].key, zooms[nth]) for nth in yardsticks)
        prior = cache.get(("shapes", names, shared, s.key(*Model.TRAINED_STAGES)), shapes, lasting=True)
    digests = frozenset(summary.digest for summary in summaries)
    return Model(
        s, classifier, stain, radius, model_size, digests, prior, looks=looks if len(looks.rows) else None
    )
