"""One colour picture out of an array with named axes."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from napari_cytoseg.formats.limits import check_limit
from napari_cytoseg.formats.raster import choose_plane, not_a_picture
from napari_cytoseg.formats.slides.slide import Level

MIDDLE = -1
"""As a plane: the middle one of a focus stack, however many there are."""

MAX_CHUNK_PIXELS = 70_000_000


def plane_levels(path: Path, arrays: list[Any], axes: str, plane: int | None) -> tuple[list[Level], int]:
    """(H, W, channels) views of one plane of each chunked array, and that plane's number.

    `axes` has Y and X, and S or else C for the colours. Planes lie along all the others.
    """
    color = "S" if "S" in axes else "C"
    sizes = dict(zip(axes, arrays[0].shape, strict=True))
    channels = sizes.get(color, 1)
    if channels not in ((1, 2, 3, 4) if color == "S" else (1, 3)):
        raise not_a_picture(path, channels)
    chunk = dict(zip(axes, arrays[0].chunks, strict=True))
    check_limit(path, chunk["Y"] * chunk["X"], MAX_CHUNK_PIXELS, "pixels in each tile")
    stack = {i: length for i, length in enumerate(arrays[0].shape) if axes[i] not in "YX" + color}
    count = math.prod(stack.values())
    plane = choose_plane(path, count // 2 if plane == MIDDLE else plane, count)
    position = dict(zip(stack, map(int, np.unravel_index(plane, (*stack.values(), 1))), strict=False))
    kept = [axis for i, axis in enumerate(axes) if i not in stack]

    def view(array: Any) -> Level:
        def read(rows: slice, columns: slice) -> np.ndarray:
            parts = {"Y": rows, "X": columns, color: slice(None)}
            values = array[tuple(position[i] if i in stack else parts[a] for i, a in enumerate(axes))]
            return np.atleast_3d(np.moveaxis(values, (kept.index("Y"), kept.index("X")), (0, 1)))

        return Level(
            (array.shape[axes.index("Y")], array.shape[axes.index("X")], channels), read, array.dtype
        )

    # A level that has fewer planes than the first would show another one.
    whole = [array for array in arrays if all(array.shape[i] == length for i, length in stack.items())]
    return list(map(view, whole)), plane
