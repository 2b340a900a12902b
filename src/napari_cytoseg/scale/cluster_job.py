"""Clustering one image file: read it, find its colour regions and lesion, write them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_cytoseg.formats.images import read_image, write_image
from napari_cytoseg.formats.masks import write_objects
from napari_cytoseg.formats.pairing import NamedFile
from napari_cytoseg.formats.pixel_size import read_pixel_size
from napari_cytoseg.pipeline.clustering import cluster
from napari_cytoseg.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

REGIONS, LESION = "_regions.tif", "_lesion.png"


@dataclass(frozen=True, kw_only=True)
class ClusterJob:
    settings: Settings
    output: Path
    warn: Callable[[str], None]
    pixel_size: float | None = None
    """Overrides the file's own."""
    plane: int | None = None

    def __call__(self, file: NamedFile) -> "pd.DataFrame":
        pixel_size = self.pixel_size or read_pixel_size(file.path)
        found = cluster(read_image(file.path, self.plane), self.settings, pixel_size=pixel_size)
        write_objects(self.output / (file.name + REGIONS), found.regions, pixel_size)
        write_image(self.output / (file.name + LESION), found.lesion * np.uint8(255))
        for warning in found.warnings:
            self.warn(f"{file.path}: {warning}")
        if found.regions.any() and not found.lesion.any():
            self.warn(f"{file.path}: No lesion was found.")
        return found.full_table
