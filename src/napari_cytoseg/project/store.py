"""The project format: which file holds what. docs/project-format.md describes it for users."""

import json
import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
import xxhash
from pydantic import BaseModel, Field, field_validator

from napari_cytoseg.cells.annotation import Annotation, Mark, Origin, Verdict
from napari_cytoseg.cells.numbering import Numbering
from napari_cytoseg.cells.outlines import Outlines
from napari_cytoseg.cells.polygons import valid_area
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.decoding import open_with_pillow
from napari_cytoseg.formats.geojson import feature_texts
from napari_cytoseg.formats.geojson_reading import from_geojson, load_geojson
from napari_cytoseg.formats.masks import check_size, read_labels, write_classes
from napari_cytoseg.formats.reading import naming
from napari_cytoseg.project.counting import CountSettings
from napari_cytoseg.project.folder import INDEX, Folder, read_json
from napari_cytoseg.project.record import Record
from napari_cytoseg.project.strokes import TILE, Corner, Strokes, StrokeTile
from napari_cytoseg.project.work import Work

VERSION = 2
_FORMAT = "cytoseg-project"
_FURTHEST_MARK = 1e8


class _Index(BaseModel):
    types: list[str]
    images: list[Record]
    counting: CountSettings = CountSettings()


class _AnnotationHeader(BaseModel):
    name: str
    origin: Origin
    author: str
    date: str
    follows_model: bool
    approved_on: str
    verdicts: dict[int, Verdict]
    marks: dict[int, tuple[Mark, ...]] = {}
    types: dict[int, str] = {}
    """Of the model's cells. The annotation's own have theirs with their outlines."""
    are_patches: bool = False

    @field_validator("marks")
    @classmethod
    def _check(cls, marks: dict[int, tuple[Mark, ...]]) -> dict[int, tuple[Mark, ...]]:
        if not all(abs(mark.x) + abs(mark.y) < _FURTHEST_MARK for own in marks.values() for mark in own):
            raise ValueError("a mark lies nowhere near the image")
        return marks


class _Numbers(BaseModel):
    next_id: int = Field(gt=0, lt=1 << 30)
    anchors: list[tuple[int, int, int]]


class Store:
    """Reads a project's files, and writes those whose content has changed since."""

    def __init__(self, path: Path) -> None:
        self.folder = Folder(path)
        self.path = self.folder.path
        self.settings_path = self.path / "settings.toml"
        self.model_path = self.path / "model.cytoseg"
        self.is_older = False
        """Whether the index names an earlier version, whose release would drop what it does not know."""
        self._on_disk: dict[Path, object] = {}
        self._parts: dict[str, set[Path]] = {}

    def copy_path(self, record: Record) -> Path:
        return self._home(record) / "image.png"

    def read_index(self) -> tuple[list[Record], list[str], CountSettings]:
        """The images, the types and how they count. An image's own record is newer than the index's."""
        path = self.path / INDEX
        if not path.is_file():
            raise CytosegError(f"{self.path} is not a project: it has no {INDEX}.")
        content = self.folder.read(path, read_json, needed=True)
        if content is not None and not (isinstance(content, dict) and content.get("format") == _FORMAT):
            raise CytosegError(f"{path} is not a Cytoseg project.")
        if content is None and not (self.path / "images").is_dir():
            raise CytosegError(self.folder.problems[0])
        if content and isinstance(content.get("version"), int) and content["version"] > VERSION:
            raise CytosegError(f"The project {self.path} is from a newer release: upgrade napari-cytoseg.")
        self.is_older = content is not None and content.get("version") != VERSION
        index = self.folder.read(path, lambda _: _Index(**content)) if content else None
        records = {record.id: record for record in index.images} if index else {}
        for own in sorted(self.path.glob("images/*/image.json")):
            record = self.folder.read(own, _read_record, needed=True)
            if record is not None:
                records[record.id] = record
        index = index or _Index(types=[], images=[])
        return list(map(self._located, records.values())), index.types, index.counting

    def write_index(self, records: list[Record], types: list[str], counting: CountSettings) -> None:
        images = list(map(self._portable, records))
        content = {"types": types, "counting": counting.model_dump(), "images": images}
        self.folder.write_json(self.path / INDEX, {"format": _FORMAT, "version": VERSION} | content)
        self.is_older = False

    def write_record(self, record: Record) -> None:
        path = self._home(record) / "image.json"
        if self._on_disk.get(path) != record:
            self.folder.write_json(path, self._portable(record))
            self._on_disk[path] = record

    def ids_with_work(self) -> set[str]:
        patterns = "images/*/strokes/*.png", "images/*/annotations/*.geojson"
        return {path.parents[1].name for pattern in patterns for path in self.path.glob(pattern)}

    def has_unread_work(self, record: Record) -> bool:
        return any(self.folder.has_unread(self._home(record) / part) for part in ("strokes", "annotations"))

    def read_work(self, record: Record, shape: tuple[int, int]) -> tuple[Work, Numbering]:
        self.folder.check_present()
        home, blank = self._home(record), Strokes(shape)
        tiles: dict[Corner, StrokeTile] = {}
        annotations: dict[str, Annotation] = {}
        self._parts.pop(record.id, None)  # What is not read now must never be deleted as undone.
        for path in self.folder.files_in(home / "strokes", ".png"):
            if found := self.folder.read(path, lambda path: _read_tile(path, blank)):
                tiles[found[0]] = self._on_disk[path] = found[1]
                self._parts.setdefault(record.id, set()).add(path)
        for path in self.folder.files_in(home / "annotations", ".geojson"):
            if annotation := self.folder.read(path, _read_annotation):
                annotations[annotation.name] = self._on_disk[path] = annotation
                self._parts.setdefault(record.id, set()).add(path)
        numbering = self.folder.read(home / "numbering.json", _read_numbering) or Numbering()
        drawn = (cell for a in annotations.values() if a.follows_model for cell in (*a.cells, *a.types))
        numbering.next_id = max(numbering.next_id, max(drawn, default=0) + 1)
        return Work(Strokes(shape, tiles), annotations, record.active), numbering

    def write_work(self, record: Record, work: Work, numbering: Numbering) -> None:
        home = self._home(record)
        wanted: dict[Path, StrokeTile | Annotation] = {}
        windows = {}
        for corner, tile in work.strokes.tiles.items():
            path = home / "strokes" / "{}_{}.png".format(*corner)
            wanted[path], windows[path] = tile, work.strokes.tile_window(corner)
        for name, annotation in work.annotations.items():
            # Names are free text, so they cannot name files.
            stem = xxhash.xxh64_hexdigest(name.encode(errors="replace"))
            wanted[home / "annotations" / f"{stem}.geojson"] = annotation
        parts = self._parts.setdefault(record.id, set())
        for path, content in wanted.items():
            if self._on_disk.get(path) is content:
                continue
            if isinstance(content, Annotation):
                self.folder.write(path, partial(_write_annotation, annotation=content))
            else:
                self.folder.write(path, lambda path: write_classes(path, work.strokes.read(windows[path])))
            self._on_disk[path] = content
            parts.add(path)
        for path in parts - wanted.keys():
            self.folder.delete(path)
            parts.remove(path)
            del self._on_disk[path]
        path, anchors = home / "numbering.json", numbering.anchors
        if len(anchors) and self._on_disk.get(path) is not anchors:
            self.folder.write_json(path, {"next_id": numbering.next_id, "anchors": anchors.tolist()}, None)
            self._on_disk[path] = anchors

    def _home(self, record: Record) -> Path:
        return self.path / "images" / record.id

    def _portable(self, record: Record) -> dict[str, Any]:
        content = record.model_dump()
        if record.path is not None:
            # Windows has no relative path from one drive to another.
            same_drive = record.path.drive.lower() == self.path.drive.lower()
            path = os.path.relpath(record.path, self.path) if same_drive else record.path
            content["path"] = Path(path).as_posix()
        return content

    def _located(self, record: Record) -> Record:
        if record.path is None:
            return record
        return record.model_copy(update={"path": Path(os.path.normpath(self.path / record.path))})


