"""Which library decodes which picture file, and Pillow's part in that."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.limits import MAX_PIXELS, check_limit
from napari_cytoseg.formats.raster import Raster, choose_plane, known_orientation, upright
from napari_cytoseg.formats.reading import reading
from napari_cytoseg.formats.tiffs import count_tiff_planes, is_tiff, read_tiff, tiff_arrangement

# Named formats only: Pillow would hand others, such as EPS, to an outside program.
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "JPEG2000", "PPM")
_PLAIN_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L")
_PNG_TAGS = (b"eXIf", b"Raw profile type exif", b"XML:com.adobe.xmp")


def read_raster(path: Path, plane: int | None = None) -> Raster:
    with reading(path, "an image"):
        return (read_tiff(path, plane) if is_tiff(path) else None) or _read_with_pillow(path, plane)


def count_planes(path: str | Path) -> int:
    """How many pictures the file holds, such as the planes of a focus stack. Reads the header only."""
    path = Path(path)
    with reading(path, "an image"):
        if is_tiff(path):
            return count_tiff_planes(path)
        with open_with_pillow(path) as image:
            return _count_frames(image)


def read_arrangement(path: Path) -> tuple[int, str, tuple[int, ...]]:
    """The orientation tag, and the names and lengths of the axes that planes and channels lie along."""
    with reading(path, "an image"):
        if is_tiff(path):
            return tiff_arrangement(path)
        with open_with_pillow(path) as image:
            frames = _count_frames(image)
            # Pillow decodes a whole PNG to look for a tag behind its pixels.
            png = path.read_bytes() if image.format == "PNG" else None
            is_untagged = png is not None and not any(tag in png for tag in _PNG_TAGS)
            orientation = 1 if is_untagged else _orientation(image)
        return (orientation, "Z", (frames,)) if frames > 1 else (orientation, "", ())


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


def _orientation(image: Image.Image) -> int:
    return known_orientation(image.getexif().get(ExifTags.Base.Orientation))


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
        orientation, lossy = _orientation(opened), opened.format in ("JPEG", "MPO")
        return Raster(upright(values, orientation), palette, lossy, orientation=orientation)
