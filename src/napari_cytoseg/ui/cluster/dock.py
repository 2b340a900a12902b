"""Regions of even colour with no strokes, tuned while watching the histogram."""

from collections.abc import Hashable, Iterator

import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QDoubleSpinBox

from napari_cytoseg.clustering.pipeline import Clustering, cluster
from napari_cytoseg.clustering.strokes import strokes_from_clusters
from napari_cytoseg.core.classes import CLASS_NAMES, UNPAINTED
from napari_cytoseg.core.settings.clustering import (
    CLUSTERING_STAGES,
    MOST_CLUSTERS,
    FilterSettings,
    HistogramSettings,
    PlaneSettings,
    ScopeSettings,
)
from napari_cytoseg.core.wording import counted
from napari_cytoseg.formats.tables import write_table
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.ui import keys
from napari_cytoseg.ui.cluster.cluster_list import ClusterList, in_units
from napari_cytoseg.ui.cluster.histogram_view import HistogramView
from napari_cytoseg.ui.cluster.layers import LESION, OUTPUTS
from napari_cytoseg.ui.dock import Dock
from napari_cytoseg.ui.state.runner import Runner, save_file
from napari_cytoseg.ui.state.workspace import FRAME_ONLY, NO_IMAGE
from napari_cytoseg.ui.widgets.basics import Column, Fold, button, heading, row, text_label, toggle
from napari_cytoseg.ui.widgets.dialogs import TABLES, ask_save_path
from napari_cytoseg.ui.widgets.form import SettingRows, SettingsForm
from napari_cytoseg.ui.widgets.image_rows import ImageChoice, PixelSize
from napari_cytoseg.ui.widgets.layer_buttons import LayerButtons, LayerPixels

_ALWAYS_SHOWN = ("histogram_closing", "histogram_opening", "clusters", "scope")


