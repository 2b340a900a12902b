"""Taking from a cell's new outline only the change that was asked for."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from napari_cytoseg.cells.annotation import Mark
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.polygons import Area, covered, trace_mask, windows_around
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.gestures import Point, onwards, without
from napari_cytoseg.segmentation.geodesic import distance_to, joined_to
from napari_cytoseg.segmentation.shapes.outliner import Outliner

# In radii of the cell: how exactly a hand means a place, and within what a new mark replaces an old one.
_SLACK, _SAME_PLACE = 0.08, 0.2
# The half width of a change that is a mere sliver, in the same unit.
_SLIVER = 0.03


def radius_of(area: Area) -> float:
    return float(np.sqrt(area.area / np.pi))


def _disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def widened(mask: np.ndarray, by: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _disc(by)).view(bool)


def without_slivers(mask: np.ndarray, radius: float) -> np.ndarray:
    """Two outlines of a cell of this `radius` differ a little all the way round, which means nothing."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _disc(1 + int(_SLIVER * radius))).view(bool)


def change_at(anchors: np.ndarray, change: np.ndarray, radius: float) -> np.ndarray:
    """The parts of a `change` that hold one of the `anchors`, with their thin ends."""
    return change & widened(
        joined_to(anchors, without_slivers(change, radius)), 2 + int(3 * _SLIVER * radius)
    )


def filled(mask: np.ndarray) -> np.ndarray:
    shells = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), shells, -1, 1, cv2.FILLED).view(bool)


def marks_after(
    earlier: Sequence[Mark], said: Sequence[Mark], path: shapely.Geometry, grows: bool, radius: float
) -> tuple[Mark, ...]:
    """A person may change their mind about a place, or about one that the drag's `path` goes over."""
    near = shapely.multipoints([mark[:2] for mark in said]).buffer(_SAME_PLACE * radius)
    crossed = near | path.buffer(_SAME_PLACE * radius)
    kept = (
        m for m in earlier if not shapely.contains_xy(near if m.is_inside == grows else crossed, m.x, m.y)
    )
    return (*kept, *said)


def marks_along(path: shapely.Geometry, cell: CellOutline, is_inside: bool) -> list[Mark]:
    """The bends and the end of a drag, where they lie on the wrong side of the cell's outline."""
    places = shapely.points(path.simplify(_SAME_PLACE * radius_of(cell.extent)).coords)[1:]
    if is_inside:
        wrong = places[~shapely.intersects(cell.extent, places)]
    elif (cytoplasm := without(cell.cell, cell.nucleus)) is None:
        return []
    elif not len(wrong := places[shapely.intersects(cytoplasm, places)]):
        wrong = path.intersection(cytoplasm).representative_point()
    return [Mark(x, y, is_inside) for x, y in shapely.get_coordinates(wrong).tolist()]


def marks_at_border(points: Sequence[Point], cell: CellOutline) -> list[Mark]:
    """A point just beyond the end of a drag, which is not the cell's, and one just before it, which is."""
    end, beyond = np.array(onwards(points, cell.extent).coords)
    step = (beyond - end) / np.linalg.norm(beyond - end) * _SLACK * radius_of(cell.extent)
    places = np.array([end + step, end - step]).tolist()
    return [Mark(x, y, is_inside) for (x, y), is_inside in zip(places, (False, True), strict=True)]


def redrawn(
    outliner: Outliner,
    cell: CellOutline,
    neighbours: Sequence[CellOutline],
    marks: Sequence[Mark],
    said: Sequence[Mark],
    window: Window,
) -> Area | None:
    """The cell with the part that holds the points just `said` added or taken off, along visible edges.

    What is nearer to an earlier mark of the other kind than to these stays as it is.
    """
    grows, radius = said[0].is_inside, radius_of(cell.extent)
    inside, outside = ([m[:2] for m in marks if m.is_inside == side] for side in (True, False))
    guess = outliner.cell_around(cell, neighbours, inside, outside)
    (part,) = windows_around([shapely.GeometryCollection([guess, cell.extent])], window)
    part = part.moved(*window[:2]).grown(2).overlap(window)
    old, new = covered([cell.extent], part), covered([guess], part)
    nucleus = covered([cell.nucleus] if cell.nucleus else [], part)
    places = [mark[:2] for mark in said if mark.is_inside == grows]
    # Down to the old outline, since a mark may lie beyond the image or in a thin tip.
    dragged = covered(
        shapely.buffer(shapely.shortest_line(shapely.points(places), cell.extent.boundary), 1.5), part
    )
    change = new & ~old if grows else old & ~new & ~nucleus
    change = change_at(dragged, change, radius) | (change & widened(dragged, 2))
    if contrary := [mark[:2] for mark in marks if mark.is_inside != grows and mark not in said]:
        change &= distance_to(dragged) < distance_to(covered([shapely.multipoints(contrary).buffer(1)], part))
    mask = filled(old | change) if grows else old & ~change
    # Crumbs that the change cut off go too.
    mask = joined_to(old if grows else nucleus if nucleus.any() else without_slivers(mask, radius), mask)
    own = trace_mask(mask, part[:2])
    # What lies outside the window was not looked at.
    beyond = cell.extent.difference(shapely.box(*window[1::-1], *np.add(window[:2], window.shape)[::-1]))
    return own if own is None or beyond.is_empty else own.union(beyond)
