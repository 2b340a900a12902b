"""The buttons of the correction tools, and the list of cell types."""

from functools import partial

from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import QGridLayout, QInputDialog, QWidget

from napari_cytoseg.cells.drawing import TYPE_COLORS
from napari_cytoseg.ui.layers.tools import TOOLS, Tools
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Picker, button, row, text_label, toggle

_COLUMNS = 4


def _swatch(color: tuple[int, ...]) -> QIcon:
    picture = QPixmap(12, 12)
    picture.fill(QColor(*color))
    return QIcon(picture)


class ToolPanel(QWidget):
    def __init__(self, workspace: Workspace, tools: Tools) -> None:
        super().__init__()
        self._workspace, self._tools = workspace, tools
        self.buttons = {
            name: toggle(name, f"{tool.hint} Key: {tool.key}.", partial(self._take, name))
            for name, tool in TOOLS.items()
        }
        tip = "What the lasso of Add and the brush of Border outline."
        self.parts = {
            "nucleus": toggle("Nucleus", tip, lambda _: tools.set_part("nucleus")),
            "cell": toggle("Whole cell", tip, lambda _: tools.set_part("cell")),
        }
        self.types = Picker("The type that the Type tool gives. The numbers are its keys.")
        self.types.picked.connect(self._choose_type)
        self.edit_types = button("Types…", "Write your own list of cell types.", self._edit_types)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        for index, tool in enumerate(self.buttons.values()):
            tool.setStyleSheet("padding: 6px 0;")
            grid.addWidget(tool, *divmod(index, _COLUMNS))
            grid.setColumnStretch(index % _COLUMNS, 1)
        grid.addWidget(text_label("Drawing a"), 2, 0)
        grid.addWidget(row(*self.parts.values()), 2, 1, 1, 3)
        grid.addWidget(self.types, 3, 0, 1, 3)
        grid.addWidget(self.edit_types, 3, 3)
        follow(self._show, tools.changed)
        follow(self._list_types, workspace.project_changed)

    def _take(self, tool: str, wanted: bool) -> None:
        self._tools.choose(tool if wanted else None)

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
        for name, tool in self.buttons.items():
            tool.setChecked(name == self._tools.tool)
        for part, choice in self.parts.items():
            choice.setChecked(part == self._tools.part)

    def _list_types(self) -> None:
        types = self._workspace.project.types
        labels = {name: f"{number}  {name}" for number, name in enumerate(types, 1)}
        self.types.offer(labels or {"": "No cell types yet"})
        for index in range(len(types)):
            self.types.setItemIcon(index, _swatch(TYPE_COLORS[index % len(TYPE_COLORS)]))
        self.types.setEnabled(bool(types))
        self._tools.type = self.types.value
