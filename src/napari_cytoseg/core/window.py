"""A rectangle of an image's pixels."""

from collections.abc import Sequence
from typing import NamedTuple

Box = tuple[slice, slice]
"""A window as NumPy indexes it."""


class Window(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @classmethod
    def of(cls, shape: Sequence[int]) -> "Window":
        """The whole of an image of this shape."""
        return cls(0, 0, shape[0], shape[1])

    @classmethod
    def around(cls, slices: Sequence[slice]) -> "Window":
        rows, columns = slices
        return cls(rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def slices(self) -> Box:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def overlap(self, other: "Window") -> "Window":
        """The part that both cover, which may be empty."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom = min(self.top + self.height, other.top + other.height)
        right = min(self.left + self.width, other.left + other.width)
        return Window(top, left, max(bottom - top, 0), max(right - left, 0))

    def grown(self, by: int, alignment: int = 1) -> "Window":
        """At least `by` pixels larger on every side, and starting at a multiple of `alignment`."""
        top, left = ((start - by) // alignment * alignment for start in (self.top, self.left))
        return Window(top, left, self.top + self.height + by - top, self.left + self.width + by - left)

    def moved(self, down: int, right: int) -> "Window":
        return Window(self.top + down, self.left + right, *self.shape)

    def within(self, outer: "Window") -> Box:
        """Where this window lies in an array that holds `outer`."""
        return self.moved(-outer.top, -outer.left).slices

    def holds(self, row: float, column: float) -> bool:
        return 0 <= row - self.top < self.height and 0 <= column - self.left < self.width