class ClusterDock(Dock):
    tab_title = "Cluster"

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer, NO_IMAGE)
        session = self.session
        self.found: Clustering | None = None
        self._runner = Runner(self.status, self)
        self._painter = Runner(self.status, self)
        self._asked: tuple[object, object] | None = None
        self._centres: np.ndarray | None = None
        self._centres_for: Hashable = None
        self._put_away: set[str] = set()

        self.histogram = HistogramView()
        self.smoothed = toggle(
            "Smoothed", "Show the histogram smoothed, or raw.", self.histogram.show_smoothed
        )
        self.smoothed.setChecked(True)
        self.back_to_peaks = button(
            "Back to the peaks",
            "Forget the centres that you added or removed.",
            lambda: self._set_centres(None),
        )
        self.main_settings = SettingRows(session, _ALWAYS_SHOWN)
        self.main_settings.controls["clusters"].native.findChild(QDoubleSpinBox).setSpecialValueText("auto")
        self.clusters = ClusterList()
        self.are_cells = QCheckBox("These are cells: name their colours")
        self.are_cells.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.are_cells.toggled.connect(self._offer_names)
        self.use_as_strokes = button(
            "Use as strokes",
            "Paint the surest parts of the named clusters for “Segment cells”. Your own strokes stay.",
            self._make_strokes,
        )
        self.save_table = button(
            "Save table…", "Write the regions' and lesion's measurements.", self._save_table
        )
        self.lesion_line = text_label()
        self.layers = LayerButtons(session.overlays, OUTPUTS)
        self.layers.buttons["Borders"].setChecked(True)
        self.form = SettingsForm(session, CLUSTERING_STAGES, without=_ALWAYS_SHOWN)
        self.body.add_at_top(
            ImageChoice(session),
            Column(self.histogram, row(self.smoothed, self.back_to_peaks)),
            self.main_settings,
            Column(self.clusters, self.are_cells),
            row(self.use_as_strokes, self.save_table),
            Column(heading("Show as a layer"), self.layers, self.lesion_line),
            Fold("Fine tuning", Column(self.form, PixelSize(session))),
        )

        self.histogram.added.connect(self._add_centre)
        self.histogram.removed.connect(self._remove_centre)
        session.view_changed.connect(self._start_over)
        session.settings_changed.connect(self._update)
        session.entry_changed.connect(self._update)
        self.layers.changed.connect(self._update)
        self.raised_or_lowered.connect(self._update)
        self._runner.when_idle = self._update
        self._offer_names(False)
        self._start_over()

    def _start_over(self) -> None:
        self._runner.cancel()
        self._painter.cancel()
        self._asked = self._centres = None
        self._show_result(None)
        self.status.say(NO_IMAGE if self.session.entry is None else "")
        self._update()

    def _update(self) -> None:
        view, settings, cache = self.session.view, self.session.settings, self.session.cache
        # Behind another dock's tab, lay no regions over the images that the user goes on to.
        if view is None or not self.is_in_front:
            return
        # Chosen centres stand in for the peaks, so whatever moves the peaks brings those back.
        peaks_for = (
            settings.key(ScopeSettings, FilterSettings, PlaneSettings, HistogramSettings),
            settings.clusters,
        )
        if peaks_for != self._centres_for:
            self._centres, self._centres_for = None, peaks_for
        centres, size = self._centres, view.entry.record.pixel_size
        names = self.layers.wanted
        subject = settings.key(FilterSettings), None if centres is None else centres.tobytes(), size, names
        asked = subject, settings.key(*CLUSTERING_STAGES)
        # A dragged slider would cancel every result before it shows, so quick stages finish first.
        if self._asked and (asked == self._asked or (self._runner.busy and subject == self._asked[0])):
            return
        self._asked = asked

        def work() -> tuple[Clustering, dict[str, LayerPixels | None], str]:
            found = cluster(view.pixels, settings, pixel_size=size, centres=centres, cache=cache)
            found.table  # noqa: B018 (measured here, so that the GUI thread never has to)
            about_lesion = _describe_lesion(found) if LESION in names or settings.scope == "lesion" else ""
            return found, {name: OUTPUTS[name].draw(found) for name in names}, about_lesion

        self._runner.submit(work, lambda outcome: self._take(*outcome), "Clustering colours")

    def _take(
        self, found: Clustering, layers: dict[str, LayerPixels | None], about_lesion: str
    ) -> Iterator[None]:
        self._show_result(found, about_lesion)
        if found.warnings:
            self.status.fail(" ".join(found.warnings))
        else:
            part = " in the part in view" if self.session.entry and self.session.entry.is_windowed else ""
            advice = "Click the histogram to add a centre, or a mark to remove it."
            self.status.say(f"{counted(len(found.centres), 'cluster')}{part}. {advice}")
        yield from self.layers.show_drawn(layers)
        while self._put_away:
            if (layer := self.session.overlays.get(self._put_away.pop())) is not None:
                layer.visible = True
                yield

    def _show_result(self, found: Clustering | None, about_lesion: str = "") -> None:
        self.found = found
        self.histogram.show_result(found)
        self.clusters.show_result(found)
        self.lesion_line.setText(about_lesion)
        self.lesion_line.setVisible(bool(about_lesion))
        self.back_to_peaks.setEnabled(self._centres is not None)
        for action in (self.use_as_strokes, self.save_table):
            action.setEnabled(found is not None and len(found.centres) > 0)

    def _offer_names(self, are_cells: bool) -> None:
        """Only on request, since a mole has no nucleus or cytoplasm."""
        self.clusters.offer_names(are_cells)
        self.use_as_strokes.setVisible(are_cells)

    def _set_centres(self, centres: np.ndarray | None) -> None:
        self._centres = centres
        self._update()

    def _latest_centres(self) -> np.ndarray:
        """With the last click, even if the histogram has yet to show it."""
        assert self.found is not None
        return self.found.starts if self._centres is None else self._centres

    def _add_centre(self, color: np.ndarray) -> None:
        if len(centres := self._latest_centres()) >= MOST_CLUSTERS:
            self.status.fail(f"There can be at most {MOST_CLUSTERS} clusters: remove one first.")
        else:
            self._set_centres(np.vstack([centres, color]))

    def _remove_centre(self, index: int) -> None:
        assert self.found is not None
        centres = self._latest_centres()
        if len(others := centres[(centres != self.found.starts[index]).any(axis=1)]):
            self._set_centres(others)
        else:
            self.status.fail("The last centre stays: add another first.")

    def _make_strokes(self) -> None:
        found, classes, view = self.found, self.clusters.classes, self.session.view
        if found is None or view is None or not any(classes):
            self.status.fail("Name at least one cluster as background, cytoplasm or nucleus.")
            return

        def paint() -> Strokes:
            return Strokes(view.entry.shape).written(strokes_from_clusters(found, classes), *view.window[:2])

        self._painter.submit(paint, self._add_strokes, "Painting")

    def _add_strokes(self, strokes: Strokes) -> Iterator[None]:
        if not self.session.strokes.add(strokes):
            self.status.say("Nothing was added: the clusters' sure parts, if any, are painted already.")
            return
        painted = [CLASS_NAMES[value] for value, count in strokes.counts.items() if count]
        unsure = {CLASS_NAMES[value] for value in self.clusters.classes if value != UNPAINTED} - set(painted)
        note = f" No {' or '.join(sorted(unsure))} was sure enough." if unsure else ""
        next_step = f"Go on in “Segment cells”, or undo with {keys.spelled('Ctrl+Z')}."
        self.status.say(f"Painted {', '.join(painted)}.{note} {next_step}")
        # The cells' outlines come next, and these would hide them. The next clustering brings them back.
        for name in list(self.layers.shown):
            yield
            if (layer := self.session.overlays.get(name)) is not None and layer.visible:
                layer.visible = False
                self._put_away.add(name)

    def _save_table(self) -> None:
        framed = self.session.entry is not None and self.session.entry.is_windowed
        path = ask_save_path(self, "Save the table", f"regions{'-in-frame' * framed}.csv", TABLES)
        if path and (found := self.found) is not None:
            save_file(self.status, path, lambda: write_table(path, found.full_table), FRAME_ONLY * framed)


def _describe_lesion(found: Clustering) -> str:
    area, diameter, colors = found.lesion_measures.values()
    if not area:
        return "No lesion was found."
    size = f"{in_units(area, found.pixel_size, 2)}, {in_units(diameter, found.pixel_size, 1)} across"
    return f"Lesion: {size}, {counted(int(colors), 'colour')}."
