"""Small pictures of cells and of mistakes, for reports and galleries."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.classes import CLASS_COLORS, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.scaling import fitted
from napari_cytoseg.review.scoring.cells import BOX
from napari_cytoseg.review.scoring.error_map import ERROR_COLORS, error_map

TRUTH_COLOR = (0, 0, 0)
TRUTH_DASHES = {1: TRUTH_COLOR, 2: (255, 255, 255)}
"""Any one colour is that of some stain, so true outlines are dashed."""
_DASH = 4
_PLAIN = np.array([(0, 0, 0), (235, 235, 235), (185, 185, 185), (95, 95, 95)], np.uint8)
_LEAST_CELL_SPAN = 24


def dashed(lines: np.ndarray) -> np.ndarray:
    """A mask of lines as keys of `TRUTH_DASHES`."""
    rows, columns = np.nonzero(lines)
    dashes = np.zeros(lines.shape, np.uint8)
    dashes[rows, columns] = 1 + (rows // _DASH + columns // _DASH) % 2
    return dashes


def plain_picture(classes: np.ndarray) -> np.ndarray:
    """Grey levels, to stand in for an image that was not given."""
    return _PLAIN[classes]


def error_picture(image: np.ndarray, classes: np.ndarray, truth: np.ndarray, side: int) -> np.ndarray:
    picture, errors = fitted(image, side), fitted(error_map(classes, truth), side)
    for kind, color in ERROR_COLORS.items():
        picture[errors == kind] = picture[errors == kind] // 4 + np.array(color) * 3 // 4
    return picture


def crop_around(box: Sequence[int], shape: Sequence[int]) -> tuple[slice, slice]:
    """A square with some room around a box of top, bottom, left and right, kept inside the image."""
    top, bottom, left, right = map(int, box)
    span = max(round(1.3 * max(bottom - top, right - left)), _LEAST_CELL_SPAN)

    def along(low: int, high: int, length: int) -> slice:
        start = max(min((low + high - span) // 2, length - span), 0)
        return slice(start, min(start + span, length))

    return along(top, bottom, shape[0]), along(left, right, shape[1])


def cell_picture(
    image: np.ndarray, cell: np.ndarray, nuclei: np.ndarray, truth: Sequence[np.ndarray], side: int
) -> np.ndarray:
    """A crop with the outlines of one cell's mask, of its `nuclei`, and of any true masks."""
    picture = fitted(image, side)
    lined = picture.copy()

    def line_of(mask: np.ndarray) -> np.ndarray:
        smooth = cv2.resize(mask * np.uint8(255), picture.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        contours = cv2.findContours((smooth > 127).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        return cv2.drawContours(np.zeros_like(smooth), contours, -1, 1, max(side // 90, 1)) > 0

    for dashes in map(dashed, map(line_of, truth)):
        for key, color in TRUTH_DASHES.items():
            lined[dashes == key] = color
    lined[line_of(cell)] = CLASS_COLORS[CYTOPLASM]
    lined[line_of(nuclei)] = CLASS_COLORS[NUCLEUS]
    picture[2:-2, 2:-2] = lined[2:-2, 2:-2]  # The crop's own edge is no outline.
    return picture


def scored_cell_picture(
    image: np.ndarray, found: Cells, truth: Cells | None, row: Mapping[str, Any], side: int
) -> np.ndarray:
    """The whole cell of a row of `score_cells`, with the true cells that it stands for."""
    crop = crop_around([row[edge] for edge in BOX], image.shape)
    number, part = int(row["cell"]), Window.around(crop)
    cell, nuclei = _masks(found, number, part)
    true: list[np.ndarray] = []
    if truth is not None:
        for other in [-number] if number < 0 else _counterparts(truth, cell, nuclei, part):
            true += _masks(truth, other, part)
    return cell_picture(image[crop], cell, nuclei, true, side)


def _masks(cells: Cells, number: int, part: Window) -> tuple[np.ndarray, np.ndarray]:
    """Of a whole cell, and of its own nuclei."""
    return cells.mask(number, part), (cells.cells[part.slices] == number) & (
        cells.classes[part.slices] == NUCLEUS
    )


def _counterparts(truth: Cells, cell: np.ndarray, nuclei: np.ndarray, part: Window) -> set[int]:
    """The true cell that fits best, and those whose nuclei this one has taken."""
    on_top = truth.cells[part.slices]
    masks = {number: truth.mask(number, part) for number in np.unique(on_top[cell]).tolist() if number > 0}
    best = sorted(masks, key=lambda number: (masks[number] & cell).sum() / (masks[number] | cell).sum())[-1:]
    return {*best, *np.unique(on_top[nuclei & (truth.classes[part.slices] == NUCLEUS)]).tolist()} - {0}
