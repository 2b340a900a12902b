"""Slides to test with, a model simple enough to be exact, and reading back what a run wrote."""

import os
from dataclasses import dataclass, field
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import tifffile
from skimage.measure import label

from napari_cytoseg.batch.folders import Job
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.slides.label_pyramid import read_label_pyramid
from napari_cytoseg.segmentation.model import Tiling
from napari_cytoseg.segmentation.stain import StainNormalization

GLASS, CYTOPLASM, NUCLEUS = (238, 236, 240), (170, 150, 200), (60, 30, 110)


@dataclass(frozen=True)
class Thresholds:
    """Connected dark pixels are a cell, so cells can be of any size and any difference is the tiling's."""

    pixel_size: float | None = None
    darkest_glass: int = 200
    seen: list = field(default_factory=list)
    types: object = None
    classes = 1, 2, 3
    likeness, flags = None, ()

    def adapted_to(self, *_, **__):
        return self

    def normalization(self, image):
        return StainNormalization(tuple(GLASS))

    def tiling(self, pixel_size):
        return Tiling(alignment=4, halo=16, factor=1)

    @property
    def checksum(self):
        return repr((self.pixel_size, self.darkest_glass))

    def segment(self, image, strokes=None, pixel_size=None, normalization=None):
        self.seen.append(image.shape[0] * image.shape[1])
        green = image[..., 1] if strokes is None else np.choose(strokes, [image[..., 1], 236, 150, 30])
        cells, nuclei = (label(green < limit).astype(np.int32) for limit in (self.darkest_glass, 100))
        classes = np.uint8(1) + (cells > 0) + (nuclei > 0)
        return result_of(Cells.from_labels(cells, nuclei, classes=classes), outlined=False)


@dataclass(frozen=True)
class Discs(Thresholds):
    """Each nucleus has a disc for its cell, and discs overlap. Nuclei within `joins` pixels share a cell.

    An unsteady model sees each window a little differently, as the networks do.
    """

    joins: int = 0
    is_unsteady: bool = False
    RADIUS = 40

    def tiling(self, pixel_size):
        return Tiling(alignment=4, halo=self.RADIUS + 8, factor=1)

    def segment(self, image, strokes=None, pixel_size=None, normalization=None):
        mood = np.random.default_rng(int(image.sum())).integers(2, size=3) * self.is_unsteady
        nuclei = label(np.roll(image[..., 1] < 100, mood[:2], (0, 1))).astype(np.int32)
        reach = 1 + self.joins * (1 - mood[2])
        groups = label(cv2.dilate(np.uint8(nuclei > 0), np.ones((reach, reach), np.uint8))) * (nuclei > 0)
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * self.RADIUS - 9,) * 2)
        cells, masks = np.zeros_like(nuclei), {}
        for cell in range(1, groups.max() + 1):
            mask = cv2.dilate(np.uint8(groups == cell), disc) > 0
            cells[mask], masks[cell] = cell, (Window.of(mask.shape), mask)
        cells = np.where(groups > 0, groups, cells).astype(np.int32)
        return result_of(Cells.from_labels(cells, nuclei, lambda: masks, glass=GLASS), outlined=True)


def result_of(found, outlined):
    count = found.cells.max()
    return SimpleNamespace(
        **{name: getattr(found, name) for name in ("classes", "cells", "nuclei")},
        untyped=found,
        outliner=None,
        outlined=np.full(count, outlined),
        confidence=np.full(count, 0.75),
    )


class FatalJob(Job):
    """Ends its process, as the system does when memory runs out."""

    ALL_ENDINGS = (".none",)
    endings = ()

    def recipe(self, file):
        return None

    def read(self, file):
        return glass((1, 1)), None

    def __call__(self, file, image, pixel_size, draft, warn):
        if file.name == "fatal":
            os._exit(1)
        return pd.DataFrame({"row": [1]})


def glass(shape, seed=0):
    noise = np.random.default_rng(seed).integers(-3, 4, (*shape, 3), np.int8)
    return (np.int16(GLASS) + noise).astype(np.uint8)


def smear(shape=(300, 420), count=60, seed=0):
    """Cells at random, which run together into clumps."""
    image, rng = glass(shape, seed), np.random.default_rng(seed)
    centres = rng.integers(0, shape[::-1], (count, 2)).tolist()
    for color, radii in ((CYTOPLASM, (7, 18)), (NUCLEUS, (2, 6))):
        for centre in centres:
            cv2.circle(image, centre, int(rng.integers(*radii)), color, -1)
    return image


def write_pyramid(path, image, pixel_size=None, levels=3, **arguments):
    """A tiled OME-TIFF."""
    sizes = {"PhysicalSizeX": pixel_size, "PhysicalSizeY": pixel_size} if pixel_size else {}
    arguments = {"tile": (128, 128), "photometric": "rgb", **arguments}
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(image, subifds=levels - 1, metadata=sizes, **arguments)
        for level in range(1, levels):
            tiff.write(image[..., :: 2**level, :: 2**level, :], subfiletype=1, **arguments)
    return path


def read_outputs(folder):
    cells, nuclei = (
        read_label_pyramid(folder / "labels.ome.zarr", kind)[0][:] for kind in ("cells", "nuclei")
    )
    return SimpleNamespace(cells=cells, nuclei=nuclei, table=pd.read_csv(folder / "cells.csv"))


def visible_files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".cytoseg" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def agreement(one, other):
    """The share of pixels with the same class, and of cells that match one to one with an IoU over 0.9."""
    pixels = (((one.cells > 0) == (other.cells > 0)) & ((one.nuclei > 0) == (other.nuclei > 0))).mean()
    pairs, shared = np.unique(one.cells.astype(np.int64) << 32 | other.cells, return_counts=True)
    first, second = np.divmod(pairs, 1 << 32)
    areas = [np.bincount(found.cells.ravel()) for found in (one, other)]
    matched = (first > 0) & (second > 0) & (shared > 0.9 * (areas[0][first] + areas[1][second] - shared))
    return pixels, matched.sum() / max(np.count_nonzero(area[1:]) for area in areas)


def same_objects(one, other):
    """Whether two label images differ only in their numbers."""
    pairs = np.unique(one.astype(np.int64) << 32 | other)
    return ((one > 0) == (other > 0)).all() and len(pairs) == len(np.unique(one)) == len(np.unique(other))
