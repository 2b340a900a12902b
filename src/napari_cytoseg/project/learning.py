"""One model from all of a project's strokes and approved truth."""

from collections.abc import Hashable, Iterable, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.cache import StageCache, digest
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.on_demand import OnDemand
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.dependencies import training_entries
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.project.work import labels_checksum
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.segmentation.stain import StainStatistics
from napari_cytoseg.segmentation.training import train


@dataclass(frozen=True)
class TrainingImage:
    """What one image, or one painted tile of a very large one, teaches."""

    entry: Entry
    window: Window
    strokes: Strokes
    """For a tile, its own alone, so that painting elsewhere leaves its key as it is."""
    truth: Annotation | None

    @property
    def key(self) -> Hashable:
        return replace(self.entry.key, labels=labels_checksum(self.strokes, self.truth)), self.window

    @property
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


def learn(project: Project, cache: StageCache, shown: Entry | None = None) -> Learned:
    """The project's loaded model or, without one, a model trained on its strokes and truth."""
    settings = project.settings
    if (loaded := project.model) is not None:
        return Learned(loaded.with_settings(settings), classes=frozenset(loaded.classes))
    every = training_images_of(project, shown)
    images = [image for image in every if not image.entry.problem]
    entries, taught = [image.entry for image in images], classes_of(images)
    keys = tuple((image.key, taught) for image in images)

    def labels(image: TrainingImage) -> np.ndarray:
        if image.truth is None:  # Strokes alone are quicker to unpack again than to keep.
            return image.labels(taught)
        return cache.get(("labels", image.key, taught), lambda: image.labels(taught))

    def fit() -> Model:
        pixels = OnDemand(images, lambda image: image.entry.pixels(image.window, cache))
        strokes, sizes = OnDemand(images, labels), [entry.record.pixel_size for entry in entries]
        stains = [stain_of(i.entry, cache).part(i.window) if i.entry.is_windowed else None for i in images]
        return train(pixels, strokes, settings, pixel_size=sizes, cache=cache, keys=keys, stains=stains)

    key = ("project model", keys, settings.key(*Model.TRAINED_STAGES))
    try:
        model = cache.get(key, fit).with_settings(settings) if len(taught) > 1 else None
    except CytosegError:
        if any(entry.problem for entry in entries):
            return learn(project, cache, shown)
        raise
    skipped = tuple(dict.fromkeys(image.entry for image in every if image.entry.problem))
    return Learned(model, tuple(dict.fromkeys(entries)), taught, skipped)


def save_model(project: Project, cache: StageCache, shown: Entry | None, path: Path) -> None:
    """The file remembers which images the settings were tuned on, so that none passes for held out."""
    if (model := learn(project, cache, shown).model) is None:
        raise CytosegError("There is no model to save: paint at least two classes.")
    tuned_on = set(model.tuned_on)
    for entry in project.entries:
        if entry.record.review.tuned_on and not entry.is_windowed:
            with suppress(CytosegError):  # A lost image must not cost the model.
                tuned_on.add(digest(entry.pixels()))
    replace(model, tuned_on=frozenset(tuned_on)).save(path)


def stain_of(entry: Entry, cache: StageCache, pixels: np.ndarray | None = None) -> StainStatistics:
    """That of the whole image. `pixels` are enough unless it is windowed."""
    return cache.get(
        ("stain", entry.pixels_key),
        lambda: StainStatistics.of(entry.slide() if entry.is_windowed or pixels is None else pixels),
    )
