"""A stroke speaks for the pixels around it, up to the next edge."""

import numpy as np

from napari_cytoseg.core.cache import fingerprint
from napari_cytoseg.core.threads import in_parallel
from napari_cytoseg.segmentation.geodesic import crossing_costs, nearness
from napari_cytoseg.segmentation.working_image import WorkingImage

_FLAT_COST, _EDGE_COST = 4, 64
_FADE_RADII = 0.7


def stroke_pull(working: WorkingImage, towards: np.ndarray, away: np.ndarray) -> np.ndarray:
    """From 1 on the strokes of one mask to -1 on those of the other, and 0 three radii from both."""
    key = "pull", working.key, working.grid, fingerprint(towards), fingerprint(away)
    return working.cache.get(key, lambda: _pull(working, towards, away))


def _pull(working: WorkingImage, towards: np.ndarray, away: np.ndarray) -> np.ndarray:
    radius = working.grid.radius
    costs = crossing_costs(working.edges, _FLAT_COST, _EDGE_COST * radius, 0.0)
    fade = _FLAT_COST * _FADE_RADII * radius
    near, far = in_parallel(lambda mask: nearness(mask, costs, fade), (towards, away))
    return np.subtract(near, far, out=near)
