"""What is done to one image file: read it, find or read its cells, write its outputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from napari_cytoseg.batch.counting import NUCLEUS_TABLE, Counting, case_of, of_kept_cells, typed_by
from napari_cytoseg.batch.folders import FileOutcome, Job, Warn, join_tables
from napari_cytoseg.batch.large_fields import segment_field
from napari_cytoseg.cell_types.counts import ExaminedImage
from napari_cytoseg.cell_types.filters import only_cells
from napari_cytoseg.cell_types.regions import (
    Regions,
    check_regions,
    examined_areas,
    in_regions,
    named_regions,
)
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.nucleus_table import measure_nuclei
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.annotations import CellFiles
from napari_cytoseg.formats.cell_files import CELL_FILES, LABEL_IMAGES, CellFile, ImageCells
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.images import read_image
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.manifests import Draft
from napari_cytoseg.formats.pairing import NamedFile
from napari_cytoseg.formats.regions import read_regions
from napari_cytoseg.formats.slides.opening import is_slide
from napari_cytoseg.formats.tables import write_table
from napari_cytoseg.segmentation.model import Model

# The first ending names an image's manifest, so it must stay the same as kinds are added.
_FILES = {"classes": CELL_FILES["classes"]} | CELL_FILES


@dataclass(frozen=True, kw_only=True)
class CellJob(Job):
    ALL_ENDINGS = tuple(ending for file in _FILES.values() for ending in file.endings)

    also: Collection[str] = ()
    """Keys of `CELL_FILES`, besides the label images."""
    model: Model | None = None
    counting: Counting = field(default_factory=Counting)
    regions: Path | Mapping[Path, Path] | None = None
    """One file of regions for all images, or one for each image's absolute path."""

    @property
    def _files(self) -> list[CellFile]:
        return [file for kind, file in _FILES.items() if kind in self.also or file.title == LABEL_IMAGES]

    @property
    def endings(self) -> Sequence[str]:
        return [ending for file in self._files for ending in file.endings]

    def recipe(self, file: NamedFile) -> object:
        regions = self._regions_file(file)
        return self.model and self.model.checksum, self.counting.recipe, regions and checksum([regions])

    def write_counts(
        self, draft: Draft, table: "pd.DataFrame", outcomes: Sequence[FileOutcome], *, planes: bool = False
    ) -> tuple["pd.DataFrame", "pd.DataFrame"]:
        """Writes the files of `counting`. Returns the joined `table`, completed, and the summary."""
        done = [outcome for outcome in outcomes if not outcome.error]
        images, columns = self.counting.compared([_examined(outcome, planes) for outcome in done])
        files = {id(image): outcome.file for image, outcome in zip(images, done, strict=True)}
        read = lru_cache(1)(lambda file: read_image(file.path, file.plane))
        summary = self.counting.write(
            draft,
            images,
            self.model,
            lambda image, window: read(files[id(image)])[window.slices],
            [f"{outcome.file.relative} failed, and is not counted." for outcome in outcomes if outcome.error],
            outlined=isinstance(self, SegmentJob),
        )
        if self.counting.each_nucleus:
            nuclei = (replace(outcome, columns=outcome.details["nuclei"]) for outcome in done)
            write_table(draft.path(NUCLEUS_TABLE), join_tables(nuclei, planes=planes))
        return table.assign(**columns), summary

    def _compare_sizes(self, pixel_size: float | None, warn: Warn, outcome: str) -> None:
        if self.model is not None and (pixel_size is None) != (self.model.pixel_size is None):
            lacking, option = (
                ("the model", "--model-pixel-size") if pixel_size else ("an image", "--pixel-size")
            )
            warn(f"The pixel size of {lacking} is unknown, so {outcome}. {option} gives it.")

    def _regions_file(self, file: NamedFile) -> Path | None:
        return self.regions[file.path.absolute()] if isinstance(self.regions, Mapping) else self.regions

    def _regions(self, file: NamedFile, layout: Layout) -> Regions | None:
        if (path := self._regions_file(file)) is None:
            return None
        regions = named_regions(read_regions(path, layout))
        check_regions(regions, layout.shape)
        return regions

    def _finish(self, draft: Draft, item: ImageCells, regions: Regions | None) -> "pd.DataFrame":
        """Types and measures all cells, and then writes those that count. Returns their rows."""
        cells, probabilities = typed_by(self.model, item.cells, item.image, item.pixel_size)
        table = cells.measure(item.image, item.pixel_size).assign(**probabilities)
        kept, counted = self.counting.divide(in_regions(table, cells, regions))
        item = replace(item, cells=self._exported(only_cells(cells, kept["cell"].tolist())), measured=kept)
        for file in self._files:
            file.write(draft.path(file.ending), item)
        draft.contents = {
            "table": counted.to_dict("list"),
            "areas": examined_areas(cells.window, regions, cells.excluded, cells.annotation.ignored),
            "pixel_size": item.pixel_size,
            "shape": cells.window.shape,
            "flags": list(cells.flags),
        }
        if self.counting.each_nucleus:
            nuclei = measure_nuclei(cells, item.image, item.pixel_size)
            draft.contents["nuclei"] = of_kept_cells(nuclei, kept).to_dict("list")
        return kept

    def _exported(self, cells: Cells) -> Cells:
        return cells


