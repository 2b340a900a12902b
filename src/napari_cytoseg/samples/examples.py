"""A few typed cells of a drawn smear, as a person would click them."""

import numpy as np
import shapely
from scipy import ndimage

from napari_cytoseg.samples.smear import DrawnField

_EACH = 5


def example_clicks(field: DrawnField) -> list[tuple[int, int, str]]:
    """A row, a column and a type: in the largest nuclei, and in pink and blue cells that lie alone."""
    areas = shapely.make_valid([shapely.Polygon(outline) for outline in field.outlines])
    is_inside = shapely.within(areas, shapely.box(0, 0, *field.truth.shape[::-1]))
    is_alone = shapely.intersects(areas[:, None], areas).sum(axis=1) == 1
    ids = np.intersect1d(np.flatnonzero(is_inside) + 1, field.nuclei)
    ids = ids[np.argsort(-ndimage.sum_labels(field.nuclei > 0, field.nuclei, ids), kind="stable")]
    enlarged, others = ids[:_EACH], ids[2 * _EACH :]
    others = others[is_alone[others - 1]]
    pinkness = field.image[..., 0].astype(float) - field.image[..., 1]
    is_pink = ndimage.mean(pinkness, field.cells * (field.nuclei == 0), others) > 0

    def spread(cells: np.ndarray) -> np.ndarray:
        return cells[:: max(len(cells) // _EACH, 1)][:_EACH]

    types = {
        "Enlarged nucleus": enlarged,
        "Cyanophilic": spread(others[~is_pink]),
        "Eosinophilic": spread(others[is_pink]),
    }
    middles = ((np.argwhere(field.nuclei == cell).mean(0), name) for name in types for cell in types[name])
    return [(round(row), round(column), name) for (row, column), name in middles]
