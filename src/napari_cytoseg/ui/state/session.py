"""The state that a viewer's docks share."""

import atexit
import getpass
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from qtpy.QtCore import QObject, QTimer, Signal

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.settings.segmentation import SegmentationSettings
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.editor import Correction, Editor
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.relinking import notice_missing
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.ui.layers.image_layers import ImageLayers
from napari_cytoseg.ui.layers.outline_layer import OutlineLayer
from napari_cytoseg.ui.layers.overlays import Overlays, import_for_layers
from napari_cytoseg.ui.layers.stroke_layer import StrokeLayer
from napari_cytoseg.ui.layers.tools import Tools
from napari_cytoseg.ui.slide.pictures import pyramid_of
from napari_cytoseg.ui.state.camera import Camera
from napari_cytoseg.ui.state.closing import OnClose
from napari_cytoseg.ui.state.following import Follower
from napari_cytoseg.ui.state.live import Live
from napari_cytoseg.ui.state.notifier import EntryNotifier
from napari_cytoseg.ui.state.opener import Opener
from napari_cytoseg.ui.state.runner import Runner, Workers
from napari_cytoseg.ui.state.window import WindowTie
from napari_cytoseg.ui.widgets import keys
from napari_cytoseg.ui.widgets.status import Status

if TYPE_CHECKING:
    from napari.components import ViewerModel

NO_IMAGE = "Open an image, or drag one into the window."
FRAME_ONLY = "It holds only the framed part of the slide."

_sessions: WeakValueDictionary[int, "Session"] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class View:
    """The pixels being worked on: all of an image, or the part in view of a very large one."""

    entry: Entry
    window: Window
    pixels: np.ndarray


def session_of(viewer: "ViewerModel") -> "Session":
    """The viewer's one session, which lives as long as the viewer does."""
    viewer = getattr(viewer, "__wrapped__", viewer)  # Each dock is handed a proxy of its own.
    if (session := _sessions.get(id(viewer))) is None:
        session = _sessions[id(viewer)] = Session(viewer)
    return session


def shown_entry(viewer: "ViewerModel | None") -> Entry | None:
    """The image that the docks work on, without starting a session where there is none."""
    session = _sessions.get(id(getattr(viewer, "__wrapped__", viewer)))
    return None if session is None else session.entry


@atexit.register
def _save_all_work() -> None:
    for session in list(_sessions.values()):
        session.close()


