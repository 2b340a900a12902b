"""Pixels to polygons and back, exactly.

Coordinates are (x, y) on pixel corners, as in QuPath and ImageJ: the top-left pixel is the square from
(0, 0) to (1, 1). A pixel belongs to a polygon if its centre does.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import shapely

from napari_cytoseg.cells.smoothing import smoothed
from napari_cytoseg.core.threads import kernel
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.labels import consecutive

Area: TypeAlias = shapely.Polygon | shapely.MultiPolygon


def trace_labels(
    labels: np.ndarray, offset: tuple[int, int] = (0, 0), smooth: bool = False
) -> dict[int, Area]:
    """A valid outline for each positive number. `offset` is the (row, column) of the array's corner.

    It follows the pixels' edges or, if `smooth`, passes between their centres with fewer corners.
    """
    framed = np.zeros(np.add(labels.shape, 2), np.int32)
    framed[1:-1, 1:-1] = labels if np.can_cast(labels.dtype, np.int32) else consecutive(labels)[0]
    corners = _trace_rings(framed)
    if not len(corners):
        return {}
    xy, ring_of_corner = smoothed(corners) if smooth else (corners[:, :2], corners[:, 2])
    rings = shapely.linearrings(xy + np.array(offset[::-1], float), indices=ring_of_corner)
    # A ring starts at the top-left corner of one of its own pixels, and a shell is met before its holes.
    x, y = corners[np.flatnonzero(np.diff(corners[:, 2], prepend=-1)), :2].T
    shells, owners = np.unique(
        _shells_of(rings, labels[y, x], x + offset[1], y + offset[0]), return_inverse=True
    )
    order = np.argsort(owners, kind="stable")
    polygons = shapely.polygons(rings[order], indices=owners[order])
    if not smooth:
        # A shell that touches itself at a corner must be rewritten as a shell and a hole.
        touching = ~shapely.is_valid(polygons)
        polygons[touching] = shapely.make_valid(polygons[touching], method="structure")

    numbers = labels[y, x][shells].astype(np.int64)
    pieces: dict[int, list[shapely.Polygon]] = {}
    for number, polygon in zip(numbers.tolist(), polygons, strict=True):
        pieces.setdefault(number, []).append(polygon)
    return {
        number: found[0] if len(found) == 1 else shapely.multipolygons(shapely.get_parts(found))
        for number, found in sorted(pieces.items())
    }


def _shells_of(rings: np.ndarray, numbers: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each ring, the index of its shell, which is the smallest of its number around its pixel."""
    shell_of, is_shell = np.arange(len(rings)), shapely.is_ccw(rings)
    if len(holes := np.flatnonzero(~is_shell)):
        shells = np.flatnonzero(is_shell & np.isin(numbers, numbers[holes]))
        filled, x, y = shapely.polygons(rings[shells]), x[holes] + 0.5, y[holes] + 0.5
        shapely.prepare(filled)
        hole, shell = shapely.STRtree(filled).query(shapely.points(x, y))
        fits = (numbers[holes[hole]] == numbers[shells[shell]]) & shapely.contains_xy(
            filled[shell], x[hole], y[hole]
        )
        largest_first = np.flatnonzero(fits)[np.argsort(-shapely.area(filled)[shell[fits]])]
        shell_of[holes[hole[largest_first]]] = shells[shell[largest_first]]
    return shell_of


def trace_mask(mask: np.ndarray, offset: tuple[int, int] = (0, 0), smooth: bool = False) -> Area | None:
    """The outline of one boolean mask, or None if it is empty."""
    return trace_labels(mask.astype(np.uint8), offset, smooth).get(1)


def paint_areas(
    canvas: np.ndarray, areas: Sequence[Area], values: Sequence[int] | int, offset: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """Fill each area with its value, later ones on top, and return the canvas."""
    xy, rings, starts = _corners(areas)
    fills = np.broadcast_to(values, len(areas)).astype(canvas.dtype)
    _fill(canvas, xy - offset[::-1] - 0.5, rings, starts, fills)
    return canvas


def paint_each(
    canvases: Sequence[tuple[np.ndarray, tuple[int, int]]], areas: Sequence[Area], values: Sequence[int]
) -> None:
    """Fill each area on an int32 canvas of its own, which comes with its offset."""
    xy, rings, starts = _corners(areas)
    fills = np.array(values, np.int32)
    xy = xy - np.repeat(np.reshape([at[::-1] for _, at in canvases], (-1, 2)), np.diff(starts), axis=0) - 0.5
    for index, (canvas, _) in enumerate(canvases):
        _fill(canvas, xy, rings, starts[index : index + 2], fills[index : index + 1])


def covered(areas: Sequence[Area], window: Window) -> np.ndarray:
    return paint_areas(np.zeros(window.shape, np.uint8), areas, 1, window[:2]).view(bool)


def windows_around(areas: Sequence[shapely.Geometry], window: Window) -> list[Window]:
    """For each area, the part of an array of the `window`'s pixels that holds it."""
    bounds = np.nan_to_num(shapely.bounds(np.array(areas, object))).reshape(-1, 2, 2)[..., ::-1] - window[:2]
    starts = np.floor(bounds[:, 0]).clip(0, window.shape).astype(int)
    stops = np.ceil(bounds[:, 1]).clip(0, window.shape).astype(int)
    return list(map(Window._make, np.hstack([starts, stops - starts]).tolist()))


def area_mask(area: Area, window: Window) -> tuple[Window, np.ndarray]:
    """The part of an array of the `window`'s pixels that holds the area, and the area's mask in that part."""
    (part,) = windows_around([area], window)
    return part, covered([area], part.moved(*window[:2]))


def shifted(areas: Sequence[Area | None], shifts: np.ndarray) -> np.ndarray:
    """Each area moved by its own (x, y)."""
    counts = shapely.get_num_coordinates(array := np.array(areas, object))
    return shapely.transform(array, lambda xy: xy + np.repeat(shifts, counts, axis=0))


def valid_area(geometry: shapely.Geometry) -> Area | None:
    """What has area in a drawn shape, with self-crossings mended, or None."""
    if isinstance(geometry, Area) and geometry.is_valid:
        return None if geometry.is_empty else geometry
    mended = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.get_parts(mended))
    polygons = [part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty]
    return shapely.union_all(polygons) if polygons else None


