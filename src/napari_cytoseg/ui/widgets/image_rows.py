"""Which image is being painted, and the size of its pixels."""

from qtpy.QtWidgets import QDoubleSpinBox
from superqt.utils import signals_blocked

from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import LABEL_WIDTH, Column, Picker, labelled, tooltip


class ImageChoice(Picker):
    """Shown only when there is a choice."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__("The image to paint on. Strokes on all of them train one model.")
        self._workspace = workspace
        self.picked.connect(workspace.show)
        follow(self._show, workspace.project_changed, workspace.view_changed)

    def _show(self) -> None:
        entries, shown = self._workspace.project.entries, self._workspace.entry
        self.offer({entry: entry.record.name for entry in entries}, shown)
        if shown not in entries:
            self.setCurrentIndex(-1)
        self.setVisible(len(entries) > (shown is not None))


class PixelSize(Column):
    def __init__(self, workspace: Workspace, label_width: int = LABEL_WIDTH) -> None:
        super().__init__()
        self._workspace = workspace
        self.box = QDoubleSpinBox()
        self.box.setDecimals(4)
        self.box.setRange(0, 10_000)
        self.box.setSuffix(" µm")
        self.box.setSpecialValueText("unknown")
        self.box.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
        self.box.setKeyboardTracking(False)
        self.box.valueChanged.connect(self._set)
        self.setToolTip(tooltip("The side of one pixel of this image. With it, cells are measured in µm."))
        self.add(labelled("Pixel size", self.box, label_width))
        follow(self._show, workspace.view_changed, workspace.refresh_due)

    def _set(self, size: float) -> None:
        if self._workspace.entry is not None:
            self._workspace.entry.update(pixel_size=size or None)

    def _show(self) -> None:
        entry = self._workspace.entry
        self.box.setEnabled(entry is not None)
        size = (entry and entry.record.pixel_size) or 0
        if abs(size - self.box.value()) > 1e-4:
            with signals_blocked(self.box):
                self.box.setValue(size)
