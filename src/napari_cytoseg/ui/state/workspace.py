"""The project and the image being worked on. It knows nothing of layers or widgets."""

import getpass
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.settings.segmentation import SegmentationSettings
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.cell_set import CellSet
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.relinking import notice_missing
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workers import Workers

NO_IMAGE = "Open an image, or drag one into the window."
FRAME_ONLY = "It holds only the framed part of the slide."


@dataclass(frozen=True, eq=False)
class View:
    """The pixels being worked on: all of an image, or the part in view of a very large one."""

    entry: Entry
    window: Window
    pixels: np.ndarray
    note: str = ""
    """What the user should know of how the image was read."""


class Workspace(QObject):
    """Use it on the GUI thread only. `view`, an entry's `work` and `settings` may be handed to workers."""

    view_changed = Signal()
    """`view` is new, or None while an image is being read."""
    settings_changed = Signal()
    """The settings, or the loaded model."""
    project_changed = Signal()
    """Another project, or its list of images or types."""
    entry_changed = Signal(object)
    """An entry's record or work."""
    refresh_due = Signal()
    """`entry_changed` for widgets: once for any number of them, and when that delays no result."""
    project_replaced = Signal()
    view_requested = Signal(object)
    """`entry` is to be read, around this point of the world or None."""
    commit_requested = Signal()
    reported = Signal()
    cell_sets_changed = Signal(str)
    """The name of the set that was offered or withdrawn."""
    saved = Signal()
    """Saving began to fail, or works again."""

    def __init__(self) -> None:
        super().__init__()
        self.status = Status(Workers(), NO_IMAGE)
        self.cache = StageCache()
        self.author = _user_name()
        self.reading = ""
        """The name of a blind reading in progress, which every image then opens in."""
        self.entry: Entry | None = None
        self.view: View | None = None
        self.cell_sets: dict[str, CellSet] = {}
        """Cells beyond those in view, such as a slide's, for the Review dock to list."""
        self._adopt(Project())

    @property
    def settings(self) -> Settings:
        return self.project.settings

    def commit(self) -> None:
        """Have what is painted on the screen taken into the project now."""
        self.commit_requested.emit()

    def report(self, done: str, problems: Sequence[str] = ()) -> None:
        """Say how some work went, and keep the result that it set off from talking over that."""
        self.status.report(done, problems)
        self.reported.emit()

    def offer_cells(self, name: str, cells: CellSet | None) -> None:
        """A set replaces the one of its name, and None withdraws it."""
        if cells is None:
            self.cell_sets.pop(name, None)
        else:
            self.cell_sets[name] = cells
        self.cell_sets_changed.emit(name)

    def set_settings(self, settings: Settings) -> None:
        """A loaded model keeps the settings that it was trained with."""
        if self.project.model is not None:
            settings = self.project.model.with_settings(settings).settings
        self.project.set_settings(settings)
        self.settings_changed.emit()

    def change_settings(self, **changes: Any) -> None:
        self.status.attempt(lambda: self.set_settings(self.settings.replace(**changes)))

    def use_model(self, model: Model | None) -> None:
        """Segment with a loaded model or, given None, learn from the strokes again."""
        self.project.set_model(model)
        names = SegmentationSettings.model_fields
        own = {} if model is None else {name: getattr(model.settings, name) for name in names}
        self.set_settings(self.settings.replace(**own))

    def set_project(self, project: Project) -> None:
        self.commit()
        if not self.project.close():
            project.close()
            self.status.fail(f"The present work is not saved, so it stays open. {self.project.save_error}")
            return
        self.show(None)
        self._adopt(project)
        self.project_replaced.emit()
        self.saved.emit()
        self.settings_changed.emit()
        self.project_changed.emit()
        entries = project.entries
        unfinished = (entry for entry in entries if entry.record.state in ("painted", "corrected"))
        self.show(next(unfinished, entries[0] if entries else None))
        Runner(self.status, quiet=True).submit(lambda: notice_missing(project))

    def show(self, entry: Entry | None, around: Sequence[float] | None = None) -> None:
        """Work on another image, or another part of a very large one. `view` follows once it is read."""
        self.commit()
        self.entry = entry
        if self.view is not None:
            self.set_view(None)
        self.view_requested.emit(around)

    def set_view(self, view: View | None) -> None:
        if view is not None and self.reading and (work := view.entry.work).active != self.reading:
            own = work.annotations.get(self.reading) or Annotation.standalone(self.reading, self.author)
            view.entry.change(work.with_annotation(own), undoable=False)
        self.view = view
        self.view_changed.emit()

    def step(self, by: int) -> None:
        """Show the next or previous image of the list."""
        entries = self.project.entries
        index = entries.index(self.entry) + by if self.entry in entries else 0
        if 0 <= index < len(entries):
            self.show(entries[index])
        elif entries:
            self.status.say(f"This is the {'last' if by > 0 else 'first'} image.")

    def undo(self) -> None:
        self.commit()
        if self.view is not None and self.view.entry.can_undo:
            self.status.say("Undone.")
            self.view.entry.undo()

    def redo(self) -> None:
        self.commit()
        if self.view is not None and self.view.entry.can_redo:
            self.status.say("Done again.")
            self.view.entry.redo()

    def _adopt(self, project: Project) -> None:
        self.project, self.reading = project, ""
        project.entry_changed = self.entry_changed.emit
        project.list_changed = self.project_changed.emit
        project.saver.changed = self.saved.emit


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return ""
