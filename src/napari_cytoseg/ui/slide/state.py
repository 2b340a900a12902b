"""The slide being worked on, its run and its results. They outlast the dock that shows them."""

from collections.abc import Callable
from pathlib import Path

import shapely
from napari.layers import Image
from qtpy.QtCore import QObject, Signal

from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.heat_map import HeatMap, heat_map, mappable
from napari_cytoseg.batch.kept_runs import KeptRun, segment_and_keep
from napari_cytoseg.batch.slide_cells import SlideCells
from napari_cytoseg.batch.slide_counts import SlideCounts
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.manifests import OccupiedError
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.ui.layers.image_layers import ImageLayers
from napari_cytoseg.ui.layers.overlays import Overlays
from napari_cytoseg.ui.slide.follower import WRITING, Follower
from napari_cytoseg.ui.slide.result_layers import CELLS, HEAT, show_cells, show_heat_map
from napari_cytoseg.ui.slide.time_left import telling_time_left
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.signals import deferred
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace

WHOLE_SLIDE = "Whole slide"

# Corrections come in bursts, and the frame's own cells should be on the screen first.
_PAUSE_MS = 500


class SlideState(QObject):
    """It has a status of its own, so that the user can go on painting while it works."""

    changed = Signal()
    cells_changed = Signal()

    def __init__(self, workspace: Workspace, overlays: Overlays, images: ImageLayers) -> None:
        super().__init__(workspace)
        self._workspace, self._overlays, self._images = workspace, overlays, images
        self.entry: Entry | None = None
        self.cells: SlideCells | None = None
        self.follower: Follower | None = None
        """None for results that cannot follow corrections."""
        self.mapped: str | None = None
        """What the heat map shows."""
        self.status = Status(workspace.status.workers)
        self._segmenter = Runner(self.status)
        self._loader, self._mapper = (Runner(self.status, quiet=True) for _ in range(2))
        self._running_on: Entry | None = None
        self._after_pause = deferred(self, self._update, _PAUSE_MS)
        workspace.view_changed.connect(self._follow_entry)
        for signal in (workspace.entry_changed, workspace.project_changed, workspace.settings_changed):
            signal.connect(self._notice)
        self._segmenter.when_idle = self._loader.when_idle = self._notice
        self._follow_entry()

    @property
    def is_segmenting(self) -> bool:
        return self._segmenter.busy

    @property
    def layer(self) -> Image | None:
        return self._images.layer_of(self.entry)

    @property
    def counts(self) -> SlideCounts | None:
        """Of all of the slide, and None unless they are current."""
        return self.follower.counts if self.follower and not self._is_segmenting_this else None

    @property
    def _is_segmenting_this(self) -> bool:
        return self.is_segmenting and self._running_on is self.entry

    @property
    def is_behind(self) -> bool:
        """Whether the results on show may lack a correction or a type."""
        if self.follower is not None:
            return self.follower.is_behind
        if self.cells is None or self.entry is None or self.entry.has_unread_work:
            return False
        corrections = Corrections.of(self.entry)
        return self.cells.result.corrections != (corrections.key if corrections else "")

    @property
    def is_stuck(self) -> bool:
        """Whether the results will stay behind until the user asks again."""
        return self.follower is not None and self.follower.is_stuck and not self._is_segmenting_this

    @property
    def note(self) -> str:
        """What the user must know to trust the results, if anything."""
        follower = self.follower
        if self._is_segmenting_this:
            return ""
        if follower is None:
            return "These results cannot follow your corrections: press Segment slide." * (
                self.is_behind and not self._loader.is_wanted
            )
        if follower.is_stuck:
            return f"The slide's files lack your latest changes. {follower.problem}".strip()
        return "The results are of earlier strokes or settings, but follow corrections." * (
            follower.is_of_earlier_model
        )

    def _notice(self, _: object = None) -> None:
        if self.follower is not None and self.follower.is_due:
            self._after_pause.start()
            if not self.is_segmenting:
                self.status.say("Your changes are on their way to the slide's results.")
        self.changed.emit()

    def _update(self) -> None:
        if self.follower is not None and self.follower.is_due and not self._is_segmenting_this:
            self.follower.update()
        elif self.cells is not None and not (self.is_behind or self.is_segmenting):
            self._tell(self.cells)  # A change was undone in time.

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

        def segment() -> KeptRun | str:
            try:
                with WRITING[folder.absolute()], telling_time_left():
                    return segment_and_keep(project, cache, entry, folder, regions, painted_at, overwrite)
            except OccupiedError as error:
                return str(error)

        def done(outcome: KeptRun | str) -> None:
            if isinstance(outcome, str):
                self.status.fail(outcome)
                if agrees(outcome):
                    self.segment(entry, folder, regions, painted_at, overwrite=True)
                return
            entry.note(slide_results=str(folder))
            self.status.say(f"{entry.record.name} is done, in the folder “{folder.name}”.")
            if entry is self.entry:
                self.follower = None
                self._show(None)
                self.load(folder, outcome)

        if self.follower is not None and entry is self.entry:
            self.follower.stop()
        self._running_on = entry
        self.status.say(f"Segmenting {entry.record.name}. You can go on working.")
        self._segmenter.submit(segment, done, "Starting")
        self.changed.emit()

    def load(self, folder: Path, kept: KeptRun | None = None) -> None:
        if (entry := self.entry) is None:
            return

        def read() -> SlideCells:
            with WRITING[folder.absolute()]:
                return SlideCells(entry, folder)

        def loaded(cells: SlideCells) -> None:
            self.follower = None
            entry.note(slide_results=str(folder))
            self._show(cells)
            self._tell(cells)
            self._loader.submit(lambda: kept or KeptRun.load(entry, cells.result), follow)

        def follow(kept: KeptRun | None) -> None:
            if kept is not None:
                self.follower = Follower(self._workspace, self.status, entry, kept, self._notice, self._renew)
                self._update()

        self._loader.submit(read, loaded)

    def _tell(self, cells: SlideCells) -> None:
        said = f"{counted(len(cells.table), 'cell')}, saved in the folder “{cells.result.folder.name}”."
        self.status.say(f"{said} {cells.result.warning}".strip())

    def _renew(self, follower: Follower, cells: SlideCells) -> None:
        """The files were brought up to date."""
        if follower is self.follower:
            self.cells = cells
            self._tell(cells)
            if self.layer is not None and CELLS in self._overlays:
                show_cells(self._overlays, cells, self.layer, self._workspace.project.types)
            if self.mapped is not None:
                self.map(self.mapped if self.mapped in mappable(cells.table) else None)
            self._workspace.offer_cells(WHOLE_SLIDE, cells)
            self.cells_changed.emit()

    def map(self, measurement: str | None) -> None:
        cells, overlays, self.mapped = self.cells, self._overlays, measurement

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
            if self.entry in workspace.project.entries:
                self._update()
            self.entry, self.follower = entry, None
            self._after_pause.stop()
            self._loader.cancel()
            self._show(None)
            if entry is not None and (folder := entry.record.review.slide_results):
                self.load(Path(folder))

    def _show(self, cells: SlideCells | None) -> None:
        workspace, self.cells = self._workspace, cells
        self.map(None)
        self._overlays.remove(CELLS)
        if cells is not None and self.layer is not None:
            show_cells(self._overlays, cells, self.layer, self._workspace.project.types)
        if cells is not None or WHOLE_SLIDE in workspace.cell_sets:
            workspace.offer_cells(WHOLE_SLIDE, cells)
        self.cells_changed.emit()
        self.changed.emit()
