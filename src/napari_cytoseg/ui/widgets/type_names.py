"""Writing the list of types, or taking a ready one."""

from collections.abc import Sequence

from qtpy.QtWidgets import QInputDialog, QWidget

from napari_cytoseg.cell_types.classifier import MOST_TYPES
from napari_cytoseg.cell_types.lists import type_list
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.giving import given_counts, rename_types
from napari_cytoseg.ui.state.status import some_of
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.dialogs import confirm


def ask_for_types(parent: QWidget, workspace: Workspace) -> None:
    """A line whose name is changed is the same type under a new name, and its cells follow."""
    before = list(workspace.project.types)
    prompt = "One type a line. The first nine have the keys 1 to 9."
    text, accepted = QInputDialog.getMultiLineText(parent, "Cell types", prompt, "\n".join(before))
    if accepted:
        names = type_list(line.strip() for line in text.splitlines())[:-1]
        pairs = zip(before, names, strict=True) if len(names) == len(before) else ()
        renamed = {old: new for old, new in pairs if old not in names and new not in before}
        use_types(parent, workspace, names, renamed)


def use_types(
    parent: QWidget, workspace: Workspace, names: Sequence[str], renamed: dict[str, str] | None = None
) -> None:
    """Cells lose a type that goes, if the user agrees. Those of a sample are not worth asking about."""
    project, renamed = workspace.project, renamed or {}

    def apply() -> None:
        if len(names) >= MOST_TYPES:
            raise CytosegError(f"There are {len(names)} types, and the limit is {MOST_TYPES - 1}.")
        workspace.commit()
        going = [name for name in project.types if name not in names and name not in renamed]
        counts = given_counts([entry for entry in project.entries if not entry.record.sample])
        lost = [name for name in going if counts[name]]
        cells = counted(sum(counts[name] for name in lost), "cell")
        if not lost or confirm(parent, f"You gave {cells} the type {some_of(lost)}. Take it from them?"):
            rename_types(project, dict.fromkeys(going, "") | renamed, workspace.author)
            project.set_types(names)

    workspace.status.attempt(apply)
