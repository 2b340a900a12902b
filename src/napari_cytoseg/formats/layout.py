"""Where a picture lies in its file, which decides where other programs' outlines and masks fall on it.

We work on the upright picture of one plane. ImageJ and QuPath ignore the orientation tag, and number planes.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np

from napari_cytoseg.formats.decoding import read_arrangement
from napari_cytoseg.formats.raster import SWAPPING, flips_of

MaskOrientation = Literal["stored", "upright"]


class Position(NamedTuple):
    """The plane that a shape was drawn on, counted from 0. None stands for any."""

    z: int | None = None
    t: int | None = None
    page: int | None = None
    """ImageJ's count through a plain stack, in which each channel has a page."""


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    """Of the upright picture."""
    orientation: int = 1
    plane: int | None = None
    """None unless the picture is known to be one of a stack."""
    axes: str = ""
    """The file's axes besides rows, columns and RGB samples, the slowest first."""
    lengths: tuple[int, ...] = ()
    masks: MaskOrientation | None = None
    """The user's word on how another program's masks lie, where their size does not tell."""

    @classmethod
    def of(
        cls,
        image: Path,
        shape: tuple[int, ...],
        plane: int | None = None,
        masks: MaskOrientation | None = None,
    ) -> Self:
        """For the picture of this `shape` that `read_image(image, plane)` gave."""
        orientation, axes, lengths = read_arrangement(image)
        is_stack = any(axis != "C" for axis in axes)
        return cls(shape[:2], orientation, (plane or 0) if is_stack else None, axes, lengths, masks)

    @property
    def position(self) -> Position:
        """This plane, as ImageJ and QuPath name it."""
        if self.plane is None:
            return Position()
        stack = [(axis, n) for axis, n in zip(self.axes, self.lengths, strict=True) if axis != "C"]
        if len(stack) < 2:
            z, t = (0, self.plane) if "T" in self.axes else (self.plane, 0)
            return Position(z, t, None if "C" in self.axes else self.plane)
        indices = np.unravel_index(self.plane, [length for _, length in stack])
        at = {axis: int(index) for (axis, _), index in zip(stack, indices, strict=True)}
        return Position(at.get("Z", 0), at.get("T", 0))

    def plane_key(self, at: Position) -> Position:
        """One name for a plane, however a program spells it."""
        if at.page is not None:
            channels = self.lengths[self.axes.index("C")] if "C" in self.axes else 1
            return Position(page=at.page // channels)
        if at == Position() or {"Z", "T"} <= set(self.axes):
            return at
        # Programs disagree on whether the pages of a plain stack are depths or times.
        return Position(page=(at.z or 0) + (at.t or 0))

    def shows(self, at: Position) -> bool:
        own = self.position._replace(page=self.plane)
        return all(index in (None, mine) for index, mine in zip(self.plane_key(at), own, strict=True))

    def to_upright(self, xy: np.ndarray) -> np.ndarray:
        """From (x, y) on the stored pixels."""
        return self._flipped(self._swapped(xy))

    def to_stored(self, xy: np.ndarray) -> np.ndarray:
        return self._swapped(self._flipped(xy))

    def _swapped(self, xy: np.ndarray) -> np.ndarray:
        return xy[:, ::-1] if self.orientation in SWAPPING else xy

    def _flipped(self, xy: np.ndarray) -> np.ndarray:
        return np.where(flips_of(self.orientation)[::-1], self.shape[1::-1] - xy, xy)
