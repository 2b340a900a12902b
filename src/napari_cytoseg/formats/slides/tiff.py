"""SVS, OME-TIFF and other pyramid or tiled TIFF files, decoded as fields are, by tifffile."""

import weakref
from pathlib import Path

import tifffile
import zarr
from tifffile import PHOTOMETRIC

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.pixel_size import read_pixel_size
from napari_cytoseg.formats.slides.planes import plane_levels
from napari_cytoseg.formats.slides.slide import Slide, in_rgb8
from napari_cytoseg.formats.tiffs import check_decodable, check_whole, glass_of, series_axes, stated_depth


def open_tiff(path: Path, plane: int | None) -> Slide:
    """Only the first series is touched. The label and macro pictures are others."""
    tiff = tifffile.TiffFile(path)
    weakref.finalize(tiff, tiff.filehandle.close)
    check_whole(tiff)
    series = tiff.series[0]
    page = series.keyframe
    check_decodable(path, page)
    is_jpeg = page.photometric == PHOTOMETRIC.YCBCR and page.compression == tifffile.COMPRESSION.JPEG
    if page.photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.MINISBLACK) and not is_jpeg:
        raise CytosegError(f"{path} is not stored as RGB or grey: export it as RGB.")
    # All levels read through one file handle, and so share its lock.
    tiff.filehandle.set_lock(True)
    stores = [
        series.aszarr(level=level, fillvalue=glass_of(page), lock=tiff.filehandle.lock)
        for level in range(len(series.levels))
    ]
    arrays = [zarr.open_array(store, mode="r") for store in stores]
    levels, plane = plane_levels(path, arrays, series_axes(series), plane)
    files = {Path(frame.parent.filehandle.path) for frame in series if frame is not None}
    return Slide(
        in_rgb8(levels, stated_depth(page)), read_pixel_size(path), path, tuple(sorted(files)), plane
    )
