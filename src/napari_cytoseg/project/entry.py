"""One image of a project."""

import math
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, get_args

import numpy as np

from napari_cytoseg.cells.numbering import Numbering
from napari_cytoseg.core.cache import NO_CACHE, StageCache
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.images import read_image
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.slides.opening import open_slide
from napari_cytoseg.formats.slides.planes import MIDDLE
from napari_cytoseg.formats.slides.slide import Slide
from napari_cytoseg.project.record import Record, file_checksum
from napari_cytoseg.project.source import MOST_PIXELS_LAZY, ArraySource
from napari_cytoseg.project.store import Store
from napari_cytoseg.project.work import State, Work, labels_checksum

_HISTORY_STEPS = 200
_progress = get_args(State).index


@dataclass(frozen=True)
class ImageKey:
    """All of an image that a model learns from or segments. Its `repr` is the same in every session."""

    stored: tuple[str, str, int]
    opened: object = field(repr=False)
    pixel_size: float | None
    labels: str


class Owner(Protocol):
    """What an entry needs of its project."""

    store: Store
    entry_changed: Callable[["Entry"], object]

    def save_entry(self, entry: "Entry") -> None: ...


class Entry:
    """An image's record, work and history. The work is read from disk on first use, from any thread."""

    def __init__(self, project: Owner, record: Record) -> None:
        self.record = record
        self.source: ArraySource | None = None
        """Pixels that are already open, used instead of the file."""
        self.problem = ""
        """Why the image cannot be read, once that is known."""
        self._project = project
        self._loaded: tuple[Work, Numbering] | None = None
        self._is_changed = False
        self._unread_state: State = "painted"
        self._slide: tuple[Hashable, Slide] | None = None
        self._past: deque[Work] = deque(maxlen=_HISTORY_STEPS)
        self._future: list[Work] = []
        self._loading = threading.Lock()
        self._updating = threading.Lock()

    @property
    def is_loaded(self) -> bool:
        return self._loaded is not None

    @property
    def has_unread_work(self) -> bool:
        """Whether a file of strokes or cells could not be read, so that `work` lacks something."""
        return self._project.store.has_unread_work(self.record)

    @property
    def may_teach(self) -> bool:
        """Whether it has strokes or truth, as far as can be told without reading them."""
        return bool(self.work.strokes or self.work.truth) if self.is_loaded else self.record.state != "new"

    @property
    def is_windowed(self) -> bool:
        """Whether the image is too large to be read whole."""
        if self.record.slide:
            return math.prod(self.record.shape or ()) > MOST_PIXELS_LAZY
        return self.source is not None and self.source.is_windowed

    @property
    def shape(self) -> tuple[int, int]:
        return self.record.shape or self.pixels().shape[:2]

    @property
    def work(self) -> Work:
        return self.load()[0]

    @property
    def numbering(self) -> Numbering:
        return self.load()[1]

    @property
    def pixels_key(self) -> tuple[tuple[str, str, int], object]:
        """Equal for as long as the pixels are."""
        r = self.record
        return (r.id, r.checksum, r.plane), self.source and self.source.key

    @property
    def key(self) -> ImageKey:
        return ImageKey(*self.pixels_key, self.record.pixel_size, self.record.labels_checksum)

    def pixels(self, window: Window | None = None, cache: StageCache = NO_CACHE) -> np.ndarray:
        """The (H, W, 3) uint8 picture. A file that is not the one that was added is refused."""
        if self.record.slide or self.is_windowed:
            return self.slide().levels[0][(window or Window.of(self.shape)).slices]
        if (source := self.source) is not None:
            return source.read(self.record.plane, window)
        with self._noting_problem():
            whole = cache.get(("pixels", self.pixels_key), self._read_file)
        return whole if window is None else np.ascontiguousarray(whole[window.slices])

    def slide(self) -> Slide:
        """The lazy pixels of a slide, or of any windowed image. The first call opens the file."""
        key = self.pixels_key, self.record.path
        if (opened := self._slide) is None or opened[0] != key:
            with self._noting_problem():
                if self.source is None or self.record.slide:
                    slide = open_slide(path := self._checked_path(), MIDDLE)
                    self._check_size(path, slide.shape)
                    self._slide = opened = key, slide
                else:
                    self._slide = opened = key, self.source.as_slide(self.record.plane)
        return opened[1]

    def layout(self) -> Layout:
        """How other programs' outlines and masks lie on it. Reads the file's header."""
        record = self.record
        if record.slide:
            return self.slide().layout
        if record.path is None:
            return Layout(self.shape, plane=record.plane if record.planes > 1 else None)
        return Layout.of(record.path, self.shape, record.plane)

    @contextmanager
    def _noting_problem(self) -> Iterator[None]:
        try:
            yield
        except CytosegError as error:
            self.set_problem(str(error))
            raise
        self.set_problem("")

    def close(self) -> None:
        """Let go of the pixels, unless nothing else has them."""
        record, self._slide = self.record, None
        if record.slide or (record.state == "new" if record.path is None else not self.is_windowed):
            self.source = None

    def set_problem(self, problem: str) -> None:
        if problem != self.problem:
            self.problem = problem
            self._project.entry_changed(self)

    def update(self, **changes: Any) -> None:
        """Change fields of the record."""
        with self._updating:
            before = self.record
            self.record = Record(**dict(before) | changes)
        if self.record != before:
            self._project.save_entry(self)

    def note(self, **changes: Any) -> None:
        """Change fields of the record's `review`."""
        self.update(review=dict(self.record.review) | changes)

    def change(self, work: Work, *, undoable: bool = True) -> None:
        if undoable:
            self._past.append(self.work)
            self._future.clear()
        self._set(work)

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def undo(self) -> None:
        if self._past:
            self._future.append(self.work)
            self._set(self._past.pop())

    def redo(self) -> None:
        if self._future:
            self._past.append(self.work)
            self._set(self._future.pop())

    def _set(self, work: Work) -> None:
        self._loaded, self._is_changed = (work, self.numbering), True
        with self._updating:
            self.record = self.record.model_copy(update=self._summary_of(work) | {"active": work.active})
        self._project.save_entry(self)

    def load(self) -> tuple[Work, Numbering]:
        """Read the work now, if that has not been done."""
        if self._loaded is None:
            with self._loading:
                if self._loaded is None:
                    return self._read_work()
        return self._loaded

    def load_afresh(self) -> None:
        """As `load`, with another try at files that could not be read. Not while the work is on show."""
        with self._loading:
            if self._loaded is None or (self.has_unread_work and not self._is_changed):
                self._read_work()

    def _read_work(self) -> tuple[Work, Numbering]:
        work, numbering = self._project.store.read_work(self.record, self.shape)
        if self._loaded is not None and self._loaded[1].next_id >= numbering.next_id:
            numbering = self._loaded[1]
        is_behind = _progress(work.state) < _progress(self.record.state)
        self._unread_state = self.record.state if is_behind else "painted"
        self._loaded = work, numbering
        # The program may have ended between writing the record and the work.
        self.update(**self._summary_of(work))
        return work, numbering

    def _summary_of(self, work: Work) -> dict[str, Any]:
        """What the record says of it. Work that could not be read is still there, so the state stays."""
        state = max(work.state, self._unread_state, key=_progress) if self.has_unread_work else work.state
        return {"state": state, "labels_checksum": labels_checksum(work.strokes, work.truth)}

    def _checked_path(self) -> Path:
        record = self.record
        path = record.path or self._project.store.copy_path(record)
        if not (record.has_file if record.path else path.is_file()):
            raise CytosegError(record.lost_at(path))
        if record.path is not None and file_checksum(path) != record.checksum:
            raise CytosegError(f"{path} has changed since it was added: relink it in the Project dock.")
        return path

    def _check_size(self, path: Path, shape: tuple[int, ...]) -> None:
        if self.record.shape not in (None, shape):
            raise CytosegError(f"{path} does not have the size that the project remembers.")

    def _read_file(self) -> np.ndarray:
        pixels = read_image(path := self._checked_path(), self.record.plane)
        self._check_size(path, pixels.shape[:2])
        with self._updating:
            self.record = self.record.model_copy(update={"shape": pixels.shape[:2]})
        return pixels
