"""Learning a model from painted images."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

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
from napari_cytoseg.segmentation.pixel_classifier import PixelClassifier
from napari_cytoseg.segmentation.shapes.calibration import calibrate
from napari_cytoseg.segmentation.shapes.prior import ShapePrior
from napari_cytoseg.segmentation.stain import StainStatistics
from napari_cytoseg.segmentation.stroke_summary import (
    StrokeSummary,
    common_radius,
    own_radius,
    summarize_strokes,
)
from napari_cytoseg.segmentation.working_image import WorkingGrid, WorkingImage

_IMAGES_FOR_SHAPES = 8
# Lets one call share its work between steps when the caller brings no cache.
_OWN_CACHE_BYTES = 192 << 20


@dataclass(frozen=True)
class _TrainingInputs:
    """Images and strokes, which are read only when the cache does not know them."""

    images: Sequence[np.ndarray]
    strokes: Sequence[np.ndarray]
    cache: StageCache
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

    def summary(self, index: int, key: Hashable, stain: StainStatistics | None) -> StrokeSummary | None:
        return self.cache.get(
            ("stroke summary", key), lambda: summarize_strokes(*self.read(index), stain), lasting=True
        )

    def appearance(self, index: int, key: Hashable, summary: StrokeSummary) -> Appearance | None:
        if self.appearances is not None:
            return self.appearances[index]
        return self.cache.get(
            ("appearance", key),
            lambda: Probe.of(self.read(index)[0], summary.stain.backdrop).appearance,
            lasting=True,
        )

    def summaries(
        self, keys: Sequence[Hashable] | None, stains: Sequence[StainStatistics | None] | None
    ) -> Iterator[tuple[int, Hashable, StrokeSummary]]:
        """For each image that has strokes: its index, its name in the cache, and its summary."""
        for index, stain in enumerate(stains or [None] * len(self.images)):
            report("Reading strokes", index / len(self.images))
            name = keys[index] if keys is not None else tuple(map(fingerprint, self.read(index)))
            key = name, stain and stain.key
            if summary := self.summary(index, key, stain):
                self.appearance(index, key, summary)  # While its pixels are at hand.
                yield index, key, summary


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
    inputs, found = _TrainingInputs(images, strokes, cache, appearances), []
    painted = list(inputs.summaries(keys, stains))
    model_size, zooms = _zooms([pixel_size[index] for index, _, _ in painted])
    for (index, key, summary), zoom in zip(painted, zooms, strict=True):
        radius = cache.get(("own radius", key), partial(own_radius, summary), lasting=True)
        look = inputs.appearance(index, key, summary)
        found.append(
            PaintedImage(index, look and look.at(zoom), np.log2(radius / zoom), frozenset(summary.colors))
        )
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
        `keys` name each image and its strokes in the `cache`, so that those it knows are not read at all.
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
    inputs = _TrainingInputs(images, strokes, cache, appearances)
    painted = list(inputs.summaries(keys, stains))
    summaries = [summary for _, _, summary in painted]
    classes = _painted_classes(summaries)
    model_size, zooms = _zooms([sizes[index] for index, _, _ in painted])
    seen = (inputs.appearance(*image) for image in painted)
    looks = PaintedLooks.of([look.at(zoom) for look, zoom in zip(seen, zooms, strict=True) if look])
    radius = common_radius(summaries, zooms)
    stain = StainStatistics.usual([summary.stain for summary in summaries])
    normalizations = [summary.stain.normalization(stain) for summary in summaries]

    def fields(nth: int) -> Iterator[tuple[WorkingImage, np.ndarray]]:
        grid, normalization = WorkingGrid.of(radius, zooms[nth], s), normalizations[nth]
        return painted_fields(*inputs.read(painted[nth][0]), grid, normalization, s, cache)

    def sample(nth: int) -> PaintedPixels:
        report("Training", nth / len(painted))
        key = painted[nth][1], radius, zooms[nth], normalizations[nth], sampling_key(s)
        return cache.get(("sample", key), lambda: sample_of(fields(nth), s), lasting=True)

    classifier = PixelClassifier.fit(
        examples_of([sample(nth) for nth in range(len(painted))], normalizations, s), s
    )
    prior = ShapePrior()
    if s.shapes and NUCLEUS in classes:
        with_nuclei = [nth for nth, summary in enumerate(summaries) if NUCLEUS in summary.colors]
        some = with_nuclei[:: -(-len(with_nuclei) // _IMAGES_FOR_SHAPES)]
        prior = calibrate(classifier, (part for nth in some for part in fields(nth)))
    digests = frozenset(summary.digest for summary in summaries)
    return Model(
        s, classifier, stain, radius, model_size, digests, prior, looks=looks if len(looks.rows) else None
    )
