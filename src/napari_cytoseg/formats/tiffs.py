"""One plane of a TIFF file, through tifffile."""

import math
import re
from pathlib import Path

import numpy as np
import tifffile
from PIL import TiffImagePlugin
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.limits import MAX_PIXELS, check_limit
from napari_cytoseg.formats.raster import Raster, choose_plane, known_orientation, not_a_picture, upright

_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in TiffImagePlugin.PREFIXES


def count_tiff_planes(path: Path) -> int:
    with tifffile.TiffFile(path) as tiff:
        return sum(math.prod(_plane_axes(series).values()) for series in _main_series(tiff))


def tiff_arrangement(path: Path) -> tuple[int, str, tuple[int, ...]]:
    with tifffile.TiffFile(path) as tiff:
        stacks = _main_series(tiff)
        named = zip("Q" + series_axes(stacks[0]), (len(stacks), *stacks[0].shape), strict=True)
        axes = [(axis, length) for axis, length in named if axis not in "YXS" and length > 1]
        return _orientation(stacks[0].keyframe), "".join(a for a, _ in axes), tuple(n for _, n in axes)


def _orientation(page: tifffile.TiffPage) -> int:
    return known_orientation(page.tags.valueof("Orientation"))


def is_trestle(page: tifffile.TiffPage) -> bool:
    return page.is_tiled and page.software.startswith("MedScan")


def has_overlapping_tiles(tiff: tifffile.TiffFile) -> bool:
    """Trestle and Ventana store the camera's frames as they were taken, and only OpenSlide joins them."""
    return is_trestle(tiff.pages.first) or tiff.is_bif


def check_decodable(path: Path, page: tifffile.TiffPage) -> None:
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise CytosegError(f"Cannot read {path}: its compression, {name}, is not supported.")


