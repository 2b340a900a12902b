"""One model from all of a project's strokes and approved truth."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.on_demand import OnDemand
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.segmentation.stain import StainStatistics
from napari_cytoseg.segmentation.training import train


@dataclass(frozen=True)
class TrainingImage:
    """What one image, or one painted tile of a very large one, teaches."""

    entry: Entry
    window: Window
    strokes: Strokes
    truth: Annotation | None

    @property
    def key(self) -> Hashable:
        approved_on = self.truth and self.truth.approved_on
        strokes = self.strokes.tiles[self.window[:2]] if self.entry.is_windowed else self.strokes
        return self.entry.pixels_key, self.entry.record.pixel_size, self.window, strokes, approved_on

    @property
    def classes(self) -> set[int]:
        return {value for value, count in self.strokes.counts.items() if count} | self._outlined()

    def labels(self, taught: set[int]) -> np.ndarray:
        """Class values. `taught` are the classes of all training images.

        Truth that outlines only nuclei does not say where the cytoplasm is, nor the reverse, so where other
        images have the missing class, the pixels that could be it stay unknown.
        """
        strokes = self.strokes.read(self.window)
        if self.truth is None:
            return strokes
        labels = Cells(self.window, self.truth).classes
        missing = taught - self._outlined() if self.truth.cells else set()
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


def training_images_of(project: Project, shown: Entry | None = None) -> list[TrainingImage]:
    """Everything outside the test set. A sample teaches only while it is the image `shown`."""
    held_out = set(project.held_out())
    training_images = []
    for entry in project.entries:
        if not entry.may_teach or entry in held_out or (entry.record.sample and entry is not shown):
            continue
        report("Reading strokes")
        work = entry.work
        if entry.is_windowed:
            windows = list(map(work.strokes.tile_window, sorted(work.strokes.tiles)))
        else:
            windows = [Window(0, 0, *entry.shape)] if work.strokes or work.truth else []
        training_images += [TrainingImage(entry, window, work.strokes, work.truth) for window in windows]
    return training_images


def learn(project: Project, cache: StageCache, shown: Entry | None = None) -> Learned:
    """The project's loaded model or, without one, a model trained on its strokes and truth."""
    settings = project.settings
    if (loaded := project.model) is not None:
        return Learned(loaded.with_settings(settings), classes=frozenset(loaded.classes))
    every = training_images_of(project, shown)
    training_images = [training_image for training_image in every if not training_image.entry.problem]
    taught = set().union(*(training_image.classes for training_image in training_images))

    keys = tuple((training_image.key, frozenset(taught)) for training_image in training_images)

    def labels(training_image: TrainingImage) -> np.ndarray:
        if training_image.truth is None:  # Strokes alone are quicker to unpack again than to keep.
            return training_image.labels(taught)
        return cache.get(
            ("labels", training_image.key, frozenset(taught)), lambda: training_image.labels(taught)
        )

    def fit() -> Model:
        images = OnDemand(
            training_images, lambda training_image: training_image.entry.pixels(training_image.window, cache)
        )
        sizes = [training_image.entry.record.pixel_size for training_image in training_images]
        stains = [
            stain_of(training_image.entry, cache) if training_image.entry.is_windowed else None
            for training_image in training_images
        ]
        strokes = OnDemand(training_images, labels)
        return train(images, strokes, settings, pixel_size=sizes, cache=cache, keys=keys, stains=stains)

    key = ("project model", keys, settings.key(*Model.TRAINED_STAGES))
    try:
        model = cache.get(key, fit).with_settings(settings) if len(taught) > 1 else None
    except CytosegError:
        if any(training_image.entry.problem for training_image in training_images):
            return learn(project, cache, shown)
        raise
    entries = tuple(dict.fromkeys(training_image.entry for training_image in training_images))
    skipped = tuple(
        dict.fromkeys(training_image.entry for training_image in every if training_image.entry.problem)
    )
    return Learned(model, entries, frozenset(taught), skipped)


def stain_of(entry: Entry, cache: StageCache, pixels: np.ndarray | None = None) -> StainStatistics:
    """That of the whole image. `pixels` are enough unless it is windowed."""
    return cache.get(
        ("stain", entry.pixels_key),
        lambda: StainStatistics.of(entry.slide().sample if entry.is_windowed or pixels is None else pixels),
    )
