"""A project: its images, settings and cell types, saved as they change."""

import shutil
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.file_names import looks_empty
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.settings_file import read_settings, write_settings
from napari_cytoseg.project.counting import CountSettings
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.folder import INDEX, project_in
from napari_cytoseg.project.measured_cells import MeasuredCells
from napari_cytoseg.project.record import Record, describe_file
from napari_cytoseg.project.saver import Saver
from napari_cytoseg.project.store import Store
from napari_cytoseg.project.unsaved import is_unsaved, new_unsaved_folder
from napari_cytoseg.segmentation.model import Model


class Project:
    """Every change is written in the background. The two callbacks may be called on any thread.

    `Project()` holds the work done before the user has made a project. It is kept in the user's data
    folder from the first stroke on.
    """

    def __init__(self, store: Store | None = None) -> None:
        self.store = store or Store(new_unsaved_folder())
        self.saver = Saver(lambda: self.store.folder.claim())
        self.entry_changed: Callable[[Entry], object] = lambda entry: None
        self.list_changed: Callable[[], object] = lambda: None
        self.settings = Settings()
        self.types: list[str] = []
        self.counting = CountSettings()
        self.measured: dict[tuple[Entry, Window | None], MeasuredCells] = {}
        """The latest of each image, or window of a slide, for `TypeLearner`. Never saved."""
        self.model: Model | None = None
        """A loaded model, used instead of one trained on the project's images."""
        self._entries: dict[str, Entry] = {}
        self._is_written = store is not None
        self._copied: dict[Path, int] = {}
        self._adding = threading.Lock()

    @classmethod
    def create(cls, folder: str | Path) -> Self:
        project = cls()
        project.save_as(folder)
        return project

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Open a project's folder, or its project.json. A read-only one opens, but cannot save."""
        store = Store(project_in(Path(path)))
        index = store.read_index()
        try:
            store.folder.claim()
        except OSError as error:
            store.folder.problems.append(f"Changes cannot be saved in {store.path}: {error.strerror}.")
        project = cls(store)
        try:
            project._take_up(*index)
        except BaseException:
            store.folder.release()
            raise
        if project.is_unsaved:
            for entry in project._entries.values():
                entry.update(removed=entry.record.state == "new")
        return project

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """A project as it is on disk. It takes no lock and saves nothing, so a window may have it open."""
        project = cls(Store(project_in(Path(path))))
        project.saver.stop()
        project._take_up(*project.store.read_index())
        return project

    def _take_up(self, records: list[Record], types: list[str], counting: CountSettings) -> None:
        store = self.store
        self.types, self.counting = types, counting
        self.settings = store.folder.read(store.settings_path, read_settings, needed=True) or Settings()
        self.model = store.folder.read(store.model_path, Model.load, needed=True)
        self._entries = {record.id: Entry(self, record) for record in records}
        with_work = store.ids_with_work()
        for entry in self._entries.values():
            # Nothing else would ever read the work of an image that is wrongly on record as new.
            if entry.record.state == "new" and entry.record.id in with_work:
                with suppress(CytosegError):
                    entry.load()

    @property
    def path(self) -> Path:
        return self.store.path

    @property
    def is_unsaved(self) -> bool:
        return is_unsaved(self.path)

    @property
    def save_error(self) -> str | None:
        return self.saver.error

    @property
    def entries(self) -> list[Entry]:
        return [entry for entry in list(self._entries.values()) if not entry.record.removed]

    def take_problems(self) -> list[str]:
        """A sentence for each file found damaged since this was last asked."""
        problems, self.store.folder.problems = self.store.folder.problems, []
        return problems

    def held_out(self) -> list[Entry]:
        """The test set: the locked images, and every other image of their cases."""
        entries = self.entries
        cases = {entry.record.case for entry in entries if entry.record.test} - {""}
        return [entry for entry in entries if entry.record.test or entry.record.case in cases]

    def add(self, *records: Record) -> list[Entry]:
        """An image that the project has held before is the same entry again, with all its work."""
        with self._adding:
            known = {entry.record.checksum: entry for entry in self._entries.values()}
            added = []
            for record in records:
                entry = known.get(record.checksum) if record.checksum else None
                if entry is None:
                    entry = known[record.checksum] = self._entries[record.id] = Entry(self, record)
                elif record.path and not entry.record.has_file:
                    entry.update(path=record.path)
                    entry.set_problem("")
                entry.update(removed=False)
                added.append(entry)
        self._save("index", self._write_index)
        self.list_changed()
        return added

    def add_files(self, paths: Iterable[Path]) -> tuple[list[Entry], list[str]]:
        """The entries of these files, and a sentence for each that is no image."""
        paths, records, problems = [path for path in paths if not _is_part_of_a_project(path)], [], []
        for index, path in enumerate(paths):
            report("Adding images", index / len(paths))
            try:
                records.append(describe_file(path))
            except CytosegError as error:
                problems.append(str(error))
        return self.add(*records), problems

    def remove(self, *entries: Entry) -> None:
        """Take images off the list. Their work stays in the folder, and returns if they are added again."""
        for entry in entries:
            entry.update(removed=True)
        self.list_changed()

    def set_settings(self, settings: Settings) -> None:
        self.settings = settings
        self._save("settings", self._write_settings)

    def set_types(self, types: Iterable[str]) -> None:
        self.types = list(dict.fromkeys(filter(None, types)))
        self._save("index", self._write_index)
        self.list_changed()

    def set_counting(self, **changes: object) -> None:
        self.counting = CountSettings.model_validate(dict(self.counting) | changes)
        self._save("index", self._write_index)
        self.list_changed()

    def set_model(self, model: Model | None) -> None:
        self.model = model
        self._save("model", self._write_model)

    def save_entry(self, entry: Entry) -> None:
        # Only looking at a sample that came painted is no work to offer back.
        if not self._is_written and entry.can_undo:
            self._is_written = True
            self._save_all()
        if self.store.is_older and (entry.can_undo or entry.record.regions):
            self._save("index", self._write_index)
        self._save(entry, partial(self._write_entry, entry))
        self.entry_changed(entry)

    def save_as(self, folder: str | Path) -> None:
        """Write everything to a new or empty folder, and go on there. On failure, nothing has changed."""
        old, new = self.store, Store(Path(folder))
        if new.path.exists() and not (new.path.is_dir() and looks_empty(new.path)):
            raise CytosegError(f"{new.path} is not empty: choose a new or empty folder for the project.")
        was_unsaved = self.is_unsaved
        try:
            new.folder.claim()
            self._write_everything(new)
            new.folder.take_unread(old.folder)
        except BaseException as error:
            new.folder.release()
            if isinstance(error, OSError):
                raise CytosegError(f"Cannot write {new.path}: {error.strerror}.") from error
            raise
        self.store, self._is_written = new, True
        self._save_all()
        written = self.saver.flush()
        old.folder.release()
        if was_unsaved and written:
            shutil.rmtree(old.path, ignore_errors=True)
        self.list_changed()

    def close(self) -> bool:
        """Write what is waiting or, failing that, keep it among the unsaved work.

        If that fails too, the project stays open and goes on trying, and the answer is False.
        """
        if not self.saver.flush():
            try:
                self._write_everything(Store(new_unsaved_folder()), only_loaded=True)
            except (CytosegError, OSError):
                return False
        self.saver.stop()
        self.store.folder.release()
        return True

    def _save(self, key: object, write: Callable[[Store], None]) -> None:
        if self._is_written:
            self.saver.request(key, lambda: write(self.store))

    def _save_all(self) -> None:
        self._save("index", self._write_index)
        self._save("settings", self._write_settings)
        self._save("model", self._write_model)
        for entry in list(self._entries.values()):
            if entry.is_loaded:
                self._save(entry, partial(self._write_entry, entry))

    def _write_everything(self, store: Store, *, only_loaded: bool = False) -> None:
        entries = list(self._entries.values())
        only_loaded = only_loaded or not self.path.exists()
        for index, entry in enumerate(entries):
            report("Saving the project", index / len(entries))
            if entry.is_loaded or (entry.record.state != "new" and not only_loaded):
                entry.load()
                self._write_entry(entry, store)
        self._write_settings(store)
        self._write_model(store)
        self._write_index(store)

    def _write_index(self, store: Store) -> None:
        entries = filter(_is_worth_listing, list(self._entries.values()))
        store.write_index([entry.record for entry in entries], self.types, self.counting)

    def _write_settings(self, store: Store) -> None:
        store.folder.write(store.settings_path, lambda path: write_settings(path, self.settings))

    def _write_model(self, store: Store) -> None:
        if self.model is None:
            store.folder.delete(store.model_path)
        else:
            store.folder.write(store.model_path, self.model.save)

    def _write_entry(self, entry: Entry, store: Store) -> None:
        record, copy = entry.record, store.copy_path(entry.record)
        if not _is_worth_listing(entry) and not copy.parent.exists():
            return
        needs_copy = record.path is None and not entry.is_windowed
        has_pixels = entry.source is not None or (
            store is not self.store and self.store.copy_path(record).exists()
        )
        if needs_copy and has_pixels and self._copied.get(copy) != record.plane:
            store.folder.write(copy, lambda path: write_image(path, entry.pixels()))
            self._copied[copy] = record.plane
        store.write_record(record)
        if entry.is_loaded:
            store.write_work(record, entry.work, entry.numbering)


def _is_part_of_a_project(path: Path) -> bool:
    """A project may lie in its images' folder, and its strokes are not images."""
    return any(folder.name == "images" and (folder.parent / INDEX).exists() for folder in path.parents[1:3])


def _is_worth_listing(entry: Entry) -> bool:
    """An image from no file would have to be copied, which waits until the user has worked on it."""
    record = entry.record
    is_only_looked_at = record.sample and entry.source is not None and not entry.can_undo
    return record.path is not None or (record.state != "new" and not is_only_looked_at)