def _examined(outcome: FileOutcome, planes: bool) -> ExaminedImage:
    name, own = outcome.file.relative, outcome.details
    return ExaminedImage(
        name,
        pd.DataFrame(own["table"]),
        own["areas"],
        own["pixel_size"],
        case_of(name),
        tuple(own["shape"]),
        (outcome.file.plane or 0) if planes else None,
        own["flags"],
    )


@dataclass(frozen=True, kw_only=True)
class SegmentJob(CellJob):
    model: Model

    def read(self, file: NamedFile) -> tuple[np.ndarray, float | None]:
        try:
            return super().read(file)
        except CytosegError as error:
            if is_slide(file.path):
                raise CytosegError(f"{error} A whole slide needs `cytoseg slide`.") from error
            raise

    def __call__(
        self, file: NamedFile, image: np.ndarray, pixel_size: float | None, draft: Draft, warn: Warn
    ) -> "pd.DataFrame":
        self._compare_sizes(pixel_size, warn, "the scale is estimated")
        layout = Layout.of(file.path, image.shape, file.plane)
        regions = self._regions(file, layout)
        normalization = self.model.normalization(image)
        model = self.model.adapted_to(image, pixel_size, normalization=normalization)
        if model.likeness and model.flags:
            warn(model.likeness.told(file.relative))
        cells = segment_field(replace(model, types=None), image, pixel_size, normalization)
        return replace(self, model=model)._finish(
            draft, ImageCells(image, cells, pixel_size, layout), regions
        )


@dataclass(frozen=True, kw_only=True)
class MeasureJob(CellJob):
    """Measures and converts cells that another program, or a person, outlined."""

    sources: Mapping[NamedFile, CellFiles]

    def recipe(self, file: NamedFile) -> object:
        source = self.sources[file]
        return (
            super().recipe(file),
            [path and checksum([path]) for path in (source.outlines, source.cells, source.nuclei)],
            source.outlines_are,
            source.orientation,
        )

    def __call__(
        self, file: NamedFile, image: np.ndarray, pixel_size: float | None, draft: Draft, warn: Warn
    ) -> "pd.DataFrame":
        def tell(text: str) -> None:
            for path in self.sources[file].paths:
                text = text.replace(str(path), path.name)
            warn(f"{file.relative}: {text}")

        self._compare_sizes(pixel_size, warn, "equal sizes are assumed")
        layout = Layout.of(file.path, image.shape, file.plane)
        outlines = replace(self.sources[file], tell=tell).read(layout)
        cells = Cells.from_outlines(outlines, image.shape)
        table = self._finish(draft, ImageCells(image, cells, pixel_size, layout), self._regions(file, layout))
        if (types := table.pop("type")).ne("").any():
            table.insert(1, "type", types)
        return table

    def _exported(self, cells: Cells) -> Cells:
        return cells.with_lobes_joined()
