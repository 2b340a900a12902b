"""What the cell networks see: the surroundings of each cell, on rays and on rings of growing radius."""

from typing import NamedTuple

import numpy as np
import shapely

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.segmentation.shapes.evidence import (
    CODES_A_UNIT,
    CYTOPLASM,
    LEVELS,
    NUCLEUS,
    ZERO_CODE,
    Pyramid,
)
from napari_cytoseg.segmentation.shapes.stars import Stars, relative_distance

PLANES = 16
# The first six are sampled from the pyramid, whose colours then become a density and two hues.
DENSITY, REDDER, BLUER = range(3)
_DARKER, _OTHER_HUE, _OWN_NUCLEUS, _OTHER_NUCLEUS, OWN_OUTLINE = range(NUCLEUS + 1, NUCLEUS + 6)
_COVERED, _CROWDED, _RADIUS, _OUTSIDE, HINT = range(OWN_OUTLINE + 1, PLANES)
OUTSIDE = -1
_ZERO, _HALF, _ONE, _TWO = np.array([0, 0.5, 1, 2], np.float32)
# A neighbour is felt up to this many times as far out as its outline.
_FELT = np.float32(1.5)
_HINT_WEIGHT, _HINT_SPREAD = 3, 0.25


class PolarGrid(NamedTuple):
    rays: int
    rings: int
    nearest: float
    furthest: float
    """The radii of the first and the last ring, in units of each cell's own scale."""

    @property
    def step(self) -> float:
        """From ring to ring, in the logarithm of the radius."""
        return float(np.log(self.furthest / self.nearest) / (self.rings - 1))

    def radii(self, scales: np.ndarray) -> np.ndarray:
        """(N, rings)."""
        return (scales[:, None] * self.nearest * np.exp(self.step * np.arange(self.rings))).astype(np.float32)


class Scene(NamedTuple):
    """A field and its nuclei."""

    pyramid: Pyramid
    nuclei: np.ndarray
    """Numbered from 1. They may be those of a window that starts at `corner`."""
    nucleus_radius: float
    """Of a usual painted one."""
    corner: tuple[int, int] = (0, 0)


def hint_plane(offset: np.ndarray, rays: np.ndarray, radii: np.ndarray, scale: float) -> np.ndarray:
    """A bump around a point that a person gave to a cell, at this (x, y) `offset` from its centre."""
    apart = rays[:, None] * radii[:, None] - offset
    return _HINT_WEIGHT * np.exp(-np.square(apart).sum(axis=2) / (_HINT_SPREAD * scale) ** 2)


@kernel
def _sample(pyramid: Pyramid, xs: np.ndarray, ys: np.ndarray, radii: np.ndarray, planes: np.ndarray) -> None:
    """The pyramid at each point, as coarse as the rings there are far apart."""
    for ring in range(len(radii)):
        spacing = radii[ring] * (radii[1] / radii[0] - _ONE)
        level = min(max(int(np.log2(0.9 * spacing)), 0), LEVELS - 1)
        start, height, width = pyramid.levels[level, 0], pyramid.levels[level, 1], pyramid.levels[level, 2]
        shrink = _ONE / np.float32(1 << level)
        for k in range(ring, len(xs), len(radii)):
            x = min(max((xs[k] + _HALF) * shrink - _HALF, _ZERO), np.float32(width - 1))
            y = min(max((ys[k] + _HALF) * shrink - _HALF, _ZERO), np.float32(height - 1))
            left, top = np.int64(x), np.int64(y)
            across, down = x - np.float32(left), y - np.float32(top)
            a, right = np.uint64(start + top * width + left), np.uint64(left + 1 < width)
            b = a + np.uint64(width * (top + 1 < height))
            for c in range(NUCLEUS + 1):
                codes = pyramid.codes[c]
                upper = np.float32(codes[a]) * (_ONE - across) + np.float32(codes[a + right]) * across
                lower = np.float32(codes[b]) * (_ONE - across) + np.float32(codes[b + right]) * across
                code = upper + down * (lower - upper)
                planes[c, np.uint64(k)] = (code - np.float32(ZERO_CODE)) / np.float32(CODES_A_UNIT)


@kernel
def _compare_with_own(planes: np.ndarray, owners: np.ndarray, rings: int) -> None:
    """Give colours against that of the cytoplasm nearest to the centre, so that any stain will do."""
    total, density, red, blue = np.float32(1e-6), _ZERO, _ZERO, _ZERO
    for k in range(len(owners)):
        r, g, b = planes[0, k], planes[1, k], planes[2, k]
        planes[DENSITY, k], planes[REDDER, k], planes[BLUER, k] = (r + g + b) / np.float32(3), r - g, b - g
    for start in range(0, len(owners), rings):
        say = _ONE
        for k in range(start, start + rings):
            if owners[k] == 0:
                weight = say * min(max(planes[CYTOPLASM, k] + _HALF, np.float32(0.05)), _ONE)
                total, density = total + weight, density + weight * planes[DENSITY, k]
                red, blue = red + weight * planes[REDDER, k], blue + weight * planes[BLUER, k]
                say *= np.float32(0.75)
    for k in range(len(owners)):
        r, b = _TWO * (planes[REDDER, k] - red / total), _TWO * (planes[BLUER, k] - blue / total)
        planes[_DARKER, k] = _TWO * (planes[DENSITY, k] - density / total)
        planes[REDDER, k], planes[BLUER, k], planes[_OTHER_HUE, k] = r, b, np.sqrt(r * r + b * b - r * b)


