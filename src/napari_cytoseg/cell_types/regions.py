"""Named regions of an image: which one a cell lies in, and how much of each was examined."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import shapely

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.polygons import Area, area_mask, valid_area
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window

Regions = Mapping[str, Area]
"""By name, in GeoJSON's coordinates. `named_regions` makes them, so that no two overlap."""

WHOLE_IMAGE = ""
"""What stands for a region's name where there are no regions."""


def named_regions(shapes: Iterable[tuple[str, Area]]) -> dict[str, Area]:
    """Shapes of one name are one region, and each with no name is "Region 1", "Region 2" and so on.

    What regions share belongs to the smallest, so a cell is counted once and a region may lie in another.
    """
    shapes = list(shapes)
    taken = {name for name, _ in shapes}
    unused = (name for n in range(1, 2 * len(shapes) + 1) if (name := f"Region {n}") not in taken)
    parts: dict[str, list[Area]] = {}
    for name, area in shapes:
        parts.setdefault(name or next(unused), []).append(area)
    names = list(parts)
    areas = np.array([shapely.union_all(own) for own in parts.values()], object)
    rank = np.argsort(np.argsort(shapely.area(areas), kind="stable"))
    tree, regions = shapely.STRtree(areas), {}
    for index, name in enumerate(names):
        near = tree.query(areas[index], "intersects")
        rest = valid_area(areas[index] - shapely.union_all(areas[near[rank[near] < rank[index]]]))
        regions[name] = shapely.Polygon() if rest is None else rest
    return regions


def check_regions(regions: Regions, shape: Sequence[int]) -> None:
    if not shapely.intersects(list(regions.values()), shapely.box(0, 0, shape[1], shape[0])).any():
        raise CytosegError(f"No region lies on the image's {shape[1]:,}×{shape[0]:,} pixels.")


def holds_boxes(area: shapely.Geometry, boxes: np.ndarray) -> np.ndarray:
    """Whether the middle of each box of top, left, bottom and right lies in the area.

    The border of a hole is the hole's, as whatever nested regions share is the smallest's.
    """
    y, x = (boxes[:, :2] + boxes[:, 2:]).T / 2
    holes = [ring for part in shapely.get_parts(area) for ring in getattr(part, "interiors", ())]
    return shapely.intersects_xy(area, x, y) & ~shapely.intersects_xy(shapely.MultiLineString(holes), x, y)


def region_of_boxes(boxes: np.ndarray, regions: Regions) -> np.ndarray:
    """The name of the region that holds each box, or ""."""
    names = np.full(len(boxes), "", object)
    for name, area in regions.items():
        names[(names == "") & holds_boxes(area, boxes)] = name
    return names


def cell_boxes(found: Cells, ids: Iterable[int]) -> np.ndarray:
    """Top, left, bottom and right of each whole cell, in the whole image."""

    def box(cell: int) -> Sequence[float]:
        if cell in found.annotation.cells:
            left, top, right, bottom = found.annotation.cells[cell].extent.bounds
            return top, left, bottom, right
        if cell in found.masks:
            window, mask = found.masks[cell]
            rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
            own = np.array([rows[0], columns[0], rows[-1] + 1, columns[-1] + 1]) + window[:2] * 2
        else:
            down, across = found.proposed[cell]
            own = np.array([down.start, across.start, down.stop, across.stop])
        return (own + found.window[:2] * 2).tolist()

    return np.array([box(cell) for cell in ids], float).reshape(-1, 4)


def in_regions(table: "pd.DataFrame", found: Cells, regions: Regions | None) -> "pd.DataFrame":
    """The rows of the cells that lie in a region, with its name as `region`. With no regions, all rows."""
    if not regions:
        return table
    names = region_of_boxes(cell_boxes(found, table["cell"].tolist()), regions)
    return table.assign(region=names)[names != ""]


def examined_areas(
    window: Window,
    regions: Regions | None = None,
    excluded: np.ndarray | None = None,
    ignored: Sequence[Area] = (),
) -> dict[str, float]:
    """By region, the pixels of `window` in which cells were looked for. Those of tiles add up.

    `excluded` is a boolean mask of the window, and `ignored` are areas that nobody outlined.
    """
    rows, columns = window.slices
    frame = shapely.box(columns.start, rows.start, columns.stop, rows.stop)
    if ignored:
        frame -= shapely.union_all(ignored)
    areas = {}
    for name, region in (regions or {WHOLE_IMAGE: frame}).items():
        part = valid_area(region & frame)
        areas[name] = 0.0 if part is None else part.area
        if part is None or excluded is None or not excluded.any():
            continue
        if part.area == excluded.size:  # As in most of a slide's tiles, where no polygon need be painted.
            areas[name] -= np.count_nonzero(excluded)
        else:
            around, inside = area_mask(part, window)
            areas[name] = float(np.count_nonzero(inside & ~excluded[around.slices]))
    return areas