class Session(QObject):
    """Use it on the GUI thread only. `view`, an entry's `work` and `settings` may be handed to workers."""

    view_changed = Signal()
    """`view` is new, or None while an image is being read."""
    settings_changed = Signal()
    """The settings, or the loaded model."""
    project_changed = Signal()
    """Another project, or its list of images or types."""
    entry_changed = Signal(object)
    """An entry's record or work."""
    saved = Signal()
    """Saving began to fail, or works again."""

    def __init__(self, viewer: "ViewerModel") -> None:
        super().__init__()
        # The GUI thread gives up the GIL at each call into Qt, and by default waits 5 ms to get it back.
        sys.setswitchinterval(min(sys.getswitchinterval(), 0.0005))
        # napari silences this for each new Labels layer, in a way that a worker's numba can undo.
        warnings.filterwarnings("ignore", "Conversion from CIE-LAB", module="napari")
        self.viewer = viewer
        self.status = Status(NO_IMAGE)
        self.cache = StageCache()
        self.author = _user_name()
        self.reading = ""
        """The name of a blind reading in progress, which every image then opens in."""
        self.entry: Entry | None = None
        self.view: View | None = None
        self.is_closed = False
        self._workers = Workers()
        self._loader = self.new_runner(quiet=True)
        self._adopt(Project())
        self.open = Opener(self)
        self.window = WindowTie(viewer, self.close)
        self.camera = Camera(viewer)
        self.overlays = Overlays(viewer, self._bind_undo)
        self.strokes = StrokeLayer(self)
        self.live = Live(self)
        self.outlines = OutlineLayer(self)
        self.follower = Follower(self)
        self.images = ImageLayers(self)
        self.tools = Tools(self)
        self.notifier = EntryNotifier(self)

        def look_beneath(_: object) -> Iterator[None]:
            yield from self.overlays.faded()

        viewer.bind_key(keys.HIDE, look_beneath, overwrite=True)
        self._bind_undo(viewer)

    @property
    def settings(self) -> Settings:
        return self.project.settings

    @property
    def busy(self) -> bool:
        """Whether anything is still to be shown."""
        return bool(self._workers.threads) or any(timer.isActive() for timer in self.findChildren(QTimer))

    def new_runner(
        self, status: Status | None = None, *, owner: QObject | None = None, quiet: bool = False
    ) -> Runner:
        """A runner that counts towards `busy`, and ends with the session or with its `owner`'s dock."""
        runner = Runner(self._workers, status or self.status, quiet=quiet)
        if owner is not None:
            OnClose(owner, runner.close)
        return runner

    def save_file(self, path: Path, write: Callable[[], object], status: Status, note: str = "") -> None:
        """Write in the background. Neither another file nor closing the dock stops it."""
        said = f"Saved {path.name}. {note}".strip()
        self.new_runner(status).submit(write, lambda _: status.say(said), f"Saving {path.name}")

    def attempt(self, action: Callable[[], object], status: Status | None = None) -> bool:
        """Do something quick, and put its refusal, if any, on the status line."""
        try:
            action()
        except CytosegError as error:
            (status or self.status).fail(str(error))
            return False
        return True

    def set_settings(self, settings: Settings) -> None:
        """A loaded model keeps the settings that it was trained with."""
        if self.project.model is not None:
            settings = self.project.model.with_settings(settings).settings
        self.project.set_settings(settings)
        self.settings_changed.emit()

    def change_settings(self, **changes: Any) -> None:
        self.attempt(lambda: self.set_settings(self.settings.replace(**changes)))

    def use_model(self, model: Model | None) -> None:
        """Segment with a loaded model or, given None, learn from the strokes again."""
        self.project.set_model(model)
        names = SegmentationSettings.model_fields
        own = {} if model is None else {name: getattr(model.settings, name) for name in names}
        self.set_settings(self.settings.replace(**own))

    def set_project(self, project: Project) -> None:
        self.strokes.commit()
        if not self.project.close():
            project.close()
            self.status.fail(f"The present work is not saved, so it stays open. {self.project.save_error}")
            return
        self.show(None)
        self.images.forget()
        self._adopt(project)
        self.saved.emit()
        self.settings_changed.emit()
        self.project_changed.emit()
        entries = project.entries
        unfinished = (entry for entry in entries if entry.record.state in ("painted", "corrected"))
        self.show(next(unfinished, entries[0] if entries else None))
        self.new_runner(quiet=True).submit(lambda: notice_missing(project))

    def show(self, entry: Entry | None, window: Window | None = None) -> None:
        """Work on another image. `view` follows once its pixels have been read."""
        self.strokes.commit()
        self.entry = entry
        if self.view is not None:
            self.view = None
            self.view_changed.emit()
            self.overlays.blank_all(for_now=entry is not None)
        if entry is None:
            self._loader.cancel()
            self.status.say(NO_IMAGE)
            return
        if self.status.text == NO_IMAGE:
            self.status.say("Getting ready. The very first start compiles for about half a minute.")
        if entry.is_windowed and window is None:
            window = self.follower.window_in_view(entry)
            if self.images.layer_of(entry) is None:
                self.status.say(f"Opening {entry.record.name}. Without a pyramid, a slide takes a while.")

        def read() -> View:
            pixels = entry.pixels(window, self.cache)
            entry.load_afresh()
            import_for_layers()
            if entry.is_windowed and entry.source is None:
                pyramid_of(entry.slide()).read_overview()
            return View(entry, window or Window(0, 0, *pixels.shape[:2]), pixels)

        self._loader.submit(read, self._show_view, failed=self._show_nothing)

    def step(self, by: int) -> None:
        """Show the next or previous image of the list."""
        entries = self.project.entries
        index = entries.index(self.entry) + by if self.entry in entries else 0
        if 0 <= index < len(entries):
            self.show(entries[index])
        elif entries:
            self.status.say(f"This is the {'last' if by > 0 else 'first'} image.")

    def edit(self, correction: Correction, status: Status | None = None) -> bool:
        """Make a correction to the cells on show, and say what it did or why it could not."""

        def apply() -> None:
            cells = self.live.current_cells()
            if self.view is None or cells is None:
                raise CytosegError(NO_IMAGE)
            (status or self.status).say(correction(Editor(self.view.entry, cells, self.author)))

        self.strokes.commit()
        return self.attempt(apply, status)

    def undo(self) -> None:
        self.strokes.commit()
        if self.view is not None and self.view.entry.can_undo:
            self.status.say("Undone.")
            self.view.entry.undo()

    def redo(self) -> None:
        self.strokes.commit()
        if self.view is not None and self.view.entry.can_redo:
            self.status.say("Done again.")
            self.view.entry.redo()

    def _bind_undo(self, keymap_owner: Any) -> None:
        """Bind the image's history on a viewer, or on a Labels layer, whose own undo would come first."""
        keys.bind(keymap_owner, {keys.UNDO: self.undo, keys.REDO: self.redo})

    def close(self) -> None:
        """Stop all work, save, and let go of the project."""
        if self.is_closed:  # The window may be destroyed as Python exits, after our own objects.
            return
        self.is_closed = True
        self.strokes.commit()
        self.view = self.entry = None
        self.blockSignals(True)
        self._workers.close()
        self.project.close()
        _sessions.pop(id(self.viewer), None)

    def _adopt(self, project: Project) -> None:
        self.project, self.reading = project, ""
        project.entry_changed = self.entry_changed.emit
        project.list_changed = self.project_changed.emit
        project.saver.changed = self.saved.emit

    def _show_view(self, view: View) -> None:
        self.images.present(view)
        if self.reading and (work := view.entry.work).active != self.reading:
            own = work.annotations.get(self.reading) or Annotation.standalone(self.reading, self.author)
            view.entry.change(work.with_annotation(own), undoable=False)
        self.view = view
        self.view_changed.emit()

    def _show_nothing(self, problem: str) -> None:
        self.images.present(None)
        self.view_changed.emit()
        self.status.fail(problem)


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""
