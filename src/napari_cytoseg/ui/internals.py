"""All that leans on how napari works inside. Its tests say which of it a new napari has broken."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from napari.components import LayerList, ViewerModel
from napari.layers import Image, Labels, Layer
from napari.layers._source import layer_source
from napari.utils.transforms import Affine
from qtpy.compat import isalive
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QWidget

from napari_cytoseg.core.window import Window


def unwrapped(viewer: Any) -> Any:
    """The viewer itself. Each dock is handed a proxy of its own."""
    return getattr(viewer, "__wrapped__", viewer)


def load_units() -> None:
    """napari reads its table of units with its first transform, which would stall the window."""
    Affine()


def silence_color_warning() -> None:
    """napari silences this for each new Labels layer, in a way that a worker's numba can undo."""
    warnings.filterwarnings("ignore", "Conversion from CIE-LAB", module="napari")


def make_canvas_current(window: QWidget) -> None:
    """napari frees a removed layer's textures in whichever OpenGL context is current, and can crash."""
    for canvas in window.findChildren(QOpenGLWidget) if isalive(window) else ():
        canvas.makeCurrent()


def forget_history(layer: Labels) -> None:
    """Empty napari's own undo, which would replay on other pixels. It leaves the layer editable."""
    layer.editable = False
    layer.editable = True


def reload_levels(layer: Image) -> None:
    """Read a multiscale layer anew. A refresh would keep napari's copy of the smallest level."""
    layer.data = list(layer.data)


def around_drawing(layer: Layer, context: Callable[[], AbstractContextManager[object]]) -> None:
    """Enter `context` whenever napari reads the layer's data on the GUI thread, in order to draw it."""
    state = layer._slicing_state
    read = state.set_view_slice

    def set_view_slice() -> None:
        with context():
            read()

    vars(state)["set_view_slice"] = set_view_slice


@contextmanager
def reading_first(viewer: ViewerModel, read: Callable[[str], list[Any] | None]) -> Iterator[None]:
    """Offer `read` each file that is dragged in or chosen in File > Open, before napari picks a reader."""
    usual = viewer._open_or_raise_error

    def open_files(paths: list[Any], *options: Any) -> list[Layer]:
        if len(paths) > 1 or (layers := read(paths[0])) is None:
            return usual(paths, *options)
        with layer_source(path=paths[0]):
            return [viewer.add_layer(Layer.create(*layer)) for layer in layers]

    vars(viewer)["_open_or_raise_error"] = open_files
    yield
    del vars(viewer)["_open_or_raise_error"]


def canvas_widget(viewer: Any) -> QWidget:
    """Of a viewer that has a window."""
    return viewer.window._qt_viewer.canvas.native


def import_for_layers() -> None:
    """For a worker to call. napari would import these with its first layer, and stall the window a second."""
    for module in ("pandas", "scipy.linalg", "scipy.ndimage", "skimage.color.colorconv"):
        import_module(module)


def narrowed(labels: np.ndarray) -> np.ndarray:
    """A copy for a layer to keep. For more than 16 bits napari compiles a kernel on the GUI thread."""
    return labels.astype(
        np.uint16 if labels.itemsize > 2 and labels.max(initial=0) < 1 << 16 else labels.dtype
    )


def refresh_part(viewer: ViewerModel, layer: Labels, part: Window, *, thumbnail: bool = False) -> None:
    """Send what was written into a part of a Labels layer's array to the screen."""
    dims = viewer.dims
    part = part.overlap(Window.of(layer.data.shape))
    is_upright = tuple(dims.displayed) == (dims.ndim - 2, dims.ndim - 1)
    # Only then does the screen's texture hold the array's own values, as they lie.
    if not (is_upright and layer.visible and not layer.contour and layer.data.itemsize <= 2):
        layer.refresh()
    elif all(part.shape):
        # What napari's own brush does. Its `refresh` would send the whole array.
        layer.events.labels_update(data=np.ascontiguousarray(layer.data[part.slices]), offset=list(part[:2]))
        if thumbnail:
            layer.refresh(data_displayed=False, highlight=False, extent=False)


def insert_unselected(layers: LayerList, index: int, layer: Layer) -> None:
    """Add any layer to the viewer, and leave the selected one and its tool as they were."""
    if (active := layers.selection.active) is None:
        layers.insert(index, layer)
        return
    # napari selects each new layer. Nobody need hear of that, which would take it as long again.
    with layers.selection.events.blocker_all():
        layers.insert(index, layer)
        layers.selection.active = active
