"""What is done to one image file: read it, find or read its cells, write its outputs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.masks import write_classes, write_objects
from napari_cytoseg.formats.overlay import draw_overlay
from napari_cytoseg.formats.pairing import NamedFile
from napari_cytoseg.formats.slides.opening import is_slide
from napari_cytoseg.pipeline.model import Model
from napari_cytoseg.scale.folders import Job, Warn
from napari_cytoseg.scale.large_fields import segment_field
from napari_cytoseg.scale.recipes import model_checksum

if TYPE_CHECKING:
    import pandas as pd

    from napari_cytoseg.formats.annotations import CellFiles
    from napari_cytoseg.formats.outlines import Outlines

ENDINGS = {
    "classes": "_classes.png",
    "nuclei": "_nuclei.tif",
    "cells": "_cells.tif",
    "overlay": "_overlay.png",
    "geojson": "_cells.geojson",
    "rois": "_rois.zip",
}


@dataclass(frozen=True, kw_only=True)
class _CellJob(Job):
    ALL_ENDINGS = tuple(ENDINGS.values())

    also: Collection[str] = ()
    """Any of "overlay", "geojson" and "rois"."""

    @property
    def endings(self) -> Sequence[str]:
        return [end for kind, end in ENDINGS.items() if kind in ("classes", "nuclei", "cells", *self.also)]

    def _path(self, file: NamedFile, kind: str) -> Path:
        return self.output / (file.name + ENDINGS[kind])

    def _layout(self, file: NamedFile, image: np.ndarray) -> Layout:
        return Layout.of(file.path, image.shape, self.plane)

    def _write_labels(
        self,
        file: NamedFile,
        image: np.ndarray,
        labels: tuple[np.ndarray, np.ndarray, np.ndarray],
        pixel_size: float | None,
    ) -> None:
        classes, cells, nuclei = labels
        write_classes(self._path(file, "classes"), classes, self._layout(file, image))
        write_objects(self._path(file, "nuclei"), nuclei, pixel_size)
        write_objects(self._path(file, "cells"), cells, pixel_size)
        if "overlay" in self.also:
            write_image(self._path(file, "overlay"), draw_overlay(image, cells, nuclei))

    def _write_outlines(
        self, file: NamedFile, image: np.ndarray, outlines: "Outlines", table: "pd.DataFrame"
    ) -> None:
        from napari_cytoseg.formats.geojson import write_geojson
        from napari_cytoseg.formats.imagej import write_rois

        layout = self._layout(file, image)
        if "geojson" in self.also:
            write_geojson(
                self._path(file, "geojson"), outlines, table.set_index("cell").to_dict("index"), layout
            )
        if "rois" in self.also:
            write_rois(self._path(file, "rois"), outlines, layout)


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
        self, file: NamedFile, image: np.ndarray, pixel_size: float | None, warn: Warn
    ) -> "pd.DataFrame":
        if (pixel_size is None) != (self.model.pixel_size is None):
            lacking, option = (
                ("the model", "--model-pixel-size") if pixel_size else ("an image", "--pixel-size")
            )
            warn(f"The pixel size of {lacking} is unknown, so equal sizes are assumed. {option} gives it.")
        result = segment_field(self.model, image, pixel_size)
        self._write_labels(file, image, (result.classes, result.cells, result.nuclei), pixel_size)
        if {"geojson", "rois"} & set(self.also):
            from napari_cytoseg.formats.outlines import Outlines, outlines_of_result

            self._write_outlines(
                file, image, Outlines(tuple(outlines_of_result(result.cells, result.nuclei))), result.table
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
        self, file: NamedFile, image: np.ndarray, pixel_size: float | None, warn: Warn
    ) -> "pd.DataFrame":
        from napari_cytoseg.formats.outlines import classes_from_outlines, labels_from_outlines
        from napari_cytoseg.project.annotation import Annotation
        from napari_cytoseg.project.cell_map import compose
        from napari_cytoseg.project.window import Window

        outlines = replace(self.sources[file], tell=warn).read(self._layout(file, image))
        cells, nuclei = labels_from_outlines(outlines.cells, image.shape)
        shown = compose(Annotation.standalone("", "", outlines), None, Window(0, 0, *image.shape[:2]))
        table = shown.measure(image, pixel_size).drop(columns="verdict")
        if (types := table.pop("type")).ne("").any():
            table.insert(1, "type", types)
        self._write_labels(
            file, image, (classes_from_outlines(outlines, image.shape), cells, nuclei), pixel_size
        )
        self._write_outlines(file, image, outlines, table)
        return table