@kernel
def _draw_outline(
    radii: np.ndarray, x: float, y: float, belief: float, xs: np.ndarray, ys: np.ndarray, planes: np.ndarray
) -> None:
    """A neighbour's outline or, with a negative `belief`, the cell's own."""
    felt = _ZERO
    for radius in radii:
        felt = max(felt, _FELT * radius)
    for k in range(len(xs)):
        dx, dy = xs[k] - x, ys[k] - y
        if dx * dx + dy * dy < felt * felt:
            distance = relative_distance(radii, dx, dy)
            inside = min(max(_HALF + np.float32(5) * (_ONE - distance), _ZERO), _ONE)
            if belief < 0:
                planes[OWN_OUTLINE, k] = inside
            else:
                planes[_COVERED, k] += belief * inside
                planes[_CROWDED, k] = max(planes[_CROWDED, k], belief * (_FELT - distance))


@kernel
def _fill(
    scene: Scene,
    cell_of: np.ndarray,
    stars: Stars,
    beliefs: np.ndarray,
    own: int,
    near: np.ndarray,
    xs: np.ndarray,
    ys: np.ndarray,
    radii: np.ndarray,
    planes: np.ndarray,
    owners: np.ndarray,
) -> None:
    height, width = scene.pyramid.levels[0, 1], scene.pyramid.levels[0, 2]
    for ring in range(len(radii)):
        size = np.log(radii[ring] / scene.nucleus_radius) - _HALF
        for k in range(ring, len(xs), len(radii)):
            planes[_RADIUS, k] = size
    for k in range(len(xs)):
        row, column = np.int64(ys[k] + _HALF) - scene.corner[0], np.int64(xs[k] + _HALF) - scene.corner[1]
        if not (-_HALF < xs[k] < width - _HALF and -_HALF < ys[k] < height - _HALF):
            planes[_OUTSIDE, k], owners[k] = _ONE, OUTSIDE
        elif 0 <= row < scene.nuclei.shape[0] and 0 <= column < scene.nuclei.shape[1]:
            owners[k] = cell_of[scene.nuclei[row, column]]
            if owners[k] == own + 1:
                planes[_OWN_NUCLEUS, k] = _ONE
            elif owners[k]:
                planes[_OTHER_NUCLEUS, k] = _HALF + beliefs[owners[k] - 1]
    _sample(scene.pyramid, xs, ys, radii, planes)
    _compare_with_own(planes, owners, len(radii))
    for other in near:
        belief = -_ONE if other == own else beliefs[other]
        _draw_outline(
            stars.radii[other], stars.centers[other, 0], stars.centers[other, 1], belief, xs, ys, planes
        )


class PolarViews:
    """Views of some `cells`, each from a centre of its own and on rings of its own `radii`.

    `cell_of` gives each nucleus's cell from 1, `stars` every cell's outline so far, and `beliefs` the chance
    that it is a cell.
    """

    def __init__(
        self,
        scene: Scene,
        cell_of: np.ndarray,
        stars: Stars,
        beliefs: np.ndarray,
        cells: np.ndarray,
        centers: np.ndarray,
        rays: np.ndarray,
        radii: np.ndarray,
    ) -> None:
        self._known = scene, cell_of, stars, beliefs.astype(np.float32)
        self._cells, self._centers, self._rays, self._radii = cells, centers, rays, radii
        felt, seen = _FELT * stars.radii.max(axis=1, keepdims=True), radii[:, -1:]
        tree = shapely.STRtree(shapely.box(*(stars.centers - felt).T, *(stars.centers + felt).T))
        views, others = tree.query(shapely.box(*(centers - seen).T, *(centers + seen).T))
        self._near = others[np.lexsort((others, views))]
        self._starts = np.searchsorted(np.sort(views), np.arange(len(cells) + 1))

    def planes(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """(N, PLANES, rays, rings) for these views, and the cell, from 1, of any nucleus at each point."""
        radii, count = self._radii[start:stop], stop - start
        points = self._centers[start:stop, :, None, None] + self._rays.T[:, :, None] * radii[:, None, None]
        shape, points = points.shape[2:], points.reshape(count, 2, -1)
        planes = np.zeros((count, PLANES, points.shape[2]), np.float32)
        owners = np.zeros((count, points.shape[2]), np.int32)
        for n, view in enumerate(range(start, stop)):
            near = self._near[self._starts[view] : self._starts[view + 1]]
            xs, ys = points[n]
            _fill(*self._known, self._cells[view], near, xs, ys, radii[n], planes[n], owners[n])
        return planes.reshape(count, PLANES, *shape), owners.reshape(count, *shape)
