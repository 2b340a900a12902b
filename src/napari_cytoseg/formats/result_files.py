"""Results and truth as files, with the numbered nuclei and cells that stand beside their classes."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.annotations import read_outlines
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.masks import check_size, noted_layout, read_mask, read_objects
from napari_cytoseg.formats.pairing import (
    IMAGE_SUFFIXES,
    OUTLINE_SUFFIXES,
    NamedFile,
    find_images,
    image_name_of,
    is_outline_file,
    last_word_of,
)
from napari_cytoseg.formats.reading import reading
from napari_cytoseg.formats.resaved_tables import cell_number, rows_under
from napari_cytoseg.formats.tables import as_typed


@dataclass(frozen=True)
class FileSet:
    """The files that are named after one image."""

    files: list[NamedFile]

    @property
    def name(self) -> str:
        return (self._ending("classes") or self.files)[0].relative

    def only(self) -> Path:
        return self._one(self.files)

    def noted_layout(self) -> Layout | None:
        """What our own result remembers of its image."""
        return next(filter(None, (noted_layout(file.path) for file in self._ending("classes"))), None)

    def read(self, layout: Layout | None, meaning: str | None = None, outlines_are: Any = None) -> Cells:
        """Outline files need the image's `layout`, whose size masks are not held to."""
        numbered = {kind: self._ending(kind) for kind in ("nuclei", "cells")}
        others = [file for file in self.files if last_word_of(file) not in (*numbered, "overlay", "regions")]
        masks = [file for file in others if not is_outline_file(file.path)]
        if not others and len(self.files) == 1 and not _numbers_objects(self.only()):
            return read_result(self.only(), layout, meaning, outlines_are)  # An image called `red_cells`.
        paths = [
            next((f.path for f in files if not is_outline_file(f.path)), None) for files in numbered.values()
        ]
        nuclei, cells = (
            None if path is None else read_objects(path, layout, kind)
            for path, kind in zip(paths, numbered, strict=True)
        )
        main = None
        if masks or not any(paths):
            chosen = self._one(self._ending("classes") or masks or others or self.files)
            main = read_result(chosen, layout, meaning, outlines_are)
            if not any(paths):
                return main
        size = next(labels.shape for labels in (nuclei, cells) if labels is not None)
        classes = np.full(size, BACKGROUND, np.uint8) if main is None else main.classes
        for path, labels, value in ((paths[1], cells, CYTOPLASM), (paths[0], nuclei, NUCLEUS)):
            if path is not None and labels is not None:
                check_size(path, labels, classes.shape)
                if not masks:
                    classes[labels > 0] = value
        if main is not None:
            nuclei = main.nuclei if nuclei is None and main.is_numbered(NUCLEUS) else nuclei
            cells = main.cells if cells is None and main.is_numbered(CYTOPLASM) else cells
        return Cells.from_classes(classes, nuclei, cells)

    def _ending(self, word: str) -> list[NamedFile]:
        return [file for file in self.files if last_word_of(file) == word]

    def _one(self, files: list[NamedFile]) -> Path:
        if len(files) > 1:
            raise CytosegError(
                f"{files[0].path} and {files[1].path} are named after one image: keep only one."
            )
        return files[0].path


def read_result(path: Path, layout: Layout | None, meaning: str | None, outlines_are: Any) -> Cells:
    """One mask or outline file."""
    if is_outline_file(path):
        if layout is None:
            raise CytosegError(f"{path} does not say how large its image is: give the images with --images.")
        return Cells.from_outlines(
            read_outlines(path, layout, outlines_are), layout.shape
        ).with_lobes_joined()
    mask = read_mask(path, layout)
    classes = mask.classes(meaning)
    objects = mask.objects_among(classes)
    return Cells.from_classes(classes, objects if (classes == NUCLEUS).any() else None, objects)


def read_types(table: Path) -> dict[str, dict[int, str]]:
    """From a table of cells, if it is there and has types: by the key of `file_sets`, and by cell."""
    if not table.is_file():
        return {}
    types: dict[str, dict[int, str]] = defaultdict(dict)
    with reading(table, "a table in UTF-8"), table.open(encoding="utf-8-sig", newline="") as file:
        if (rows := rows_under(file, {"image", "cell", "type"})) is None:
            return {}
        for row in (row for row in rows if row["image"].strip()):
            image = Path(as_typed(row["image"]))
            name = image.with_stem(f"{image.stem}_plane{row['plane']}") if "plane" in row else image
            number = cell_number(row["cell"], table, rows.line_num)
            types[name.as_posix()][number] = as_typed(row["type"].strip())
    return {image_name_of(NamedFile(Path(name), name, name)): own for name, own in types.items()}


def _numbers_objects(path: Path) -> bool:
    return not is_outline_file(path) and bool(read_mask(path).guess.doubt)


def file_sets(source: Path, *, images: bool = False) -> dict[str, FileSet]:
    """By the name of their image, without such affixes as `_mask` and `_classes`."""
    sets = defaultdict(list)
    for file in find_images(source, IMAGE_SUFFIXES + (() if images else OUTLINE_SUFFIXES)):
        sets[image_name_of(file)].append(file)
    return {key: FileSet(files) for key, files in sets.items()}


def partners(own: dict[str, FileSet], others: dict[str, FileSet]) -> dict[str, str]:
    """For each key of `own`, that key among `others` or, if one side has no folders, the same name."""
    found = {key: key for key in own if key in others}
    names = [Counter(key.rpartition("/")[2] for key in side) for side in (own, others)]
    by_name = {key.rpartition("/")[2]: key for key in others}
    for key in own.keys() - found.keys():
        name = key.rpartition("/")[2]
        if names[0][name] == names[1][name] == 1 and name in (key, by_name[name]):
            found[key] = by_name[name]
    return found
