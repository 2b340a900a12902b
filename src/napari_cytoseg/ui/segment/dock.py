"""Paint strokes, get cells."""

import numpy as np
from napari.components import ViewerModel
from qtpy.QtWidgets import QSizePolicy

from napari_cytoseg.core.settings import Settings
from napari_cytoseg.core.settings.segmentation import (
    SEGMENTATION_STAGES,
    MarkerSettings,
    SegmentationSettings,
    WatershedSettings,
)
from napari_cytoseg.formats.settings_file import read_settings, write_settings
from napari_cytoseg.formats.tables import write_table
from napari_cytoseg.project.exporting import as_exported
from napari_cytoseg.project.measured_cells import FoundCells
from napari_cytoseg.project.type_learning import TypeLearner, save_model
from napari_cytoseg.segmentation.guidance import where_to_paint
from napari_cytoseg.ui.dock import Dock
from napari_cytoseg.ui.samples import open_painted_sample
from napari_cytoseg.ui.segment.brushes import Brushes
from napari_cytoseg.ui.segment.cell_card import CellCard
from napari_cytoseg.ui.segment.stage_layers import UNCERTAINTY, StageLayers
from napari_cytoseg.ui.slide.panel import SlidePanel
from napari_cytoseg.ui.slide.printed_bar import measure_printed_bar
from napari_cytoseg.ui.state.advice import left_out
from napari_cytoseg.ui.state.runner import Runner, save_file
from napari_cytoseg.ui.state.signals import OnClose, follow
from napari_cytoseg.ui.widgets.basics import Column, Fold, button, heading, menu_button, row
from napari_cytoseg.ui.widgets.dialogs import TABLES, ask_open_path, ask_save_path
from napari_cytoseg.ui.widgets.form import SettingRows, SettingsForm
from napari_cytoseg.ui.widgets.image_rows import ImageChoice, PixelSize
from napari_cytoseg.ui.widgets.import_on_show import ImportOnShow
from napari_cytoseg.ui.widgets.recovery import RecoveryBanner
from napari_cytoseg.ui.widgets.tool_buttons import ToolButtons

_ALWAYS_SHOWN = ("classifier", "color_space")
# Leaves the drop-down lists room to say which choice is recommended.
_LABEL_WIDTH = 92
_MODELS, _SETTINGS = "Cytoseg models (*.cytoseg)", "Settings (*.toml)"


