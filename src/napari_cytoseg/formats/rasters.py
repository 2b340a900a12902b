"""A picture file's stored values, upright, before anyone decides whether they are colours or labels."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.limits import MAX_PIXELS, check_limit
from napari_cytoseg.formats.reading import reading

# Named formats only: Pillow would hand others, such as EPS, to an outside program.
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "JPEG2000", "PPM")
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_PLAIN_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")


@dataclass(frozen=True)
class Raster:
    values: np.ndarray
    """(H, W), or (H, W, C) for grey and alpha, RGB or RGBA."""
    palette: np.ndarray | None = None
    """The (N, 4) RGBA colours that the values stand for."""
    lossy: bool = False
    software: str = ""
    depth: int | None = None
    """How many of 16 bits are used, where the file says that it is fewer."""


def read_raster(path: Path, plane: int | None = None) -> Raster:
    with reading(path, "an image"):
        return _read_tiff(path, plane) if is_tiff(path) else _read_with_pillow(path, plane)


def count_planes(path: str | Path) -> int:
    """How many pictures the file holds, such as the planes of a focus stack. Reads the header only."""
    path = Path(path)
    with reading(path, "an image"):
        if is_tiff(path):
            with tifffile.TiffFile(path) as tiff:
                return sum(math.prod(_plane_axes(series).values()) for series in _main_series(tiff))
        with open_with_pillow(path) as image:
            return _count_frames(image)


def is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in TiffImagePlugin.PREFIXES


@contextmanager
def open_with_pillow(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        # Given a name, Pillow maps an uncompressed TIFF into memory and then scrambles it if it is rotated.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            yield image
    except Image.DecompressionBombError:
        raise CytosegError(
            f"Cannot read {path}: it has more than the limit of {MAX_PIXELS:,} pixels."
        ) from None
    except Image.UnidentifiedImageError:
        raise CytosegError(
            f"Cannot read {path}: it is damaged, or not a PNG, JPEG, BMP, WebP, GIF or TIFF image."
        ) from None


def choose_plane(path: Path, plane: int | None, count: int) -> int:
    if plane is None and count > 1:
        raise CytosegError(f"{path} is a stack of {count} planes: choose one with --plane, counting from 0.")
    if count > 1 and plane not in range(count):
        raise CytosegError(f"{path} has no plane {plane}: its planes are 0 to {count - 1}.")
    return plane if plane and count > 1 else 0


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    return values[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _count_frames(image: Image.Image) -> int:
    # A phone's JPEG (MPO) carries previews and depth maps after the photograph.
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def _read_with_pillow(path: Path, plane: int | None) -> Raster:
    with open_with_pillow(path) as opened:
        check_limit(path, opened.width * opened.height, MAX_PIXELS, "pixels")
        opened.seek(choose_plane(path, plane, _count_frames(opened)))
        palette = None
        if opened.format == "PNG" and ";16" in str(opened.tile[0].args):
            # Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data nearly black.
            from imagecodecs import png_decode

            values = png_decode(path.read_bytes())
        elif opened.mode == "P":
            values = np.array(opened)
            indices = opened.crop((0, 0, 256, 1))
            indices.frombytes(bytes(range(256)))
            palette = np.array(indices.convert("RGBA"))[0]
        elif opened.mode in _PLAIN_MODES and "transparency" not in opened.info:
            values = np.array(opened)
        else:
            values = np.array(opened.convert("RGBA" if opened.has_transparency_data else "RGB"))
        orientation = opened.getexif().get(ExifTags.Base.Orientation, 1)
        return Raster(_upright(values, orientation), palette, lossy=opened.format in ("JPEG", "MPO"))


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


def _read_tiff(path: Path, plane: int | None) -> Raster:
    with tifffile.TiffFile(path) as tiff:
        check_whole(tiff)
        stacks = _main_series(tiff)
        page, axes = stacks[0].keyframe, _plane_axes(stacks[0])
        check_limit(path, page.imagewidth * page.imagelength, MAX_PIXELS, "pixels")
        is_jpeg = page.compression in _JPEG
        plain = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
        if page.photometric not in plain and not (page.photometric == PHOTOMETRIC.YCBCR and is_jpeg):
            return _read_with_pillow(path, plane)

        left = [axis for i, axis in enumerate(series_axes(stacks[0])) if i not in axes]
        sizes = zip(series_axes(stacks[0]), stacks[0].shape, strict=True)
        channels = math.prod(size for axis, size in sizes if axis in left and axis not in "YX")
        if channels > 4 or (channels in (2, 4) and page.samplesperpixel == 1):
            raise CytosegError(
                f"{path} has {channels} separate channels and is not a colour picture: export it as RGB."
            )
        lengths = (len(stacks), *axes.values())
        stack, *position = np.unravel_index(choose_plane(path, plane, math.prod(lengths)), lengths)
        values = _read_plane(path, stacks[stack], dict(zip(axes, map(int, position), strict=True)))
        values = np.moveaxis(values, (left.index("Y"), left.index("X")), (0, 1))
        values = _upright(_straight_alpha(values, page), page.tags.valueof("Orientation", 1))
        palette = _tiff_palette(page) if values.ndim == 2 and values.dtype.kind in "bu" else None
        if palette is not None and values.dtype == bool:
            values = values.astype(np.uint8)
        return Raster(values, palette, is_jpeg, page.software, stated_depth(page))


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
