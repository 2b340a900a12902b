"""The outline of the nucleus under one click, and of the spare cytoplasm around it."""

import math

import cv2
import numpy as np
import shapely

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.polygons import Area, covered, trace_mask
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.labels import connected

_RAYS, _STEPS = 48, 40
# The rays reach from a fifth to three times the usual radius, in equal ratios.
_NEAREST, _FARTHEST = 0.2, 3.0
_BEND_COST = 0.06
_SIZE_COST = 0.12
_RECENTRINGS = 3
_FIRST_RADIUS = 12.0
# How far cytoplasm may lie from its nucleus, in widths of the nucleus.
_CELL_REACH = 6


def usual_radius_of(nuclei: np.ndarray) -> float:
    """That of the nucleus that a typical nucleus pixel lies in, so that specks do not count."""
    step = 1 + max(nuclei.shape) // 700
    numbers = nuclei[::step, ::step]
    numbers = numbers[numbers > 0]
    return (
        step * math.sqrt(np.median(np.bincount(numbers)[numbers]) / np.pi) if len(numbers) else _FIRST_RADIUS
    )


def free_around(area: Area, cells: Cells, spare: np.ndarray) -> Area | None:
    """The patch of `spare` pixels, outside every cell, that lies in or beside `area`."""
    reach = round(_CELL_REACH * math.sqrt(area.area))
    x, y = map(round, area.centroid.coords[0])
    around = Window(y - reach, x - reach, 2 * reach, 2 * reach).overlap(cells.window)
    near = around.within(cells.window)
    patches = connected((spare[near] > 0) & (cells.cells[near] == 0))
    touched = patches[covered([area.buffer(2)], around) & (patches > 0)]
    return trace_mask(patches == np.bincount(touched).argmax(), around[:2]) if len(touched) else None


def nucleus_around(image: np.ndarray, x: float, y: float, usual_radius: float) -> shapely.Polygon:
    """The smooth closed curve around (x, y) across which the image brightens most, outwards.

    Coordinates are on pixel corners. Clicks are not central, so the curve is found again from its centre.
    """
    reach = int(2 * _FARTHEST * usual_radius) + 4
    top, left = max(int(y) - reach, 0), max(int(x) - reach, 0)
    crop = image[top : int(y) + reach, left : int(x) + reach]
    grey = cv2.GaussianBlur(crop.mean(axis=2, dtype=np.float32), (0, 0), max(usual_radius / 10, 0.6))
    corner = np.array((left, top)) + 0.5
    centre = np.array((x, y)) - corner
    radii = usual_radius * np.geomspace(_NEAREST, _FARTHEST, _STEPS)
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    for _ in range(_RECENTRINGS):
        points = (centre + directions[:, None] * radii[:, None]).astype(np.float32)
        rays = cv2.remap(grey, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        # What lies beyond an earlier bright gap belongs to a neighbour.
        rise = np.gradient(np.maximum.accumulate(rays, axis=1), radii, axis=1)
        reward = np.sqrt(np.maximum(rise, 0) / max(float(rise.max(axis=1).mean()), 1e-6))
        steps = _best_loop(reward - _SIZE_COST * np.log(radii / usual_radius) ** 2)
        curve = shapely.Polygon(centre + directions * radii[steps, None] + corner)
        centre = np.array(curve.centroid.coords[0]) - corner
    return curve


def _best_loop(reward: np.ndarray) -> np.ndarray:
    """The step on each ray with the greatest total reward. Going round twice lets the middle lap close."""
    steps = np.arange(_STEPS)
    bend = _BEND_COST * (steps[:, None] - steps) ** 2
    total, came_from = np.zeros(_STEPS), []
    for ray in range(2 * _RAYS):
        options = total - bend
        came_from.append(options.argmax(axis=1))
        total = options.max(axis=1) + reward[ray % _RAYS]
    path = [int(total.argmax())]
    for previous in reversed(came_from[1:]):
        path.append(int(previous[path[-1]]))
    return np.roll(path[::-1][_RAYS // 2 : _RAYS // 2 + _RAYS], _RAYS // 2)
