"""Cell types learned from those that people gave in a project's images."""

from collections.abc import Hashable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cell_types.held_out import Confusion, held_out_confusion
from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.core.cache import NO_CACHE, StageCache, digest, fingerprint
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import as_step
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.dependencies import model_key
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.giving import may_have_types
from napari_cytoseg.project.learning import Learned, learn
from napari_cytoseg.project.measured_cells import FoundCells, MeasuredCells, counted_annotation, outlines_key
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposing import normalization_of, propose
from napari_cytoseg.segmentation.model import Model

# Of a slide, only the tiles of this side that hold an example are segmented.
_TILE = 512


class NoCellsError(CytosegError):
    """Nothing is wrong with the image, but nothing outlines its cells yet."""


class Examples(NamedTuple):
    """A row of features for each cell that teaches, with its type and its image."""

    rows: np.ndarray
    types: list[str]
    entries: list[Entry | None]
    """None for those that came with a loaded model."""


def entries_to_count(project: Project, shown: Entry | None) -> list[Entry]:
    """A sample's made-up cells never mix with real ones."""
    if shown is not None and shown.record.sample:
        return [shown]
    return [entry for entry in project.entries if not entry.record.sample]


class TypeLearner:
    """For one piece of work: make a new one after any change. It measures only what is out of date."""

    def __init__(self, project: Project, cache: StageCache, shown: Entry | None = None) -> None:
        self.project, self.cache, self._shown = project, cache, shown
        self.entries = entries_to_count(project, shown)
        self.problems: dict[Entry, str] = {}
        """Why images that should teach, or be counted, cannot."""
        self._model_key = model_key(project, shown)

    def _model_for(self, entry: Entry) -> Model | None:
        return learn(self.project, self.cache, self._shown, entry).model

    def find(self, entry: Entry, window: Window | None = None) -> FoundCells:
        """The cells that count, with only the types that were given."""
        name = entry.record.name
        if window is None and entry.is_windowed:
            raise CytosegError(f"{name} is too large to take whole.")
        pixels = entry.pixels(window)
        window, annotation = window or Window.of(pixels.shape), counted_annotation(entry)
        if entry.record.state == "approved" and not annotation.approved:
            raise CytosegError(f"The approved cells of {name} cannot be read.")
        model = result = None
        # Finished cells must come out even if no model can be trained.
        with nullcontext() if annotation.follows_model else suppress(CytosegError):
            model = self._model_for(entry)
        if model is None:
            if annotation.follows_model and not annotation.cells:
                raise NoCellsError(f"{name} has no cells yet.")
            cells = compose(annotation, None, window)
        elif annotation.follows_model:
            result, proposal = propose(entry, replace(model, types=None), pixels, window, NO_CACHE)
            cells = compose(annotation, proposal, window)
        else:
            light = normalization_of(entry, model, pixels, self.cache).part(window)
            cells = replace(
                compose(annotation, None, window),
                glass=light.glass,
                shading=light.shading,
                taught=model.classes,
            )
        return FoundCells(pixels, cells, model, result)

    def basis(self, key: Hashable, annotation: Annotation) -> Hashable:
        """Names all that the cells of an image with this `key` are made from."""
        return self._model_key, key, outlines_key(annotation)

    def measured(self, entry: Entry, window: Window | None = None) -> MeasuredCells:
        """Of a whole image, or of a `window` of a slide."""
        annotation, kept = counted_annotation(entry), self.project.measured.get((entry, window))
        if kept is None or kept.basis != self.basis(entry.key, annotation):
            key, found = entry.key, self.find(entry, window)
            kept = MeasuredCells.of(entry, found, self.basis(key, found.cells.annotation))
            # After a stroke made meanwhile, these cells would come back with its undoing.
            if (key, self._model_key) == (entry.key, model_key(self.project, self._shown)):
                self.project.measured[entry, window] = kept
        return kept

    @cached_property
    def examples(self) -> Examples:
        """Those of a loaded model, and every given type outside the test set."""
        rows: list[np.ndarray] = []
        types: list[str] = []
        owners: list[Entry | None] = []
        if (loaded := self._loaded) is not None:
            rows, types = list(loaded.examples), [loaded.names[label] for label in loaded.labels]
            owners = [None] * len(types)
        held_out = set(self.project.held_out())
        teaching = [entry for entry in self.entries if may_have_types(entry) and entry not in held_out]
        for index, entry in enumerate(teaching):
            with as_step("Learning the types", index / len(teaching)):
                try:
                    own = list(self._examples_in(entry))
                except NoCellsError:
                    continue
                except CytosegError as error:
                    self.problems[entry] = str(error)
                    continue
            rows += [row for row, _ in own]
            types += [name for _, name in own]
            owners += [entry] * len(own)
        return Examples(np.array(rows, np.float32), types, owners)

    def _examples_in(self, entry: Entry) -> Iterator[tuple[np.ndarray, str]]:
        if not (given := counted_annotation(entry).types):
            return
        for window, ids in (self._windows_of(entry) if entry.is_windowed else {None: set(given)}).items():
            features = self.measured(entry, window).features
            for row in np.flatnonzero(np.isin(features.ids, list(ids))):
                yield features.values[row], given[int(features.ids[row])]

    def _windows_of(self, entry: Entry) -> dict[Window | None, set[int]]:
        """Around the typed cells of a slide, each with the ids of those that lie well inside it."""
        annotation, anchors = counted_annotation(entry), entry.numbering.anchors
        typed = anchors[np.isin(anchors[:, 0], list(annotation.types)) & annotation.follows_model]
        places = {int(cell): (int(row), int(column)) for cell, row, column in typed}
        for cell in annotation.types.keys() & annotation.cells.keys():
            middle = annotation.cells[cell].extent.centroid
            places[cell] = int(middle.y), int(middle.x)
        model = self._model_for(entry)
        alignment, halo = (1, _TILE // 2) if model is None else model.tiling(entry.record.pixel_size)[:2]
        windows: dict[Window | None, set[int]] = {}
        for cell, (row, column) in sorted(places.items()):
            tile = Window(row - row % _TILE, column - column % _TILE, _TILE, _TILE)
            windows.setdefault(tile.grown(halo, alignment).overlap(Window.of(entry.shape)), set()).add(cell)
        return windows

    @property
    def _loaded(self) -> TypeClassifier | None:
        return None if self.project.model is None else self.project.model.types

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The project's list, and then any other type that was loaded or teaches."""
        loaded = () if self._loaded is None else self._loaded.names
        return type_list([*self.project.types, *loaded, *self.examples.types])

    @cached_property
    def classifier(self) -> TypeClassifier | None:
        """None until two types have examples."""
        rows, types, _ = self.examples
        if len(set(types)) < 2:
            return None
        key = "cell types", fingerprint(rows), tuple(types), self.names
        return self.cache.get(key, lambda: TypeClassifier.fit(rows, types, self.names))

    def confusion(self) -> Confusion:
        rows, types, entries = self.examples
        cases = [entry and (entry.record.case or entry) for entry in entries]
        groups: dict[str, list[Hashable]] = {"case": [*cases], "image": [*entries]}
        if not any(isinstance(case, str) for case in cases):
            del groups["case"]
        return held_out_confusion(rows, types, groups, self.names)


def learn_with_types(project: Project, cache: StageCache, shown: Entry | None = None) -> Learned:
    """As `learn`, but the model has the types too. It is refused if some of the examples cannot be read."""
    learner = TypeLearner(project, cache, shown)
    learned = learn(project, cache, shown)
    if (model := learned.model) is None:
        return learned
    typed = replace(model, types=learner.classifier)
    if problem := next(iter(learner.problems.values()), None):
        raise CytosegError(f"The cell types cannot be learned. {problem}")
    return replace(learned, model=typed)


def save_model(project: Project, cache: StageCache, shown: Entry | None, path: Path) -> None:
    """The file remembers which images the settings were tuned on, so that none passes for held out."""
    if (model := learn_with_types(project, cache, shown).model) is None:
        raise CytosegError("There is no model to save: paint at least two classes.")
    tuned_on = set(model.tuned_on)
    for entry in project.entries:
        if entry.record.review.tuned_on and not entry.is_windowed:
            with suppress(CytosegError):  # A lost image must not cost the model.
                tuned_on.add(digest(entry.pixels()))
    replace(model, tuned_on=frozenset(tuned_on)).save(path)
