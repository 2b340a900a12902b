"""Ways in which real slides and real strokes differ from the labelled sets."""

import cv2
import numpy as np
from labelled import Case, Change

from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, NUCLEUS
from napari_cytoseg.segmentation.geodesic import distance_to


def _stain(density: tuple[float, ...] = (1, 1, 1), lamp: tuple[float, ...] = (1, 1, 1)) -> Change:
    table = np.rint(255 * np.array(lamp) * (np.arange(256)[:, None] / 255) ** np.array(density))
    return lambda case: case._replace(image=cv2.LUT(case.image, table.astype(np.uint8)[None]))


def _resized(scale: float) -> Change:
    def resize(array: np.ndarray, how: int) -> np.ndarray:
        return cv2.resize(array, [round(side * scale) for side in array.shape[1::-1]], interpolation=how)

    def change(case: Case) -> Case:
        labels = (part if part is None else resize(part, cv2.INTER_NEAREST_EXACT) for part in case[1:])
        return Case(resize(case.image, cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC), *labels)

    return change


def _widened(mask: np.ndarray, pixels: int) -> np.ndarray:
    return distance_to(mask) <= pixels


def _pieces(mask: np.ndarray) -> np.ndarray:
    return cv2.connectedComponents(mask.view(np.uint8))[1]


def _dots(case: Case) -> Case:
    pieces, middles = _pieces(case.strokes > 0).ravel(), np.zeros(case.strokes.shape, bool)
    for piece in range(1, pieces.max() + 1):
        for value in CLASS_NAMES:
            pixels = np.flatnonzero((pieces == piece) & (case.strokes.ravel() == value))
            middles.flat[pixels[len(pixels) // 2 :][:1]] = True
    return case._replace(strokes=case.strokes * _widened(middles, 2))


def _fat(case: Case) -> Case:
    strokes = case.strokes.copy()
    for value in CLASS_NAMES:
        strokes[_widened(case.strokes == value, 5) & (case.truth == value)] = value
    return case._replace(strokes=strokes)


def _filled(case: Case) -> Case:
    cells = _pieces(case.truth > BACKGROUND)
    touched = np.isin(cells, cells[case.strokes == NUCLEUS]) & (cells > 0)
    return case._replace(strokes=np.where(touched, case.truth, case.strokes))


def _lopsided(case: Case) -> Case:
    """Background 30 px wide wherever it is as bright as that painted, and one stroke on a nucleus."""
    grey, painted = case.image.mean(2), case.strokes == BACKGROUND
    wide = _widened(painted, 15) & (case.truth == BACKGROUND) & (grey >= grey[painted].min(initial=255))
    strokes = np.where(wide & (case.strokes == 0), BACKGROUND, case.strokes).astype(np.uint8)
    return case._replace(strokes=strokes * (_pieces(case.strokes == NUCLEUS) <= 1))


def _slipped(case: Case) -> Case:
    return case._replace(strokes=np.pad(case.strokes, ((2, 0), (2, 0)))[:-2, :-2])


STAINS = {
    "darker (density ×1.5)": _stain((1.5, 1.5, 1.5)),
    "paler (density ×0.67)": _stain((0.67, 0.67, 0.67)),
    "redder (×0.8, 1.25, 1.15)": _stain((0.8, 1.25, 1.15)),
    "warm lamp (×1, 0.88, 0.72)": _stain(lamp=(1, 0.88, 0.72)),
}
SIZES = {"half size": _resized(0.5), "double size": _resized(2)}
STROKES = {
    "dots": _dots,
    "fat scribbles": _fat,
    "filled cells": _filled,
    "huge background, one nucleus stroke": _lopsided,
    "slipped by 3 px": _slipped,
}
