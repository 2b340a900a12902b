"""The case, test lock, focus plane and link of the selected images."""

from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QInputDialog, QLineEdit, QSpinBox
from superqt.utils import signals_blocked

from napari_cytoseg.core.wording import counted
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.relinking import relink_file, relink_folder
from napari_cytoseg.ui.project.image_list import ImageList
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Column, button, row, tooltip
from napari_cytoseg.ui.widgets.dialogs import ask_folder, ask_open_path


class ImageProperties(Column):
    def __init__(self, workspace: Workspace, images: ImageList) -> None:
        super().__init__()
        self._workspace, self._images = workspace, images
        self._relinker = Runner(workspace.status, self)
        self.case = QLineEdit()
        self.case.setPlaceholderText("patient or slide")
        self.case.setToolTip(
            tooltip("Images of one case are held out together. Applies to all selected images.")
        )
        self.case.textEdited.connect(lambda text: self._update(case=text.strip()))
        self.case.returnPressed.connect(self.case.clearFocus)
        self.test = QCheckBox("Lock as test set")
        self.test.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.test.setToolTip(
            tooltip("The model never learns from the selected images, nor from others of their case.")
        )
        self.test.clicked.connect(lambda *_: self._update(test=self.test.isChecked()))
        self.plane = QSpinBox()
        self.plane.setKeyboardTracking(False)
        self.plane.valueChanged.connect(self._set_plane)
        self._plane_row = row("Focus plane", self.plane)
        self.find_lost = button(
            "Find in a folder…", "Look for all lost images, whatever they are called now.", self._find
        )
        self.relink = button(
            "Relink to a file…", "Use this file for the image, even if it has changed.", self._relink
        )
        self._link_row = row(self.find_lost, self.relink)
        self.add(row("Case", self.case, self.test), self._plane_row, self._link_row)
        workspace.view_changed.connect(self._show_another)
        follow(self._show, workspace.refresh_due)

    def ask_pixel_size(self) -> None:
        shown = self._workspace.entry
        now = (shown and shown.record.pixel_size) or 0
        prompt = "The side of a pixel in µm, or 0 if it is unknown:"
        size, accepted = QInputDialog.getDouble(self, "Pixel size", prompt, now, 0, 10_000, 4)
        if accepted:
            self._update(pixel_size=size or None)

    def name_cases_by_folder(self) -> None:
        """A case that the user has typed stays."""
        for entry in self._workspace.project.entries:
            if entry.record.path is not None and not entry.record.case:
                entry.update(case=entry.record.path.parent.name)

    def _update(self, **changes: object) -> None:
        for entry in self._images.selected_entries() or filter(None, [self._workspace.entry]):
            entry.update(**changes)

    def _set_plane(self, number: int) -> None:
        if (entry := self._workspace.entry) is not None:
            entry.update(plane=number - 1)
            self._workspace.show(entry)

    def _find(self) -> None:
        project = self._workspace.project
        if folder := ask_folder(self, "The folder that the images were moved to"):
            self._relinker.submit(
                lambda: relink_folder(project, folder), self._relinked, "Looking for the images"
            )

    def _relink(self) -> None:
        entry = self._workspace.entry
        if entry is not None and (path := ask_open_path(self, f"The file of {entry.record.name}", "")):

            def relink(path: Path = path) -> list[Entry]:
                relink_file(entry, path)
                return [entry]

            self._relinker.submit(relink, self._relinked, "Relinking")

    def _relinked(self, entries: list[Entry]) -> None:
        if self._workspace.entry in entries:
            self._workspace.show(self._workspace.entry)
        self._workspace.report(f"Relinked {counted(len(entries), 'image')}.")

    def _show_another(self) -> None:
        self.case.clearFocus()
        self._show()

    def _show(self) -> None:
        entry = self._workspace.entry
        self.setEnabled(entry is not None)
        self._link_row.setVisible(entry is not None and bool(entry.problem))
        # A stack that is open as a layer has napari's own slider.
        self._plane_row.setVisible(entry is not None and entry.record.planes > 1 and entry.source is None)
        if entry is None:
            return
        record = entry.record
        if self.case.text().strip() != record.case:
            self.case.setText(record.case)
        self.test.setChecked(record.test)
        with signals_blocked(self.plane):
            self.plane.setRange(1, record.planes)
            self.plane.setValue(record.plane + 1)
        self.plane.setEnabled(record.state != "approved")
