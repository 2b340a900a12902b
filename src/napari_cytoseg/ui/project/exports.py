"""The Export menu."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QWidget

from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.manifests import OccupiedError
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.exporting import WRITERS, Export
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Menu
from napari_cytoseg.ui.widgets.dialogs import TABLES, ask_folder, ask_save_path, confirm

_Scope = Callable[[], list[Entry]]
_Write = Callable[[Export, Path], None]


class Exports:
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        self._workspace, self._parent = workspace, parent

    def menu(self) -> Menu:
        workspace = self._workspace
        scopes: dict[str, _Scope] = {
            "This image": lambda: [workspace.entry] if workspace.entry else [],
            "Approved images": lambda: [e for e in self._own_images() if e.record.state == "approved"],
            "All images": self._own_images,
        }
        by_scope: Menu = {
            name: {f"{kind}…": partial(self._files, scope, kind) for kind in WRITERS}
            | {"Table, as CSV or XLSX…": partial(self._table, scope)}
            for name, scope in scopes.items()
        }
        return {
            **by_scope,
            "Training set for deep models…": partial(self._training_set, scopes["All images"]),
        }

    def _own_images(self) -> list[Entry]:
        """Beside real images, a sample's made-up cells would spoil the results."""
        entries = self._workspace.project.entries
        return [entry for entry in entries if not entry.record.sample] or entries

    def _files(self, scope: _Scope, kind: str) -> None:
        ask = partial(ask_folder, self._parent, f"A folder for the {kind}")

        def write(export: Export, folder: Path, overwrite: bool = False) -> None:
            export.to_files(kind, folder, overwrite=overwrite)

        self._run(scope, ask, write, partial(write, overwrite=True))

    def _table(self, scope: _Scope) -> None:
        ask = partial(ask_save_path, self._parent, "Save the table", "cells.csv", TABLES)
        self._run(scope, ask, Export.to_table)

    def _training_set(self, scope: _Scope) -> None:
        self._run(scope, partial(ask_folder, self._parent, "An empty folder"), Export.to_training_set)

    def _run(
        self, scope: _Scope, ask: Callable[[], Path | None], write: _Write, overwrite: _Write | None = None
    ) -> None:
        """`overwrite` is what to do if files are in the way and the user agrees to lose them."""
        workspace = self._workspace
        workspace.commit()
        if not (entries := scope()):
            workspace.status.fail("There is no such image to export.")
        elif path := ask():

            def start(write: _Write) -> None:
                export = Export(workspace.project, entries, workspace.cache)

                def work() -> str:
                    try:
                        write(export, path)
                    except OccupiedError as error:
                        return str(error)
                    return ""

                def done(in_the_way: str) -> None:
                    if not in_the_way:
                        said = f"Exported {counted(export.count, 'image')} to {path.name}."
                        workspace.report(said, export.problems)
                    elif overwrite and confirm(self._parent, f"{in_the_way}\nReplace all such files anyway?"):
                        start(overwrite)
                    else:
                        workspace.status.fail(in_the_way)

                Runner(workspace.status).submit(work, done, "Exporting")

            start(write)
