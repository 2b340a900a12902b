"""The geometry of what the mouse drew. Points are (x, y) on the pixel corners of the whole image."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import shapely
import shapely.ops

from napari_cytoseg.cells.polygons import Area, valid_area
from napari_cytoseg.core.errors import CytosegError

Point = tuple[float, float]


def lasso(points: Sequence[Point]) -> Area:
    """What a line encloses once its ends are joined."""
    area = valid_area(shapely.Polygon(points)) if len(points) > 2 else None
    if area is None or area.area < 1:
        raise CytosegError("That line encloses nothing: draw all the way round.")
    return area


def loop(points: Sequence[Point]) -> Area | None:
    """What a line encloses, if it comes back to near its start and does not just retrace itself."""
    length = line(points).length
    is_closed = len(points) > 3 and math.dist(points[0], points[-1]) < length / 8
    area = valid_area(shapely.Polygon(points)) if is_closed else None
    return area if area is not None and area.area > length**2 / 50 else None


def line(points: Sequence[Point]) -> shapely.Geometry:
    return shapely.LineString(points) if len(set(points)) > 1 else shapely.Point(points[0])


def union(areas: Iterable[Area | None]) -> Area | None:
    return valid_area(shapely.union_all(list(areas)))


def without(area: Area | None, taken: Area | None) -> Area | None:
    return area if area is None or taken is None else valid_area(area.difference(taken))


def within(area: Area | None, bounds: Area) -> Area | None:
    return None if area is None else valid_area(area.intersection(bounds))


def shared_area(one: Area | None, other: Area | None) -> float:
    return 0.0 if one is None or other is None else one.intersection(other).area


def lobes(area: Area | None) -> list[shapely.Polygon]:
    return list(shapely.get_parts(area))


def onwards(points: Sequence[Point], area: Area) -> shapely.LineString:
    """From the end of a drag straight on, until it is sure to have left `area`."""
    heading = np.subtract(points[-1], points[0]) / math.dist(points[-1], points[0])
    return shapely.LineString([points[-1], points[-1] + heading * area.envelope.length / 2])


def nearer_to(area: Area, one: Area, other: Area) -> Area | None:
    """The part of `area` that is nearer to the centre of `one` than to that of `other`."""
    centres = shapely.MultiPoint([one.centroid, other.centroid])
    sides = shapely.get_parts(shapely.voronoi_polygons(centres, extend_to=area))
    return within(area, min(sides, key=one.centroid.distance)) if len(sides) == 2 else None


def halves(area: Area, points: Sequence[Point]) -> tuple[Area, Area] | None:
    """`area` on either side of a line whose ends go straight on, or None if it lies all on one side."""
    drawn = np.array(line(points).simplify(0.75).coords)
    if len(drawn) < 2 or np.array_equal(drawn[0], drawn[-1]):
        return None
    frame = shapely.union(area.envelope, line(points).envelope).envelope.buffer(2, join_style="mitre")
    heading = (drawn[-1] - drawn[0]) / np.linalg.norm(drawn[-1] - drawn[0]) * frame.length
    cut = shapely.LineString([drawn[0] - heading, *drawn, drawn[-1] + heading])
    side = max(shapely.ops.split(frame, cut).geoms, key=lambda side: shared_area(side, area))
    first, second = within(area, side), without(area, side)
    return None if first is None or second is None else (first, second)
