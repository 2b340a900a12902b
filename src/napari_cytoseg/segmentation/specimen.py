"""An image with its light evened out, and with bare glass in place of whatever is not specimen."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from napari_cytoseg.core.classes import BACKGROUND
from napari_cytoseg.core.settings.segmentation import SegmentationSettings
from napari_cytoseg.imaging.artefacts.masks import distance_from, square
from napari_cytoseg.segmentation.stain import StainNormalization
from napari_cytoseg.segmentation.working_image import WorkingGrid

_READMITTED_RADII = 4
# In pixels. A stroke that only grazes an excluded area has slipped.
_GRAZE = 4


class Specimen(NamedTuple):
    pixels: np.ndarray
    excluded: np.ndarray | None
    """None if nothing is."""

    @classmethod
    def of(
        cls,
        image: np.ndarray,
        strokes: np.ndarray | None,
        grid: WorkingGrid,
        normalization: StainNormalization,
        s: SegmentationSettings,
    ) -> Self:
        """A stroke of cytoplasm or nucleus takes back the excluded pixels around it."""
        if not s.match_stain or (backdrop := normalization.on(image).backdrop) is None:
            return cls(image, None)
        pixels, excluded = backdrop.evened(image), backdrop.excluded()
        if excluded is None:
            return cls(pixels, None)
        if strokes is not None and (painted := (strokes > BACKGROUND) & excluded).any():
            meant = cv2.erode(excluded.view(np.uint8), square(2 * _GRAZE + 1)) & painted
            excluded &= ~painted
            if meant.any():
                excluded &= distance_from(meant) > _READMITTED_RADII * grid.radius * grid.scale
        pixels = pixels.copy()
        pixels[excluded] = np.rint(normalization.glass)
        return cls(pixels, excluded)
