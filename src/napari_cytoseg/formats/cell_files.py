"""The files that one image's cells are exported as, by the commands and by the docks."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.drawing import draw_overlay
from napari_cytoseg.core.threads import once
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.formats.geojson_parts import ZIPPED, zip_if_large
from napari_cytoseg.formats.imagej import write_rois
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.masks import write_classes, write_objects

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ImageCells:
    """An image with its cells, which is all that any export needs."""

    image: np.ndarray
    cells: Cells
    pixel_size: float | None
    layout: Layout
    measured: "pd.DataFrame | None" = None
    """The table, if it is known already."""

    @once
    def table(self) -> "pd.DataFrame":
        return self.cells.measure(self.image, self.pixel_size) if self.measured is None else self.measured


class CellFile(NamedTuple):
    ending: str
    """What follows the image's name."""
    write: Callable[[Path, ImageCells], None]
    beside: tuple[str, ...] = ()
    """What follows the file's own name in any others that `write` may make."""

    @property
    def endings(self) -> list[str]:
        return [self.ending + more for more in ("", *self.beside)]


def _write_geojson(path: Path, item: ImageCells) -> None:
    write_geojson(path, item.cells.outlines, item.table.set_index("cell").to_dict("index"), item.layout)
    zip_if_large(path)


CELL_FILES = {
    "classes": CellFile("_classes.png", lambda path, i: write_classes(path, i.cells.classes, i.layout)),
    "nuclei": CellFile("_nuclei.tif", lambda path, i: write_objects(path, i.cells.nuclei, i.pixel_size)),
    "cells": CellFile("_cells.tif", lambda path, i: write_objects(path, i.cells.cells, i.pixel_size)),
    "overlay": CellFile("_overlay.png", lambda path, i: write_image(path, draw_overlay(i.image, i.cells))),
    "geojson": CellFile("_cells.geojson", _write_geojson, (ZIPPED,)),
    "rois": CellFile("_rois.zip", lambda path, i: write_rois(path, i.cells.outlines, i.layout)),
}
LABEL_IMAGES = ("classes", "nuclei", "cells")
