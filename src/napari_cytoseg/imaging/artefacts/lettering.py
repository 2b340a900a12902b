"""Scale bars and captions, which a program has drawn over the picture in a pure colour."""

from collections.abc import Iterator

import cv2
import numpy as np

from napari_cytoseg.imaging.artefacts.masks import square
from napari_cytoseg.imaging.glass import quantile

_OFF, _ON = (0, 48), (225, 255)
_COLORS = [
    *((red, green, _OFF) for red in (_OFF, _ON) for green in (_OFF, _ON)),
    (_OFF, _OFF, _ON),
    (_OFF, _ON, _ON),
    ((245, 255),) * 3,
]
# In pixels.
_SHORTEST_BAR, _LOWEST_LETTER, _TALLEST_LETTER = 24, 6, 120
_FEWEST_LETTERS = 3

Rectangle = tuple[int, int, int, int]
"""Left, top, right and bottom."""


def find_lettering(image: np.ndarray) -> Iterator[Rectangle]:
    # Every other row and column says which colours are worth a closer look.
    few = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_NEAREST)
    planes = cv2.split(few)
    within = {
        (c, r): cv2.inRange(planes[c], *r) for c, r in {p for color in _COLORS for p in enumerate(color)}
    }
    for color in _COLORS:
        red, green, blue = (within[c, r] for c, r in enumerate(color))
        present = red & green & blue
        if not 10 <= cv2.countNonZero(present) <= 0.15 * present.size:
            continue
        left, top, width, height = (2 * value for value in cv2.boundingRect(present))
        left, top = max(left - 8, 0), max(top - 8, 0)
        part = image[top : top + height + 16, left : left + width + 16]
        for box in _drawn(part, cv2.inRange(part, *zip(*color, strict=True))):
            yield box[0] + left, box[1] + top, box[2] + left, box[3] + top


def _drawn(image: np.ndarray, mask: np.ndarray) -> Iterator[Rectangle]:
    outlines = [
        o for o in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0] if len(o) > 1
    ]
    boxes = np.array([cv2.boundingRect(outline) for outline in outlines]).reshape(-1, 4)
    letters = []
    sizes = np.maximum(boxes[:, 2], boxes[:, 3])
    # A bar has few corners for its length, and a letter shares its base with others.
    may_be_bar = (sizes >= _SHORTEST_BAR) & (
        np.array([len(outline) for outline in outlines]) <= 12 + sizes / 4
    )
    for index in np.flatnonzero(may_be_bar | _in_rows(boxes)):
        left, top, width, height = boxes[index].tolist()
        own = mask[top : top + height, left : left + width]
        if may_be_bar[index] and _is_bar(own, outlines[index]):
            if _stands_out(image, mask, left, top, width, height):
                yield left, top, left + width, top + height
                yield from _label_beside(boxes, left, top, width, height)
        elif _LOWEST_LETTER <= height <= _TALLEST_LETTER and width <= 3 * height:
            stroke = cv2.erode(own, square(max(height // 3, 2) + 1), borderValue=0)
            if not stroke.any() and _stands_out(image, mask, left, top, width, height):
                letters.append(index)
    yield from _lines_of(boxes[letters], boxes)


def _in_rows(boxes: np.ndarray) -> np.ndarray:
    """Which boxes are as tall as letters, and stand close beside another on one line."""
    tall = np.flatnonzero((boxes[:, 3] >= _LOWEST_LETTER) & (boxes[:, 3] <= _TALLEST_LETTER))
    left, top, width, height = boxes[tall].T
    found = np.zeros(len(boxes), bool)
    for shift in (0, 1):
        line = (top + height + shift) // 2
        order = np.lexsort((left, line))
        before, after = order[:-1], order[1:]
        close = (line[before] == line[after]) & (left[after] - (left + width)[before] <= 2 * height[before])
        found[tall[before[close]]] = found[tall[after[close]]] = True
    return found


def _is_bar(own: np.ndarray, outline: np.ndarray) -> bool:
    """A bar, with ticks or without, or a caption's box."""
    along = own if own.shape[1] >= own.shape[0] else own.T
    if len(along) * 4 <= along.shape[1]:
        return bool((np.count_nonzero(along, axis=1) >= 0.97 * along.shape[1]).any()) and (
            np.median(counts := np.count_nonzero(along, axis=0)) == np.quantile(counts, 0.2)
        )
    return len(along) > 8 and cv2.contourArea(outline) >= 0.97 * (own.shape[0] - 1) * (own.shape[1] - 1)


def _stands_out(image: np.ndarray, mask: np.ndarray, left: int, top: int, width: int, height: int) -> bool:
    """Whether its colour ends at once. The darkest or brightest part of a specimen fades."""
    box = np.s_[max(top - 2, 0) : top + height + 2, max(left - 2, 0) : left + width + 2]
    own = mask[box]
    beside = cv2.dilate(own, square(5)) - cv2.dilate(own, square(3))
    if not beside.any():
        return False
    color = np.array(cv2.mean(image[box], own)[:3])
    contrast = np.abs(image[box][beside > 0] - color).max(axis=1)
    # Glass is nearly white, so white has less to stand out by, but must do so all round.
    return quantile(contrast, 0.25) > 20 if color.min() > _ON[0] else quantile(contrast, 0.5) > 70


def _around(boxes: np.ndarray) -> Rectangle:
    (left, top), (right, bottom) = boxes[:, :2].min(axis=0), (boxes[:, :2] + boxes[:, 2:]).max(axis=0)
    return int(left), int(top), int(right), int(bottom)


def _label_beside(boxes: np.ndarray, left: int, top: int, width: int, height: int) -> Iterator[Rectangle]:
    """What has a bar's colour just above or below it, however small its letters are."""
    reach = min(max(0.4 * width, 24), _TALLEST_LETTER)
    over = (boxes[:, 0] >= left - reach / 2) & (boxes[:, 0] + boxes[:, 2] <= left + width + reach / 2)
    above = (boxes[:, 1] >= top - reach) & (boxes[:, 1] + boxes[:, 3] <= top)
    below = (boxes[:, 1] >= top + height) & (boxes[:, 1] + boxes[:, 3] <= top + height + reach)
    for side in (above, below):
        if (over & side).sum() >= 2:
            yield _around(boxes[over & side])


def _lines_of(letters: np.ndarray, parts: np.ndarray) -> Iterator[Rectangle]:
    """Rows of thin shapes that stand on one line, with the other `parts` of their colour on that line."""
    letters = letters[np.argsort(letters[:, 0])]
    bases, free = letters[:, 1] + letters[:, 3], np.ones(len(letters), bool)
    for first in range(len(letters) - _FEWEST_LETTERS + 1):
        height, row = letters[first, 3], [first]
        level = free & (np.abs(bases - bases[first]) <= 1) & (np.abs(np.log(letters[:, 3] / height)) < 0.5)
        for other in np.flatnonzero(level[first + 1 :]) + first + 1:
            if letters[other, 0] - letters[row[-1], 0] - letters[row[-1], 2] <= 2 * height:
                row.append(int(other))
        if free[first] and len(row) >= _FEWEST_LETTERS:
            free[row] = False
            left, top, right, bottom = _around(letters[row])
            ends = parts[:, :2] + parts[:, 2:]
            on_line = (parts[:, 1] >= top - height / 2) & (ends[:, 1] <= bottom + height / 2)
            yield _around(
                parts[on_line & (ends[:, 0] >= left - 3 * height) & (parts[:, 0] <= right + 3 * height)]
            )
