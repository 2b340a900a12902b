"""Measurements of colour regions and of a lesion. Columns end in their unit."""

import cv2
import numpy as np

from napari_cytoseg.clustering.skin_field import depth_in
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.threads import kernel

_LEAST_COLOR_SHARE = 0.05
_RIM_SHARE_OF_DEPTH = 0.15


def _unit(pixel_size: float | None) -> tuple[str, float]:
    return ("px", 1) if pixel_size is None else ("um", pixel_size)


@kernel
def _color_sums(image: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """For each value of a uint8 map, its pixel count and its sums of red, green and blue."""
    sums = np.zeros((256, 4), np.int64)
    for row in range(regions.shape[0]):
        for column in range(regions.shape[1]):
            region = regions[row, column]
            sums[region, 0] += 1
            for channel in range(3):
                sums[region, channel + 1] += image[row, column, channel]
    return sums


def measure_regions(image: np.ndarray, regions: np.ndarray, pixel_size: float | None) -> "pd.DataFrame":
    """A row for each region that has pixels. Colours are those of the image before filtering."""
    unit, side = _unit(pixel_size)
    sums = _color_sums(image, regions)
    numbers = np.flatnonzero(sums[1:, 0]) + 1
    areas, *totals = sums[numbers].T
    means = {
        f"mean_{name}": total / areas for name, total in zip(("red", "green", "blue"), totals, strict=True)
    }
    return pd.DataFrame(
        {"region": numbers, f"area_{unit}2": areas * side**2, "share": areas / areas.sum(), **means}
    )


def measure_lesion(lesion: np.ndarray, pixel_size: float | None) -> dict[str, float]:
    """The area, and the diameter as the longest span across the lesion."""
    unit, side = _unit(pixel_size)
    outlines = cv2.findContours(lesion.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    span = 0.0
    if outlines:
        hull = cv2.convexHull(np.vstack(outlines))
        # The hull runs through pixel centres, half a pixel inside the border at either end.
        span = float(np.linalg.norm(hull - hull[:, 0], axis=-1).max()) + 1
    return {f"area_{unit}2": int(np.count_nonzero(lesion)) * side**2, f"diameter_{unit}": span * side}


def count_lesion_colors(regions: np.ndarray) -> int:
    """The regions that cover 5% of a lesion, apart from its rim, where any colour fades into the skin's."""
    depth = depth_in(regions > 0)
    areas = np.bincount(regions[depth > _RIM_SHARE_OF_DEPTH * depth.max()])
    return int(np.count_nonzero(areas >= _LEAST_COLOR_SHARE * areas.sum()))
