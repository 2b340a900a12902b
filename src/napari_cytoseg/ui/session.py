"""Puts together the parts that a viewer's docks share. Each part is handed only those that it uses."""

import atexit
from contextlib import ExitStack
from functools import cached_property, partial
from weakref import WeakValueDictionary

from napari.components import ViewerModel
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QWidget

from napari_cytoseg.project.entry import Entry
from napari_cytoseg.ui import internals, keys
from napari_cytoseg.ui.layers.camera import Camera
from napari_cytoseg.ui.layers.detail import draw_without_waiting
from napari_cytoseg.ui.layers.home import fitting_what_is_visible
from napari_cytoseg.ui.layers.image_layers import ImageLayers
from napari_cytoseg.ui.layers.live import LiveSegmentation
from napari_cytoseg.ui.layers.notifier import EntryNotifier
from napari_cytoseg.ui.layers.outline_layer import OutlineLayer
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.layers.stroke_layer import BRUSH_KEYS, StrokeLayer
from napari_cytoseg.ui.layers.tools import Tools
from napari_cytoseg.ui.layers.view_loader import ViewLoader
from napari_cytoseg.ui.slide.guides import OverviewMap, ScaleBar
from napari_cytoseg.ui.slide.overview_strokes import OverviewStrokes
from napari_cytoseg.ui.slide.reader import read_if_ours
from napari_cytoseg.ui.slide.state import SlideState
from napari_cytoseg.ui.state.interpreter import NO_FULL_COLLECTIONS, QUICK_THREAD_SWITCHES
from napari_cytoseg.ui.state.opener import Opener
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.warm_up import warm_up

_sessions: WeakValueDictionary[int, "Session"] = WeakValueDictionary()


def session_of(viewer: ViewerModel) -> "Session":
    """The viewer's one session, which lives as long as the viewer does."""
    viewer = internals.unwrapped(viewer)
    if (session := _sessions.get(id(viewer))) is None:
        session = _sessions[id(viewer)] = Session(viewer)
    return session


def shown_entry(viewer: ViewerModel | None) -> Entry | None:
    """The image that the docks work on, without starting a session where there is none."""
    session = _sessions.get(id(internals.unwrapped(viewer)))
    return None if session is None else session.entry


@atexit.register
def _save_all_work() -> None:
    for session in list(_sessions.values()):
        session.close()


class Session(Workspace):
    """A workspace on a viewer's canvas. It outlasts the docks, so that closing one loses nothing."""

    def __init__(self, viewer: ViewerModel) -> None:
        super().__init__()
        internals.silence_color_warning()
        self.viewer = viewer
        self.is_closed = False
        self._window: QWidget | None = None
        self._docks = 0
        self._borrowed = ExitStack()
        """Gives back what we changed in napari and in Python."""
        self._undo_keys = {keys.UNDO: self.undo, keys.REDO: self.redo}
        self._guides: list[ScaleBar | OverviewMap] = []
        viewer.layers.events.inserted.connect(draw_without_waiting)
        self.open = Opener(self)
        self.camera = Camera(viewer)
        self.overlays = overlays = Overlays(viewer, self.camera, self._undo_keys)
        self.images = ImageLayers(self, overlays)
        self.strokes = StrokeLayer(self, overlays, self.images)
        self.outlines = OutlineLayer(self, overlays)
        self.live = LiveSegmentation(self, self.camera, self.strokes, self.outlines)
        self.tools = Tools(self, overlays, self.strokes, self.outlines, self.live)
        ViewLoader(self, overlays, self.images)
        EntryNotifier(self, self.live, self.outlines)
        self._borrow()

    @cached_property
    def slides(self) -> SlideState:
        OverviewStrokes(self, self.overlays, self.images, self.strokes)
        return SlideState(self, self.overlays, self.images)

    @property
    def busy(self) -> bool:
        """Whether anything is still to be shown."""
        return bool(self.status.workers.threads) or any(t.isActive() for t in self.findChildren(QTimer))

    def bind_keys(self, actions: keys.Actions) -> None:
        """On the viewer, until the last dock closes."""
        self._borrowed.enter_context(keys.bound(self.viewer, actions))

    def warm_up(self) -> None:
        """Get compiling and importing done while the user is still looking for an image."""
        compiling = self._borrowed.enter_context(ExitStack())
        compiling.enter_context(NO_FULL_COLLECTIONS.held())
        runner = Runner(self.status, quiet=True)
        runner.when_idle = compiling.close
        runner.submit(warm_up)

    def add_dock(self) -> None:
        self._docks += 1
        if self.images.is_paused:
            self._borrow()
            self.images.resume()
            self._refresh_guides()

    def remove_dock(self) -> None:
        """After the last, napari is the user's own again."""
        self._docks -= 1
        if not self._docks and not self.is_closed:
            self.images.pause()
            self._refresh_guides()
            self._borrowed.close()

    def close_with(self, window: QWidget) -> None:
        if self._window is None:
            self._window = window
            window.destroyed.connect(self.close)
            self.viewer.layers.events.removing.connect(lambda _: internals.make_canvas_current(window))
            if hasattr(self.viewer, "window"):
                parts = internals.canvas_widget(self.viewer), self, self.overlays, self.images
                self._guides = [ScaleBar(*parts), OverviewMap(*parts)]
                self._refresh_guides()

    def _refresh_guides(self) -> None:
        for guide in self._guides:
            guide.refresh()

    def close(self) -> None:
        """Stop all work, save, and let go of the project."""
        if self.is_closed:  # The window may be destroyed as Python exits, after our own objects.
            return
        self.is_closed = True
        self.strokes.commit()
        self.view = self.entry = None
        self.blockSignals(True)
        self.status.workers.close()
        self.project.close()
        self._borrowed.close()
        _sessions.pop(id(self.viewer), None)

    def _borrow(self) -> None:
        self._borrowed.enter_context(QUICK_THREAD_SWITCHES.held())
        self._borrowed.enter_context(fitting_what_is_visible(self.viewer))
        self._borrowed.enter_context(internals.reading_first(self.viewer, read_if_ours))
        brushes = {key: partial(self.strokes.choose, value) for value, key in BRUSH_KEYS.items()}
        self.bind_keys({**brushes, **self._undo_keys, keys.HIDE: self.overlays.faded})
