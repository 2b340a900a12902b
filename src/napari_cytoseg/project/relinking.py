"""Noticing and mending links to images that have moved or changed."""

from pathlib import Path

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.wording import size_of
from napari_cytoseg.formats.images import read_image
from napari_cytoseg.formats.pairing import IMAGE_SUFFIXES, find_images
from napari_cytoseg.formats.slides.opening import SCANNER_SUFFIXES
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.record import describe_file, file_checksum


def notice_missing(project: Project) -> None:
    """Mark the entries whose file is gone. A changed file is noticed when it is read."""
    for entry in project.entries:
        report("Looking for the images")
        path = entry.record.path
        if path is not None and entry.source is None and not entry.record.has_file:
            entry.set_problem(entry.record.lost_at(path))


def relink_folder(project: Project, folder: Path) -> list[Entry]:
    """Find lost images among a folder's, by checksum and whatever they are called now."""
    notice_missing(project)
    lost = {entry.record.checksum: entry for entry in project.entries if entry.problem}
    names = {entry.record.name for entry in lost.values()}
    files = sorted(
        find_images(folder, IMAGE_SUFFIXES + SCANNER_SUFFIXES), key=lambda file: file.path.name not in names
    )
    found = []
    for index, file in enumerate(files):
        if not lost:
            break
        report("Comparing files", index / len(files))
        try:
            entry = lost.pop(file_checksum(file.path), None)
        except CytosegError:
            continue  # A file that cannot be read is of no use, whichever it is.
        if entry:
            entry.update(path=file.path.resolve())
            entry.set_problem("")
            found.append(entry)
    return found


def relink_file(entry: Entry, path: Path) -> None:
    """Take this file for the entry's image, even if it differs, provided that the work still fits on it."""
    record = describe_file(path)
    plane = min(entry.record.plane, record.planes - 1)
    height, width = record.shape or read_image(path, plane).shape[:2]
    if entry.record.shape not in (None, (height, width)):
        size = size_of(entry.shape)
        raise CytosegError(f"{path} is {width}×{height} pixels, but {entry.record.name} was {size}.")
    entry.update(
        path=record.path, checksum=record.checksum, plane=plane, planes=record.planes, slide=record.slide
    )
    entry.set_problem("")
