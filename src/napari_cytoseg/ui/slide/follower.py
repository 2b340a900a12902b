"""Keeping a slide's results and counts true to its corrections, types, regions and filters."""

import threading
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari_cytoseg.batch.corrections import corrected_annotation
from napari_cytoseg.batch.kept_runs import KeptRun, basis_of
from napari_cytoseg.batch.slide_cells import SlideCells
from napari_cytoseg.batch.slide_counts import SlideCounts
from napari_cytoseg.formats.manifests import OccupiedError
from napari_cytoseg.project.entry import Entry
from napari_cytoseg.project.type_learning import entries_to_count
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workspace import Workspace

WRITING: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)
"""By folder. Work that was cancelled goes on for a moment, and the next must wait for it."""


class Follower:
    """Of one slide's results. It finishes what it has begun, even if another image is shown meanwhile."""

    def __init__(
        self,
        workspace: Workspace,
        status: Status,
        entry: Entry,
        kept: KeptRun,
        changed: Callable[[], object],
        written: Callable[["Follower", SlideCells], object],
    ) -> None:
        self._project, self._cache, self._status = workspace.project, workspace.cache, status
        self._entry, self._kept, self._changed, self._written = entry, kept, changed, written
        self._runner = Runner(status)
        self._runner.when_idle = changed
        self._asked: object = None
        self._counted: tuple[object, SlideCounts] | None = None
        self._in_files: object = None
        self.problem = ""
        """Why the last update failed."""

    @property
    def counts(self) -> SlideCounts | None:
        """None unless they are current."""
        return self._counted[1] if self._counted and self._counted[0] == self._inputs() else None

    @property
    def is_behind(self) -> bool:
        """Whether the files may lack something."""
        return self._in_files != self._inputs()

    @property
    def is_due(self) -> bool:
        """Whether something has changed since the last update began."""
        return self._asked != self._inputs()

    @property
    def is_stuck(self) -> bool:
        """Whether the last update failed or was cancelled."""
        return self.is_behind and not self.is_due and not self._runner.is_wanted

    @property
    def is_of_earlier_model(self) -> bool:
        return self._kept.recipe.basis != basis_of(self._project, self._entry)

    def _inputs(self) -> object:
        project, entry = self._project, self._entry
        own = corrected_annotation(entry)
        # Their types teach too, but cannot be clicked while the slide is shown.
        others = [(e, e.record.test, e.record.case) for e in entries_to_count(project, entry)]
        by_hand = own and (own.cells, own.cleared, own.ignored, own.types)
        loaded = project.model and project.model.types
        return by_hand, entry.record.regions, project.counting, list(project.types), loaded, others

    def stop(self) -> None:
        self._runner.cancel()

    def update(self, agrees: Callable[[str], bool] = lambda _: False, *, overwrite: bool = False) -> None:
        """`agrees` is asked before a file is replaced that someone has edited."""
        self._asked = inputs = self._inputs()
        self._in_files, self.problem = None, ""
        run, post = self._kept.run, self._status.workers.posted.emit

        def work() -> SlideCells | str:
            request = self._kept.request(self._project, self._cache, self._entry)
            try:
                with WRITING[run.output]:
                    run.update(request, lambda counts: post(partial(take, counts)), overwrite=overwrite)
                    return SlideCells(self._entry, run.output)
            except OccupiedError as error:
                return str(error)

        def take(counts: SlideCounts) -> None:
            if inputs is self._asked:
                self._counted = inputs, counts
                self._changed()

        def done(outcome: SlideCells | str) -> None:
            if isinstance(outcome, SlideCells):
                self._in_files = inputs
                self._written(self, outcome)
                return
            fail(outcome)
            if agrees(outcome):
                self.update(overwrite=True)

        def fail(problem: str) -> None:
            self.problem = problem
            self._status.fail(f"The results of {self._entry.record.name} could not be updated.")

        self._runner.submit(work, done, "Updating the results", fail)
        self._changed()
