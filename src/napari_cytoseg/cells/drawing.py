"""The image with its outlines drawn on it, for reports and slides."""

import numpy as np

from napari_cytoseg.core.classes import CLASS_COLORS, CYTOPLASM, NUCLEUS

# Outlines thicken with the image, so that they still show when it is fitted to a screen.
_PIXELS_A_THICKNESS = 1200


def draw_overlay(image: np.ndarray, cells: np.ndarray | None, nuclei: np.ndarray | None) -> np.ndarray:
    """A copy of an (H, W, 3) uint8 image with the inner border of each numbered cell and nucleus drawn."""
    picture = image.copy()
    for labels, value in ((cells, CYTOPLASM), (nuclei, NUCLEUS)):
        if labels is not None:
            border = np.zeros(labels.shape, bool)
            for reach in range(1, max(round(max(labels.shape) / _PIXELS_A_THICKNESS), 1) + 1):
                for marks, numbers in ((border, labels), (border.T, labels.T)):
                    differs = numbers[reach:] != numbers[:-reach]
                    marks[reach:] |= differs
                    marks[:-reach] |= differs
            picture[border & (labels > 0)] = CLASS_COLORS[value]
    return picture
