"""A picture of any size as a pyramid of lazy levels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_cytoseg.core.threads import once
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.imaging.glass import sample_pixels
from napari_cytoseg.imaging.pixels import as_rgb8, scale_of

Reader = Callable[[slice, slice], np.ndarray]
"""The values of some rows and columns. Both slices lie inside the picture and have no step."""

_BLOCK = 2048
_SAMPLED_WHOLE, _SAMPLED_AS_A_FIELD = 6_000_000, 64_000_000
_PATCHES, _PATCH_SIDE = 200, 64
# Fewer patches with something in them may be only dust.
_LEAST_INKED, _INK_RANGE = 10, 40


@dataclass(frozen=True, eq=False)
class Level:
    """Sliced like an array, but only what is asked for is read."""

    shape: tuple[int, ...]
    read: Reader
    dtype: np.dtype = np.dtype(np.uint8)  # noqa: RUF009

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        key = (*(key if isinstance(key, tuple) else (key,)), slice(None))
        rows, columns = (range(length)[part] for length, part in zip(self.shape[:2], key, strict=False))
        values = self._read_spaced(*(range(r, r + 1) if isinstance(r, int) else r for r in (rows, columns)))
        return values[(*(0 if isinstance(r, int) else slice(None) for r in (rows, columns)), *key[2:-1])]

    def thinned(self, step: int) -> "Level":
        """Every `step`th row and column."""

        def read(rows: slice, columns: slice) -> np.ndarray:
            return self[tuple(slice(part.start * step, part.stop * step, step) for part in (rows, columns))]

        return Level((*(-(-side // step) for side in self.shape[:2]), *self.shape[2:]), read, self.dtype)

    def _read_spaced(self, rows: range, columns: range) -> np.ndarray:
        if rows and columns and rows.step == columns.step == 1:
            return self.read(slice(rows.start, rows.stop), slice(columns.start, columns.stop))
        values = np.empty((len(rows), len(columns), *self.shape[2:]), self.dtype)
        down, across = (max(_BLOCK // r.step, 1) for r in (rows, columns))
        for top in range(0, len(rows), down):
            for left in range(0, len(columns), across):
                y, x = rows[top : top + down], columns[left : left + across]
                block = self.read(slice(y[0], y[-1] + 1), slice(x[0], x[-1] + 1))
                values[top : top + down, left : left + across] = block[:: y.step, :: x.step]
        return values


@dataclass(frozen=True, eq=False)
class Slide:
    levels: tuple[Level, ...]
    """(H, W, 3) uint8, the largest first. Colour profiles are not applied, as for any other image."""
    pixel_size: float | None = None
    path: Path | None = None
    files: tuple[Path, ...] = ()
    """The files and folders that hold the pixels."""
    plane: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        height, width = self.levels[0].shape[:2]
        return height, width

    @property
    def name(self) -> str:
        """For tables, which hold no path."""
        return "" if self.path is None else self.path.absolute().name

    @property
    def is_field(self) -> bool:
        """Whether it is small enough to look at whole, as a camera's picture is."""
        return math.prod(self.shape) <= _SAMPLED_AS_A_FIELD

    @once
    def layout(self) -> Layout:
        """How other programs' outlines lie on it."""
        return Layout(self.shape, plane=self.plane or None)

    @once
    def sample(self) -> np.ndarray:
        return sample_of(self.levels[0])


def level_of(array: Any) -> Level:
    """An array whose first two axes are rows and columns."""
    return Level(tuple(array.shape), lambda rows, columns: np.asarray(array[rows, columns]), array.dtype)


def sample_of(level: Level) -> np.ndarray:
    """A small picture that stands for a large one. A slide's is patches from all over it, in a column."""
    height, width = level.shape[:2]
    if height * width <= _SAMPLED_WHOLE:
        return level[:]
    if height * width <= _SAMPLED_AS_A_FIELD:
        return sample_pixels(level)[:, None]  # type: ignore[arg-type]
    # A golden-ratio lattice is even, and never falls into step with a scanner's lanes.
    order = np.arange(_PATCHES) + 0.5
    tops = (order / _PATCHES * height).astype(int) // _PATCH_SIDE * _PATCH_SIDE
    lefts = (order * (math.sqrt(5) - 1) / 2 % 1 * width).astype(int) // _PATCH_SIDE * _PATCH_SIDE
    tops, lefts = (np.minimum(s, max(side - _PATCH_SIDE, 0)) for s, side in ((tops, height), (lefts, width)))
    patches = [level[y : y + _PATCH_SIDE, x : x + _PATCH_SIDE] for y, x in zip(tops, lefts, strict=True)]
    # What a scanner skipped is filled with pure white or black, which is not the colour of the glass.
    scanned = [patch for patch in patches if np.ptp(patch) > 0 or 0 < patch.max() < 255]
    # Stain is judged by the darkest pixels, so acres of glass must not outnumber those.
    inked = [
        patch for patch in scanned if np.ptp(patch, axis=(0, 1)).max() > patch.max() * (_INK_RANGE / 255)
    ]
    return np.concatenate(inked if len(inked) >= _LEAST_INKED else scanned or patches)


def in_rgb8(stored: list[Level], depth: int | None = None) -> tuple[Level, ...]:
    """Levels of (H, W, channels) stored values as 8-bit RGB.

    All windows take the scale of one sample of the whole picture. Each is converted together with that
    sample's extremes, so that a window which is all transparent is not taken for padded.
    """
    channels = stored[0].shape[2]
    if stored[0].dtype == np.uint8 and channels == 3:
        return tuple(stored)
    sample = sample_of(stored[0])
    scale, finite = scale_of(sample, depth), np.nan_to_num(sample.reshape(-1, channels), posinf=0, neginf=0)
    extremes = np.vstack([finite.min(axis=0), finite.max(axis=0)])

    def converted(level: Level) -> Level:
        def read(rows: slice, columns: slice) -> np.ndarray:
            values = level.read(rows, columns)
            pixels = np.vstack([extremes, values.reshape(-1, channels)])
            return as_rgb8(pixels[:, None], scale=scale)[len(extremes) :].reshape(*values.shape[:2], 3)

        return Level((*level.shape[:2], 3), read)

    return tuple(map(converted, stored))
