"""A project's run on a slide, kept beside its results so that they can follow later corrections.

It has its own copy of the model and the strokes, since the project's change with every stroke.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import shapely

from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.counting import Counting
from napari_cytoseg.batch.lasting_numbers import LastingNumbers
from napari_cytoseg.batch.recipes import key_of
from napari_cytoseg.batch.slides import NUMBERS, WORK, Request, SlideResult, SlideRun
from napari_cytoseg.batch.tile_store import read_arrays, write_arrays
from napari_cytoseg.cell_types.regions import named_regions
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.reading import reading
from napari_cytoseg.project.dependencies import model_key
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.strokes import Strokes, StrokeTile
from napari_cytoseg.project.type_learning import learn_with_types
from napari_cytoseg.project.typed_cells import regions_of
from napari_cytoseg.segmentation.model import Model

_MODEL, _RECIPE = "model.cytoseg", "recipe.npz"


class Recipe(NamedTuple):
    """What a run was started with, besides its model and strokes."""

    entry: str
    """The id of the image whose corrections it follows. Another project's must not replace them."""
    basis: str
    pixel_size: float | None
    drawn: str | None
    """As WKB, the shapes that it was confined to. Without any, it follows the image's regions."""

    @classmethod
    def of(cls, project: Project, entry: Entry, drawn: shapely.Geometry | None) -> Self:
        record = entry.record
        return cls(record.id, basis_of(project, entry), record.pixel_size, drawn and drawn.wkb_hex)


def basis_of(project: Project, entry: Entry) -> str:
    """Equal for as long as the model's own cells on the slide are."""
    return key_of(repr(model_key(project, entry)), entry.record.labels_checksum, entry.record.pixel_size)


@dataclass(frozen=True, eq=False)
class KeptRun:
    run: SlideRun
    recipe: Recipe
    model: Model
    """As it was before it was adapted to the slide."""

    @classmethod
    def of(cls, entry: Entry, model: Model, strokes: Strokes, recipe: Recipe, folder: Path) -> Self:
        model = replace(model, types=None)
        return cls(SlideRun.of(entry.slide(), model, folder, recipe.pixel_size, strokes), recipe, model)

    @classmethod
    def load(cls, entry: Entry, result: SlideResult) -> Self | None:
        """None if the command, another project or another release made the results."""
        for path in (result.folder / WORK).glob(f"*/{_RECIPE}"):
            if LastingNumbers.read(path.with_name(NUMBERS), "").key != result.key:
                continue
            with reading(path, "a slide's run"):
                saved = json.loads(read_arrays(path, "recipe")[0].item())
                recipe = Recipe(**saved["recipe"])
                tiles = {(y, x): StrokeTile(bytes.fromhex(p), tuple(n)) for y, x, p, n in saved["strokes"]}
            if recipe.entry == entry.record.id:
                model = Model.load(path.with_name(_MODEL))
                kept = cls.of(entry, model, Strokes(entry.shape, tiles), recipe, result.folder)
                return kept if kept.run.work.name == path.parent.name else None
        return None

    def save(self) -> None:
        strokes = self.run.segmenter.strokes
        tiles = [
            (*at, own.packed.hex(), own.counts) for at, own in (strokes.tiles if strokes else {}).items()
        ]
        self.model.save(self.run.work / _MODEL)
        text = json.dumps({"recipe": self.recipe._asdict(), "strokes": tiles}).encode()
        write_arrays(self.run.work / _RECIPE, {"recipe": np.array(text)})

    def request(self, project: Project, cache: StageCache, entry: Entry) -> Request:
        """The project's corrections, types, regions and filters as they are now."""
        own, corrections = project.counting, Corrections.of(entry)
        counting = Counting(own.cell_filter, reference_type=own.reference or None, stain=own.stain)
        drawn = self.recipe.drawn
        regions = named_regions([("", shapely.from_wkb(drawn))]) if drawn else regions_of(entry) or None
        model = learn_with_types(project, cache, entry).model
        return Request(model.types if model else None, regions, counting, corrections)


def segment_and_keep(
    project: Project,
    cache: StageCache,
    entry: Entry,
    folder: Path,
    drawn: shapely.Geometry | None,
    painted_at: float | None,
    overwrite: bool,
) -> KeptRun:
    """`painted_at` is the pixel size of a model that does not know its own."""
    recipe, strokes = Recipe.of(project, entry, drawn), entry.work.strokes
    if (model := learn_with_types(project, cache, entry).model) is None:
        raise CytosegError("There is no model: paint at least two classes.")
    kept = KeptRun.of(
        entry, replace(model, pixel_size=model.pixel_size or painted_at), strokes, recipe, folder
    )
    kept.run.update(
        kept.request(project, cache, entry), lambda _: kept.save(), is_first=True, overwrite=overwrite
    )
    return kept
