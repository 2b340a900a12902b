"""A marker pen's lines and dots.

A line of ink keeps one width and has smooth sides, for longer than any cell. Where it has the hue of a
nucleus, of DAB or of pigment, it must also be featureless. A dot must be featureless and of another hue.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.imaging.artefacts.masks import depth_in, distance_from, parts_of, square, with_fringe

# Natural logarithms. Every ink is dense in red or in blue, and a mark stands alone at one of these levels.
_LEVELS = 0.45, 1.0, 1.7
_RED, _GREEN, _BLUE = range(3)
# In the picture's own pixels: the span of a line, and radii.
_SHORTEST_LINE, _SMALLEST_DOT, _WIDER_THAN_ANY_CELL = 180, 28, 160
_SHORTEST_SHARE = 0.28
_LEAST_WIDTHS_A_LINE, _MOST_GRAIN, _MOST_RAGGED = 3.5, 0.13, 1.2


class _Ink(NamedTuple):
    """How a mark that may be ink looks."""

    added: np.ndarray
    """Each channel's density, over that of what lies beside it."""
    is_plain: bool
    is_on_glass: bool
    has_nuclei: bool

    @classmethod
    def of(cls, mark: np.ndarray, inner: np.ndarray, densities: np.ndarray) -> Self:
        own, spread = (values.ravel() for values in cv2.meanStdDev(densities, mask=inner))
        beside = cv2.dilate(mark, square(15)) > cv2.dilate(mark, square(7))
        around = np.median(densities[beside], axis=0).clip(0) if beside.any() else np.zeros(3)
        spots = densities[inner > 0, _GREEN] > own[_GREEN] + 0.35 * own.max()
        is_plain = spread[own.argmax()] <= _MOST_GRAIN * own.max()
        return cls(own - around, is_plain, around.max() < 0.2, spots.mean() > 0.002)

    @property
    def is_brown(self) -> bool:
        red, green, blue = self.added
        return bool(blue > 1.1 * green > 1.25 * red > 0.3 * blue)

    @property
    def is_stainlike(self) -> bool:
        _, green, blue = self.added
        return self.is_brown or bool(green > 0.8 * self.added.max() and blue < 0.8 * green)


def find_pen(small: np.ndarray, glass: np.ndarray, ignored: np.ndarray, step: int) -> np.ndarray:
    """`small` was shrunk by `step`."""
    found, wanted = np.zeros_like(ignored), (ignored == 0).view(np.uint8)
    table = np.log(glass / (np.arange(256)[:, None] + 3)).astype(np.float32)[None]
    few = small[::8, ::8]
    is_grey = bool((few[..., _RED] == few[..., _BLUE]).all())

    shortest = max(_SHORTEST_LINE / step, _SHORTEST_SHARE * min(found.shape))

    def may_be_ink(width: np.ndarray, height: np.ndarray, area: np.ndarray) -> np.ndarray:
        is_round = (np.abs(area / (width * height) - 0.79) < 0.1) & (np.abs(np.log(width / height)) < 0.5)
        is_dot = is_round & (area * step**2 >= np.pi * _SMALLEST_DOT**2)
        return is_dot | (np.hypot(width, height) >= shortest)

    for channel in (_RED, _BLUE):
        plane = cv2.extractChannel(small, channel)
        for level in _LEVELS:
            dense = cv2.compare(plane, float(glass[channel] * np.exp(-level)), cv2.CMP_LT) & wanted
            for box, part in parts_of(cv2.morphologyEx(dense, cv2.MORPH_OPEN, square(3)), may_be_ink, 10):
                if cv2.countNonZero(part & found[box]) > 0.8 * cv2.countNonZero(part):
                    continue
                depth = np.minimum(depth_in(part), max(part.shape))
                ink = _line(part, depth, small[box], table, shortest, is_grey)
                if ink is None and not is_grey:
                    ink = _blot(part, depth, small[box], table, step)
                if ink is not None:
                    found[box] |= with_fringe(ink, small[box])
    return found


def _opened(depth: np.ndarray, radius: float) -> np.ndarray:
    """A part without what is thinner than this, such as the cells that touch it."""
    return ((distance_from((depth >= radius).view(np.uint8)) <= radius + 0.5) & (depth > 0)).view(np.uint8)


def _line(
    part: np.ndarray, depth: np.ndarray, small: np.ndarray, table: np.ndarray, shortest: float, is_grey: bool
) -> np.ndarray | None:
    ridge = np.sort(depth[(depth >= cv2.dilate(depth, None) - 0.3) & (depth > 0.4 * depth.max())])
    narrow, half_width, wide = (float(ridge[int(share * len(ridge))]) for share in (0.15, 0.5, 0.85))
    if wide - narrow > 0.25 * half_width + 0.7:
        return None
    line = _opened(depth, 0.7 * half_width)
    area, span = cv2.countNonZero(line), np.hypot(*cv2.boundingRect(line)[2:])
    length = area / (2 * half_width)
    if area < 0.6 * cv2.countNonZero(part) or length < _LEAST_WIDTHS_A_LINE * 2 * half_width:
        return None
    # A chain of cells falls apart when it is thinned, and has longer sides than its length accounts for.
    outlines = cv2.findContours(line, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    sides = sum(cv2.arcLength(outline, True) for outline in outlines)
    pieces = cv2.connectedComponents((depth >= 0.7 * half_width).view(np.uint8))[0] - 1
    if span < shortest or pieces > 1 + length / half_width / 30:
        return None
    if sides > _MOST_RAGGED * (2 * area / (2 * half_width - 1) + 4 * half_width):
        return None
    ink = _Ink.of(line, (depth > min(0.4 * half_width, 5)).view(np.uint8) & line, cv2.LUT(small, table))
    if is_grey or ink.is_stainlike:
        is_ink = ink.is_plain and ink.added.max() > 0.7 and span >= 1.5 * shortest
    else:
        is_ink = ink.added.max() > 0.4 if ink.is_plain else ink.added.max() > 1 and span >= 1.6 * shortest
    return line if is_ink else None


def _blot(
    part: np.ndarray, depth: np.ndarray, small: np.ndarray, table: np.ndarray, step: int
) -> np.ndarray | None:
    """A dot on bare glass, or as much of a mark as a tile of a slide shows."""
    radius = float(depth.max())
    is_vast = radius * step >= _WIDER_THAN_ANY_CELL
    if not is_vast and (radius * step < _SMALLEST_DOT or cv2.countNonZero(part) > 5 * np.pi * radius**2):
        return None
    ink = _Ink.of(part, (depth > min(0.4 * radius, 5)).view(np.uint8), cv2.LUT(small, table))
    if not ink.is_plain or ink.has_nuclei or ink.is_stainlike:
        return None
    return part if ink.added.max() > 1.3 and (is_vast or ink.is_on_glass) else None
