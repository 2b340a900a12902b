"""A project's strokes and truth, for commands. It is only read, so it may be open in napari meanwhile."""

import os
from functools import cached_property
from pathlib import Path

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.file_names import lies_in
from napari_cytoseg.formats.pairing import NamedFile, find_images, image_name_of
from napari_cytoseg.project.dependencies import entries_in_use
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.folder import INDEX, project_in
from napari_cytoseg.project.learning import TrainingImage, classes_of, training_images_of
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.record import file_checksum
from napari_cytoseg.project.specimens import truths_of


def is_project(path: Path) -> bool:
    return (project_in(path) / INDEX).is_file()


class LabelledProject:
    def __init__(self, path: Path) -> None:
        self.project = Project.read(path)
        self.entries, self.truths = entries_in_use(self.project, None), truths_of(self.project)
        self.test_set = set(self.project.held_out())
        painted = {image.entry: image.truth for image in training_images_of(self.project)}
        imported = {entry: truth for entry, truth in self.truths.items() if entry not in self.test_set}
        self._images = {
            entry: TrainingImage(entry, Window.of(entry.shape), entry.work.strokes, truth)
            for entry, truth in (painted or imported).items()
        }
        self._taught = classes_of(self._images.values())
        self.teachers = set(self._images)
        """The painted and approved images or, if there are none, those with imported truth."""
        self.corrected = {entry for entry, truth in self.truths.items() if truth.origin == "corrected"}
        """The images whose truth began as the model's proposal."""
        self.tuned_on = {entry for entry in self.entries if entry.record.review.tuned_on}
        if problems := self.project.take_problems():
            raise CytosegError(problems[0])

    def labels(self, entry: Entry) -> np.ndarray:
        return self._images[entry].labels(self._taught)

    def truth(self, entry: Entry) -> Cells:
        if entry.is_windowed:
            raise CytosegError(f"{entry.record.name} is too large to score whole.")
        return Cells(Window.of(entry.shape), self.truths[entry])

    def find(self, images: Path) -> dict[NamedFile, Entry | None]:
        """Each image of a folder, with its entry. The project's own folder stands for all its images."""
        if (images.parent if images.name == INDEX else images).resolve() == self.project.path:
            return {file: entry for entry, file in self.files.items()}
        files = (file for file in find_images(images) if not lies_in(file.path, self.project.path / "images"))
        return {file: self.entry_of(file.path) for file in files}

    def entry_of(self, image: Path) -> Entry | None:
        """By the file's contents, under any name."""
        return self._by_checksum.get(file_checksum(image))

    def entries_named(self, key: str) -> list[Entry]:
        """The images that a result may be named after. `key` is as `image_name_of` gives it."""
        wanted = key.split("/")[::-1]
        # A result keeps only some of its image's folders, or has others above them.
        return [
            entry
            for entry, own in self._by_name.get(wanted[0], ())
            if all(a == b for a, b in zip(wanted, own, strict=False))
        ]

    @cached_property
    def files(self) -> dict[Entry, NamedFile]:
        """Named from the folder that holds them all."""
        paths = {entry: entry.record.path for entry in self.entries if entry.record.path}
        folders = [path.parent.parts for path in paths.values()]
        shared = len(os.path.commonprefix(folders))  # noqa: RUF071
        files = {}
        for entry in self.entries:
            relative = "/".join(paths[entry].parts[shared:]) if entry in paths else entry.record.name
            path = paths.get(entry) or self.project.store.copy_path(entry.record)
            files[entry] = NamedFile(path, relative, relative)
        return files

    @cached_property
    def _by_checksum(self) -> dict[str, Entry]:
        return {entry.record.checksum: entry for entry in self.entries}

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Entry, list[str]]]]:
        """Each image's name and then its folders, from the innermost outwards."""
        named: dict[str, list[tuple[Entry, list[str]]]] = {}
        for entry, file in self.files.items():
            whole = file.path.as_posix() if entry.record.path else file.relative
            own = image_name_of(NamedFile(file.path, whole, whole)).split("/")[::-1]
            named.setdefault(own[0], []).append((entry, own))
        return named
