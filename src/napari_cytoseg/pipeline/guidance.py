"""Where one more stroke would help most."""

import cv2
import numpy as np

from napari_cytoseg.pipeline.result import Result


def where_to_paint(result: Result, strokes: np.ndarray | None) -> tuple[int, int] | None:
    """Row and column of the widest unpainted area of doubt, or None where the model has none."""
    doubt = result.uncertainty if strokes is None else result.uncertainty * (strokes == 0)
    _, most, _, (column, row) = cv2.minMaxLoc(cv2.blur(doubt, (15, 15)))
    return (row, column) if most > 0.01 else None
