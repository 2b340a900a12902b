"""A model for each kind of image in a project, from its strokes and approved truth."""

from collections.abc import Hashable, Iterable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.on_demand import OnDemand
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.threads import once
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.dependencies import training_entries
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.project.work import labels_checksum
from napari_cytoseg.segmentation.appearance import Appearance, Probe
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.segmentation.stain import StainStatistics
from napari_cytoseg.segmentation.training import painted_kinds, train


@dataclass(frozen=True)
class TrainingImage:
    """What one image, or one painted tile of a very large one, teaches."""

    entry: Entry
    window: Window
    strokes: Strokes
    """For a tile, its own alone, so that painting elsewhere leaves its key as it is."""
    truth: Annotation | None

    @once
    def key(self) -> Hashable:
        labels = labels_checksum(self.strokes, self.truth)
        return self.entry.pixels_key, self.entry.record.pixel_size, labels, self.window

    @once
    def classes(self) -> set[int]:
        return {value for value, count in self.strokes.counts.items() if count} | self._outlined()

    def labels(self, taught: Set[int]) -> np.ndarray:
        """Class values. `taught` are the classes of all training images.

        Truth that outlines only nuclei does not say where the cytoplasm is, nor the reverse, so where other
        images have the missing class, the pixels that could be it stay unknown.
        """
        strokes = self.strokes.read(self.window)
        if self.truth is None:
            return strokes
        labels = Cells(self.window, self.truth).classes
        missing = set(taught) - self._outlined() if self.truth.cells else set()
        for absent, doubtful in ((CYTOPLASM, BACKGROUND), (NUCLEUS, CYTOPLASM)):
            if absent in missing:
                unknown = labels == doubtful
                labels[unknown] = np.where(np.isin(strokes, (absent, doubtful)), strokes, UNPAINTED)[unknown]
        return labels

    def _outlined(self) -> set[int]:
        if self.truth is None:
            return set()
        cells = self.truth.cells.values()
        present = {
            BACKGROUND: True,
            CYTOPLASM: any(cell.cell is not None for cell in cells),
            NUCLEUS: any(cell.nucleus is not None for cell in cells),
        }
        return {value for value, is_present in present.items() if is_present}


@dataclass(frozen=True)
class Learned:
    model: Model | None
    """None while fewer than two classes have been painted."""
    entries: tuple[Entry, ...] = ()
    """The images that it learned from. None are known for a loaded model."""
    classes: frozenset[int] = frozenset()
    skipped: tuple[Entry, ...] = ()
    """Images with work that cannot be read."""
    unlike: tuple[Entry, ...] = ()
    """Painted images that were left out, because they are of another kind."""


def training_images_of(project: Project, shown: Entry | None = None) -> list[TrainingImage]:
    images = []
    for entry in training_entries(project, shown):
        report("Reading strokes")
        strokes, truth = entry.work.strokes, entry.work.truth
        if entry.is_windowed:
            for corner, tile in sorted(strokes.tiles.items()):
                own = replace(strokes, tiles={corner: tile})
                images.append(TrainingImage(entry, strokes.tile_window(corner), own, truth))
        elif strokes or truth:
            images.append(TrainingImage(entry, Window.of(entry.shape), strokes, truth))
    return images


def classes_of(images: Iterable[TrainingImage]) -> frozenset[int]:
    return frozenset(value for image in images for value in image.classes)


def _material(images: Sequence[TrainingImage], cache: StageCache) -> dict[str, Any]:
    """The arguments of `train`. Pixels and labels are read only if they are needed."""
    taught = classes_of(images)

    def labels(image: TrainingImage) -> np.ndarray:
        if image.truth is None:  # Strokes alone are quicker to unpack again than to keep.
            return image.labels(taught)
        return cache.get(("labels", image.key, taught), lambda: image.labels(taught))

    def stain(image: TrainingImage) -> StainStatistics:
        whole = stain_of(image.entry, cache)
        return whole.part(image.window) if image.entry.is_windowed else whole

    return {
        "images": OnDemand(images, lambda image: image.entry.pixels(image.window, cache)),
        "strokes": OnDemand(images, labels),
        "pixel_size": [image.entry.record.pixel_size for image in images],
        "cache": cache,
        "keys": [(image.key, taught) for image in images],
        "stains": OnDemand(images, stain),
        "appearances": OnDemand(images, lambda image: _appearance_of(image.entry, cache)),
    }


def _teachers(images: list[TrainingImage], entry: Entry | None, cache: StageCache) -> list[TrainingImage]:
    """Those of the entry's own kind or, without an entry, of the commonest kind."""
    if len({image.entry for image in images}) < 2:
        return images
    key = "kinds", tuple(image.key for image in images)
    kinds = cache.get(key, lambda: painted_kinds(**_material(images, cache)), lasting=True)
    if len(kinds.groups) == 1:
        return images
    kind = kinds.kind_of({index for index, image in enumerate(images) if image.entry is entry})
    if kind is None and entry is not None:
        with suppress(CytosegError):  # Whoever shows the image says why it cannot be read.
            appearance = _appearance_of(entry, cache)
            kind = appearance and kinds.nearest(appearance, entry.record.pixel_size)
    return [images[index] for index in kinds.members(kind or 0)]


def learn(
    project: Project, cache: StageCache, shown: Entry | None = None, entry: Entry | None = None
) -> Learned:
    """The model for an `entry`, which by default is the one `shown`.

    It is the project's loaded model or else one trained on the strokes and truth of the images like it.
    """
    settings = project.settings
    if (loaded := project.model) is not None:
        return Learned(loaded.with_settings(settings), classes=frozenset(loaded.classes))
    every = training_images_of(project, shown)
    readable = [image for image in every if not image.entry.problem]
    try:
        images, model = _teachers(readable, entry or shown, cache), None
        if len(taught := classes_of(images)) > 1:
            key = "project model", tuple(image.key for image in images), settings.key(*Model.TRAINED_STAGES)
            model = cache.get(key, lambda: train(settings=settings, **_material(images, cache)))
    except CytosegError:
        if any(image.entry.problem for image in readable):
            return learn(project, cache, shown, entry)
        raise
    entries = dict.fromkeys(image.entry for image in images)
    others = dict.fromkeys(image.entry for image in every if image.entry not in entries)
    return Learned(
        model and model.with_settings(settings),
        tuple(entries),
        taught,
        tuple(other for other in others if other.problem),
        tuple(other for other in others if not other.problem),
    )


def probe_of(entry: Entry, cache: StageCache, pixels: np.ndarray | None = None) -> Probe:
    """That of the whole image. `pixels` save reading it, unless it is windowed."""

    def probe() -> Probe:
        if entry.is_windowed:
            return Probe.of(entry.slide().levels[0], stain_of(entry, cache).backdrop)
        whole = entry.pixels(cache=cache) if pixels is None else pixels
        return Probe.of(whole, stain_of(entry, cache, whole).backdrop)

    return cache.get(("probe", entry.pixels_key), probe)


def _appearance_of(entry: Entry, cache: StageCache) -> Appearance | None:
    return cache.get(
        ("appearance", entry.pixels_key), lambda: probe_of(entry, cache).appearance, lasting=True
    )


def stain_of(entry: Entry, cache: StageCache, pixels: np.ndarray | None = None) -> StainStatistics:
    """That of the whole image. `pixels` save reading it, unless it is windowed."""

    def survey() -> StainStatistics:
        if entry.is_windowed:
            return StainStatistics.of(entry.slide())
        return StainStatistics.of(entry.pixels(cache=cache) if pixels is None else pixels)

    return cache.get(("stain", entry.pixels_key), survey, lasting=True)
