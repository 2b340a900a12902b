"""DICOM slides and the formats of scanners' makers, through OpenSlide."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import openslide
from PIL import Image

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.file_names import without_litter
from napari_cytoseg.formats.pixel_size import side_of_square
from napari_cytoseg.formats.slides.planes import MIDDLE
from napari_cytoseg.formats.slides.slide import Level, Slide


def open_scanned(path: Path, plane: int | None) -> Slide:
    """The label and macro pictures, which OpenSlide calls associated images, are never read.

    The slide is cut to the part that was scanned, as QuPath cuts it, so that their coordinates agree.
    """
    if plane not in (None, MIDDLE, 0):
        raise CytosegError(
            f"Cannot read plane {plane} of {path}: OpenSlide reads only one plane of this format. "
            "Leave out --plane, or convert the slide to OME-TIFF or OME-Zarr."
        )
    with _giving_reason(path):
        slide = openslide.OpenSlide(path)
    glass = f"#{slide.properties.get(openslide.PROPERTY_NAME_BACKGROUND_COLOR, 'ffffff')}"
    whole = zip(("x", "y", "width", "height"), (0, 0, *slide.dimensions), strict=True)
    left, top, *size = (int(slide.properties.get(f"openslide.bounds-{name}", value)) for name, value in whole)

    def level(index: int) -> Level:
        step = slide.level_downsamples[index]
        sides = zip(size, slide.level_dimensions[index], slide.dimensions, strict=True)
        width, height = (max(side * own // largest, 1) for side, own, largest in sides)

        def read(rows: slice, columns: slice) -> np.ndarray:
            corner = left + round(columns.start * step), top + round(rows.start * step)
            extent = columns.stop - columns.start, rows.stop - rows.start
            with _giving_reason(path):
                region = slide.read_region(corner, index, extent)
            picture = Image.new("RGB", region.size, glass)
            picture.paste(region, mask=region)
            return np.array(picture)

        return Level((height, width, 3), read)

    width, height = (float(slide.properties.get(f"openslide.mpp-{axis}", 0)) for axis in "xy")
    levels = tuple(map(level, range(slide.level_count)))
    return Slide(levels, side_of_square((width, height)), path, _files(path))


@contextmanager
def _giving_reason(path: Path) -> Iterator[None]:
    """A sound slide may use a compression or a layout that OpenSlide lacks."""
    try:
        yield
    except openslide.OpenSlideError as error:
        reason = " ".join(str(error).split()).rstrip(".")
        if isinstance(error, openslide.OpenSlideUnsupportedFormatError):
            reason += ", so it is of a kind that OpenSlide does not know, or damaged"
        raise CytosegError(f"Cannot read {path}: OpenSlide says: {reason}.") from error


def _files(path: Path) -> tuple[Path, ...]:
    """Several formats spread one slide over the files, or a folder, beside the one that is opened."""
    kind = path.suffix.lower()
    if kind == ".mrxs":
        return path, path.with_suffix("")
    if kind == ".dcm":
        return tuple(without_litter(other for other in path.parent.iterdir() if other.suffix.lower() == kind))
    if kind in (".vms", ".vmu"):
        return tuple(
            without_litter(other for other in path.parent.iterdir() if other.name.startswith(path.stem))
        )
    return (path,)
