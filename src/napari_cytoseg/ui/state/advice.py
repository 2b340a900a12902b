"""What the status line says of a new result, and of what to do next."""

from napari_cytoseg.core.classes import BACKGROUND, CLASS_NAMES, CYTOPLASM, NUCLEUS
from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.learning import Learned
from napari_cytoseg.project.project import Project
from napari_cytoseg.segmentation.result import Result
from napari_cytoseg.ui.state.workspace import View


def advice(project: Project, view: View, learned: Learned, count: int, result: Result | None) -> str:
    entry = view.entry
    annotation = entry.work.annotation
    warning = result.likeness.told() if result and annotation.follows_model else ""
    is_open = learned.model is not None and annotation.follows_model and not annotation.approved
    words = [
        "" if entry.work.strokes else view.note,
        _state(project, entry, learned, counted(count, "cell")),
        warning or ("Paint over any mistake." if is_open else ""),
        left_out(learned),
        "Zoomed out, only the framed part is live." if entry.is_windowed else "",
        f"Left out {counted(len(learned.skipped), 'image')} that cannot be read." if learned.skipped else "",
    ]
    return " ".join(filter(None, words))


def left_out(learned: Learned) -> str:
    count = len(learned.unlike)
    return f"Left out the strokes on {counted(count, 'image')} of another kind." if count else ""


def _state(project: Project, entry: Entry, learned: Learned, cells: str) -> str:
    if entry.work.annotation.approved:
        return f"{cells}, approved as ground truth."
    if not entry.work.annotation.follows_model:
        return f"{cells} in “{entry.work.title_of(entry.work.active)}”, which strokes do not change."
    if learned.model is not None:
        return f"{cells}, {_source(project, entry, learned)}."
    if entry.work.strokes and entry in project.held_out():
        return "This image is in the test set, so its strokes teach nothing."
    if learned.classes:
        missing = [CLASS_NAMES[c] for c in (NUCLEUS, CYTOPLASM, BACKGROUND) if c not in learned.classes]
        return f"Now paint some {' and some '.join(missing)}."
    return "Press a brush in Segment cells, and paint a few strokes of each class."


def _source(project: Project, entry: Entry, learned: Learned) -> str:
    if project.model is not None:
        return "from the loaded model"
    if learned.entries == (entry,):
        return "from your strokes"
    return f"learned from {counted(len(learned.entries), 'image')}"
