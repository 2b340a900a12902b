"""From the pixels of a mask file, whatever their type, to the few values that it holds."""

from pathlib import Path

import numpy as np

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.raster import Raster


def whole_numbers(path: Path, raster: Raster) -> tuple[np.ndarray, bool]:
    """One integer a pixel, negative where it is transparent, and whether those are packed colours."""
    values = raster.values
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=-1, posinf=-1, neginf=-1)
        if (values % 1).any():
            raise CytosegError(f"{path} is not a mask: it holds fractions, not whole numbers.")
        values = values.astype(np.int64)
    if values.ndim == 2:
        return values.astype(np.uint8) if values.dtype == bool else values, False
    has_alpha = values.shape[2] in (2, 4)
    colors = values[..., :-1] if has_alpha else values
    is_color = any((colors[..., i] != colors[..., 0]).any() for i in range(1, colors.shape[2]))
    packed = colors[..., 0]
    if is_color:
        red, green, blue = np.moveaxis(colors >> 8 if colors.max() > 255 else colors, 2, 0).astype(np.int32)
        packed = red << 16 | green << 8 | blue
    if has_alpha and values[..., -1].any():
        packed = np.where(values[..., -1] == 0, np.int64(-1), packed)
    return packed, is_color


def distinct(values: np.ndarray) -> tuple[list[int], np.ndarray, list[int]]:
    """The sorted values that are not negative, each pixel's position among them, and their counts."""
    if values.dtype.kind == "u" and values.itemsize <= 2:
        counts = np.bincount(values.ravel())
        found = np.flatnonzero(counts)
        positions = (np.cumsum(counts > 0) - 1).astype(values.dtype)
        return found.tolist(), positions[values], counts[found].tolist()
    found, counts = np.unique_counts(values[values >= 0])
    order = np.argsort(found)
    indices = np.where(values < 0, len(found), np.searchsorted(found[order], values)).astype(np.int32)
    return found[order].tolist(), indices, counts[order].tolist()
