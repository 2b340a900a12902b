"""Segment slide: the whole of a slide, or the regions drawn on it, in the background."""

from dataclasses import replace
from functools import partial

from napari.layers import Shapes
from qtpy.QtWidgets import QInputDialog

from napari_cytoseg.batch.heat_map import mappable
from napari_cytoseg.batch.slides import OneSizeUnknownError, SlideResult, check_sizes
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.ui.layers.live import LiveSegmentation
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.layers.placement import layer_arguments, plane_affine
from napari_cytoseg.ui.slide.regions import drawn_regions
from napari_cytoseg.ui.slide.results_note import ResultsNote, agrees_to_lose
from napari_cytoseg.ui.slide.state import SlideState
from napari_cytoseg.ui.state.signals import follow, listen
from napari_cytoseg.ui.state.workspace import Workspace
from napari_cytoseg.ui.widgets.basics import Column, Picker, button, heading, labelled, row
from napari_cytoseg.ui.widgets.dialogs import ask_folder, confirm


class SlidePanel(Column):
    """Shown only for slides."""

    def __init__(
        self, workspace: Workspace, overlays: Overlays, live: LiveSegmentation, state: SlideState
    ) -> None:
        super().__init__()
        self._workspace, self._overlays, self._live = workspace, overlays, live
        self.state = state
        self.where = Picker("Segment all of the slide, or only the shapes in a Shapes layer.")
        self.draw = button("Draw regions", "Add a Shapes layer, and draw around what matters.", self._draw)
        self.start = button(
            "Segment slide…",
            "Choose a folder for the results. Choose it again to go on with a run that was stopped.",
            lambda: state.status.attempt(self._ask_and_start),
        )
        self.open = button("Open results…", "Show what was written for this slide before.", self._open)
        self.measure = Picker("Colour the slide by how dense its cells are, or by a measurement's mean.")
        self.measure.picked.connect(state.map)
        self._heat_row = labelled("Heat map", self.measure)
        self.note = ResultsNote(state)
        rows = row(self.where, self.draw), row(self.start, self.open), self._heat_row, self.note
        self.add(heading("Whole slide"), *rows)

        layers = overlays.viewer.layers
        for event in (layers.events.inserted, layers.events.removed):
            listen(self, event, self._list_shapes)
        self._list_shapes()
        follow(self._list_measurements, state.cells_changed)
        follow(self._show_state, state.changed, workspace.refresh_due)

    def _show_state(self) -> None:
        state = self.state
        self.setVisible(state.entry is not None or state.is_segmenting)
        self.start.setEnabled(state.entry is not None and not state.is_segmenting)
        self._heat_row.setVisible(state.cells is not None)

    def _list_measurements(self) -> None:
        names = mappable(self.state.cells.table.dropna(axis=1, how="all")) if self.state.cells else ()
        self.measure.offer({None: "None"} | {name: name for name in names})
        self.measure.setCurrentIndex(max(self.measure.findText(self.state.mapped or ""), 0))

    def _list_shapes(self) -> None:
        shapes = (layer for layer in self._overlays.viewer.layers if isinstance(layer, Shapes))
        self.where.offer({None: "All of it"} | {layer: f"Inside “{layer.name}”" for layer in shapes})

    def _draw(self) -> None:
        if (slide := self.state.layer) is None:
            return
        if (layer := self.where.value) is None:
            layer = Shapes(
                name="Regions",
                face_color="transparent",
                edge_color="#e0563c",
                edge_width=3 / self._overlays.camera.magnification(),
                **layer_arguments(plane_affine(slide), slide.units[-2:]),
            )
            self._overlays.viewer.layers.append(layer)
            self.where.pick(layer)
        self._overlays.viewer.layers.selection.active = layer
        layer.mode = "add_rectangle"
        self.state.status.say("Drag rectangles around what matters, then press Segment slide.")

    def _ask_and_start(self) -> None:
        workspace, shapes = self._workspace, self.where.value
        entry, slide = self.state.entry, self.state.layer
        workspace.commit()
        model = self._live.learned and self._live.learned.model
        if entry is None or slide is None or not model:
            raise CytosegError("Paint a few strokes or load a model, and wait for the outlines.")
        regions = None if shapes is None else drawn_regions(shapes, plane_affine(slide))
        painted_at, scanned_at = model.pixel_size, entry.record.pixel_size or entry.slide().pixel_size
        try:
            check_sizes(model, scanned_at)
        except OneSizeUnknownError as error:
            question, known = f"{error}\nWhat is it, in µm?", painted_at or scanned_at or 1
            size, agreed = QInputDialog.getDouble(self, "Pixel size", question, known, 1e-3, 1e3, 4)
            if not agreed:
                return
            painted_at = painted_at or size
            entry.update(pixel_size=scanned_at or size)
            if workspace.project.model is not None:
                workspace.use_model(replace(model, pixel_size=painted_at))
        folder = ask_folder(self, "A folder for this slide's results")
        if folder and (not SlideResult.read(folder) or confirm(self, f"Replace the results in {folder}?")):
            self.state.segment(entry, folder, regions, painted_at, partial(agrees_to_lose, self))

    def _open(self) -> None:
        if folder := ask_folder(self, "The folder with this slide's results"):
            self.state.load(folder)
