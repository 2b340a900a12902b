"""Click a few cells, get a type for all of them, and count."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from napari.components import ViewerModel
from qtpy.QtWidgets import QMenu

from napari_cytoseg.batch.slide_counts import SlideCounts
from napari_cytoseg.cell_types.lists import STARTING_LISTS
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.tables import write_table
from napari_cytoseg.project.count_files import write_report, write_summary
from napari_cytoseg.project.typed_cells import TypedCells
from napari_cytoseg.ui.cell_types.count_table import THIS_CASE, THIS_IMAGE, CountTable, entries_in_scope
from napari_cytoseg.ui.cell_types.gallery_window import GalleryWindow
from napari_cytoseg.ui.cell_types.panels import ConfusionPanel, FilterPanel, RegionPanel, refilled
from napari_cytoseg.ui.cell_types.stain_panel import StainPanel
from napari_cytoseg.ui.cell_types.state import TypeState
from napari_cytoseg.ui.cell_types.type_layer import TypeLayer
from napari_cytoseg.ui.dock import Dock
from napari_cytoseg.ui.layers.tools import TRACE
from napari_cytoseg.ui.slide.results_note import ResultsNote
from napari_cytoseg.ui.state.runner import Runner, save_file
from napari_cytoseg.ui.state.signals import OnClose, follow
from napari_cytoseg.ui.widgets.basics import Column, Fold, button, menu_button, row
from napari_cytoseg.ui.widgets.dialogs import TABLES, ask_save_path
from napari_cytoseg.ui.widgets.history import HistoryButtons
from napari_cytoseg.ui.widgets.image_rows import ImageChoice
from napari_cytoseg.ui.widgets.type_names import ask_for_types, use_types


class CellTypesDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer, "")
        session, status = self.session, self.status
        self.layer = layer = TypeLayer(self, status, session.overlays, session.outlines)
        self.state = state = TypeState(self, session, status, session.live, layer)
        self.image_choice = ImageChoice(session)
        self.lists = menu_button(
            "Start from a list",
            "Take a ready list of types, which you can then edit.",
            {title: partial(use_types, self, session, names) for title, names in STARTING_LISTS.items()},
        )
        self.edit_types = button("Edit types…", "Name your own types.", lambda: ask_for_types(self, session))
        self.counts = CountTable(session, status, state, session.tools, session.slides)
        self.slide_note = ResultsNote(session.slides)
        self.gallery = GalleryWindow(self, session, session.overlays, status, state)
        self.open_gallery = button(
            "Gallery…", "See the cells side by side, sort them, and type many at once.", self.gallery.open
        )
        self.approve = button(
            "Approve types",
            "Every predicted type of this image is right. They then teach, and never change.",
            self._approve,
        )
        self.history = HistoryButtons(self, session)
        self.confusion = ConfusionPanel(session, state)
        self.regions, self.filters = RegionPanel(session, status, session.tools), FilterPanel(session)
        self.stains = StainPanel(session, status, self.counts)
        self.save_summary = button(
            "Save summary…", "The counts of every image, region and case, as a table.", self._save_summary
        )
        self.save_report = menu_button("Save report", "One page on the images that are counted above.", {})
        refilled(self.save_report, self._list_reports)
        self.folds = {
            "confusion": Fold("How well it does", self.confusion),
            "regions": Fold("Regions", self.regions),
            "filters": Fold("Filters", self.filters, self.filters.reset),
            "stains": Fold("Stain score and reference", self.stains),
        }
        self.body.add_at_top(
            self.image_choice,
            row(self.lists, self.edit_types),
            self.counts,
            row(self.history.undo, self.open_gallery, self.approve),
            row(self.save_summary, self.save_report),
            Column(*self.folds.values(), spacing=0),
            self.slide_note,
        )
        self._passed_on = session.status.text
        session.status.changed.connect(self._pass_on)
        self.raised_or_lowered.connect(self._turn)
        self.raised_or_lowered.connect(self._put_brush_down)
        self.gallery.opened_or_closed.connect(self._turn)
        follow(self._enable, state.changed)
        OnClose(self, self._tidy)

    def _tidy(self) -> None:
        self.gallery.hide()
        if self.session.tools.tool == TRACE:
            self.session.tools.choose(None)

    def _turn(self) -> None:
        """Behind another dock's tab, no other image is segmented for the counts."""
        self.state.want(self.is_in_front or self.gallery.isVisible())

    def _put_brush_down(self) -> None:
        """A click that is meant for a cell must not paint on it."""
        if self.is_in_front and self.session.strokes.brush is not None:
            self.session.strokes.choose(None)

    def _pass_on(self) -> None:
        """The tools, and images that cannot be read, speak on the session's line, which is out of sight."""
        shared, tool = self.session.status, self.session.tools.tool
        # The colours answer a click. Words before them would have Qt draw the whole window twice.
        is_news = tool is not None and not (tool == "Type" and self.state.is_due)
        if shared.text != self._passed_on and (shared.is_error or is_news):
            (self.status.fail if shared.is_error else self.status.say)(shared.text)
        self._passed_on = shared.text

    def _enable(self) -> None:
        shown = self.state.shown
        for made in (self.open_gallery, self.save_summary, self.save_report):
            made.setEnabled((self.state.every or shown) is not None)
        self.approve.setEnabled(shown is not None and bool(shown.probabilities) and not shown.given.all())

    def _approve(self) -> None:
        if (cells := self.state.shown) is not None:
            rows = np.flatnonzero(~cells.given & (cells.types != "")).tolist()
            self.state.give(cells.by_image({row: cells.types[row] for row in rows}))

    def _list_reports(self, menu: QMenu) -> None:
        cells = self.state.every or self.state.shown
        names = (
            []
            if cells is None
            else [n for n in cells.probabilities if n not in cells.counting.cell_filter.leave_out]
        )
        for name in names:
            menu.addAction(
                f"With the cells most like {name.replace('&', '&&')}…", partial(self._save_report, name)
            )
        if not names:
            menu.addAction("Counts and measurements…", partial(self._save_report, None))

    def _save_summary(self) -> None:
        if path := ask_save_path(self, "Save the summary", "summary.csv", TABLES):
            self._save(path, partial(write_summary, path), lambda slide: write_table(path, slide.summary))

    def _save_report(self, ranked_type: str | None) -> None:
        scope, shown = self.counts.scope.value, self.session.entry
        if len(self.session.project.entries) > 1 and self.state.every is None:
            scope = self.counts.wanted_scope  # The other images are still being typed.
        titles = {THIS_IMAGE: shown.record.name, THIS_CASE: f"Case {shown.record.case}"} if shown else {}

        def write(path: Path, cells: TypedCells) -> None:
            if not (entries := entries_in_scope(cells, scope, shown)):
                raise CytosegError("This image has no cells to report on.")
            write_report(path, cells, entries, ranked_type, titles.get(scope, ""))

        if path := ask_save_path(self, "Save the report", "report.html", "Web page (*.html)"):
            self._save(path, partial(write, path), lambda slide: slide.write_report(path, ranked_type))

    def _save(
        self, path: Path, write: Callable[[TypedCells], None], of_slide: Callable[[SlideCounts], None]
    ) -> None:
        """Closing the dock does not stop it."""
        if (slides := self.session.slides).entry is not None:
            if (counts := slides.counts) is not None:
                save_file(self.status, path, partial(of_slide, counts), "It is of the whole slide.")
            elif slides.follower is not None:
                self.status.fail("The slide's counts are not up to date yet.")
            else:
                self.status.fail(
                    "Only the framed part is counted here. Press “Segment slide” in Segment cells."
                )
            return
        afresh, status = self.state.afresh(), self.status

        def work() -> TypedCells:
            write(cells := afresh())
            return cells

        def done(cells: TypedCells) -> None:
            status.report(f"Saved {path.name}.", list(cells.learner.problems.values()))

        Runner(status).submit(work, done, f"Saving {path.name}")
