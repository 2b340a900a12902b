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
_NEXT, _EIGHT, _BYTE = np.array([1, 8, 255], np.uint64)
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
    """The pyramid at each point of some views. Each ring of a view has a column in two tables.

    `rings` holds its radius and its level's scale, and `levels` that level's start, height and width.
    """
    count, points = np.uint64(rings.shape[2]), planes.shape[2]
    places, corners = np.empty(2 * points, np.uint64), np.empty(4 * points, np.uint64)
    xs, ys = places[:points], places[points:]
    for n in range(len(planes)):
        x0, y0 = centers[n, 0] + _HALF, centers[n, 1] + _HALF
        for ray in range(len(rays)):
            first, across, down = np.uint64(ray) * count, rays[ray, 0], rays[ray, 1]
            for ring in range(count):
                radius, scale = rings[n, 0, ring], rings[n, 1, ring]
                x = min(max((x0 + radius * across) * scale - _HALF, _ZERO), rings[n, 3, ring])
                y = min(max((y0 + radius * down) * scale - _HALF, _ZERO), rings[n, 2, ring])
                xs[first + ring], ys[first + ring] = np.int32(x * _FINE + _HALF), np.int32(y * _FINE + _HALF)
        # This loop only reads, so that many reads are under way at once.
        for ray in range(len(rays)):
            for ring in range(count):
                k, width = np.uint64(ray) * count + ring, levels[n, 2, ring]
                at = levels[n, 0, ring] + (ys[k] >> _EIGHT) * width + (xs[k] >> _EIGHT)
                k *= np.uint64(4)
                corners[k], corners[k + _NEXT] = codes[at], codes[at + _NEXT]
                corners[k + np.uint64(2)], corners[k + np.uint64(3)] = (
                    codes[at + width],
                    codes[at + width + _NEXT],
                )
        for i in range(points):
            right, below = xs[i] & _BYTE, ys[i] & _BYTE
            last = right * below >> _EIGHT
            own = np.uint64(256) + last - right - below
            right, below = right - last, below - last
            a, b, c, d = corners[4 * i], corners[4 * i + 1], corners[4 * i + 2], corners[4 * i + 3]
            xs[i] = (
                own * (a & EVEN_BYTES)
                + right * (b & EVEN_BYTES)
                + below * (c & EVEN_BYTES)
                + last * (d & EVEN_BYTES)
            )
            a, b, c, d = a >> _EIGHT, b >> _EIGHT, c >> _EIGHT, d >> _EIGHT
            ys[i] = (
                own * (a & EVEN_BYTES)
                + right * (b & EVEN_BYTES)
                + below * (c & EVEN_BYTES)
                + last * (d & EVEN_BYTES)
            )
        for plane in range(NUCLEUS + 1):
            sums = places[plane % 2 * points :]
            for i in range(points):
                code = np.float32(np.int32(sums[i] >> 16 * (plane // 2) & np.uint64(0xFFFF)))
                planes[n, plane, i] = (code / _FINE - np.float32(ZERO_CODE)) / np.float32(CODES_A_UNIT)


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
    frame: tuple[int, ...],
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
        self._sizes = np.log(radii / np.float32(scene.nucleus_radius))[:, None] - _HALF
        self._levels = scene.pyramid.levels[levels].swapaxes(1, 2).astype(np.uint64, order="C")
        self._rings = np.stack(
            [radii, 1 / (1 << levels), self._levels[:, 1] - 1, self._levels[:, 2] - 1],
            axis=1,
            dtype=np.float32,
        )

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
        planes = np.empty((count, PLANES, shape[0] * shape[1]), np.float32)
        planes[:, _OWN_NUCLEUS:] = 0
        owners = np.zeros((count, planes.shape[2]), np.int32)
        _sample(self._codes, centers, rays, self._rings[own], self._levels[own], planes)
        _mark_nuclei(*self._known, self._cells[own], centers, rays, radii, planes, owners)
        _draw_outlines(self._closed, self._pairs[near] - (start, 0), self._facts[near], rays, radii, planes)
        views = planes.reshape(count, PLANES, *shape)
        views[:, _RADIUS] = self._sizes[own]
        return views, owners.reshape(count, *shape)
