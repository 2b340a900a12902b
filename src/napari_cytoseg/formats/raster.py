"""A picture file's stored values, upright, before anyone decides whether they are colours or labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_cytoseg.core.errors import CytosegError

SWAPPING = (5, 6, 7, 8)
"""The orientations that exchange rows and columns."""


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
    orientation: int = 1
    """The tag that has been applied."""


def choose_plane(path: Path, plane: int | None, count: int) -> int:
    if plane is None and count > 1:
        raise CytosegError(f"{path} is a stack of {count} planes: choose one with --plane, counting from 0.")
    if count > 1 and plane not in range(count):
        raise CytosegError(f"{path} has no plane {plane}: its planes are 0 to {count - 1}.")
    return plane if plane and count > 1 else 0


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation, 1 to 8."""
    if orientation in SWAPPING:
        values = values.swapaxes(0, 1)
    rows, columns = flips_of(orientation)
    return values[:: -1 if rows else 1, :: -1 if columns else 1]


def flips_of(orientation: int) -> tuple[bool, bool]:
    """Whether the upright picture's rows, and its columns, run backwards."""
    return orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)


def known_orientation(tag: object) -> int:
    """Some cameras write 0, which turns nothing."""
    return int(tag) if isinstance(tag, int) and 1 <= tag <= 8 else 1


def not_a_picture(path: Path, channels: int) -> CytosegError:
    return CytosegError(
        f"{path} has {channels} separate channels and is not a colour picture: export it as RGB."
    )
