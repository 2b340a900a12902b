"""Giving cells their types, and changing a type's name wherever it was given."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from napari_cytoseg.cells.annotation import Annotation, now
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.measured_cells import counted_annotation
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.work import Work


def may_have_types(entry: Entry) -> bool:
    """As far as can be told without reading its work."""
    return entry.record.state in ("corrected", "approved")


def give_types(entry: Entry, types: Mapping[int, str], author: str, to: Annotation | None = None) -> bool:
    """As one step of undo, by default to the cells that count. An empty name takes a type away.

    Outlines are left alone, so approved ones take types too. Returns whether anything changed.
    """
    annotation, work = to or counted_annotation(entry), entry.work
    given = {cell: name for cell, name in {**annotation.types, **types}.items() if name}
    if given == annotation.types:
        return False
    typed = replace(annotation, types=given, author=annotation.author or author, date=now())
    entry.change(replace(work.with_annotation(typed), active=work.active))
    return True


def with_clicks(entry: Entry, work: Work, clicks: Sequence[tuple[int, int, str]]) -> Work:
    """With a type for whichever cells the model will find at these rows and columns."""
    if not clicks:
        return work
    numbering = entry.numbering
    by_id = dict(zip(numbering.new_ids(len(clicks)), clicks, strict=True))
    places = np.array([(cell, row, column) for cell, (row, column, _) in by_id.items()], np.int64)
    numbering.anchors = np.concatenate([places, numbering.anchors])
    return work.with_annotation(replace(work.annotation, types={cell: c[2] for cell, c in by_id.items()}))


def given_counts(entries: Iterable[Entry]) -> Counter[str]:
    typed = filter(may_have_types, entries)
    return Counter(name for entry in typed for name in counted_annotation(entry).types.values())


def rename_types(project: Project, names: Mapping[str, str], author: str) -> None:
    """From old names to new. An empty one takes the type away. Each image can undo it."""
    if not names:
        return
    # Everything is read first, so that an image that cannot be read leaves all as they were.
    given = {entry: counted_annotation(entry).types for entry in filter(may_have_types, project.entries)}
    for entry, types in given.items():
        give_types(entry, {cell: names[old] for cell, old in types.items() if old in names}, author)
    cell_filter, reference = project.counting.cell_filter, project.counting.reference
    leave_out = filter(None, (names.get(name, name) for name in cell_filter.leave_out))
    project.set_counting(
        cell_filter=cell_filter.replace(leave_out=tuple(leave_out)), reference=names.get(reference, reference)
    )
