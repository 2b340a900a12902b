"""The layers that the docks lay over the image in view."""

from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap
from numpy.typing import DTypeLike
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.project.window import Window
from napari_cytoseg.ui.placement import layer_arguments

if TYPE_CHECKING:
    from napari.components import ViewerModel
    from napari.utils.events import Event

Colors = Mapping[int, Sequence[float]]

_MARK = "cytoseg_overlay"
# Heights in the layer list, above the images.
PICTURE, FILL, LINES, STROKES = range(4)


def import_for_layers() -> None:
    """For a worker to call. napari would import these with its first layer, and stall the window a second."""
    for module in ("pandas", "scipy.linalg", "scipy.ndimage", "skimage.color.colorconv"):
        import_module(module)


def is_overlay(layer: Layer) -> bool:
    return _MARK in layer.metadata


def label_colormap(colors: Colors, dtype: DTypeLike = np.uint8) -> CyclicLabelColormap | DirectLabelColormap:
    """Colours are RGB or RGBA from 0 to 255. Labels without one are transparent."""
    rgba: dict[Any, Any] = {label: np.array([*color, 255][:4]) / 255 for label, color in colors.items()}
    if dtype == np.uint8:
        # For the first direct colormap of a run, napari compiles for a second on the GUI thread.
        return CyclicLabelColormap(colors=[rgba.get(label, np.zeros(4)) for label in range(256)])
    return DirectLabelColormap(color_dict=dict.fromkeys((None, 0), np.zeros(4)) | rgba)


