"""What the canvas shows of the pixels being worked on."""

import math
from collections.abc import Sequence

import numpy as np
from napari.components import ViewerModel

from napari_cytoseg.core.window import Window
from napari_cytoseg.ui.layers.placement import from_world

CLICK_PIXELS = 4
"""A press that moves less than this on the screen is a click."""

_THICKEST = 6


class Camera:
    """napari's camera, in the rows and columns of the view. Its own axes swap when the user transposes."""

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.affine = np.eye(3)
        """From the view's pixels to napari's world."""

    @property
    def centre(self) -> np.ndarray:
        """In the world."""
        return self._upright(self._viewer.scene.camera.center[-2:])

    def corners(self) -> np.ndarray:
        """The canvas's four, in the world."""
        reach = self._canvas_size() / self._viewer.scene.camera.zoom / 2
        return self.centre + reach * [(-1, -1), (-1, 1), (1, -1), (1, 1)]

    def pixel_at(self, position: Sequence[float]) -> tuple[float, float]:
        """The (row, column) of a position in the world."""
        row, column = from_world(self.affine, position).tolist()
        return row, column

    def magnification(self) -> float:
        """Pixels of the screen for each of the image."""
        return self._viewer.scene.camera.zoom * self._pixel_side()

    def line_thickness(self) -> int:
        """In the image's pixels. Lines thinner than a pixel of the screen would break up."""
        return min(math.ceil(0.9 / self.magnification()), _THICKEST)

    def in_sight(self, affine: np.ndarray | None = None) -> Window:
        """What the canvas would show, were the image endless, of the view or of pixels placed by `affine`."""
        corners = from_world(self.affine if affine is None else affine, self.corners())
        start, stop = np.floor(corners.min(axis=0)).astype(int), np.ceil(corners.max(axis=0)).astype(int)
        return Window(*start.tolist(), *(stop - start).tolist())

    def go_to(
        self, row: float, column: float, span: float | None = None, affine: np.ndarray | None = None
    ) -> None:
        """Centre a pixel of the view, or one placed by `affine`. Given a `span`, that many pixels fit."""
        camera, affine = self._viewer.scene.camera, self.affine if affine is None else affine
        camera.center = tuple(self._upright((affine @ (row, column, 1))[:2]))
        if span is not None:
            camera.zoom = self._canvas_size().min() / (span * self._pixel_side())

    def fit(self, shape: tuple[int, int]) -> None:
        """Show all of the view. napari's own reset would make room for hidden layers too."""
        self.go_to(shape[0] / 2, shape[1] / 2)
        self._viewer.scene.camera.zoom = 0.97 * (self._canvas_size() / shape).min() / self._pixel_side()

    def _canvas_size(self) -> np.ndarray:
        return self._upright(self._viewer.canvas.size)

    def _upright(self, pair: Sequence[float] | np.ndarray) -> np.ndarray:
        first, second = self._viewer.dims.order[-2:]
        return np.array(pair)[:: 1 if first < second else -1]

    def _pixel_side(self) -> float:
        return math.sqrt(abs(np.linalg.det(self.affine)))
