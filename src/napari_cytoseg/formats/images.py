"""Pictures in and out."""

from pathlib import Path

import numpy as np
from PIL import Image

from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.decoding import count_planes, read_raster
from napari_cytoseg.formats.reading import naming
from napari_cytoseg.imaging.pixels import as_rgb8

__all__ = ["count_planes", "read_image", "write_image"]


def read_image(path: str | Path, plane: int | None = None) -> np.ndarray:
    """Read the upright picture that a file shows. As in napari, colour profiles are never applied.

    Parameters
    ----------
    path : str or Path
    plane : int, optional
        Counted from 0. A stack needs one.

    Returns
    -------
    image : (H, W, 3) ndarray of uint8
    """
    path = Path(path)
    raster = read_raster(path, plane)
    with naming(path):
        return as_rgb8(
            raster.values if raster.palette is None else raster.palette.take(raster.values, axis=0),
            raster.depth,
        )


def write_image(path: str | Path, image: np.ndarray) -> None:
    """Write an (H, W, 3) uint8 picture as a PNG with no metadata."""
    with atomic_write(path) as file:
        Image.fromarray(image).save(file, "PNG", compress_level=1)
