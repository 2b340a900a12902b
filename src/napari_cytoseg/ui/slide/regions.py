"""The shapes of a Shapes layer, in a slide's pixels."""

import numpy as np
import shapely
from napari.layers import Shapes

from napari_cytoseg.cells.polygons import valid_area
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.ui.layers.placement import from_world

_TURN = np.linspace(0, 2 * np.pi, 128, endpoint=False)


def drawn_regions(layer: Shapes, slide_affine: np.ndarray) -> shapely.Geometry:
    """All that the rectangles, ellipses and polygons cover. Lines enclose nothing."""
    areas = []
    for corners, kind in zip(layer.data, layer.shape_type, strict=True):
        if kind in ("rectangle", "ellipse", "polygon") and len(corners) > 2:
            world = [layer.data_to_world(corner) for corner in corners]
            # napari's coordinates are of pixels' centres, and ours of their corners.
            xy = from_world(slide_affine, world)[:, ::-1] + 0.5
            if kind == "ellipse":
                xy = (
                    xy.mean(axis=0)
                    + np.column_stack([np.cos(_TURN), np.sin(_TURN)]) @ (xy[[1, 3]] - xy[0]) / 2
                )
            areas.append(valid_area(shapely.Polygon(xy)))
    if not any(areas):
        raise CytosegError(f"Draw a rectangle, an ellipse or a polygon in “{layer.name}” first.")
    return shapely.union_all(areas)
