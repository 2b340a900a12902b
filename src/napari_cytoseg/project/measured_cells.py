"""All that typing and counting need of an image's cells. It is small, so that of every image is kept."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from napari_cytoseg.cell_types.features import CellFeatures, cell_features
from napari_cytoseg.cell_types.regions import cell_boxes
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.drawing import cell_borders
from napari_cytoseg.cells.polygons import Area, trace_mask
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.segmentation.result import Result

_OF_OUTLINES = {field.name for field in fields(Annotation)} - {"types", "verdicts", "author", "date"}


def counted_annotation(entry: Entry) -> Annotation:
    """An image's truth if it has any, or else its active annotation."""
    return entry.work.truth or entry.work.annotation


def outlines_key(annotation: Annotation) -> Hashable:
    """Equal for as long as only types change. It holds only while the annotation is kept alive."""
    return tuple(id(value) for name, value in vars(annotation).items() if name in _OF_OUTLINES)


@dataclass(frozen=True, eq=False)
class FoundCells:
    """The cells in a window of an image, with what they were found from."""

    pixels: np.ndarray
    cells: Cells
    model: Model | None
    result: Result | None

    def features(self, pixel_size: float | None) -> CellFeatures:
        if self.model is None:
            return cell_features(self.cells, self.pixels)
        return self.model.cell_features(self.cells, self.pixels, pixel_size)


@dataclass(frozen=True, eq=False)
class MeasuredCells:
    """Of a whole image, or of a window of a slide. Giving a type changes none of it."""

    entry: Entry
    window: Window
    basis: Hashable
    """Names all that it was made from."""
    annotation: Annotation
    table: "pd.DataFrame"
    """The measurements, with each cell's box."""
    features: CellFeatures
    borders: list[list[np.ndarray]]
    """For each row, its closed lines as (x, y) points of the whole image."""
    unexamined: tuple[Area, ...]
    """What is ignored, or is not specimen."""
    flags: Sequence[str]

    @classmethod
    def of(cls, entry: Entry, found: FoundCells, basis: Hashable) -> Self:
        cells, size = found.cells, entry.record.pixel_size
        report("Measuring cells")
        table = cells.measure(found.pixels, size).drop(columns=["type", "verdict"])
        ids = table["cell"].tolist()
        top, left, bottom, right = np.rint(cell_boxes(cells, ids)).astype(int).T
        table = table.assign(top=top, bottom=bottom, left=left, right=right)
        report("Measuring cells", 0.5)
        features = found.features(size)
        unexamined = cells.annotation.ignored
        if found.result is not None and cells.annotation.follows_model and found.result.excluded.any():
            unexamined += tuple(filter(None, [trace_mask(found.result.excluded, cells.window[:2])]))
        borders = cell_borders(cells, ids, cells.window[:2])
        return cls(
            entry, cells.window, basis, cells.annotation, table, features, borders, unexamined, cells.flags
        )