def _corners(areas: Sequence[Area]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every corner, the ring of each, and where each area's corners start."""
    polygons, area_of_polygon = shapely.get_parts(np.array(areas, object), return_index=True)
    rings, polygon_of_ring = shapely.get_rings(polygons, return_index=True)
    xy, ring_of_point = shapely.get_coordinates(rings, return_index=True)
    starts = np.searchsorted(area_of_polygon[polygon_of_ring][ring_of_point], np.arange(len(areas) + 1))
    return xy, ring_of_point, starts


@kernel
def _trace_rings(parts: np.ndarray) -> np.ndarray:
    """(x, y, ring) for each corner of each border, in labels that are padded with zeros."""
    down, right = (0, 1, 0, -1), (1, 0, -1, 0)
    top_is_traced = np.zeros(parts.shape, np.bool_)
    corners = [np.int32(0) for _ in range(0)]
    ring = 0
    for row in range(1, parts.shape[0] - 1):
        for column in range(1, parts.shape[1] - 1):
            part = parts[row, column]
            if part <= 0 or parts[row - 1, column] == part or top_is_traced[row, column]:
                continue
            # Walk from pixel to pixel with the border on the left, turning right where possible.
            y, x, heading = row, column, 0
            corners.extend((np.int32(x - 1), np.int32(y - 1), np.int32(ring)))
            while True:
                if heading == 0:
                    top_is_traced[y, x] = True
                corner_x, corner_y = x - (heading > 1), y - (heading in (0, 3))
                ahead_y, ahead_x, left = y + down[heading], x + right[heading], (heading + 3) % 4
                turned = True
                if parts[ahead_y, ahead_x] != part:
                    heading = (heading + 1) % 4
                elif parts[ahead_y + down[left], ahead_x + right[left]] == part:
                    y, x, heading = ahead_y + down[left], ahead_x + right[left], left
                else:
                    y, x, turned = ahead_y, ahead_x, False
                if y == row and x == column and heading == 0:
                    break
                if turned:
                    corners.extend((np.int32(corner_x), np.int32(corner_y), np.int32(ring)))
            ring += 1
    return np.array(corners, np.int32).reshape(-1, 3)


@kernel
def _fill(
    canvas: np.ndarray, xy: np.ndarray, rings: np.ndarray, starts: np.ndarray, fills: np.ndarray
) -> None:
    """Even-odd scanline fill. `xy` is shifted so that pixel centres are whole numbers."""
    height, width = canvas.shape
    for area in range(len(fills)):
        first, last = starts[area], starts[area + 1]
        if first == last:
            continue
        top, bottom = _ceil(xy[first:last, 1].min(), 0, height), _ceil(xy[first:last, 1].max(), 0, height)
        left, right = _ceil(xy[first:last, 0].min(), 0, width), _ceil(xy[first:last, 0].max(), 0, width)
        crossings = np.zeros((bottom - top, right - left + 1), np.bool_)
        for i in range(first, last - 1):
            if rings[i] == rings[i + 1]:
                x0, y0, x1, y1 = xy[i, 0], xy[i, 1], xy[i + 1, 0], xy[i + 1, 1]
                for y in range(_ceil(min(y0, y1), top, bottom), _ceil(max(y0, y1), top, bottom)):
                    crossings[y - top, _ceil(x0 + (y - y0) * (x1 - x0) / (y1 - y0), left, right) - left] ^= (
                        True
                    )
        for y in range(top, bottom):
            inside = False
            for x in range(left, right):
                inside ^= crossings[y - top, x - left]
                if inside:
                    canvas[y, x] = fills[area]


@kernel
def _ceil(value: float, low: int, high: int) -> int:
    return int(np.ceil(min(max(value, low), high)))
