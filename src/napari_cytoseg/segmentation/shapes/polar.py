"""What the cell networks see: the surroundings of each cell, on rays and on rings of growing radius."""

from typing import NamedTuple

import numpy as np
import shapely

from napari_cytoseg.core.threads import kernel, subkernel
from napari_cytoseg.segmentation.shapes.evidence import (
    CODES_A_UNIT,
    CYTOPLASM,
    EVEN_BYTES,
    LEVELS,
    NUCLEUS,
    ZERO_CODE,
    Pyramid,
)
from napari_cytoseg.segmentation.shapes.stars import Stars, relative_distances

PLANES = 16
# The first six are sampled from the pyramid, whose colours then become a density and two hues.
DENSITY, REDDER, BLUER = range(3)
_DARKER, _OTHER_HUE, _OWN_NUCLEUS, _OTHER_NUCLEUS, OWN_OUTLINE = range(NUCLEUS + 1, NUCLEUS + 6)
_COVERED, _CROWDED, _RADIUS, _OUTSIDE, HINT = range(OWN_OUTLINE + 1, PLANES)
OUTSIDE = -1
_ZERO, _HALF, _ONE, _TWO, _FINE = np.array([0, 0.5, 1, 2, 256], np.float32)
_NEXT = np.uint64(1)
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
def _sample(
    codes: np.ndarray,
    centers: np.ndarray,
    rays: np.ndarray,
    rings: np.ndarray,
    levels: np.ndarray,
    planes: np.ndarray,
) -> None:
    """The pyramid at each point. A ring has its radius, its level's scale and its code, and a row of levels."""
    sums = np.empty((2, planes.shape[2]), np.uint64)
    for n in range(len(planes)):
        for ring in range(rings.shape[1]):
            radius, scale, size = rings[n, ring, 0], rings[n, ring, 1], rings[n, ring, 2]
            start, width = levels[n, ring, 0], np.uint64(levels[n, ring, 2])
            lowest, rightmost = np.float32(levels[n, ring, 1] - 1), np.float32(levels[n, ring, 2] - 1)
            x0, y0 = (centers[n, 0] + _HALF) * scale - _HALF, (centers[n, 1] + _HALF) * scale - _HALF
            for ray in range(len(rays)):
                # In 256ths of a pixel.
                x = np.int64(min(max(x0 + radius * scale * rays[ray, 0], _ZERO), rightmost) * _FINE + _HALF)
                y = np.int64(min(max(y0 + radius * scale * rays[ray, 1], _ZERO), lowest) * _FINE + _HALF)
                at, k = np.uint64(start + (y >> 8) * np.int64(width) + (x >> 8)), ray * rings.shape[1] + ring
                both = ((x & 255) * (y & 255) + 128) >> 8
                right, down = np.uint64((x & 255) - both), np.uint64((y & 255) - both)
                own, last = np.uint64(256 - (x & 255) - (y & 255) + both), np.uint64(both)
                a, b, c, d = codes[at], codes[at + _NEXT], codes[at + width], codes[at + width + _NEXT]
                for odd in range(2):
                    upper = own * (a >> 8 * odd & EVEN_BYTES) + right * (b >> 8 * odd & EVEN_BYTES)
                    lower = down * (c >> 8 * odd & EVEN_BYTES) + last * (d >> 8 * odd & EVEN_BYTES)
                    sums[odd, np.uint64(k)] = upper + lower
                planes[n, _RADIUS, np.uint64(k)] = size
        for plane in range(NUCLEUS + 1):
            for k in range(planes.shape[2]):
                code = (
                    np.float32(np.int32(sums[plane % 2, k] >> 16 * (plane // 2) & np.uint64(0xFFFF))) / _FINE
                )
                planes[n, plane, k] = (code - np.float32(ZERO_CODE)) / np.float32(CODES_A_UNIT)


@subkernel
def _compare_with_own(planes: np.ndarray, owners: np.ndarray, rings: int) -> None:
    """Give colours against that of the cytoplasm nearest to the centre, so that any stain will do."""
    total, density, red, blue = np.float32(1e-6), _ZERO, _ZERO, _ZERO
    for k in range(len(owners)):
        r, g, b = planes[0, k], planes[1, k], planes[2, k]
        planes[DENSITY, k], planes[REDDER, k], planes[BLUER, k] = (r + g + b) / np.float32(3), r - g, b - g
    for start in range(0, len(owners), rings):
        say = _ONE
        for k in range(np.uint64(start), np.uint64(start + rings)):
            if owners[k] == 0:
                weight = say * min(max(planes[CYTOPLASM, k] + _HALF, np.float32(0.05)), _ONE)
                total, density = total + weight, density + weight * planes[DENSITY, k]
                red, blue = red + weight * planes[REDDER, k], blue + weight * planes[BLUER, k]
                say *= np.float32(0.75)
    density, red, blue = density / total, red / total, blue / total
    for k in range(len(owners)):
        planes[_DARKER, k] = _TWO * (planes[DENSITY, k] - density)
    for k in range(len(owners)):
        r, b = _TWO * (planes[REDDER, k] - red), _TWO * (planes[BLUER, k] - blue)
        planes[REDDER, k], planes[BLUER, k], planes[_OTHER_HUE, k] = r, b, np.sqrt(r * r + b * b - r * b)


@kernel
def _mark_nuclei(
    nuclei: np.ndarray,
    frame: tuple[int, int, int, int],
    cell_of: np.ndarray,
    beliefs: np.ndarray,
    cells: np.ndarray,
    centers: np.ndarray,
    rays: np.ndarray,
    radii: np.ndarray,
    planes: np.ndarray,
    owners: np.ndarray,
) -> None:
    """`frame` has the corner of `nuclei`, and then the height and width of the whole field."""
    top, left, height, width = frame
    for n in range(len(planes)):
        for ray in range(len(rays)):
            for ring in range(radii.shape[1]):
                x = centers[n, 0] + rays[ray, 0] * radii[n, ring] + _HALF
                y = centers[n, 1] + rays[ray, 1] * radii[n, ring] + _HALF
                row, column = np.uint64(np.int64(y) - top), np.uint64(np.int64(x) - left)
                k = np.uint64(ray * radii.shape[1] + ring)
                if not (0 < x < np.float32(width) and 0 < y < np.float32(height)):
                    planes[n, _OUTSIDE, k], owners[n, k] = _ONE, OUTSIDE
                elif (
                    row < np.uint64(len(nuclei))
                    and column < np.uint64(nuclei.shape[1])
                    and nuclei[row, column]
                ):
                    owner = owners[n, k] = cell_of[nuclei[row, column]]
                    if owner == cells[n] + 1:
                        planes[n, _OWN_NUCLEUS, k] = _ONE
                    elif owner:
                        planes[n, _OTHER_NUCLEUS, k] = _HALF + beliefs[owner - 1]
        _compare_with_own(planes[n], owners[n], radii.shape[1])


@kernel
def _draw_outlines(
    closed: np.ndarray,
    pairs: np.ndarray,
    facts: np.ndarray,
    rays: np.ndarray,
    radii: np.ndarray,
    planes: np.ndarray,
) -> None:
    """Each of `pairs` is a view and an outline that it may see.

    Its `facts` are the outline's x and y from the view's centre, how far it is felt, and the belief in it,
    which is negative for the cell's own.
    """
    rings, points = np.uint64(radii.shape[1]), planes.shape[2]
    xs, ys, crossing = (
        np.empty(points, np.float32),
        np.empty(points, np.float32),
        np.empty(len(rays), np.uint64),
    )
    for pair in range(len(pairs)):
        n, x, y, felt, belief = pairs[pair, 0], facts[pair, 0], facts[pair, 1], facts[pair, 2], facts[pair, 3]
        count = 0
        for ray in range(len(rays)):
            along = min(max(x * rays[ray, 0] + y * rays[ray, 1], _ZERO), radii[n, -1])
            if (along * rays[ray, 0] - x) ** 2 + (along * rays[ray, 1] - y) ** 2 < felt * felt:
                first, crossing[count], across, down = (
                    np.uint64(count) * rings,
                    ray,
                    rays[ray, 0],
                    rays[ray, 1],
                )
                for ring in range(rings):
                    xs[first + ring], ys[first + ring] = (
                        across * radii[n, ring] - x,
                        down * radii[n, ring] - y,
                    )
                count += 1
        relative_distances(closed[pairs[pair, 1]], xs, ys, count * radii.shape[1])
        for i in range(count):
            first, k = np.uint64(i) * rings, crossing[i] * rings
            plane, weight = (OWN_OUTLINE, _ONE) if belief < 0 else (_COVERED, belief)
            for ring in range(rings):
                inside = min(max(_HALF + np.float32(5) * (_ONE - xs[first + ring]), _ZERO), _ONE)
                planes[n, plane, k + ring] += weight * inside
            for ring in range(rings if belief > 0 else np.uint64(0)):
                crowded = belief * (_FELT - xs[first + ring])
                planes[n, _CROWDED, k + ring] = max(planes[n, _CROWDED, k + ring], crowded)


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
        beliefs, frame = beliefs.astype(np.float32), (*scene.corner, *scene.pyramid.levels[0, 1:].tolist())
        self._codes, self._known = scene.pyramid.codes, (scene.nuclei, frame, cell_of, beliefs)
        self._cells, self._centers, self._rays, self._radii = cells, centers, rays, radii
        # A level is as coarse as the rings there are far apart.
        spacings = radii * (radii[:, 1:2] / radii[:, :1] - 1)
        levels = np.log2(0.9 * spacings).astype(int).clip(0, LEVELS - 1)
        sizes = np.log(radii / scene.nucleus_radius) - 0.5
        self._rings = np.stack([radii, 1 / (1 << levels), sizes], axis=2, dtype=np.float32)
        self._levels = scene.pyramid.levels[levels]

        felt, seen = _FELT * stars.radii.max(axis=1, keepdims=True), radii[:, -1:]
        tree = shapely.STRtree(shapely.box(*(stars.centers - felt).T, *(stars.centers + felt).T))
        pairs = tree.query(shapely.box(*(centers - seen).T, *(centers + seen).T))
        self._closed, self._pairs = stars.closed(), pairs.T[np.lexsort(pairs[::-1])]
        views, others = self._pairs.T
        trust = np.where(others == cells[views], -_ONE, beliefs[others])
        self._facts = np.column_stack([stars.centers[others] - centers[views], felt[others], trust])
        self._starts = np.searchsorted(views, np.arange(len(cells) + 1))

    def planes(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """(N, PLANES, rays, rings) for these views, and the cell, from 1, of any nucleus at each point."""
        own, near = slice(start, stop), slice(self._starts[start], self._starts[stop])
        centers, rays, radii, count = self._centers[own], self._rays, self._radii[own], stop - start
        shape = len(rays), radii.shape[1]
        planes = np.zeros((count, PLANES, shape[0] * shape[1]), np.float32)
        owners = np.zeros((count, planes.shape[2]), np.int32)
        _sample(self._codes, centers, rays, self._rings[own], self._levels[own], planes)
        _mark_nuclei(*self._known, self._cells[own], centers, rays, radii, planes, owners)
        _draw_outlines(self._closed, self._pairs[near] - (start, 0), self._facts[near], rays, radii, planes)
        return planes.reshape(count, PLANES, *shape), owners.reshape(count, *shape)
