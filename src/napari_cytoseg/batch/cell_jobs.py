"""What is done to one image file: read it, find or read its cells, write its outputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from napari_cytoseg.batch.folders import Job, Warn
from napari_cytoseg.batch.large_fields import segment_field
from napari_cytoseg.batch.recipes import model_checksum
from napari_cytoseg.cells.drawing import draw_overlay
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.geojson_parts import ZIPPED, zip_if_large
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.manifests import Draft
from napari_cytoseg.formats.masks import write_classes, write_objects
from napari_cytoseg.formats.pairing import NamedFile
from napari_cytoseg.formats.slides.opening import is_slide
from napari_cytoseg.segmentation.model import Model

if TYPE_CHECKING:
    import pandas as pd

    from napari_cytoseg.cells.outlines import Outlines
    from napari_cytoseg.formats.annotations import CellFiles

ENDINGS = {
    "classes": "_classes.png",
    "nuclei": "_nuclei.tif",
    "cells": "_cells.tif",
    "overlay": "_overlay.png",
    "geojson": "_cells.geojson",
    "parts": f"_cells.geojson{ZIPPED}",
    "rois": "_rois.zip",
}


@dataclass(frozen=True, kw_only=True)
class _CellJob(Job):
    ALL_ENDINGS = tuple(ENDINGS.values())

    also: Collection[str] = ()
    """Any of "overlay", "geojson" and "rois"."""

    @property
    def endings(self) -> Sequence[str]:
        kinds = "classes", "nuclei", "cells", *self.also, *(["parts"] if "geojson" in self.also else [])
        return [ending for kind, ending in ENDINGS.items() if kind in kinds]

    def _write_labels(
        self,
        draft: Draft,
        layout: Layout,
        image: np.ndarray,
        labels: tuple[np.ndarray, np.ndarray, np.ndarray],
        pixel_size: float | None,
    ) -> None:
        classes, cells, nuclei = labels
        write_classes(draft.path(ENDINGS["classes"]), classes, layout)
        write_objects(draft.path(ENDINGS["nuclei"]), nuclei, pixel_size)
        write_objects(draft.path(ENDINGS["cells"]), cells, pixel_size)
        if "overlay" in self.also:
            write_image(draft.path(ENDINGS["overlay"]), draw_overlay(image, cells, nuclei))

    def _write_outlines(
        self, draft: Draft, layout: Layout, outlines: "Outlines", table: "pd.DataFrame"
    ) -> None:
        from napari_cytoseg.formats.geojson import write_geojson
        from napari_cytoseg.formats.imagej import write_rois

        if "geojson" in self.also:
            write_geojson(
                draft.path(ENDINGS["geojson"]), outlines, table.set_index("cell").to_dict("index"), layout
            )
            zip_if_large(draft.path(ENDINGS["geojson"]))
        if "rois" in self.also:
            write_rois(draft.path(ENDINGS["rois"]), outlines, layout)


@dataclass(frozen=True, kw_only=True)
class SegmentJob(_CellJob):
    model: Model

    @cached_property
    def _model_checksum(self) -> str:
        return model_checksum(self.model)

    def recipe(self, file: NamedFile) -> object:
        return self._model_checksum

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
        result = segment_field(self.model, image, pixel_size)
        layout = Layout.of(file.path, image.shape, file.plane)
        self._write_labels(draft, layout, image, (result.classes, result.cells, result.nuclei), pixel_size)
        if {"geojson", "rois"} & set(self.also):
            from napari_cytoseg.cells.outlines import Outlines, outlines_of_result

            self._write_outlines(
                draft, layout, Outlines(tuple(outlines_of_result(result.cells, result.nuclei))), result.table
            )
        return result.table


@dataclass(frozen=True, kw_only=True)
class MeasureJob(_CellJob):
    """Measures and converts cells that another program, or a person, outlined."""

    sources: Mapping[NamedFile, "CellFiles"]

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
        from napari_cytoseg.cells.outlines import classes_from_outlines, labels_from_outlines
        from napari_cytoseg.core.window import Window
        from napari_cytoseg.project.annotation import Annotation
        from napari_cytoseg.project.cell_map import compose

        def tell(text: str) -> None:
            for path in self.sources[file].paths:
                text = text.replace(str(path), path.name)
            warn(f"{file.relative}: {text}")

        layout = Layout.of(file.path, image.shape, file.plane)
        outlines = replace(self.sources[file], tell=tell).read(layout)
        cells, nuclei = labels_from_outlines(outlines.cells, image.shape)
        shown = compose(Annotation.standalone("", "", outlines), None, Window(0, 0, *image.shape[:2]))
        table = shown.measure(image, pixel_size).drop(columns="verdict")
        if (types := table.pop("type")).ne("").any():
            table.insert(1, "type", types)
        self._write_labels(
            draft, layout, image, (classes_from_outlines(outlines, image.shape), cells, nuclei), pixel_size
        )
        self._write_outlines(draft, layout, outlines, table)
        return table
