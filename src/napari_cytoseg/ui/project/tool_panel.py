"""The buttons of the correction tools, and the list of cell types."""

from qtpy.QtWidgets import QSizePolicy

from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.ui.layers.tools import TOOLS, Tools
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Column, Picker, button, row, swatch, toggle
from napari_cytoseg.ui.widgets.tool_buttons import ToolButtons
from napari_cytoseg.ui.widgets.type_names import ask_for_types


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
        self.edit_types = button(
            "Types…", "Write your own list of cell types.", lambda: ask_for_types(self, workspace)
        )
        for small in (typing, self.edit_types):
            small.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.add(mending, row(self.types, typing, self.edit_types))
        follow(self._show, tools.changed)
        follow(self._list_types, workspace.project_changed, tools.changed)

    def _choose_type(self, name: str) -> None:
        self._tools.type = name
        self._tools.choose("Type")

    def _show(self) -> None:
        self.buttons["Type"].setChecked(self._tools.tool == "Type")

    def _list_types(self) -> None:
        colors = type_colors(self._workspace.project.types)
        is_chosen = self._tools.tool == "Type" or self.types.count() > 1
        chosen = self._tools.type if is_chosen else next(iter(colors))
        self.types.offer({name: f"{number}  {name}" for number, name in enumerate(colors, 1)}, chosen)
        for index, color in enumerate(colors.values()):
            self.types.setItemIcon(index, swatch(color))
        self._tools.type = self.types.value
