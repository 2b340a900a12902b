"""One way in for whatever describes an image's cells: a mask, GeoJSON or ImageJ ROIs."""

from pathlib import Path

import numpy as np
import shapely

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.geojson import read_geojson
from napari_cytoseg.formats.imagej import read_rois
from napari_cytoseg.formats.masks import read_objects
from napari_cytoseg.formats.outlines import Outlines, outlines_from_labels
from napari_cytoseg.formats.shapes import PlainRole

_READERS = {".geojson": read_geojson, ".json": read_geojson, ".roi": read_rois, ".zip": read_rois}


def is_outline_file(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def read_outlines(
    path: str | Path, shape: tuple[int, ...], outlines_are: PlainRole | None = None
) -> Outlines:
    """Read GeoJSON or ROIs, by the extension, and make sure that they lie on an image of this shape."""
    path = Path(path)
    outlines = _READERS[path.suffix.lower()](path, outlines_are)
    on_image = shapely.intersects(
        [cell.extent for cell in outlines.cells], shapely.box(0, 0, shape[1], shape[0])
    )
    if not on_image.all():
        raise CytosegError(
            f"{path} belongs to another image: {np.count_nonzero(~on_image)} of its {len(on_image)} outlines "
            f"lie outside this one's {shape[1]}×{shape[0]} pixels."
        )
    return outlines


def read_numbered(shape: tuple[int, ...], cells: Path | None, nuclei: Path | None) -> Outlines:
    """Outlines from label images of numbered cells, numbered nuclei or both."""
    cell_labels, nucleus_labels = (
        path and check_size(path, read_objects(path), shape) for path in (cells, nuclei)
    )
    return Outlines(outlines_from_labels(cell_labels, nucleus_labels))


def check_size(path: Path, mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if mask.shape != shape[:2]:
        raise CytosegError(
            f"{path} is {mask.shape[1]}×{mask.shape[0]} pixels, but its image is {shape[1]}×{shape[0]}."
        )
    return mask
