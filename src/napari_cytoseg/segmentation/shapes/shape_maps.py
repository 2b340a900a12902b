"""The part of finding shapes that depends on no cell, and so can run on tiles."""

from typing import NamedTuple

import cv2
import numpy as np

from napari_cytoseg.core.classes import CLASS_NAMES, NUCLEUS
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.threads import side_by_side
from napari_cytoseg.core.window import Box
from napari_cytoseg.imaging.scaling import blur
from napari_cytoseg.segmentation.context import wide_mean
from napari_cytoseg.segmentation.pixel_classifier import PixelClassifier
from napari_cytoseg.segmentation.shapes.evidence import evidence_of
from napari_cytoseg.segmentation.shapes.fitted import CELLS, NUCLEI
from napari_cytoseg.segmentation.shapes.nuclei import Candidates, find_candidates, nucleus_logits, sight
from napari_cytoseg.segmentation.tiled import in_tiles, painted_in
from napari_cytoseg.segmentation.working_image import WorkingImage

CONTEXT_RADII = 3
_LEAST_BLUR = 0.7
_CORE_ODDS = 1.5


class ShapeMaps(NamedTuple):
    """Planes on the working grid."""

    codes: np.ndarray
    """Of the `Evidence`."""
    by_network: np.ndarray
    nucleus: np.ndarray
    """Log-odds by the network and the classifier together."""
    cytoplasm: np.ndarray
    """Log-odds by the classifier and the strokes."""
    rims: np.ndarray
    """Positive just inside a border of the stain, negative just outside, and near 0 far from any."""
    by_pixel: np.ndarray
    """The classes that the classifier alone gave."""
    pull: np.ndarray | None
    """Of the strokes, towards being a nucleus."""


def _tamed(logits: np.ndarray, strongest: float, sigma: float) -> np.ndarray:
    """So that no single pixel frays an outline."""
    return blur(logits.clip(-strongest, strongest), max(sigma, _LEAST_BLUR))


def _solid(logits: np.ndarray, radius: float) -> np.ndarray:
    """In place. Pale chromatin leaves no hole in a nucleus, and the watershed decides only its border."""
    mask = (logits > 0).view(np.uint8)
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for index in np.flatnonzero(hierarchy[0, :, 3] >= 0) if contours else ():
        if cv2.contourArea(contours[index]) < NUCLEI.largest_hole * radius**2:
            cv2.fillPoly(mask, [contours[index]], 1)
    return np.maximum(logits, np.float32(_CORE_ODDS), out=logits, where=cv2.erode(mask, None).view(bool))


def _planes(
    working: WorkingImage, classifier: PixelClassifier, strokes: np.ndarray | None, radius: float
) -> list[np.ndarray]:
    """The planes of `ShapeMaps` for one tile."""
    pixel_logits = classifier.pixel_logits(working)
    codes, cytoplasm, pull = evidence_of(working, pixel_logits, strokes)
    report("Outlining nuclei", 0.4)

    def by_pixel() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        nucleus = _tamed(pixel_logits.blended.nucleus, NUCLEI.strongest_pixel, NUCLEI.blur * radius)
        rims = cytoplasm
        if len(classifier.classes) == len(CLASS_NAMES):
            rims = _tamed(cytoplasm, CELLS.strongest_pixel, CELLS.blur * radius)
            rims = cv2.scaleAdd(wide_mean(rims, CELLS.rim_width * radius), -CELLS.rim_share, rims)
        return nucleus, rims, pixel_logits.blended.classes()

    by_network, others = side_by_side(lambda: nucleus_logits(codes, radius), by_pixel)
    nucleus, rims, classes = others
    nucleus = _solid(cv2.addWeighted(by_network, 1, nucleus, NUCLEI.pixel_weight, NUCLEI.leaning), radius)
    return [by_network, nucleus, cytoplasm, rims, classes, codes, *([] if pull is None else [pull])]


def shape_maps(
    working: WorkingImage, classifier: PixelClassifier, strokes: np.ndarray | None, radius: float
) -> ShapeMaps:
    """`radius` is that of a usual nucleus."""

    def in_window(window: Box) -> list[np.ndarray]:
        painted = painted_in(strokes, window)
        planes = _planes(working.part(window), classifier, painted, radius)
        return [*planes, np.zeros_like(planes[0])] if painted is None and strokes is not None else planes

    halo = max(CONTEXT_RADII * working.grid.radius, sight(radius))
    planes = in_tiles(in_window, working.shape, halo, "Segmenting")
    by_network, nucleus, cytoplasm, rims, by_pixel, codes = planes[:6]
    pull = None if strokes is None else planes[6]
    return ShapeMaps(codes, by_network, nucleus, cytoplasm, rims, by_pixel, pull)


def candidates_of(
    maps: ShapeMaps, strokes: np.ndarray | None, radius: float, eagerness: float
) -> tuple[Candidates, np.ndarray]:
    """The candidate nuclei, and the log-odds of their pixels."""
    logits = outlined = maps.nucleus
    if maps.pull is not None:
        # A stroke of another class counts against a candidate as a whole, or it would leave a crescent.
        logits = logits + np.float32(NUCLEI.stroke_weight) * maps.pull
        outlined = np.maximum(logits, outlined)
        outlined[strokes == NUCLEUS] = 1
    return find_candidates(outlined, maps.by_network, radius, eagerness, strokes, maps.pull), logits
