"""The files that one image's cells are exported as, by the commands and by the docks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.drawing import draw_overlay
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.threads import once
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.formats.geojson_parts import ZIPPED, zip_if_large
from napari_cytoseg.formats.imagej import write_rois
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.masks import write_classes, write_objects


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
    title: str
    """In the Export menu. Kinds that share one are written together."""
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


def _write_classes(path: Path, item: ImageCells) -> None:
    write_classes(path, item.cells.classes, item.layout)


def _write_labels(part: str, path: Path, item: ImageCells) -> None:
    write_objects(path, getattr(item.cells, part), item.pixel_size)


def _write_rois(path: Path, item: ImageCells) -> None:
    write_rois(path, item.cells.outlines, item.layout)


def _write_overlay(path: Path, item: ImageCells) -> None:
    write_image(path, draw_overlay(item.image, item.cells))


LABEL_IMAGES = "Label images"
CELL_FILES = {
    "geojson": CellFile("QuPath GeoJSON", "_cells.geojson", _write_geojson, (ZIPPED,)),
    "rois": CellFile("ImageJ ROI sets", "_rois.zip", _write_rois),
    "classes": CellFile(LABEL_IMAGES, "_classes.png", _write_classes),
    "nuclei": CellFile(LABEL_IMAGES, "_nuclei.tif", partial(_write_labels, "nuclei")),
    "cells": CellFile(LABEL_IMAGES, "_cells.tif", partial(_write_labels, "cells")),
    "overlay": CellFile("Overlay pictures", "_overlay.png", _write_overlay),
}
"""By the names that `--also` takes. Commands always write the label images."""
