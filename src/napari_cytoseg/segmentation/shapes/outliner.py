"""Outlining single cells again, with what a person has said about them and about their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.cells.polygons import Area, paint_areas, trace_labels, trace_mask, valid_area
from napari_cytoseg.core.window import Window
from napari_cytoseg.segmentation.shapes.cell_outlines import GRIDS, SURE, CellShapes, look
from napari_cytoseg.segmentation.shapes.evidence import NUCLEUS, Pyramid, bytes_of
from napari_cytoseg.segmentation.shapes.nuclei import nucleus_logits, sight
from napari_cytoseg.segmentation.shapes.polar import Scene
from napari_cytoseg.segmentation.shapes.stars import Stars
from napari_cytoseg.segmentation.splitting import split_nuclei
from napari_cytoseg.segmentation.tiled import ALIGNMENT

Points = Sequence[tuple[float, float]]

SIGHT = GRIDS["close"].furthest
"""How far from a cell's centre its outline can be swayed, in radii of the cell."""

_CORNERS = 192
_CLICK_CODES, _CLICK_SPREAD_RADII, _SUREST_CODE = 150, 0.6, 215


def _convex_guess(cell: CellOutline, inside: Points, outside: Points) -> Area:
    """The outline stretched over the points inside, and cut straight across at those outside.

    The network mends a guess like this much better than it moves an outline to a far point.
    """
    area, core = cell.extent, cell.nucleus or cell.extent.centroid.buffer(1)
    held = shapely.buffer(shapely.points(np.reshape(inside, (-1, 2))), 1)
    if inside:
        area = shapely.GeometryCollection([area, *held]).convex_hull
    for point in np.array(outside):
        away = point - core.centroid.coords[0]
        away *= area.length / max(float(np.linalg.norm(away)), 1e-6)
        along = away[::-1] * (1, -1)
        area = area - shapely.Polygon(
            [point + along, point - along, point - along + away, point + along + away]
        )
    return valid_area(area | shapely.GeometryCollection([core, *held]).convex_hull) or cell.extent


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
        yielding: Sequence[CellOutline] = (),
    ) -> shapely.Polygon:
        """The whole outline of `cell`, with the points on their sides of it.

        It starts from the cell's present outline or, if it has only a nucleus, from nothing. So do the
        `yielding` neighbours, whose outlines were made without knowing of it.
        """
        start = cell if cell.cell is None else replace(cell, cell=_convex_guess(cell, inside, outside))
        scene, shapes = self._scene([start, *yielding, *neighbours])
        moving = np.arange(1 + len(yielding))
        if cell.cell is None:
            circles = CellShapes.circles(self._centers([cell, *yielding, *neighbours]), self.reach)
            guessed = look(scene, shapes._replace(stars=circles), "wide", moving, self.reach)[0]
            shapes = shapes._replace(stars=shapes.stars.replacing(moving, guessed.stars.take(moving)))
        points = self._to_grid(np.reshape([*inside, *outside], (-1, 2)))
        hints = np.column_stack([np.zeros(len(points)), points, [1] * len(inside) + [-1] * len(outside)])
        for _ in range(2 if cell.cell is None else 1):
            shapes = look(scene, shapes, "close", moving, np.inf, hints)[0]
        return shapely.Polygon(self._from_grid(shapes.stars.corners()[0]))

    def settled(self, cells: Sequence[CellOutline], neighbours: Sequence[CellOutline]) -> list[Area]:
        """One more look at each of `cells`. None sees another's new outline, so any batch gives the same."""
        scene, shapes = self._scene([*cells, *neighbours])
        stars = look(scene, shapes, "close", np.arange(len(cells)), self.reach)[0].stars
        return list(shapely.polygons(self._from_grid(stars.corners()[: len(cells)])))

    def nucleus_at(self, point: tuple[float, float]) -> Area | None:
        """The nucleus that the network sees under a click, which counts as a stroke if it has to."""
        place = self._to_grid(np.array(point))
        around = self._around(place[None], 2 * sight(self.nucleus_radius))
        x, y = np.rint(place).astype(int) - around[1::-1]
        if not (0 <= y < around.height and 0 <= x < around.width):
            return None
        codes = self.pyramid.level(0)[around.slices].copy()
        if not (labels := self._nuclei(codes))[y, x]:
            rows, columns = np.ogrid[: around.height, : around.width]
            spread = _CLICK_SPREAD_RADII * self.nucleus_radius
            bump = _CLICK_CODES * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / spread**2)
            odds = bytes_of(codes)[..., NUCLEUS]
            odds[:] = np.minimum(odds + bump, np.maximum(odds, _SUREST_CODE))
            labels = self._nuclei(codes)
        area = trace_mask(labels == labels[y, x], around[:2], smooth=True) if labels[y, x] else None
        return area and self._enlarged(area)

    def nuclei_near(self, point: tuple[float, float]) -> list[Area]:
        """What the network takes for nuclei within a cell's reach of the point, the nearest first."""
        around = self._around(self._to_grid(np.array([point])), self.reach)
        labels = self._nuclei(self.pyramid.level(0)[around.slices])
        areas = map(self._enlarged, trace_labels(labels, around[:2], smooth=True).values())
        return sorted(areas, key=shapely.Point(point).distance)

    def _nuclei(self, codes: np.ndarray) -> np.ndarray:
        return split_nuclei(nucleus_logits(codes, self.nucleus_radius) > 0, self.nucleus_radius)

    def _enlarged(self, traced: Area) -> Area:
        return shapely.transform(traced, lambda xy: self._from_grid(xy - 0.5))

    def _scene(self, cells: Sequence[CellOutline]) -> tuple[Scene, CellShapes]:
        stars = self._stars([cell.extent for cell in cells])
        around = self._around(stars.centers, max(self.reach, SIGHT * float(stars.radii.max())))
        nuclei = np.zeros(around.shape, np.int32)
        # `paint_areas` counts from pixels' corners.
        areas = shapely.transform([cell.nucleus for cell in cells], lambda xy: self._to_grid(xy) + 0.5)
        paint_areas(nuclei, areas, range(1, len(cells) + 1), around[:2])
        sure = np.full(len(cells), SURE, np.float32)
        shapes = CellShapes(np.arange(len(cells) + 1, dtype=np.int32), stars, sure, np.ones_like(sure))
        return Scene(self.pyramid, nuclei, self.nucleus_radius, around[:2]), shapes

    def _to_grid(self, points: np.ndarray) -> np.ndarray:
        return (points - self.corner[::-1]) / self.factor - 0.5

    def _from_grid(self, points: np.ndarray) -> np.ndarray:
        return (points + 0.5) * self.factor + self.corner[::-1]

    def _around(self, points: np.ndarray, reach: float) -> Window:
        whole, places = Window.of(self.pyramid.levels[0, 1:].tolist()), np.rint(points[:, ::-1]).astype(int)
        holding = Window(*places.min(axis=0).tolist(), *(np.ptp(places, axis=0) + 1).tolist())
        return holding.grown(round(reach), ALIGNMENT).overlap(whole)

    def _centers(self, cells: Sequence[CellOutline]) -> np.ndarray:
        cores = [cell.nucleus or cell.extent for cell in cells]
        return self._to_grid(shapely.get_coordinates(shapely.centroid(cores)))

    def _stars(self, areas: list[Area]) -> Stars:
        """An area in several parts is taken with all that lies between them."""
        wholes = [area if isinstance(area, shapely.Polygon) else area.convex_hull for area in areas]
        rings = shapely.get_exterior_ring(wholes)
        counts = shapely.get_num_coordinates(rings)[:, None]
        picks = np.cumsum(counts, axis=0) - counts + np.arange(_CORNERS) * counts // _CORNERS
        centers = self._to_grid(shapely.get_coordinates(shapely.centroid(wholes)))
        return Stars.around(centers, self._to_grid(shapely.get_coordinates(rings)[picks]))