class Overlays(QObject):
    """Layers by key, whatever the user renames them to.

    They lie exactly on the image in view, update in place, keep the user's visibility and opacity, and
    never take the selection from the brush. When the view changes they go blank until shown again.
    """

    changed = Signal()
    """A layer was added or removed, by a dock or by the user."""

    def __init__(self, viewer: "ViewerModel") -> None:
        super().__init__()
        self._viewer = viewer
        self._layers: dict[str, Layer] = {}
        self._colors: dict[str, Colors | None] = {}
        self._fixed: set[str] = set()
        self._reused: set[str] = set()
        self._affine = np.eye(3)
        self._placement: dict[str, Any] = {}
        self.adding = False
        viewer.layers.events.removed.connect(self._forget)

    def __contains__(self, key: str) -> bool:
        return key in self._layers

    def get(self, key: str) -> Any:
        """The layer, or None if it was never shown or has been removed."""
        return self._layers.get(key)

    def show_labels(
        self,
        key: str,
        name: str,
        data: np.ndarray,
        colors: Colors | None = None,
        *,
        opacity: float = 0.6,
        height: int = FILL,
        editable: bool = False,
        reuse: bool = False,
    ) -> Labels:
        """Without `colors`, each label gets one of napari's own.

        With `reuse`, the uint8 `data` is ours to overwrite later, which is far quicker than replacing it.
        """
        if data.dtype.itemsize > 2 and data.max(initial=0) < 1 << 16:
            data = data.astype(np.uint16)  # For wider labels napari compiles a kernel on the GUI thread.
        layer = self.get(key)
        if layer is None:
            colormap = None if colors is None else label_colormap(colors, data.dtype)
            layer = Labels(data, name=name, opacity=opacity, colormap=colormap, **self._placement)
            self._add(key, layer, height)
        else:
            if colors is not None and colors != self._colors[key]:
                layer.colormap = label_colormap(colors, data.dtype)
            if reuse and (layer.data.shape, layer.data.dtype) == (data.shape, data.dtype):
                layer.data[:] = data
                self.refresh(key)
            else:
                layer.data = data
        self._colors[key] = colors
        if reuse:
            self._reused.add(key)
        layer.editable = editable  # Assigning data resets it.
        return layer

    def show_image(
        self,
        key: str,
        name: str,
        data: np.ndarray,
        *,
        limits: tuple[float, float] | None = None,
        **style: Any,
    ) -> Image:
        """A grey or RGB picture. `style` holds arguments of napari's `Image`, used when the layer is made."""
        layer = self.get(key)
        if layer is None:
            layer = Image(
                data, name=name, rgb=data.ndim == 3, contrast_limits=limits, **style, **self._placement
            )
            self._add(key, layer, PICTURE)
        else:
            layer.data = data
            if limits is not None and tuple(layer.contrast_limits_range) != limits:
                layer.contrast_limits_range = limits
                layer.contrast_limits = limits
        return layer

    def show_fixed(self, key: str, layer: Layer, height: int) -> None:
        """A layer with a placement of its own, such as a whole slide's, which stays when the view changes."""
        self.remove(key)
        self._fixed.add(key)
        self._add(key, layer, height)

    def refresh(self, key: str, part: Window | None = None) -> None:
        """Send what was written into a reused layer's array to the screen."""
        layer = self.get(key)
        whole = Window(0, 0, *layer.data.shape)
        part = whole.overlap(part or whole)
        if layer.contour or not layer.visible:
            layer.refresh()
        elif all(part.shape):
            layer.events.labels_update(
                data=np.ascontiguousarray(layer.data[part.slices]), offset=list(part[:2])
            )

    def remove(self, key: str) -> None:
        if key in self._layers:
            self._viewer.layers.remove(self._layers[key])

    def blank(self, key: str) -> None:
        """Show nothing, but keep the layer and what the user set on it."""
        if (layer := self.get(key)) is not None:
            layer.data = np.zeros((1, 1, *layer.data.shape[2:]), layer.data.dtype)
            layer.editable = False

    def blank_all(self, *, for_now: bool = False) -> None:
        """`for_now` says that another image follows, which is likely to have the same size."""
        for key in self._layers.keys() - self._fixed:
            if for_now and key in self._reused:
                self.get(key).data[:], self.get(key).editable = 0, False
                self.refresh(key)
            else:
                self.blank(key)

    def pixel_at(self, position: Sequence[float]) -> tuple[float, float]:
        """The (row, column) in the view's pixels of a position in napari's world."""
        row, column, _ = np.linalg.solve(self._affine, (*position[-2:], 1))
        return float(row), float(column)

    def magnification(self) -> float:
        """Pixels of the screen for each of the image."""
        return self._viewer.scene.camera.zoom * self._pixel_side()

    def in_sight(self) -> Window:
        """The view's pixels that the canvas would show, were the image endless."""
        centre = np.array(self.pixel_at(self._viewer.scene.camera.center))
        size = np.ceil(np.array(self._viewer.canvas.size) / self.magnification())
        return Window(*np.floor(centre - size / 2).astype(int).tolist(), *size.astype(int).tolist())

    def go_to(self, row: float, column: float, span: float | None = None) -> None:
        """Centre the view on a pixel and, given a `span`, zoom so that this many pixels fit."""
        camera = self._viewer.scene.camera
        camera.center = tuple((self._affine @ (row, column, 1))[:2])
        if span is not None:
            camera.zoom = min(self._viewer.canvas.size) / (span * self._pixel_side())

    def fit_view(self, shape: tuple[int, int]) -> None:
        """Show all of the view's pixels. napari's own reset would make room for hidden layers too."""
        self.go_to(shape[0] / 2, shape[1] / 2)
        fit = min(np.array(self._viewer.canvas.size) / shape)
        self._viewer.scene.camera.zoom = 0.97 * fit / self._pixel_side()

    def place(self, affine: np.ndarray, units: Any) -> None:
        """Lay all layers, now and later, where this matrix takes them, and lift them above the images."""
        self._affine, self._placement = affine, layer_arguments(affine, units)
        for layer in map(self.get, self._layers.keys() - self._fixed):
            for name, value in self._placement.items():
                if not np.array_equal(getattr(layer, name), value):
                    setattr(layer, name, value)
        self._restack()

    def hide_all_but(self, kept: Layer | None) -> None:
        for layer in self._layers.values():
            layer.visible = layer is kept

    def hidden(self) -> Iterator[None]:
        """Hide every overlay until resumed, as napari does with a held key."""
        shown = [layer for layer in self._layers.values() if layer.visible]
        modes = [layer.mode for layer in shown]
        for layer in shown:
            layer.visible = False
        yield
        for layer, mode in zip(shown, modes, strict=True):
            layer.visible = True
            layer.mode = mode

    def insert(self, index: int, layer: Layer) -> None:
        """Add any layer to the viewer, and leave the selected one and its tool as they were."""
        layers = self._viewer.layers
        active = layers.selection.active
        mode = None if active is None else active.mode
        self.adding = True
        try:
            layers.insert(index, layer)
            if active is not None:
                layers.selection.active = active
                active.mode = mode
        finally:
            self.adding = False

    def _add(self, key: str, layer: Layer, height: int) -> None:
        layers = self._viewer.layers
        layer.metadata[_MARK] = height
        self._layers[key] = layer
        higher = (i for i, other in enumerate(layers) if other.metadata.get(_MARK, -1) > height)
        self.insert(next(higher, len(layers)), layer)
        self.changed.emit()

    def _pixel_side(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self._affine))))

    def _restack(self) -> None:
        layers = self._viewer.layers
        images = [i for i, layer in enumerate(layers) if isinstance(layer, Image) and not is_overlay(layer)]
        buried = [i for i in range(max(images, default=0)) if is_overlay(layers[i])]
        if buried:
            layers.move_multiple(buried, images[-1] + 1)

    def _forget(self, event: "Event") -> None:
        for key, layer in list(self._layers.items()):
            if layer is event.value:
                del self._layers[key]
                self.changed.emit()
