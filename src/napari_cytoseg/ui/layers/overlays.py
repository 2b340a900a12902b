"""The layers that the docks lay over the image in view."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap
from napari.utils.events import Event
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.core.window import Window
from napari_cytoseg.ui import internals, keys
from napari_cytoseg.ui.layers.camera import Camera
from napari_cytoseg.ui.layers.placement import layer_arguments, move

Colors = Mapping[int, Sequence[float]]

_MARK = "cytoseg_overlay"
_BAND = 64
# Heights in the layer list, above the images.
PICTURE, FILL, LINES, STROKES = range(4)


def is_overlay(layer: Layer) -> bool:
    return _MARK in layer.metadata


def reveal(layer: Layer) -> None:
    """Even for a visible layer, napari would send the pixels to the screen again."""
    if not layer.visible:
        layer.visible = True


def changed_rows(new: np.ndarray, old: np.ndarray) -> slice:
    """Rows outside these are equal. Compared in bands from both ends, since this runs on the GUI thread."""

    def differs(top: int) -> bool:
        return not np.array_equal(new[top : top + _BAND], old[top : top + _BAND])

    tops = range(0, len(old), _BAND)
    if (first := next(filter(differs, tops), None)) is None:
        return slice(0, 0)
    return slice(first, min(next(filter(differs, reversed(tops))) + _BAND, len(old)))


def label_colormap(colors: Colors) -> CyclicLabelColormap:
    """For uint8 labels. Colours are RGB or RGBA from 0 to 255, and labels without one are transparent."""
    table = np.zeros((256, 4))
    for label, color in colors.items():
        table[label] = [*color, 255][:4]
    # For the first direct colormap of a run, napari would compile for a second on the GUI thread.
    return CyclicLabelColormap(colors=table / 255)


class Overlays(QObject):
    """Layers by the names that they were made with, whatever the user renames them to.

    They lie exactly on the image in view, update in place, keep the user's visibility and opacity, and
    never take the selection from the brush. When the view changes they go blank until shown again.
    """

    changed = Signal()
    """A layer was added or removed, by a dock or by the user."""

    def __init__(self, viewer: ViewerModel, camera: Camera, layer_keys: keys.Actions) -> None:
        """`layer_keys` are bound on each layer, where napari's own would come before the viewer's."""
        super().__init__()
        self.viewer, self.camera, self._layer_keys = viewer, camera, layer_keys
        self._layers: dict[str, Layer] = {}
        self._fixed: set[str] = set()
        self._placement: dict[str, Any] = {}
        self._opacities: dict[Layer, float] = {}
        viewer.layers.events.removed.connect(self._forget)

    def __contains__(self, name: str) -> bool:
        return name in self._layers

    def get(self, name: str) -> Any:
        """The layer, or None if it was never shown or has been removed."""
        return self._layers.get(name)

    def show_labels(
        self, name: str, data: np.ndarray, colors: Colors | None, opacity: float, height: int
    ) -> Labels:
        """`data` is ours to overwrite later, which is far quicker than replacing it.

        Without `colors`, each label gets one of napari's own.
        """
        layer = self.get(name)
        if layer is None:
            colormap = None if colors is None else label_colormap(colors)
            layer = Labels(data, name=name, opacity=opacity, colormap=colormap, **self._placement)
            layer.editable = False
            self._add(name, layer, height)
        elif (layer.data.shape, layer.data.dtype) == (data.shape, data.dtype):
            self._overwrite(name, data)
        else:
            layer.data = data
        layer.editable = False  # Assigning data resets it.
        return layer

    def show_image(self, name: str, data: np.ndarray, limits: tuple[float, float], **style: Any) -> None:
        """A grey or RGB picture. `style` holds arguments of napari's `Image`, used when the layer is made."""
        layer = self.get(name)
        if layer is None:
            layer = Image(
                data, name=name, rgb=data.ndim == 3, contrast_limits=limits, **style, **self._placement
            )
            self._add(name, layer, PICTURE)
        elif layer.data is not data:
            layer.data = data
            if tuple(layer.contrast_limits_range) != limits:
                layer.contrast_limits_range = layer.contrast_limits = limits

    def show_fixed(self, name: str, layer: Layer, height: int) -> None:
        """A layer with a placement of its own, such as a whole slide's, which stays when the view changes."""
        self.remove(name)
        self._fixed.add(name)
        self._add(name, layer, height)

    def refresh(self, name: str, part: Window, *, thumbnail: bool = False) -> None:
        """Send what was written into a part of a Labels layer's array to the screen."""
        internals.refresh_part(self.viewer, self.get(name), part, thumbnail=thumbnail)

    def remove(self, name: str) -> None:
        if name in self._layers:
            self.viewer.layers.remove(self._layers[name])

    def blank(self, name: str) -> None:
        """Show nothing, but keep the layer and what the user set on it."""
        if (layer := self.get(name)) is not None and (layer.data.shape[:2] != (1, 1) or layer.data.any()):
            layer.data = np.zeros((1, 1, *layer.data.shape[2:]), layer.data.dtype)
            layer.editable = False

    def blank_all(self, *, for_now: bool = False) -> None:
        """`for_now` says that another image follows, which is likely to have the same size."""
        for name in self._layers.keys() - self._fixed:
            if for_now and isinstance(layer := self.get(name), Labels):
                self._overwrite(name, np.zeros(layer.data.shape, layer.data.dtype))
                layer.editable = False
            else:
                self.blank(name)

    def place(self, affine: np.ndarray, units: Any) -> None:
        """Lay all layers, now and later, where this matrix takes them."""
        self.camera.affine, self._placement = affine, layer_arguments(affine, units)
        for layer in map(self.get, self._layers.keys() - self._fixed):
            move(layer, self._placement)

    def lift(self) -> None:
        """Bring them above the images."""
        layers = self.viewer.layers
        images = [i for i, layer in enumerate(layers) if isinstance(layer, Image) and not is_overlay(layer)]
        buried = [i for i in range(max(images, default=0)) if is_overlay(layers[i])]
        if buried:
            layers.move_multiple(buried, images[-1] + 1)

    def hide_all_but(self, kept: Layer | None) -> None:
        for layer in self._layers.values():
            layer.visible = layer is kept

    def faded(self) -> Iterator[None]:
        """Show only the image until resumed, as napari does with a held key. Far quicker than hiding."""
        # A release that went to another window leaves them faded, and the next one brings them back.
        self._opacities = {layer: layer.opacity for layer in self._layers.values()} | self._opacities
        for layer in self._opacities:
            layer.opacity = 0
        yield
        while self._opacities:
            layer, layer.opacity = self._opacities.popitem()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Hide every overlay until resumed. A hidden layer cannot be painted on."""
        shown = [layer for layer in self._layers.values() if layer.visible]
        for layer in shown:
            layer.visible = False
        yield
        for layer in shown:
            reveal(layer)

    def _overwrite(self, name: str, data: np.ndarray) -> None:
        layer = self.get(name)
        if (rows := changed_rows(data, layer.data)).stop:
            layer.data[rows] = data[rows]
            self.refresh(name, Window(rows.start, 0, rows.stop - rows.start, data.shape[1]), thumbnail=True)

    def _add(self, name: str, layer: Layer, height: int) -> None:
        layers = self.viewer.layers
        layer.metadata[_MARK] = height
        self._layers[name] = layer
        keys.bind(layer, self._layer_keys)
        higher = (i for i, other in enumerate(layers) if other.metadata.get(_MARK, -1) > height)
        internals.insert_unselected(layers, next(higher, len(layers)), layer)
        self.changed.emit()

    def _forget(self, event: Event) -> None:
        for name, layer in list(self._layers.items()):
            if layer is event.value:
                del self._layers[name]
                self.changed.emit()
