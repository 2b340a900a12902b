"""What a project's model depends on. Whatever keeps a result, a score or a tally compares these keys.

They are made of the records alone, so they read no file and suit the GUI thread. Each kind of image has a
model of its own, but any painted image may change which are of one kind, so all models share these keys.
"""

from collections.abc import Hashable

from napari_cytoseg.core.settings.segmentation import SEGMENTATION_STAGES
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.project import Project


def entries_in_use(project: Project, shown: Entry | None) -> list[Entry]:
    """A sample counts only while it is the image `shown`."""
    return [entry for entry in project.entries if entry is shown or not entry.record.sample]


def training_entries(project: Project, shown: Entry | None) -> list[Entry]:
    """The images outside the test set that may have something to teach."""
    held_out = set(project.held_out())
    return [entry for entry in entries_in_use(project, shown) if entry.may_teach and entry not in held_out]


def training_key(project: Project, shown: Entry | None) -> Hashable:
    """Equal for as long as the same pixels, strokes and truth teach."""
    entries = training_entries(project, shown)
    return tuple(entry.key for entry in entries if entry.key.labels and not entry.problem)


def model_key(project: Project, shown: Entry | None) -> Hashable:
    """Equal for as long as the model is. Its `repr` is the same in every session."""
    origin = training_key(project, shown) if project.model is None else project.model.checksum
    return origin, project.settings.key(*SEGMENTATION_STAGES)
