"""Segment slide: the whole of a slide, or the regions drawn on it, in the background."""

from dataclasses import replace
from pathlib import Path

from napari.layers import Shapes
from qtpy.QtWidgets import QInputDialog, QVBoxLayout, QWidget

from napari_cytoseg.errors import CytosegError
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.learning import learn
from napari_cytoseg.scale.heat_map import HeatMap, heat_map, mappable
from napari_cytoseg.scale.slide_cells import SlideCells
from napari_cytoseg.scale.slides import OneSizeUnknownError, SlideResult, check_sizes, segment_slide
from napari_cytoseg.ui.form import labelled
from napari_cytoseg.ui.placement import layer_arguments, plane_affine
from napari_cytoseg.ui.review.shelf import shelf_of
from napari_cytoseg.ui.session import Session
from napari_cytoseg.ui.slide.far_strokes import FarStrokes
from napari_cytoseg.ui.slide.regions import drawn_regions
from napari_cytoseg.ui.slide.result_layers import CELLS, HEAT, show_cells, show_heat_map
from napari_cytoseg.ui.slide.time_left import telling_time_left
from napari_cytoseg.ui.status import Status, StatusLine
from napari_cytoseg.ui.widgets import ask_folder, button, column, combo_box, confirm, counted, heading, row

SHELF_NAME = "Whole slide"

_FOLDER = "slide_results"
"""In an entry's `record.review`: where its results were last written."""