def _read_record(path: Path) -> Record:
    return Record(**read_json(path) | {"id": path.parent.name})


def _read_tile(path: Path, blank: Strokes) -> tuple[Corner, StrokeTile]:
    top, left = map(int, path.stem.split("_"))
    with open_with_pillow(path) as image:
        shape = image.height, image.width
    if top % TILE or left % TILE or shape != blank.tile_window((top, left)).shape:
        raise CytosegError(f"The strokes in {path} do not fit their image.")
    return (top, left), StrokeTile.of(check_size(path, read_labels(path, "classes"), shape))


def _write_annotation(path: Path, annotation: Annotation) -> None:
    """A few features at a time: encoding them all in one call would hold up the GUI thread."""
    header = {name: getattr(annotation, name) for name in _AnnotationHeader.model_fields}
    header["types"] = {cell: name for cell, name in annotation.types.items() if cell not in annotation.cells}
    header["cleared"] = [area.wkt for area in annotation.cleared]
    cells = tuple(annotation.cells.values())
    parts = [Outlines(cells[i : i + 100], types=annotation.types) for i in range(0, len(cells), 100)] + [
        Outlines(ignored=annotation.ignored)
    ]
    lines = ",\n".join(text.decode() for part in parts for text in feature_texts(part))
    with atomic_write(path) as file:
        file.write(
            f'{{"type":"FeatureCollection","cytoseg":{json.dumps(header)},"features":[\n{lines}\n]}}'.encode()
        )


def _read_annotation(path: Path) -> Annotation:
    with naming(path):
        content = load_geojson(path)
        outlines = from_geojson(content)
    cleared = (valid_area(shapely.from_wkt(text)) for text in content["cytoseg"]["cleared"])
    header = _AnnotationHeader(**content["cytoseg"])
    header.types.update(outlines.types)
    return replace(
        Annotation.standalone("", "", outlines),
        cleared=tuple(area for area in cleared if area is not None),
        **dict(header),
    )


def _read_numbering(path: Path) -> Numbering:
    numbers = _Numbers(**read_json(path))
    anchors = np.array(numbers.anchors, np.int64).reshape(-1, 3)
    ids = anchors[:, 0]
    if len(np.unique(ids)) < len(ids) or ((ids < 1) | (ids >= numbers.next_id)).any():
        raise CytosegError(f"The cell numbers in {path} contradict each other.")
    return Numbering(anchors, numbers.next_id)
