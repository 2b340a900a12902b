"""The buttons of the tools that mend single cells."""

from functools import partial

from qtpy.QtWidgets import QGridLayout, QWidget

from napari_cytoseg.ui.layers.tools import TOOLS, Tools
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.widgets.basics import toggle

_COLUMNS = 3


class ToolButtons(QWidget):
    def __init__(self, tools: Tools) -> None:
        super().__init__()
        self._tools = tools
        self.buttons = {
            name: toggle(name, f"{tool.hint} Key: {tool.key}.", partial(self._take, name))
            for name, tool in TOOLS.items()
            if name != "Type"
        }
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        for index, tool in enumerate(self.buttons.values()):
            tool.setStyleSheet("padding: 3px 0;")
            grid.addWidget(tool, *divmod(index, _COLUMNS))
            grid.setColumnStretch(index % _COLUMNS, 10 if index % _COLUMNS else 11)
        follow(self._show, tools.changed)

    def _take(self, tool: str, wanted: bool) -> None:
        self._tools.choose(tool if wanted else None)

    def _show(self) -> None:
        for name, tool in self.buttons.items():
            tool.setChecked(name == self._tools.tool)
