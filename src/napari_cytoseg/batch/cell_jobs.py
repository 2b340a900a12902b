"""What is done to one image file: read it, find or read its cells, write its outputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_cytoseg.batch.folders import Job, Warn
from napari_cytoseg.batch.large_fields import segment_field
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.annotations import CellFiles
from napari_cytoseg.formats.cell_files import CELL_FILES, LABEL_IMAGES, CellFile, ImageCells
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.manifests import Draft
from napari_cytoseg.formats.pairing import NamedFile
from napari_cytoseg.formats.slides.opening import is_slide
from napari_cytoseg.segmentation.model import Model

# The first ending names an image's manifest, so it must stay the same as kinds are added.
_FILES = {"classes": CELL_FILES["classes"]} | CELL_FILES


@dataclass(frozen=True, kw_only=True)
class _CellJob(Job):
    ALL_ENDINGS = tuple(ending for file in _FILES.values() for ending in file.endings)

    also: Collection[str] = ()
    """Keys of `CELL_FILES`, besides the label images."""

    @property
    def _files(self) -> list[CellFile]:
        return [file for kind, file in _FILES.items() if kind in self.also or file.title == LABEL_IMAGES]

    @property
    def endings(self) -> Sequence[str]:
        return [ending for file in self._files for ending in file.endings]

    def _write(self, draft: Draft, item: ImageCells) -> None:
        for file in self._files:
            file.write(draft.path(file.ending), item)


@dataclass(frozen=True, kw_only=True)
class SegmentJob(_CellJob):
    model: Model

    def recipe(self, file: NamedFile) -> object:
        return self.model.checksum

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
        if (pixel_size is None) != (self.model.pixel_size is None):
            lacking, option = (
                ("the model", "--model-pixel-size") if pixel_size else ("an image", "--pixel-size")
            )
            warn(f"The pixel size of {lacking} is unknown, so equal sizes are assumed. {option} gives it.")
        cells = segment_field(self.model, image, pixel_size)
        item = ImageCells(image, cells, pixel_size, Layout.of(file.path, image.shape, file.plane))
        self._write(draft, item)
        return item.table


@dataclass(frozen=True, kw_only=True)
class MeasureJob(_CellJob):
    """Measures and converts cells that another program, or a person, outlined."""

    sources: Mapping[NamedFile, CellFiles]

    def recipe(self, file: NamedFile) -> object:
        source = self.sources[file]
        return (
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

        layout = Layout.of(file.path, image.shape, file.plane)
        outlines = replace(self.sources[file], tell=tell).read(layout)
        cells = Cells.from_outlines(outlines, image.shape)
        table = cells.measure(image, pixel_size)
        self._write(draft, ImageCells(image, cells.with_lobes_joined(), pixel_size, layout, table))
        if (types := table.pop("type")).ne("").any():
            table.insert(1, "type", types)
        return table
