"""Which reader opens which slide."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile

from napari_cytoseg.core.errors import CytosegError, needing_extra
from napari_cytoseg.core.threads import once
from napari_cytoseg.formats.images import count_planes, read_image
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.limits import MAX_PIXELS
from napari_cytoseg.formats.pixel_size import read_pixel_size
from napari_cytoseg.formats.reading import reading
from napari_cytoseg.formats.slides.planes import MIDDLE
from napari_cytoseg.formats.slides.slide import Level, Slide, level_of
from napari_cytoseg.formats.tiffs import has_overlapping_tiles, is_tiff

SCANNER_SUFFIXES = (".dcm", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide", ".czi")

# Cameras' largest fields have fewer pixels, and are simply read whole.
_LEAST_TILED_PIXELS = 50_000_000


class _SlideFile(Slide):
    path: Path

    @once
    def layout(self) -> Layout:
        if self.path.is_dir() or _needs_openslide(self.path):
            return super().layout
        layout = Layout.of(self.path, self.shape, self.plane)
        # Only what is read whole is turned.
        return replace(layout, orientation=1) if is_slide(self.path) else layout

    def __reduce__(self) -> tuple[object, ...]:
        """Another process opens the file for itself."""
        return open_slide, (self.path.absolute(), self.plane)


def is_slide(path: Path, least_pixels: int = 0) -> bool:
    """Whether this is a pyramid or a very large TIFF, rather than a field. Reads a header at most.

    A TIFF pyramid of up to `least_pixels`, which `read_image` reads too, counts as a field.
    """
    if path.is_dir():
        return any((path / name).is_file() for name in (".zattrs", "zarr.json"))
    if _needs_openslide(path):
        return True
    with reading(path, "an image"):
        if not is_tiff(path):
            return False
        with tifffile.TiffFile(path) as tiff:
            series = tiff.series[0]
            pixels = series.keyframe.imagewidth * series.keyframe.imagelength
            if series.keyframe.is_tiled:
                return pixels > (least_pixels if tiff.is_svs or series.is_pyramidal else _LEAST_TILED_PIXELS)
            return pixels > MAX_PIXELS


def open_slide(path: str | Path, plane: int | None = None) -> Slide:
    """A slide, of which nothing is read yet, or else any other image, which is read whole."""
    path = Path(path)
    if not path.exists():
        raise CytosegError(f"There is no file or folder called {path}.")
    if not is_slide(path):
        if path.is_dir():
            raise CytosegError(f"{path} is a folder, and not an OME-Zarr image: name one slide.")
        plane = count_planes(path) // 2 if plane == MIDDLE else plane
        whole = level_of(read_image(path, plane))
        return _SlideFile((whole,), read_pixel_size(path), path, (path,), plane or 0)
    with reading(path, "a slide"), needing_extra("slide", "Opening a slide"):
        if path.is_dir():
            from napari_cytoseg.formats.slides.ome_zarr import open_ome_zarr

            slide = open_ome_zarr(path, plane)
        elif _needs_openslide(path):
            from napari_cytoseg.formats.slides.scanners import open_scanned

            slide = open_scanned(path, plane)
        else:
            from napari_cytoseg.formats.slides.tiff import open_tiff

            slide = open_tiff(path, plane)
    levels = tuple(_naming_damage(level, path) for level in slide.levels)
    return _SlideFile(levels, slide.pixel_size, path, slide.files, slide.plane)


def _needs_openslide(path: Path) -> bool:
    if path.suffix.lower() in SCANNER_SUFFIXES:
        return True
    with reading(path, "an image"):
        if not is_tiff(path):
            return False
        with tifffile.TiffFile(path) as tiff:
            return has_overlapping_tiles(tiff)


def _naming_damage(level: Level, path: Path) -> Level:
    """A damaged tile shows only when it is read."""

    def read(rows: slice, columns: slice) -> np.ndarray:
        with reading(path, "a slide"):
            return np.ascontiguousarray(level.read(rows, columns))

    return replace(level, read=read)
