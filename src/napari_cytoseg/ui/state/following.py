"""Keeps the work on the part of a very large image, and the plane of a stack, that is in view."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from napari.layers import Image
from qtpy.QtCore import QObject

from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.ui.layers.placement import from_world, plane_affine
from napari_cytoseg.ui.widgets.basics import deferred

if TYPE_CHECKING:
    from napari_cytoseg.ui.state.session import Session

_WINDOW, _WINDOW_STEP = 2048, 512


class Follower(QObject):
    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self._after_move = deferred(self, self._follow, 150)
        session.viewer.dims.events.point.connect(self._moved)
        session.viewer.scene.camera.events.center.connect(self._moved)

    def window_in_view(self, entry: Entry, around: Sequence[float] | None = None) -> Window:
        """A window around a point of the world, by default the middle of the view.

        It moves in steps, so that small pans leave it alone.
        """
        layer, shape = self._session.images.layer_of(entry), np.array(entry.shape)
        centre = shape / 2
        if layer is not None:
            centre = from_world(plane_affine(layer), around or self._session.camera.centre)
        corner = np.rint((centre - _WINDOW / 2) / _WINDOW_STEP).astype(int) * _WINDOW_STEP
        furthest = np.maximum(-((_WINDOW - shape) // _WINDOW_STEP) * _WINDOW_STEP, 0)
        top, left = np.clip(corner, 0, furthest).tolist()
        return Window(top, left, _WINDOW, _WINDOW).overlap(Window(0, 0, *entry.shape))

    def plane_in_view(self, layer: Image, entry: Entry) -> int:
        if entry.source is None or not (stack := entry.source.stack_shape):
            return 0
        position = np.rint(layer.world_to_data(self._session.viewer.dims.point)[: len(stack)]).astype(int)
        return int(np.ravel_multi_index(tuple(position), stack, mode="clip"))

    def go_to_plane(self, layer: Image, entry: Entry) -> None:
        if entry.source is not None and (stack := entry.source.stack_shape):
            dims = self._session.viewer.dims
            position = (*np.unravel_index(entry.record.plane, stack), *(0,) * (layer.ndim - len(stack)))
            first = dims.ndim - layer.ndim
            dims.set_point(range(first, first + len(stack)), layer.data_to_world(position)[: len(stack)])

    def _moved(self, _: object) -> None:
        entry = self._session.entry
        if entry is not None and (entry.is_windowed or entry.record.planes > 1):
            self._after_move.start()

    def _follow(self) -> None:
        session, entry = self._session, self._session.entry
        if entry is None or (layer := session.images.layer_of(entry)) is None:
            return
        plane = entry.record.plane if entry.record.state == "approved" else self.plane_in_view(layer, entry)
        is_in_place = session.view is not None and session.view.window == self.window_in_view(entry)
        if (entry.is_windowed and not is_in_place) or plane != entry.record.plane:
            entry.update(plane=plane)
            session.show(entry)