class SegmentDock(Dock):
    tab_title = "Segment"

    def __init__(self, napari_viewer: ViewerModel) -> None:
        super().__init__(napari_viewer)
        session = self.session
        self._files = Runner(session.status, self)
        self._guide = Runner(session.status, self, quiet=True)
        self.recovery = RecoveryBanner(session, session.open)
        self.try_sample = button(
            "Try it on a sample",
            "Open a painted Papanicolaou field.",
            lambda: open_painted_sample(session.viewer, session.strokes, self.status),
        )
        self.open_images = button(
            "Open images…", "Or drag them into the window.", lambda: session.open.ask_for_images(self)
        )
        self._first_steps = row(self.open_images, self.try_sample)
        self.imported = ImportOnShow(session)
        self.image_choice = ImageChoice(session)
        self.brushes = Brushes(session, session.strokes)
        self.tools = ToolButtons(session.tools)
        self.layers = StageLayers(session.status, session.overlays, session.live)
        self.where_next = button(
            "Where to paint next", "Go to the place where a stroke would help most.", self._find_doubt
        )
        self.slide = SlidePanel(session, session.overlays, session.live, session.slides)
        self.card = CellCard(session.live, session.tools)
        self.method = SettingRows(session, _ALWAYS_SHOWN, _LABEL_WIDTH)
        self.pixel_size = PixelSize(session, _LABEL_WIDTH)
        self.from_bar = button(
            "From a bar",
            "Drag along a scale bar that is printed in the picture, and say how long it is.",
            lambda: measure_printed_bar(self, session, session.tools),
        )
        self.from_bar.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.form = SettingsForm(
            session, SEGMENTATION_STAGES, _ALWAYS_SHOWN, (MarkerSettings, WatershedSettings)
        )
        self.presets = menu_button(
            "All settings",
            "Choose, load or save every setting at once.",
            {
                "Use the recommended ones": lambda: self._use_settings(Settings()),
                "Use those of Meurie et al.": lambda: self._use_settings(Settings.preset("paper")),
                "Load…": self._load_settings,
                "Save…": self._save_settings,
            },
        )
        self.stages = Fold("Show a stage as a layer", self.layers)
        self.tuning = Fold("Fine tuning", self.form, self.presets)
        self.own_model = button(
            "Learn from my strokes again", "Stop using the loaded model.", lambda: session.use_model(None)
        )
        self.save_model = button("Save model…", "Keep what was learned, for other images.", self._save_model)
        self.load_model = button(
            "Load model…", "Segment with a saved model, without painting.", self._load_model
        )
        self.save_table = button("Save table…", "Write this image's measurements.", self._save_table)
        self.head.add(self.imported)
        self.body.add_at_top(
            self.recovery,
            self._first_steps,
            self.image_choice,
            self.brushes,
            row(self.where_next, self.layers.buttons[UNCERTAINTY]),
            heading("Mend single cells"),
            self.tools,
            self.slide,
            self.card,
            Column(self.method, row(self.pixel_size, self.from_bar)),
            self.own_model,
            row(self.save_model, self.load_model, self.save_table),
            Column(self.stages, self.tuning, spacing=0),
        )
        session.live.segmented.connect(self._guide.cancel)
        results = session.live.segmented, session.live.cells_changed, session.slides.cells_changed
        follow(self._show_state, session.settings_changed, *results)
        session.settings_changed.connect(self._show_effect)
        session.strokes.stroke_ended.connect(self._show_effect)
        session.bind_keys(session.tools.tool_keys)
        OnClose(self, lambda: session.tools.choose(None))
        session.warm_up()

    def _show_state(self) -> None:
        session, live = self.session, self.session.live
        self._first_steps.setVisible(session.entry is None)
        self.where_next.setEnabled(live.result is not None)
        self.save_model.setEnabled(live.learned is not None and live.learned.model is not None)
        has_cells = live.cells is not None and len(live.cells) > 0
        self.save_table.setEnabled(has_cells or self.slide.state.cells is not None)
        self.own_model.setVisible(session.project.model is not None)

    def _show_effect(self) -> None:
        """Whoever paints or moves a slider here wants to see what that does."""
        if self.is_in_front:
            self.imported.show_model()

    def _find_doubt(self) -> None:
        result, view = self.session.live.result, self.session.view
        if result is not None and view is not None:
            strokes = view.entry.work.strokes
            self._guide.submit(lambda: where_to_paint(result, strokes.read(view.window)), self._go_to_doubt)

    def _go_to_doubt(self, place: tuple[int, int] | None) -> None:
        view = self.session.view
        if place is None or view is None:
            self.status.say("The model is sure of this whole image. Paint only where it is wrong.")
            return
        span = max(min(view.window.shape) / 3, 48)
        # Near an edge, centring on the place would fill half the canvas with nothing.
        margin = np.minimum(span / 2, np.array(view.window.shape) / 2)
        centre = np.clip(place, margin, view.window.shape - margin)
        self.session.camera.go_to(centre[0], centre[1], span)
        self.session.outlines.ring(place, round(span / 9))
        self.status.say("The model is least sure inside the red ring. Paint what is there.")

    def _use_settings(self, settings: Settings) -> None:
        self.session.change_settings(
            **{name: getattr(settings, name) for name in SegmentationSettings.model_fields}
        )

    def _load_settings(self) -> None:
        if path := ask_open_path(self, "Load settings", _SETTINGS):
            self._files.submit(lambda: read_settings(path), self._use_settings)

    def _save_settings(self) -> None:
        settings = self.session.settings
        if path := ask_save_path(self, "Save settings", "settings.toml", _SETTINGS):
            save_file(self.status, path, lambda: write_settings(path, settings, SEGMENTATION_STAGES))

    def _load_model(self) -> None:
        if path := ask_open_path(self, "Load a model", _MODELS):
            self.session.open.model(path)

    def _save_model(self) -> None:
        if path := ask_save_path(self, "Save the model", "model.cytoseg", _MODELS):
            # Learned afresh, since the last stroke may still be on its way to the screen.
            project, cache, entry = self.session.project, self.session.cache, self.session.entry
            note = left_out(learned) if (learned := self.session.live.learned) else ""
            save_file(self.status, path, lambda: save_model(project, cache, entry, path), note)

    def _save_table(self) -> None:
        if self.slide.state.entry is not None:
            self._save_slides_table()
            return
        path = ask_save_path(self, "Save the table", "cells.csv", TABLES)
        view, cells = self.session.view, self.session.live.current_cells()
        if path and view and cells is not None:
            session, live = self.session, self.session.live
            learner = TypeLearner(session.project, session.cache, view.entry)
            found = FoundCells(view.pixels, cells, live.learned.model if live.learned else None, live.result)
            save_file(
                self.status, path, lambda: write_table(path, as_exported(learner, view.entry, found).table)
            )

    def _save_slides_table(self) -> None:
        """The live cells are only those of the frame."""
        if (cells := self.slide.state.cells) is None:
            self.status.fail("Only the framed part has cells so far. Press “Segment slide” for all of them.")
        elif self.slide.state.is_behind:
            self.status.fail(f"The table would lack your latest changes. {self.slide.state.note}")
        elif path := ask_save_path(self, "Save the table of the slide's results", "cells.csv", TABLES):
            save_file(self.status, path, lambda: write_table(path, cells.exported()))
