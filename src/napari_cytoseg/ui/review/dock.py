"""How good a result is, where it is wrong, and which settings are better."""

from napari.components import ViewerModel

from napari_cytoseg.ui.dock import Dock
from napari_cytoseg.ui.review.cells_page import CellsPage
from napari_cytoseg.ui.review.compare_page import ComparePage
from napari_cytoseg.ui.review.images_page import ImagesPage
from napari_cytoseg.ui.review.markup import ACCENT
from napari_cytoseg.ui.review.page import Tabs
from napari_cytoseg.ui.review.reviewer import ProjectReviewer
from napari_cytoseg.ui.review.score_layers import OUTPUTS
from napari_cytoseg.ui.review.scored_outlines import ScoredOutlines
from napari_cytoseg.ui.review.scorer import Scorer
from napari_cytoseg.ui.review.scores_page import ScoresPage
from napari_cytoseg.ui.review.spot_check_page import SpotCheckPage
from napari_cytoseg.ui.review.study_page import CrossValidators
from napari_cytoseg.ui.review.sweep_page import SweepPage
from napari_cytoseg.ui.review.tune_page import TunePage

_TABS = f"""
QPushButton {{
    background: transparent; padding: 5px 4px;
    border-radius: 0; border-bottom: 2px solid rgba(128, 128, 128, 70);
}}
QPushButton:hover {{ background: rgba(128, 128, 128, 50); }}
QPushButton:checked {{ border-bottom: 2px solid {ACCENT}; }}
"""


class ReviewDock(Dock):
    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer, "")
        session, overlays, status = self.session, self.session.overlays, self.status
        self.scorer = Scorer(self, session, status, session.live, session.viewer.layers)
        self.reviewer = ProjectReviewer(self, session, status, self.scorer)
        self.scores = ScoresPage(session, overlays, status, self.scorer)
        self.cells = CellsPage(session, overlays, status, self.scorer, self.reviewer)
        self.images = ImagesPage(session, status, self.reviewer)
        self.spot_check = SpotCheckPage(session, overlays, status, self.scorer)
        validators = CrossValidators(session)
        self.compare = ComparePage(session, overlays, status, validators)
        self.sweep = SweepPage(session, overlays, status, validators)
        self.tune = TunePage(session, overlays, status, validators)
        self.studies = Tabs(status, {"Compare": self.compare, "Sweep": self.sweep, "Tune": self.tune})
        self.studies.hint = "Find better settings."
        pages = {
            "Scores": self.scores,
            "Cells": self.cells,
            "Images": self.images,
            "Spot check": self.spot_check,
            "Improve": self.studies,
        }
        self.tabs = Tabs(status, pages, _TABS)
        self.head.add(self.tabs.bar)
        self.body.add(self.tabs)
        self._passed_on = session.status.text
        session.status.changed.connect(self._pass_on_errors)
        self._outlines = ScoredOutlines(
            self, session, overlays, session.live, session.outlines, session.tools, self.scorer
        )
        self.raised_or_lowered.connect(self._turn)
        self.tabs.bar.chosen.connect(self._update_canvas)
        for study in (self.compare, self.sweep, self.tune):
            study.preview_changed.connect(self._update_canvas)
        self.tabs.enter()

    def _turn(self) -> None:
        """Behind another dock's tab the scores still follow each stroke, but the canvas is that dock's."""
        (self.tabs.enter if self.is_in_front else self.tabs.leave)()
        self._update_canvas()

    def _update_canvas(self) -> None:
        self._outlines.want(self.is_in_front)
        page = self.tabs.page if self.is_in_front else None
        is_previewing = any(study.previewed is not None for study in (self.compare, self.sweep, self.tune))
        # Scores would be taken for a preview's, and give a spot check away. Fills would hide a cell.
        is_bare = is_previewing or page is self.spot_check
        self.scores.layers.allow(() if is_bare else ("Truth",) if page is self.cells else OUTPUTS)
        self.scores.allow_line(with_truth=not is_bare, without=self.is_in_front and not is_bare)

    def _pass_on_errors(self) -> None:
        """Imports and images that cannot be read speak on the session's line, which may be out of sight."""
        shared = self.session.status
        if shared.is_error and shared.text != self._passed_on:
            self.status.fail(shared.text)
        self._passed_on = shared.text
