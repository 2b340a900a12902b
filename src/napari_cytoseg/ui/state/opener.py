"""Opening models, projects and images in the background."""

from collections.abc import Sequence
from pathlib import Path

from qtpy.QtWidgets import QFileDialog, QWidget

from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.pairing import IMAGE_SUFFIXES, find_images
from napari_cytoseg.formats.pictures_only import split_off_masks
from napari_cytoseg.formats.slides.opening import SCANNER_SUFFIXES
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.folder import project_in
from napari_cytoseg.project.project import Project
from napari_cytoseg.segmentation.model import Model
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.workspace import Workspace

_SUFFIXES = (*IMAGE_SUFFIXES, *SCANNER_SUFFIXES)
_IMAGES = f"Images ({' '.join(f'*{s} *{s.upper()}' for s in _SUFFIXES)});;All files (*)"


class Opener:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._runner = Runner(workspace.status)

    def model(self, path: Path) -> None:
        self._runner.submit(lambda: Model.load(path), self._workspace.use_model, "Loading the model")

    def project(self, path: Path) -> None:
        if self._workspace.project.path == project_in(path).resolve():
            self._workspace.status.say("This project is already open.")
        else:
            self._runner.submit(
                lambda: Project.open(path),
                self._workspace.set_project,
                "Opening the project",
                dropped=Project.close,
            )

    def ask_for_images(self, parent: QWidget) -> None:
        if paths := QFileDialog.getOpenFileNames(parent, "Open images", "", _IMAGES)[0]:
            self.images(list(map(Path, paths)))

    def images(self, paths: Sequence[Path]) -> None:
        """Add image files, and those in folders, to the project, and show the first."""
        workspace, project = self._workspace, self._workspace.project

        def add() -> tuple[list[Entry], list[str]]:
            files, masks = [], []
            for path in paths:
                found = find_images(path)
                pictures, others = split_off_masks(found) if path.is_dir() else (found, [])
                files += pictures
                masks += others
            entries, problems = project.add_files(file.path for file in files)
            if masks:
                left_out = f"Left out {counted(len(masks), 'file')} of masks or results"
                problems.append(f"{left_out}, such as {masks[0].relative}.")
            return entries, problems

        def added(outcome: tuple[list[Entry], list[str]]) -> None:
            entries, problems = outcome
            if project is not workspace.project:
                return
            if entries:
                workspace.show(entries[0])
            if problems or not entries:
                workspace.report(f"Added {counted(len(entries), 'image')}.", problems)

        Runner(workspace.status).submit(add, added, "Adding images")
