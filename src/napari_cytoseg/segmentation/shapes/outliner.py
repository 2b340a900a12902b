"""Outlining one cell again, with what a person has said about it and about its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.polygons import Area, paint_areas, trace_mask
from napari_cytoseg.core.window import Window
from napari_cytoseg.segmentation.shapes.cell_outlines import SURE, CellShapes, look
from napari_cytoseg.segmentation.shapes.evidence import NUCLEUS, Pyramid
from napari_cytoseg.segmentation.shapes.nuclei import nucleus_logits, sight
from napari_cytoseg.segmentation.shapes.polar import Scene
from napari_cytoseg.segmentation.shapes.stars import Stars
from napari_cytoseg.segmentation.splitting import split_nuclei
from napari_cytoseg.segmentation.tiled import ALIGNMENT

Points = Sequence[tuple[float, float]]

_CORNERS = 96
_CLICK_CODES, _CLICK_SPREAD_RADII = 150, 0.6


@dataclass(frozen=True, eq=False)
class Outliner:
    """The networks, over one segmented picture. Areas and points are in the whole image's coordinates."""

    pyramid: Pyramid
    nucleus_radius: float
    reach: float
    """Both are in pixels of the working grid."""
    factor: float
    corner: tuple[int, int] = (0, 0)
    """The (row, column) of the picture in the whole image."""

    def cell_around(
        self,
        cell: CellOutline,
        neighbours: Sequence[CellOutline] = (),
        inside: Points = (),
        outside: Points = (),
    ) -> shapely.Polygon:
        """The whole outline of `cell`, with the points on their sides of it.

        It starts from the cell's present outline or, if it has only a nucleus, from nothing.
        """
        cells = [cell, *neighbours]
        stars = self._stars([other.extent for other in cells])
        around = self._around(stars.centers[0], 2 * self.reach)
        nuclei = np.zeros(around.shape, np.int32)
        numbered = [(n, other.nucleus) for n, other in enumerate(cells, 1) if other.nucleus is not None]
        # `paint_areas` counts from pixels' corners.
        areas = [shapely.transform(area, lambda xy: self._to_grid(xy) + 0.5) for _, area in numbered]
        paint_areas(nuclei, areas, [number for number, _ in numbered], around[:2])
        scene = Scene(self.pyramid, nuclei, self.nucleus_radius, around[:2])
        sure, own = np.full(len(cells), SURE, np.float32), np.zeros(1, int)
        shapes = CellShapes(np.arange(len(cells) + 1, dtype=np.int32), stars, sure, np.ones_like(sure))
        if cell.cell is None:
            circles = CellShapes.circles(stars.centers, self.reach)
            guessed = look(scene, shapes._replace(stars=circles), "wide", own, self.reach)[0]
            shapes = shapes._replace(stars=stars.replacing(own, guessed.stars.take(own)))
        points = self._to_grid(np.reshape([*inside, *outside], (-1, 2)))
        hints = np.column_stack([np.zeros(len(points)), points, [1] * len(inside) + [-1] * len(outside)])
        for _ in range(2):
            shapes = look(scene, shapes, "close", own, self.reach, hints)[0]
        return shapely.Polygon(self._from_grid(shapes.stars.corners()[0]))

    def nucleus_at(self, point: tuple[float, float]) -> Area | None:
        """The nucleus that the network sees under a click, which counts as a stroke."""
        place = self._to_grid(np.array(point))
        around = self._around(place, 2 * sight(self.nucleus_radius))
        x, y = np.rint(place).astype(int) - around[1::-1]
        if not (0 <= y < around.height and 0 <= x < around.width):
            return None
        codes = self.pyramid.level(0)[:, *around.slices].copy()
        rows, columns = np.ogrid[: around.height, : around.width]
        spread = _CLICK_SPREAD_RADII * self.nucleus_radius
        bump = _CLICK_CODES * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / spread**2)
        codes[NUCLEUS] = np.minimum(codes[NUCLEUS] + bump, np.maximum(codes[NUCLEUS], 215))
        labels = split_nuclei(nucleus_logits(codes, self.nucleus_radius) > 0, self.nucleus_radius)
        area = trace_mask(labels == labels[y, x], around[:2]) if labels[y, x] else None
        return area and shapely.transform(area, lambda xy: self._from_grid(xy - 0.5))

    def _to_grid(self, points: np.ndarray) -> np.ndarray:
        return (points - self.corner[::-1]) / self.factor - 0.5

    def _from_grid(self, points: np.ndarray) -> np.ndarray:
        return (points + 0.5) * self.factor + self.corner[::-1]

    def _around(self, point: np.ndarray, reach: float) -> Window:
        whole = Window.of(self.pyramid.levels[0, 1:].tolist())
        return Window(round(point[1]), round(point[0]), 1, 1).grown(round(reach), ALIGNMENT).overlap(whole)

    def _stars(self, areas: list[Area]) -> Stars:
        """An area in several parts is taken with all that lies between them."""
        wholes = [area if isinstance(area, shapely.Polygon) else area.convex_hull for area in areas]
        rings = shapely.get_exterior_ring(wholes)[:, None]
        corners = shapely.line_interpolate_point(rings, np.arange(_CORNERS) / _CORNERS, normalized=True)
        centers = self._to_grid(shapely.get_coordinates(shapely.centroid(wholes)))
        return Stars.around(
            centers, self._to_grid(shapely.get_coordinates(corners)).reshape(len(areas), -1, 2)
        )
