"""The viewer's image layers: which of them are in sight, and those that we add ourselves."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

import numpy as np
from napari.layers import Image
from napari.utils.events import Event

from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.ui import internals
from napari_cytoseg.ui.layers.overlays import Overlays, is_overlay, reveal
from napari_cytoseg.ui.layers.placement import overlap, plane_affine
from napari_cytoseg.ui.layers.pyramid import pyramid_of, slide_style
from napari_cytoseg.ui.state.workspace import View


class ImageStack:
    """Images that the user did not open as layers take turns in `own`. Each such slide has a layer."""

    def __init__(self, overlays: Overlays) -> None:
        self._overlays, self._layers = overlays, overlays.viewer.layers
        self.own: Image | None = None
        self._own_slides: WeakSet[Image] = WeakSet()
        self._hidden: WeakSet[Image] = WeakSet()
        """The user's layers that we hid."""
        self._in_sight = WeakSet(self.visible)
        """The camera is where the user wants it for these."""
        self.is_arranging = self.is_paused = False

    @property
    def images(self) -> list[Image]:
        return [layer for layer in self._layers if isinstance(layer, Image) and not is_overlay(layer)]

    @property
    def visible(self) -> list[Image]:
        return [layer for layer in self.images if layer.visible]

    def is_ours(self, layer: Image) -> bool:
        return layer is self.own or layer in self._own_slides

    def covered_by(self, layer: Image) -> list[Image]:
        return [other for other in self.visible if other is not layer and overlap(layer, other)]

    @contextmanager
    def arranging(self) -> Iterator[None]:
        """What we do to the layers must not be taken for the user's wishes."""
        before, self.is_arranging = self.is_arranging, True
        try:
            yield
        finally:
            self.is_arranging = before

    def hide(self, layers: list[Image]) -> None:
        with self.arranging():
            for layer in layers:
                if layer.visible and not self.is_paused:
                    layer.visible = False
                    if not self.is_ours(layer):
                        self._hidden.add(layer)
                        layer.events.visible.connect(self._leave_to_user)

    def show_outsider(self, layer: Image) -> None:
        """One that is not worked on, and so has no overlays."""
        with self.arranging():
            reveal(layer)
        self.hide(self.covered_by(layer))
        self._overlays.viewer.fit_to_view(layers=[layer])
        self._in_sight = WeakSet([layer])

    def pause(self) -> None:
        """Show the layers that we hid, and hide no more."""
        self.is_paused = True
        with self.arranging():
            while self._hidden:
                reveal(self._hidden.pop())

    def fill_own(self, view: View) -> Image:
        if self.own is None:
            self.own = Image(view.pixels, rgb=True, name=view.entry.record.name)
        else:
            self.own.data, self.own.name = view.pixels, view.entry.record.name
        return self.own

    def make_slide(self, entry: Entry) -> Image:
        levels, record = pyramid_of(entry.slide()).levels, entry.record
        self._own_slides.add(layer := Image(levels, name=record.name, **slide_style(record.pixel_size)))
        return layer

    def place_overlays(self, layer: Image, window: Window) -> None:
        self._overlays.place(plane_affine(layer, window), layer.units[-2:])

    def bring_into_sight(self, layer: Image, view: View) -> None:
        """Under the overlays, and fitted to the canvas unless the user has put the camera there."""
        with self.arranging():
            self.place_overlays(layer, view.window)
            if layer not in self._layers:
                top = max(map(self._layers.index, self.images), default=-1)
                internals.insert_unselected(self._layers, top + 1, layer)
            reveal(layer)
            self.hide(covered := self.covered_by(layer))
            self._overlays.lift()
            # Beside other images that stay in sight, the camera is the user's.
            before = covered or (self._in_sight if self.visible == [layer] else [layer])
            is_in_place = bool(before) and all(
                np.array_equal(o.extent.world, layer.extent.world) for o in before
            )
            if view.entry.is_windowed:
                if layer not in self._in_sight:
                    self._overlays.viewer.fit_to_view(layers=[layer])
            elif layer is self.own or not is_in_place:
                self._overlays.camera.fit(view.window.shape)
            self._in_sight = WeakSet([layer])

    def replace(self, old: Image, pixels: Any) -> Image:
        """A layer of these RGB pixels takes the place of `old`."""
        affine = plane_affine(old) if old.rgb or old.ndim == 2 else None
        new = Image(pixels, rgb=True, affine=affine, units=old.units[-2:], metadata=old.metadata)
        with self.arranging():
            internals.insert_unselected(self._layers, self._layers.index(old), new)
            self._layers.remove(old)
            new.name = old.name
        if len(self.images) == 1:
            self._overlays.viewer.reset_view()
        return new

    def _leave_to_user(self, event: Event) -> None:
        self._hidden.discard(event.source)
