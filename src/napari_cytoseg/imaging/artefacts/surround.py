"""Where the picture shows no slide: the surround of a round field, and a scanner's or an editor's padding.

Both are of one colour. So is glass, but glass ends at the ragged edge of a specimen, whereas a surround
ends at a convex field, and padding along rows and columns.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from napari_cytoseg.imaging.artefacts.masks import long_parts, square, with_fringe
from napari_cytoseg.imaging.glass import quantile

# In grey levels. A surround has a camera's noise and some glare, and padding has neither.
_NOISE, _GLARE, _EXACT = 6, 14, 1
_BLACK = 45
# In pixels of the shrunken picture.
_SHORTEST_SIDE, _SHORTEST_RUN, _SHORTEST_BORDER = 16, 9, 40
_OUT_OF_ROUND = 0.6
_STRAIGHT_SHARE, _MOST_IN_FIELD = 0.85, 0.06


def find_surround(small: np.ndarray) -> np.ndarray:
    found = np.zeros(small.shape[:2], np.uint8)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    for color in _even_colors(small):
        padding = _padding(small, color)
        is_dull = color.max() < _BLACK or np.ptp(color) < 0.15 * color.max()
        for mask in (_around_field(small, grey, color) if is_dull else None, padding):
            if mask is not None:
                found |= with_fringe(mask, small)
    return found


def _even_colors(small: np.ndarray) -> Iterator[np.ndarray]:
    """Those of the even stretches of the frame, and pure white and black, which may lie anywhere."""
    frame = np.concatenate([small[0], small[:, -1], small[-1, ::-1], small[::-1, 0]]).astype(np.int16)
    stretches = frame[: len(frame) // 8 * 8].reshape(-1, 8, 3)
    even = stretches[np.ptp(stretches, axis=1).max(axis=1) <= _NOISE, 4]
    given: list[np.ndarray] = []
    while len(even) > 1 and len(given) < 3:
        alike = np.abs(even[:, None] - even).max(axis=2)
        commonest = (alike <= _EXACT).sum(axis=1).argmax()
        given.append(even[commonest])
        even = even[alike[commonest] > _NOISE]
    yield from given
    for pure in (0, 255):
        if not any(np.abs(color - pure).max() <= _EXACT for color in given):
            yield np.full(3, pure, np.int16)


def _alike(small: np.ndarray, color: np.ndarray, tolerance: int) -> np.ndarray:
    return cv2.inRange(small, tuple((color - tolerance).tolist()), tuple((color + tolerance).tolist()))


def _padding(small: np.ndarray, color: np.ndarray) -> np.ndarray | None:
    found, is_pure = None, color.min() >= 255 - _EXACT or color.max() < _BLACK
    if not is_pure and np.ptp(color) > _NOISE:
        return None
    exact = _alike(small, color, _EXACT)
    if not cv2.erode(exact, square(5)).any():
        return None
    for box, part in long_parts(cv2.morphologyEx(exact, cv2.MORPH_OPEN, square(3)), _SHORTEST_SIDE, 2):
        # Where the glass is as white as the padding, the specimen is cut off along the same lines.
        steps = [(np.diff(part, axis=axis) != 0).view(np.uint8) for axis in (0, 1)]
        if (border := sum(map(np.count_nonzero, steps))) < _SHORTEST_BORDER:
            continue
        runs = np.ones((1, _SHORTEST_RUN), np.uint8), np.ones((_SHORTEST_RUN, 1), np.uint8)
        straight = sum(
            cv2.countNonZero(cv2.morphologyEx(step, cv2.MORPH_OPEN, run))
            for step, run in zip(steps, runs, strict=True)
        )
        if straight >= _STRAIGHT_SHARE * border and (is_pure or _is_dimmer(color, small[box][part == 0])):
            found = np.zeros(small.shape[:2], np.uint8) if found is None else found
            found[box] |= part
    return found


def _is_dimmer(grey: np.ndarray, around: np.ndarray) -> bool:
    """A bright grey that is not pure white is glass, even where a straight cut has left the specimen."""
    return bool(grey.max() + _NOISE < quantile(around.max(axis=1), 0.98))


def _around_field(small: np.ndarray, grey: np.ndarray, color: np.ndarray) -> np.ndarray | None:
    mask, height, width = np.zeros_like(grey), *grey.shape
    may_be_glass = np.count_nonzero(grey > color.mean() + 2 * _GLARE) < 0.01 * grey.size
    tolerance = _NOISE if may_be_glass else _GLARE
    if (np.abs(small[:: height - 1, :: width - 1] - color).max(axis=2) <= tolerance).sum() < 1 + may_be_glass:
        return None
    alike = cv2.morphologyEx(_alike(small, color, tolerance), cv2.MORPH_OPEN, square(3))
    for box, part in long_parts(alike, _SHORTEST_SIDE / 2):
        whole = np.zeros_like(grey)
        whole[box] = part
        if whole[:: height - 1, :: width - 1].any():
            mask |= whole
    if (area := cv2.countNonZero(mask)) < 0.005 * mask.size:
        return None
    outlines = cv2.findContours(1 - mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not outlines:
        return None
    outline = max(outlines, key=len)
    if (field := _eyepiece(outline.reshape(-1, 2), height, width)) is None:
        if may_be_glass:
            return None
        field = cv2.fillConvexPoly(np.zeros_like(mask), cv2.convexHull(outline), 1)
    border = cv2.countNonZero(cv2.dilate(field, None) - field)
    is_convex = cv2.countNonZero(field & mask) <= min(_MOST_IN_FIELD * area + 0.3 * border, 1.5 * border)
    # A cell that lies over a corner cuts it off too, but along a shorter line.
    is_long = border >= max(0.6 * min(height, width), _SHORTEST_BORDER)
    is_plain = cv2.meanStdDev(grey, mask=mask)[1].item() < _NOISE
    return 1 - field if is_convex and is_long and is_plain and field.mean() > 0.1 else None


def _eyepiece(outline: np.ndarray, height: int, width: int) -> np.ndarray | None:
    """The disc of an outline that is a truer circle than any cell or core, and about fills the picture."""
    points = outline[((outline > 2) & (outline < (width - 3, height - 3))).all(axis=1)].astype(float)
    if len(points) < _SHORTEST_BORDER:
        return None
    terms = np.column_stack([2 * points, np.ones(len(points))])
    x, y, _ = np.linalg.lstsq(terms, (points**2).sum(axis=1), rcond=None)[0]
    radii = np.hypot(*(points - (x, y)).T)
    if radii.mean() < max(0.4 * min(height, width), _SHORTEST_BORDER) or radii.std() > _OUT_OF_ROUND:
        return None
    return (np.hypot(np.arange(height)[:, None] - y, np.arange(width) - x) < radii.mean() + 0.5).view(
        np.uint8
    )
