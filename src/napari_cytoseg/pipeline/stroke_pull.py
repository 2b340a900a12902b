"""A stroke speaks for the pixels around it, up to the next edge."""

import numpy as np

from napari_cytoseg.imaging.geodesic import crossing_costs, nearness
from napari_cytoseg.pipeline.cache import fingerprint
from napari_cytoseg.pipeline.field import Field
from napari_cytoseg.threads import in_parallel

_FLAT_COST, _EDGE_COST = 4, 64
_FADE_RADII = 0.7


def stroke_pull(field: Field, towards: np.ndarray, away: np.ndarray) -> np.ndarray:
    """From 1 on the strokes of one mask to -1 on those of the other, and 0 three radii from both."""
    key = "pull", field.key, field.grid, fingerprint(towards), fingerprint(away)
    return field.cache.get(key, lambda: _pull(field, towards, away))


def _pull(field: Field, towards: np.ndarray, away: np.ndarray) -> np.ndarray:
    radius = field.grid.radius
    costs = crossing_costs(field.edges, _FLAT_COST, _EDGE_COST * radius, 0.0)
    fade = _FLAT_COST * _FADE_RADII * radius
    near, far = in_parallel(lambda mask: nearness(mask, costs, fade), (towards, away))
    return np.subtract(near, far, out=near)
