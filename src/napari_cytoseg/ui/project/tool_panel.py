"""The buttons of the correction tools, and the list of cell types."""

from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QInputDialog

from napari_cytoseg.cells.drawing import TYPE_COLORS
from napari_cytoseg.ui.layers.tools import TOOLS, Tools
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Column, Picker, button, row, toggle
from napari_cytoseg.ui.widgets.tool_buttons import ToolButtons


def _swatch(color: tuple[int, ...]) -> QIcon:
    picture = QPixmap(12, 12)
    picture.fill(QColor(*color))
    return QIcon(picture)


class ToolPanel(Column):
    def __init__(self, workspace: Workspace, tools: Tools) -> None:
        super().__init__()
        self._workspace, self._tools = workspace, tools
        mending = ToolButtons(tools)
        tool = TOOLS["Type"]
        typing = toggle(
            "Type", f"{tool.hint} Key: {tool.key}.", lambda on: tools.choose("Type" if on else None)
        )
        self.buttons = {**mending.buttons, "Type": typing}
        self.types = Picker("The type that the Type tool gives. The numbers are its keys.")
        self.types.picked.connect(self._choose_type)
        self.edit_types = button("Types…", "Write your own list of cell types.", self._edit_types)
        self.add(mending, row(self.types, row(typing, self.edit_types)))
        follow(self._show, tools.changed)
        follow(self._list_types, workspace.project_changed)

    def _choose_type(self, name: str) -> None:
        self._tools.type = name
        self._tools.choose("Type")

    def _edit_types(self) -> None:
        project = self._workspace.project
        prompt = "One type a line. The first nine have the keys 1 to 9."
        text, accepted = QInputDialog.getMultiLineText(self, "Cell types", prompt, "\n".join(project.types))
        if accepted:
            project.set_types(line.strip() for line in text.splitlines())

    def _show(self) -> None:
        self.buttons["Type"].setChecked(self._tools.tool == "Type")

    def _list_types(self) -> None:
        types = self._workspace.project.types
        labels = {name: f"{number}  {name}" for number, name in enumerate(types, 1)}
        self.types.offer(labels or {"": "No cell types yet"})
        for index in range(len(types)):
            self.types.setItemIcon(index, _swatch(TYPE_COLORS[index % len(TYPE_COLORS)]))
        self.types.setEnabled(bool(types))
        self._tools.type = self.types.value
