"""Ties a session to the napari window that its docks are in."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from qtpy.compat import isalive
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from qtpy.QtWidgets import QWidget

if TYPE_CHECKING:
    from napari.components import ViewerModel


class WindowTie:
    def __init__(self, viewer: "ViewerModel", close: Callable[[], object]) -> None:
        """`close` is called when the window is destroyed. Closing only a dock loses nothing."""
        self._close = close
        self._window: QWidget | None = None
        viewer.layers.events.removing.connect(self._make_canvas_current)

    def find(self, dock: QWidget) -> None:
        window = dock
        while (parent := window.parentWidget()) is not None:  # A floating dock is its own `window()`.
            window = parent
        if window is not dock and self._window is None:
            self._window = window
            window.destroyed.connect(self._close)

    def _make_canvas_current(self, _: object) -> None:
        """napari frees a removed layer's textures in whichever OpenGL context is current, and can crash."""
        if self._window is not None and isalive(self._window):
            for canvas in self._window.findChildren(QOpenGLWidget):
                canvas.makeCurrent()
