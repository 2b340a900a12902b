"""Leads from imported outlines, which no stroke or setting changes, back to the model's cells."""

from dataclasses import replace

from napari_cytoseg.cells.annotation import PROPOSAL
from napari_cytoseg.ui.state.signals import follow
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.banner import Banner
from napari_cytoseg.ui.widgets.basics import button


class ImportOnShow(Banner):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(one_line=True)
        self._workspace = workspace
        self.back = button("Show the model's cells", "The imported outlines are kept.", self.show_model)
        self.offer(self.back)
        follow(self._show, workspace.view_changed, workspace.refresh_due)

    @property
    def _name(self) -> str:
        """Of the import on show, if there is one and the model's cells can take its place."""
        if (view := self._workspace.view) is None:
            return ""
        work = view.entry.work
        has_proposal = PROPOSAL not in work.annotations or work.annotations[PROPOSAL].follows_model
        return work.active if has_proposal and work.annotation.origin == "imported" else ""

    def show_model(self) -> None:
        if self._name and (view := self._workspace.view) is not None:
            self._workspace.reading = ""
            view.entry.change(replace(view.entry.work, active=PROPOSAL), undoable=False)
            self._workspace.status.say("These are the model's cells. The imported outlines are kept.")

    def _show(self) -> None:
        self.say(self._name and "Imported outlines")
