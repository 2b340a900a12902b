"""Where one more stroke would help most."""

import cv2
import numpy as np

from napari_cytoseg.segmentation.context import wide_mean
from napari_cytoseg.segmentation.result import Result

_PATCH_RADII = 0.4
_LEAST_DOUBT = 0.02


def where_to_paint(result: Result, strokes: np.ndarray | None) -> tuple[int, int] | None:
    """Row and column of the widest unpainted area of doubt, or None where the model has none.

    Every border is doubtful, but only a thin line, so doubt is averaged over a stroke's width.
    """
    sigma = max(_PATCH_RADII * result.nucleus_radius, 2)
    doubt = wide_mean(result.uncertainty, sigma)
    if strokes is not None:
        doubt = doubt * (wide_mean((strokes > 0).astype(np.float32), sigma) < 0.02)
    _, most, _, (column, row) = cv2.minMaxLoc(np.ascontiguousarray(doubt))
    return (row, column) if most > _LEAST_DOUBT else None
