"""The rule for every output: replace only what we wrote and nobody changed, once the new files are whole.

A manifest, which the manual calls a receipt, says which files were written together, what they held,
and what they were made from.
"""

import json
import secrets
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import xxhash

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write, check_writable, move, writing
from napari_cytoseg.formats.checksums import checksum

STATE_FOLDER = ".cytoseg"
"""In each output folder: its manifests, and what is needed to resume."""
DRAFTS = "drafts"


class OccupiedError(CytosegError):
    """An output's place is taken by something that may be impossible to make again."""


@dataclass(frozen=True)
class Source:
    """What results are of. Those of one source never replace those of another."""

    other: str
    """What to call any other, such as "another slide"."""
    marks: Callable[[], Iterable[object]]
    """Two sources are the same if they share a mark. Only digests are kept, as a mark may name a patient."""

    def digests(self) -> Iterator[str]:
        return (_digest(json.dumps(mark)) for mark in self.marks())


@dataclass
class Draft:
    """New files, out of sight until all of them are whole."""

    folder: Path
    name: str
    key: str = ""
    contents: Any = None
    """Anything that JSON can hold, to be had again from `OutputManifest.contents_if_current(key)`."""

    def path(self, ending: str) -> Path:
        return self.folder / (self.name + ending).rpartition("/")[2]


@dataclass(frozen=True)
class _Saved:
    key: str = ""
    files: dict[str, str] = field(default_factory=dict)
    before: dict[str, str] = field(default_factory=dict)
    """The files that these replace, which are still there if the run was killed just then."""
    source: list[str] = field(default_factory=list)
    contents: Any = None


@dataclass(frozen=True)
class OutputManifest:
    output: Path
    name: str
    endings: Sequence[str]
    """Of every file that this kind of job can write: `output / (name + ending)`. They appear in order."""
    source: Source | None = None
    overwrite: bool = False
    """Whether the user has agreed to lose whatever is in the way."""
    home: Path | None = None
    """Where the manifest is kept, if not in the output's own state folder."""

    @classmethod
    def of_file(cls, path: Path, *beside: str, source: Source | None = None, overwrite: bool = False) -> Self:
        """For a file in one of the user's own folders, where `*.cytoseg` should find only models."""
        home = path.parent / ".cytoseg-receipts"
        return cls(path.parent, path.stem, (path.suffix, *beside), source, overwrite, home)

    def path(self, ending: str) -> Path:
        return self.output / (self.name + ending)

    def exists(self) -> bool:
        """Whether an earlier run has left any of these files."""
        return any(self.path(ending).exists() for ending in self._read().files)

    def check(self, endings: Collection[str] | None = None) -> None:
        """Call it before the work, with the endings that will be written if those are not all."""
        endings = self.endings if endings is None else endings
        for ending in endings:
            if not (self.path(ending).is_dir() and ending.endswith(".zarr")):
                check_writable(self.path(ending))
        if not self.overwrite and any(self.path(ending).exists() for ending in self.endings):
            saved = self._read()
            self._refuse_losses(endings, saved, self._own(saved))

    def contents_if_current(self, key: str) -> Any:
        """The last draft's contents, or None unless it had this key and its files are as they were."""
        saved = self._read()
        return saved.contents if saved.key == key and self._own(saved) == saved.files else None

    @contextmanager
    def replacing(self, key: str = "", *, keep_others: bool = False) -> Iterator[Draft]:
        """Publish what the block writes, if it ends without an error."""
        drafts = self.output if self.home else self.output / STATE_FOLDER / DRAFTS
        draft = Draft(drafts / f".draft-{secrets.token_hex(4)}", self.name, key)
        try:
            yield draft
            self.publish(draft, keep_others=keep_others)
        except CytosegError as error:
            place = self.path(self.endings[0]).parent
            error.args = (str(error).replace(str(draft.folder / "_")[:-1], str(place / "_")[:-1]),)
            raise
        finally:
            shutil.rmtree(draft.folder, ignore_errors=True)

    def publish(self, draft: Draft, *, keep_others: bool = False) -> None:
        """Put the draft's files in place, all or none.

        Earlier files of other endings would pass for part of the new result, so they go unless changed.
        """
        new = {end: checksum([draft.path(end)]) for end in self.endings if draft.path(end).exists()}
        saved = self._read()
        own = self._own(saved)
        if not self.overwrite:  # Again, since a file can be edited while its successor is worked out.
            self._refuse_losses(new, saved, own)
        kept = {end: value for end, value in own.items() if keep_others and end not in new}
        source = list(self.source.digests()) if self.source else []
        aside = draft.folder / secrets.token_hex(2)
        going = [end for end in reversed(self.endings) if end in new or (end in own and end not in kept)]
        # One file is replaced in one step. Of several, the old all go before the first new one comes.
        going = [] if len(going) == len(new) == 1 else going
        moves = [(self.path(e), aside / str(i)) for i, e in enumerate(going) if self.path(e).exists()]
        moves += [(draft.path(ending), self.path(ending)) for ending in new]
        with writing(self.output):
            for _, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
        self._write(_Saved(draft.key, kept | new, own, source, draft.contents))
        for done, (old, target) in enumerate(moves):
            try:
                move(old, target)
            except BaseException as error:
                for old_before, target_before in reversed(moves[:done]):
                    move(target_before, old_before)
                self._write(saved)
                if not isinstance(error, OSError):
                    raise
                named = old if target.parent == aside else target
                raise CytosegError(f"Cannot replace {named}: {error.strerror}.") from error

    def _refuse_losses(self, endings: Collection[str], saved: _Saved, own: dict[str, str]) -> None:
        way_on = "move it away, or choose another place for the output"
        for ending in endings:
            if ending not in own and (path := self.path(ending)).exists():
                is_edited = ending in saved.files
                cause = "was changed since it was written" if is_edited else "is not a known earlier result"
                raise OccupiedError(f"{path} {cause}, and would be replaced: {way_on}.")
        if own and saved.source and self.source and set(saved.source).isdisjoint(self.source.digests()):
            path = self.path(next(iter(own)))
            raise OccupiedError(
                f"{path} belongs to {self.source.other}, and would be replaced: "
                "choose another place for the output."
            )

    def _own(self, saved: _Saved) -> dict[str, str]:
        """The checksums of the files that are as we wrote them."""
        recorded = (end for end in self.endings if end in saved.files or end in saved.before)
        found = {end: checksum([self.path(end)]) for end in recorded if self.path(end).exists()}
        return {e: value for e, value in found.items() if value in (saved.files.get(e), saved.before.get(e))}

    @property
    def _path(self) -> Path:
        home = self.home or self.output / STATE_FOLDER / "receipts"
        return home / f"{_digest(self.name + self.endings[0])}.json"

    def _write(self, saved: _Saved) -> None:
        with atomic_write(self._path) as file:
            file.write(json.dumps(vars(saved)).encode())

    def _read(self) -> _Saved:
        try:
            saved = _Saved(**json.loads(self._path.read_bytes()))
            return _Saved(saved.key, dict(saved.files), dict(saved.before), [*saved.source], saved.contents)
        except (OSError, TypeError, ValueError):
            return _Saved()


def _digest(text: str) -> str:
    return xxhash.xxh3_128_hexdigest(text.encode(errors="backslashreplace"))
