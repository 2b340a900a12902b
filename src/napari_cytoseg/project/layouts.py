"""How other programs' outlines and masks lie on a project's images."""

from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.project.entry import Entry


def layout_of(entry: Entry) -> Layout:
    """Reads the header of the entry's file."""
    record = entry.record
    if record.slide:
        return entry.slide().layout
    if record.path is None:
        return Layout(entry.shape, plane=record.plane if record.planes > 1 else None)
    return Layout.of(record.path, entry.shape, record.plane)
