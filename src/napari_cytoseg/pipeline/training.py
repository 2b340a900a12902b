"""Learning a model from painted images."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_cytoseg.classes import CLASS_NAMES, NUCLEUS
from napari_cytoseg.errors import CytosegError
from napari_cytoseg.imaging.pixels import as_rgb8
from napari_cytoseg.pipeline.cache import NO_CACHE, StageCache, fingerprint
from napari_cytoseg.pipeline.calibration import calibrate
from napari_cytoseg.pipeline.examples import Sample, examples_of, painted_fields, sample_of, sampling_key
from napari_cytoseg.pipeline.field import Field, Grid
from napari_cytoseg.pipeline.glance import Glance, common_radius, glance_at
from napari_cytoseg.pipeline.inputs import checked_pixel_size, checked_strokes, magnification
from napari_cytoseg.pipeline.model import Model
from napari_cytoseg.pipeline.pixel_classifier import PixelClassifier
from napari_cytoseg.pipeline.refinement import Habits
from napari_cytoseg.pipeline.survey import Look
from napari_cytoseg.progress import report
from napari_cytoseg.settings import Settings

_IMAGES_FOR_SHAPES = 8
# Lets one call share its work between steps when the caller brings no cache.
_OWN_CACHE_BYTES = 192 << 20


@dataclass(frozen=True)
class _Lessons:
    """Images and strokes, which are read only when the cache does not know them."""

    images: Sequence[np.ndarray]
    strokes: Sequence[np.ndarray]
    cache: StageCache
    _last: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """Each step reads every image, and a single one need not be read again."""

    def read(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        if index not in self._last:
            self._last.clear()
            image = as_rgb8(self.images[index])
            name = f"image {index + 1}" if len(self.images) > 1 else "the image"
            self._last[index] = image, checked_strokes(self.strokes[index], image, name)
        return self._last[index]

    def glance(self, index: int, key: Hashable, look: Look | None) -> Glance | None:
        return self.cache.get(("glance", key), lambda: glance_at(*self.read(index), look), lasting=True)

    def glances(
        self, keys: Sequence[Hashable] | None, looks: Sequence[Look | None] | None
    ) -> Iterator[tuple[int, Hashable, Glance]]:
        """For each image that has strokes: its index, its name in the cache, and the glance."""
        for index, look in enumerate(looks or [None] * len(self.images)):
            report("Reading strokes", index / len(self.images))
            name = keys[index] if keys is not None else tuple(map(fingerprint, self.read(index)))
            key = name, look and tuple(map(fingerprint, look))
            if glance := self.glance(index, key, look):
                yield index, key, glance


def _painted_classes(glances: Sequence[Glance]) -> set[int]:
    classes = {value for glance in glances for value in glance.colors}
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


def train(
    images: Sequence[np.ndarray],
    strokes: Sequence[np.ndarray],
    settings: Settings | None = None,
    *,
    pixel_size: float | Sequence[float | None] | None = None,
    cache: StageCache = NO_CACHE,
    keys: Sequence[Hashable] | None = None,
    looks: Sequence[Look | None] | None = None,
) -> Model:
    """Learn from images and their strokes or full masks. `pixel_size` is in µm: one for all, or one each.

    `keys` name each image and its strokes in the `cache`, so that those it knows need not be read at all.
    `looks` are those of the whole slides that images were cut from.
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
    lessons = _Lessons(images, strokes, cache)
    painted = list(lessons.glances(keys, looks))
    glances = [glance for _, _, glance in painted]
    classes = _painted_classes(glances)
    known = sorted(size for index, _, _ in painted if (size := sizes[index]))
    model_size = known[len(known) // 2] if known else None
    zooms = [magnification(model_size, sizes[index]) for index, _, _ in painted]
    radius = common_radius(glances, zooms)
    look = Look.usual([glance.look for glance in glances])
    surveys = [glance.look.survey(look) for glance in glances]

    def fields(lesson: int) -> Iterator[tuple[Field, np.ndarray]]:
        grid, survey = Grid.of(radius, zooms[lesson], s), surveys[lesson]
        return painted_fields(*lessons.read(painted[lesson][0]), grid, survey, s, cache)

    def sample(lesson: int) -> Sample:
        report("Training", lesson / len(painted))
        key = painted[lesson][1], radius, zooms[lesson], surveys[lesson], sampling_key(s)
        return cache.get(("sample", key), lambda: sample_of(fields(lesson), s), lasting=True)

    classifier = PixelClassifier.fit(
        examples_of([sample(lesson) for lesson in range(len(painted))], surveys, s), s
    )
    habits = Habits()
    if s.shapes and NUCLEUS in classes:
        with_nuclei = [lesson for lesson, glance in enumerate(glances) if NUCLEUS in glance.colors]
        some = with_nuclei[:: -(-len(with_nuclei) // _IMAGES_FOR_SHAPES)]
        habits = calibrate(classifier, (part for lesson in some for part in fields(lesson)))
    return Model(s, classifier, look, radius, model_size, frozenset(g.digest for g in glances), habits)