class SlidePanel(QWidget):
    """It has a status line of its own, so that the user can go on painting while it works."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._entry: Entry | None = None
        self._shapes: list[Shapes] = []
        self.cells: SlideCells | None = None
        self.status = Status()
        self._segmenter = session.new_runner(self.status)
        self._loader, self._mapper = (session.new_runner(self.status, quiet=True) for _ in range(2))
        if session.findChild(FarStrokes) is None:
            FarStrokes(session)

        self.where = combo_box("Segment all of the slide, or only the shapes in a Shapes layer.")
        self.draw = button(
            "Draw regions", "Add a Shapes layer, and draw around what matters.", self._add_shapes
        )
        self.start = button(
            "Segment slide…",
            "Choose a folder for the results. Choose it again to go on with a run that was stopped.",
            self._segment,
        )
        self.open = button("Open results…", "Show what was written for this slide before.", self._open)
        self.measure = combo_box(
            "Colour the slide by how dense its cells are, or by their mean of a measurement."
        )
        self.measure.activated.connect(self._map)
        self._heat_row = labelled("Heat map", self.measure)
        self._line = StatusLine(self.status)
        self._line.message.setMinimumHeight(0)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        rows = row(self.where, self.draw), row(self.start, self.open), self._heat_row, self._line
        layout.addWidget(column(heading("Whole slide"), *rows))

        layers = session.viewer.layers
        for event in (layers.events.inserted, layers.events.removed):
            event.connect(self._list_shapes)
        session.view_changed.connect(self._follow_entry)
        session.live.segmented.connect(self._show_state)
        self._segmenter.idle.connect(self._show_state)
        self._list_shapes()
        self._follow_entry()

    def _show_state(self) -> None:
        self.setVisible(self._entry is not None or self._segmenter.busy)
        self.start.setEnabled(self._entry is not None and not self._segmenter.busy)
        self._heat_row.setVisible(self.cells is not None)

    def _follow_entry(self) -> None:
        session = self._session
        entry = session.entry if session.entry is not None and session.entry.is_windowed else None
        # A slide's layer is there only once its first window has been read.
        if entry is not self._entry and (entry is None or session.view is not None):
            self._entry = entry
            self._loader.cancel()
            self._show(None)
            if entry is not None and isinstance(folder := entry.record.review.get(_FOLDER), str):
                self._load(entry, session.project.path / folder)
        self._show_state()

    def _list_shapes(self, _: object = None) -> None:
        chosen = self._chosen_shapes()
        self._shapes = [layer for layer in self._session.viewer.layers if isinstance(layer, Shapes)]
        self.where.clear()
        self.where.addItems(["All of it", *(f"Inside “{layer.name}”" for layer in self._shapes)])
        self.where.setCurrentIndex(self._shapes.index(chosen) + 1 if chosen in self._shapes else 0)

    def _chosen_shapes(self) -> Shapes | None:
        return self._shapes[self.where.currentIndex() - 1] if self.where.currentIndex() > 0 else None

    def _add_shapes(self) -> None:
        session = self._session
        if (slide := session.images.layer_of(self._entry)) is None:
            return
        if (layer := self._chosen_shapes()) is None:
            layer = session.viewer.add_shapes(
                name="Regions",
                face_color="transparent",
                edge_color="#e0563c",
                edge_width=3 / session.overlays.magnification(),
                **layer_arguments(plane_affine(slide), slide.units[-2:]),
            )
            self.where.setCurrentIndex(self._shapes.index(layer) + 1)
        session.viewer.layers.selection.active = layer
        layer.mode = "add_rectangle"
        self.status.say("Drag rectangles around what matters, then press Segment slide.")

    def _segment(self) -> None:
        self._session.strokes.commit()
        self._session.attempt(self._ask_and_start, self.status)

    def _ask_and_start(self) -> None:
        session, entry, shapes = self._session, self._entry, self._chosen_shapes()
        slide, learned = session.images.layer_of(entry), session.live.learned
        if entry is None or slide is None or learned is None or learned.model is None:
            raise CytosegError("Paint a few strokes or load a model, and wait for the outlines.")
        regions = None if shapes is None else drawn_regions(shapes, plane_affine(slide))
        painted_at = learned.model.pixel_size
        try:
            check_sizes(learned.model, entry.record.pixel_size)
        except OneSizeUnknownError as error:
            known = painted_at or entry.record.pixel_size or 1
            size, agreed = QInputDialog.getDouble(
                self, "Pixel size", f"{error}\nWhat is it, in µm?", known, 1e-3, 1e3, 4
            )
            if not agreed:
                return
            painted_at = painted_at or size
            entry.update(pixel_size=entry.record.pixel_size or size)
            if (loaded := session.project.model) is not None:
                session.use_model(replace(loaded.with_settings(session.settings), pixel_size=painted_at))
        folder = ask_folder(self, "A folder for this slide's results")
        if folder is None or (
            SlideResult.read(folder) and not confirm(self, f"Replace the results in {folder}?")
        ):
            return
        project, strokes, pixel_size = session.project, entry.work.strokes, entry.record.pixel_size

        def segment() -> None:
            # Asked afresh, since the last stroke may still be on its way to the screen.
            if (model := learn(project, session.cache, entry).model) is None:
                raise CytosegError("There is no model: paint at least two classes.")
            model = replace(model, pixel_size=model.pixel_size or painted_at)
            with telling_time_left():
                segment_slide(
                    entry.slide(), model, folder, pixel_size=pixel_size, regions=regions, strokes=strokes
                )

        self.status.say(f"Segmenting {entry.record.name}. You can go on working.")
        self._segmenter.submit(segment, lambda _: self._remember(entry, folder), "Starting")
        self._show_state()

    def _open(self) -> None:
        if self._entry is not None and (folder := ask_folder(self, "The folder with this slide's results")):
            self._load(self._entry, folder)

    def _remember(self, entry: Entry, folder: Path) -> None:
        entry.update(review={**entry.record.review, _FOLDER: str(folder)})
        self.status.say(f"{entry.record.name} is done, in {folder}.")
        if entry is self._entry:
            self._load(entry, folder)

    def _load(self, entry: Entry, folder: Path) -> None:
        def loaded(cells: SlideCells) -> None:
            entry.update(review={**entry.record.review, _FOLDER: str(folder)})
            self._show(cells)
            self.status.say(f"{counted(len(cells.table), 'cell')}, in {folder.name}. Review can show them.")

        self._loader.submit(lambda: SlideCells(entry, folder), loaded)

    def _show(self, cells: SlideCells | None) -> None:
        session = self._session
        self.cells = cells
        self._mapper.cancel()
        for key in (CELLS, HEAT):
            session.overlays.remove(key)
        self.measure.clear()
        if cells is not None and (slide := session.images.layer_of(self._entry)) is not None:
            show_cells(session.overlays, cells, slide)
            self.measure.addItems(["None", *mappable(cells.table)])
        elif not self._segmenter.busy:
            self.status.say("")
        if cells is not None or SHELF_NAME in shelf_of(session).sets:
            shelf_of(session).offer(SHELF_NAME, cells)
        self._show_state()

    def _map(self, index: int) -> None:
        cells, name, overlays = self.cells, self.measure.itemText(index), self._session.overlays

        def show(heat: HeatMap) -> None:
            if (slide := self._session.images.layer_of(self._entry)) is not None:
                low, high = (
                    f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
                    for value in show_heat_map(overlays, heat, slide)
                )
                self.status.say(f"{heat.name}: purple is {low} or less, yellow {high} or more.")

        if cells is None or index == 0:
            self._mapper.cancel()
            overlays.remove(HEAT)
        else:
            self._mapper.submit(lambda: heat_map(cells.table, cells.result, name), show)
