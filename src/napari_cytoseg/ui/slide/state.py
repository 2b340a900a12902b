"""The slide being worked on, its run and its results. They outlast the dock that shows them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import shapely
from napari.layers import Image
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.counting import Counting
from napari_cytoseg.batch.heat_map import HeatMap, heat_map
from napari_cytoseg.batch.slide_cells import SlideCells
from napari_cytoseg.batch.slides import segment_slide
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.manifests import OccupiedError
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.type_learning import learn_with_types
from napari_cytoseg.project.typed_cells import regions_of
from napari_cytoseg.ui.layers.image_layers import ImageLayers
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.slide.result_layers import CELLS, HEAT, show_cells, show_heat_map
from napari_cytoseg.ui.slide.time_left import telling_time_left
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace

WHOLE_SLIDE = "Whole slide"


class SlideState(QObject):
    """It has a status of its own, so that the user can go on painting while it works."""

    changed = Signal()
    cells_changed = Signal()

    def __init__(self, workspace: Workspace, overlays: Overlays, images: ImageLayers) -> None:
        super().__init__(workspace)
        self._workspace, self._overlays, self._images = workspace, overlays, images
        self.entry: Entry | None = None
        self.cells: SlideCells | None = None
        self.status = Status(workspace.status.workers)
        self._segmenter = Runner(self.status)
        self._loader, self._mapper = (Runner(self.status, quiet=True) for _ in range(2))
        workspace.view_changed.connect(self._follow_entry)
        self._segmenter.when_idle = self.changed.emit
        self._follow_entry()

    @property
    def is_segmenting(self) -> bool:
        return self._segmenter.busy

    @property
    def layer(self) -> Image | None:
        return self._images.layer_of(self.entry)

    @property
    def is_behind(self) -> bool:
        """Whether cells were corrected or typed since the results on show were made."""
        if self.cells is None or self.entry is None or self.entry.has_unread_work:
            return False
        corrections = Corrections.of(self.entry)
        return self.cells.result.corrections != (corrections.key if corrections else "")

    def segment(
        self,
        entry: Entry,
        folder: Path,
        regions: shapely.Geometry | None,
        painted_at: float | None,
        agrees: Callable[[str], bool] = lambda _: False,
        *,
        overwrite: bool = False,
    ) -> None:
        """`painted_at` is the pixel size of a model that does not know its own.

        `agrees` is asked before anything is replaced that could not be made again.
        """
        project, cache = self._workspace.project, self._workspace.cache
        strokes, size = entry.work.strokes, entry.record.pixel_size
        own, corrections = project.counting, Corrections.of(entry)
        counting = Counting(own.cell_filter, reference_type=own.reference or None, stain=own.stain)

        def segment() -> str:
            # Asked afresh, since the last stroke may still be on its way to the screen.
            if (model := learn_with_types(project, cache, entry).model) is None:
                raise CytosegError("There is no model: paint at least two classes.")
            model = replace(model, pixel_size=model.pixel_size or painted_at)
            try:
                with telling_time_left():
                    segment_slide(
                        entry.slide(),
                        model,
                        folder,
                        pixel_size=size,
                        regions=regions or regions_of(entry) or None,
                        counting=counting,
                        strokes=strokes,
                        corrections=corrections,
                        overwrite=overwrite,
                    )
            except OccupiedError as error:
                return str(error)
            return ""

        def done(in_the_way: str) -> None:
            if in_the_way:
                self.status.fail(in_the_way)
                if agrees(in_the_way):
                    self.segment(entry, folder, regions, painted_at, overwrite=True)
                return
            entry.note(slide_results=str(folder))
            self.status.say(f"{entry.record.name} is done, in {folder.name}.")
            if entry is self.entry:
                self.load(folder)

        self.status.say(f"Segmenting {entry.record.name}. You can go on working.")
        self._segmenter.submit(segment, done, "Starting")
        self.changed.emit()

    def load(self, folder: Path) -> None:
        if (entry := self.entry) is None:
            return

        def loaded(cells: SlideCells) -> None:
            entry.note(slide_results=str(folder))
            self._show(cells)
            said = f"{counted(len(cells.table), 'cell')}, in {folder.name}. Review can show them."
            self.status.say(f"{said} {cells.result.warning}".strip())

        self._loader.submit(lambda: SlideCells(entry, folder), loaded)

    def map(self, measurement: str | None) -> None:
        cells, overlays = self.cells, self._overlays

        def show(heat: HeatMap) -> None:
            if self.layer is not None:
                low, high = (
                    f"{v:,.0f}" if v >= 100 else f"{v:.3g}" for v in show_heat_map(overlays, heat, self.layer)
                )
                self.status.say(f"{heat.name}: purple is {low} or less, yellow {high} or more.")

        if cells is None or measurement is None:
            self._mapper.cancel()
            overlays.remove(HEAT)
            self.status.say("")
        else:
            self._mapper.submit(lambda: heat_map(cells.table, cells.result, measurement), show)

    def _follow_entry(self) -> None:
        workspace = self._workspace
        entry = workspace.entry if workspace.entry is not None and workspace.entry.is_windowed else None
        # A slide's layer is there only once its first window has been read.
        if entry is not None and entry is not self.entry and workspace.view is None:
            entry = None
        if entry is not self.entry:
            self.entry = entry
            self._loader.cancel()
            self._show(None)
            if entry is not None and (folder := entry.record.review.slide_results):
                self.load(Path(folder))

    def _show(self, cells: SlideCells | None) -> None:
        workspace, self.cells = self._workspace, cells
        self.map(None)
        self._overlays.remove(CELLS)
        if cells is not None and self.layer is not None:
            show_cells(self._overlays, cells, self.layer)
        if cells is not None or WHOLE_SLIDE in workspace.cell_sets:
            workspace.offer_cells(WHOLE_SLIDE, cells)
        self.cells_changed.emit()
        self.changed.emit()
