"""What the cell networks see: the surroundings of each cell, on rays and on rings of growing radius."""

from typing import NamedTuple

import numpy as np
import shapely

from napari_cytoseg.segmentation.shapes.evidence import (
    LEVELS,
    Pyramid,
)
from napari_cytoseg.segmentation.shapes.polar_planes import (
    FELT,
    OWN_NUCLEUS,
    PLANES,
    RADIUS,
    draw_outlines,
    mark_nuclei,
    sample_pyramid,
)
from napari_cytoseg.segmentation.shapes.stars import Stars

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
    squares = radii**2 - 2 * np.outer(rays @ offset, radii) + offset @ offset
    return _HINT_WEIGHT * np.exp(-squares / (_HINT_SPREAD * scale) ** 2)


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
        self._sizes = np.log(radii / np.float32(scene.nucleus_radius))[:, None] - np.float32(0.5)
        self._levels = scene.pyramid.levels[levels].swapaxes(1, 2).astype(np.uint64, order="C")
        lasts = self._levels[:, 1] - 1, self._levels[:, 2] - 1
        self._rings = np.stack([radii, 1 / (1 << levels), *lasts], axis=1, dtype=np.float32)

        felt, seen = FELT * stars.radii.max(axis=1, keepdims=True), radii[:, -1:]
        tree = shapely.STRtree(shapely.box(*(stars.centers - felt).T, *(stars.centers + felt).T))
        pairs = tree.query(shapely.box(*(centers - seen).T, *(centers + seen).T))
        self._closed, self._pairs = stars.closed(), pairs.T[np.lexsort(pairs[::-1])]
        views, others = self._pairs.T
        trust = np.where(others == cells[views], np.float32(-1), beliefs[others])
        self._facts = np.column_stack([stars.centers[others] - centers[views], felt[others], trust])
        self._starts = np.searchsorted(views, np.arange(len(cells) + 1))

    def planes(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """(N, PLANES, rays, rings) for these views, and the cell, from 1, of any nucleus at each point."""
        own, near = slice(start, stop), slice(self._starts[start], self._starts[stop])
        centers, rays, radii, count = self._centers[own], self._rays, self._radii[own], stop - start
        shape = len(rays), radii.shape[1]
        planes = np.empty((count, PLANES, shape[0] * shape[1]), np.float32)
        planes[:, OWN_NUCLEUS:] = 0
        owners = np.zeros((count, planes.shape[2]), np.int32)
        sample_pyramid(self._codes, centers, rays, self._rings[own], self._levels[own], planes)
        mark_nuclei(*self._known, self._cells[own], centers, rays, radii, planes, owners)
        draw_outlines(self._closed, self._pairs[near] - (start, 0), self._facts[near], rays, radii, planes)
        views = planes.reshape(count, PLANES, *shape)
        views[:, RADIUS] = self._sizes[own]
        return views, owners.reshape(count, *shape)
