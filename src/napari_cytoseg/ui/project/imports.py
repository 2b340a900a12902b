"""The Import menu: choose files, see what they would mean, and take them in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qtpy.QtWidgets import QInputDialog, QWidget

from napari_cytoseg.cells.outlines import Outlines
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import report
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.annotations import CellFiles
from napari_cytoseg.formats.layout import MaskOrientation
from napari_cytoseg.formats.masks import read_mask
from napari_cytoseg.formats.reading import AmbiguousError, TurnedMaskError
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.importing import ClassMask, Imported, Source, adopt_types, pair_with_entries
from napari_cytoseg.ui.project.mask_preview import MaskThumbnail, MeaningPreview, Preview, outlined
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import some_of
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Menu
from napari_cytoseg.ui.widgets.dialogs import ask_folder, ask_open_path

# The files that each kind of import asks for, named as `CellFiles` and `pair_by_name` name them.
KINDS = {
    "QuPath GeoJSON or ImageJ ROIs…": ("outlines",),
    "Mask of classes…": ("",),
    "Numbered nuclei…": ("nuclei",),
    "Numbered cells…": ("cells",),
    "Numbered cells and nuclei…": ("cells", "nuclei"),
}
_CALLED = {"outlines": "outlines", "": "mask", "nuclei": "numbered nuclei", "cells": "numbered cells"}
_ORIENTATIONS: dict[str, MaskOrientation] = {
    "in ImageJ or QuPath, which ignore the tag": "stored",
    "on the upright picture, as it is shown here": "upright",
}

_Files = dict[Entry, dict[str, Path]]


def _has_turned_mask(files: _Files) -> bool:
    for entry, paths in files.items():
        try:
            if "outlines" not in paths and (layout := entry.layout()).orientation != 1:
                for path in paths.values():
                    read_mask(path, layout)
        except TurnedMaskError:
            return True
        except CytosegError:
            continue  # The import itself names it.
    return False


class Imports:
    def __init__(self, workspace: Workspace, parent: QWidget, is_truth: Callable[[], bool] = bool) -> None:
        """While `is_truth`, imports are for scoring the model's cells, which therefore stay on show."""
        self._workspace, self._parent, self._is_truth = workspace, parent, is_truth
        self._runner = Runner(workspace.status, parent)
        self.preview: Preview | None = None

    def menu(self) -> Menu:
        return {
            "For this image": {name: partial(self._ask_files, parts) for name, parts in KINDS.items()},
            "For all images, from a folder": {
                name: partial(self._ask_folders, parts) for name, parts in KINDS.items()
            },
        }

    def _ask(
        self, parts: Sequence[str], kind: str, ask: Callable[[QWidget, str], Path | None]
    ) -> dict[str, Path]:
        paths = {}
        for part in parts:
            if (path := ask(self._parent, f"The {kind} of the {_CALLED[part]}")) is None:
                return {}
            paths[part] = path
        return paths

    def _choose(self, question: str, answers: Iterable[str]) -> Any:
        answer, accepted = QInputDialog.getItem(self._parent, "Import", question, list(answers), 0, False)
        return answer if accepted else None

    def _ask_files(self, parts: Sequence[str]) -> None:
        entry = self._workspace.entry
        if entry is None:
            self._workspace.status.say("Open an image first.")
        elif paths := self._ask(parts, "file", partial(ask_open_path, kinds="")):
            self._show_first({entry: paths}, [])

    def _ask_folders(self, parts: Sequence[str]) -> None:
        folders = self._ask(parts, "folder", ask_folder)
        entries = self._workspace.project.entries

        def pair() -> tuple[_Files, list[str]]:
            found = {part: pair_with_entries(entries, folder, part) for part, folder in folders.items()}
            paired = [entry for entry in entries if all(entry in pairs for pairs, _ in found.values())]
            if not paired:
                raise CytosegError("No image has a file in both folders.")
            files = {entry: {part: pairs[entry] for part, (pairs, _) in found.items()} for entry in paired}
            lone = [entry.record.name for entry in entries if entry not in files]
            strays = [path.name for _, paths in found.values() for path in paths]
            notes = [f"No file for {some_of(lone)}."] if lone else []
            return files, notes + ([f"No image for {some_of(strays)}."] if strays else [])

        if folders:
            self._runner.submit(pair, lambda paired: self._show_first(*paired), "Pairing files")

    def _show_first(self, files: _Files, notes: list[str]) -> None:
        entry = next(iter(files))

        def go_on(must_ask: bool) -> None:
            question = "A photograph has an orientation tag, and its mask fits either way. The mask was made:"
            if not must_ask:
                self._show(files, notes, None)
            elif said := self._choose(question, _ORIENTATIONS):
                self._show(files, notes, _ORIENTATIONS[said])

        if entry.is_windowed:
            self._workspace.status.fail(f"{entry.record.name} is too large to import a whole file for.")
        else:
            self._runner.submit(partial(_has_turned_mask, files), go_on, "Reading files")

    def _show(self, files: _Files, notes: list[str], orientation: MaskOrientation | None) -> None:
        entry, paths = next(iter(files.items()))
        if "" in paths:
            self._runner.submit(
                lambda: MaskThumbnail.read(entry, paths[""], orientation),
                partial(self._confirm_meaning, files, notes, orientation),
            )
        else:
            sources = {e: CellFiles(**paths, orientation=orientation) for e, paths in files.items()}  # type: ignore[arg-type]
            self._show_cells(sources, notes)

    def _confirm_meaning(
        self, files: _Files, notes: list[str], orientation: MaskOrientation | None, thumbnail: MaskThumbnail
    ) -> None:
        self.preview = dialog = MeaningPreview(self._parent, thumbnail, len(files))

        def accepted() -> None:
            meaning, as_strokes = dialog.meaning, dialog.as_strokes
            masks = {e: ClassMask(paths[""], meaning, as_strokes, orientation) for e, paths in files.items()}
            self._import(masks, notes)

        dialog.accepted.connect(accepted)
        dialog.open()

    def _show_cells(self, sources: dict[Entry, CellFiles], notes: list[str]) -> None:
        entry, first = next(iter(sources.items()))

        def read() -> tuple[Outlines, np.ndarray] | None:
            try:
                outlines = first.read(entry.layout())
            except AmbiguousError:
                return None
            return outlines, outlined(entry, outlines)

        def confirm(found: tuple[Outlines, np.ndarray] | None) -> None:
            if found is None:
                question = "The file does not say what its shapes outline. They are:"
                if role := self._choose(question, ("cells", "nuclei")):
                    self._show_cells({e: replace(s, outlines_are=role) for e, s in sources.items()}, notes)
                return
            outlines, picture = found
            words = [f"{first.paths[0].name} outlines {counted(len(outlines.cells), 'cell')}."]
            if outlines.skipped:
                words.append(f"{counted(outlines.skipped, 'other shape')} will be left out.")
            words += [f"{counted(len(sources), 'image')} will get an annotation."] if len(sources) > 1 else []
            self.preview = Preview(self._parent, picture, " ".join(words + notes))
            self.preview.accepted.connect(lambda: self._import(sources, notes))
            self.preview.open()

        self._runner.submit(read, confirm, "Reading outlines")

    def _import(self, sources: Mapping[Entry, Source], notes: list[str]) -> None:
        workspace, project = self._workspace, self._workspace.project
        problems: list[str] = []

        def read() -> list[Imported]:
            imported = []
            for index, (entry, source) in enumerate(sources.items()):
                report("Importing", index / len(sources))
                try:
                    imported.append(Imported.read(entry, source))
                except CytosegError as error:
                    problems.append(str(error))
            return imported

        def apply(imported: list[Imported]) -> None:
            workspace.commit()
            is_truth = self._is_truth()
            for one in imported:
                shown = one.entry.work.active
                one.apply(workspace.author)
                if is_truth:
                    one.entry.change(replace(one.entry.work, active=shown), undoable=False)
            adopt_types(project, imported)
            workspace.report(f"Imported for {counted(len(imported), 'image')}.", notes + problems)

        Runner(workspace.status).submit(read, apply, "Importing")