def _main_series(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """The first image and any more of its size. The others are thumbnails and labels."""
    return tiff.series[:1] if tiff.is_svs else [s for s in tiff.series if s.shape == tiff.series[0].shape]


def _plane_axes(series: tifffile.TiffPageSeries) -> dict[int, int]:
    """The position and length of each axis that is neither space nor colour."""
    axes = series_axes(series)
    colors = "S" if "S" in axes else "C"
    return {i: series.shape[i] for i, axis in enumerate(axes) if axis not in "YX" + colors}


def series_axes(series: tifffile.TiffPageSeries) -> str:
    """An array that was saved without naming its axes is RGB if its first or last axis is three long."""
    if series.axes != "QYX" or 3 not in series.shape[::2]:
        return series.axes
    return "SYX" if series.shape[0] == 3 else "YXS"


def check_whole(tiff: tifffile.TiffFile) -> None:
    """tifffile only logs a broken chain of pages, and would pass one channel off as a grey picture."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    goes_on = any(tiff.filehandle.read(tiff.tiff.offsetsize))
    last = tiff.pages[-1]
    if (
        goes_on
        or max(map(sum, zip(last.dataoffsets, last.databytecounts, strict=False))) > tiff.filehandle.size
    ):
        raise EOFError


def read_tiff(path: Path, plane: int | None) -> Raster | None:
    """None for colours that tifffile does not convert, such as CMYK."""
    with tifffile.TiffFile(path) as tiff:
        check_whole(tiff)
        if has_overlapping_tiles(tiff):
            raise CytosegError(f"{path} is a scan whose tiles overlap, and can be opened only as a slide.")
        stacks = _main_series(tiff)
        page, axes = stacks[0].keyframe, _plane_axes(stacks[0])
        check_limit(path, page.imagewidth * page.imagelength, MAX_PIXELS, "pixels")
        is_jpeg = page.compression in _JPEG
        plain = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
        if page.photometric not in plain and not (page.photometric == PHOTOMETRIC.YCBCR and is_jpeg):
            return None
        check_decodable(path, page)

        left = [axis for i, axis in enumerate(series_axes(stacks[0])) if i not in axes]
        sizes = zip(series_axes(stacks[0]), stacks[0].shape, strict=True)
        channels = math.prod(size for axis, size in sizes if axis in left and axis not in "YX")
        if channels > 4 or (channels in (2, 4) and page.samplesperpixel == 1):
            raise not_a_picture(path, channels)
        if page.is_tiled and channels > 1:
            page.nodata = glass_of(page)
        lengths = (len(stacks), *axes.values())
        stack, *position = np.unravel_index(choose_plane(path, plane, math.prod(lengths)), lengths)
        values = _read_plane(path, stacks[stack], dict(zip(axes, map(int, position), strict=True)))
        values = np.moveaxis(values, (left.index("Y"), left.index("X")), (0, 1))
        values = upright(_straight_alpha(values, page), _orientation(page))
        palette = _tiff_palette(page) if values.ndim == 2 and values.dtype.kind in "bu" else None
        if palette is not None and values.dtype == bool:
            values = values.astype(np.uint8)
        return Raster(values, palette, is_jpeg, page.software, stated_depth(page), _orientation(page))


def glass_of(page: tifffile.TiffPage) -> int:
    """What fills the tiles that a scanner skipped."""
    return 255 if page.dtype == "uint8" else 0


def stated_depth(page: tifffile.TiffPage) -> int | None:
    """A stated 16 means nothing, since writers put it there by default."""
    in_ome = re.search(r'SignificantBits="(\d\d)"', page.description)
    highest = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
    # Some writers put the brightest pixel's value there, and not the camera's.
    in_tag = highest.bit_length() if highest & (highest + 1) == 0 else 0
    stated = (page.bitspersample, int(in_ome[1]) if in_ome else 0, in_tag)
    return next((depth for depth in stated if 8 < depth < 16), None)


def _read_plane(path: Path, series: tifffile.TiffPageSeries, position: dict[int, int]) -> np.ndarray:
    """Decode only the pages of one plane."""
    index = tuple(position.get(axis, slice(None)) for axis in range(series.ndim))
    page_shape = series.keyframe.shape
    outer = series.shape[: series.ndim - len(page_shape)]
    if not position or len(series) != math.prod(outer) or max(position) >= len(outer):
        check_limit(path, series.size, 4 * MAX_PIXELS, "values")
        return series.asarray()[index]
    pages = np.arange(len(series)).reshape(outer)[index[: len(outer)]]
    return np.stack([series[int(i)].asarray() for i in pages.flat]).reshape(pages.shape + page_shape)  # type: ignore[union-attr]


def _straight_alpha(values: np.ndarray, page: tifffile.TiffPage) -> np.ndarray:
    """Undo premultiplied alpha, and drop a fourth channel that is not alpha."""
    extra = page.extrasamples[-1] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    if values.ndim == 2 or values.shape[2] == 3 or extra == EXTRASAMPLE.UNASSALPHA:
        return values
    colors, alpha = values[..., :-1], values[..., -1:]
    if extra != EXTRASAMPLE.ASSOCALPHA or alpha.min() == alpha.max():
        return colors
    opaque = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    straight = np.minimum(colors * (np.float32(opaque) / np.where(alpha > 0, alpha, opaque)), opaque)
    return np.dstack([straight.astype(values.dtype), alpha])


def _tiff_palette(page: tifffile.TiffPage) -> np.ndarray | None:
    """The colour table, or one that stands for inverted or sub-byte greys."""
    inverted = page.photometric == PHOTOMETRIC.MINISWHITE
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colors = page.colormap.T >> 8 if page.colormap.max() > 255 else page.colormap.T
    elif page.bitspersample in (2, 4) or (inverted and page.bitspersample <= 16):
        greys = np.linspace(0, 255, 2**page.bitspersample).round().astype(np.uint16)[:: -1 if inverted else 1]
        colors = np.column_stack([greys] * 3)
    else:
        return None
    return np.column_stack([colors, np.full(len(colors), 255)]).astype(np.uint8)
