"""Clustering one image file: read it, find its colour regions and lesion, write them."""

from dataclasses import dataclass

import numpy as np

from napari_cytoseg.batch.folders import Job, Warn
from napari_cytoseg.clustering.pipeline import cluster
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.manifests import Draft
from napari_cytoseg.formats.masks import write_objects
from napari_cytoseg.formats.pairing import NamedFile

REGIONS, LESION = "_regions.tif", "_lesion.png"


@dataclass(frozen=True, kw_only=True)
class ClusterJob(Job):
    ALL_ENDINGS = (REGIONS, LESION)

    settings: Settings

    def recipe(self, file: NamedFile) -> object:
        return self.settings.model_dump(mode="json")

    def __call__(
        self, file: NamedFile, image: np.ndarray, pixel_size: float | None, draft: Draft, warn: Warn
    ) -> "pd.DataFrame":
        found = cluster(image, self.settings, pixel_size=pixel_size)
        write_objects(draft.path(REGIONS), found.regions, pixel_size)
        write_image(draft.path(LESION), found.lesion * np.uint8(255))
        for warning in found.warnings:
            warn(f"{file.relative}: {warning}")
        if found.regions.any() and not found.lesion.any():
            warn(f"{file.relative}: No lesion was found.")
        return found.full_table
