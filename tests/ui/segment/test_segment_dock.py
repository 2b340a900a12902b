import threading

import drawn
import numpy as np
import pandas as pd
import pytest
from driving import add_strokes, answer_dialogs, choose, open_painted, settle, wait_until
from qtpy.QtWidgets import QDoubleSpinBox, QFileDialog, QSlider

from napari_cytoseg import Model, Settings
from napari_cytoseg.core.settings.segmentation import SegmentationSettings, SimplifySettings
from napari_cytoseg.ui.segment.dock import SegmentDock
from napari_cytoseg.ui.segment.stage_layers import OUTPUTS
from napari_cytoseg.ui.widgets.basics import Fold
from napari_cytoseg.ui.widgets.form import SettingRows


@pytest.fixture
def dock(session):
    return SegmentDock(session.viewer)


def line_of(control):
    line = control.native
    while not isinstance(line.parent(), SettingRows):
        line = line.parent()
    return line


def test_showing_a_setting_never_changes_it(session, dock):
    tuned = {"watershed_alpha": 0.2912345, "svm_c": 3.14159, "pde_shock": 0.285, "samples": 333, "seed": 7777}
    session.change_settings(**tuned)
    for box in dock.findChildren(QDoubleSpinBox):
        box.editingFinished.emit()  # As when the focus passes through it.
    assert session.settings == Settings(**tuned)
    assert dock.form.controls["samples"].value == 333


@pytest.mark.parametrize(
    ("name", "value"), [("watershed_alpha", 0.29), ("svm_c", 3.14), ("samples", 335), ("seed", 4097)]
)
def test_a_typed_value_is_taken_exactly(session, dock, name, value):
    box = line_of(dock.form.controls[name]).findChild(QDoubleSpinBox)
    box.setValue(value)
    box.editingFinished.emit()
    assert getattr(session.settings, name) == value


def test_the_amount_painted_shows_while_segmenting_takes_long(session, dock, monkeypatch):
    session.viewer.add_image(drawn.field())
    dock.brushes.classes[3].click()
    settle(session)
    segment, go_on = Model.segment, threading.Event()
    monkeypatch.setattr(Model, "segment", lambda *given, **named: go_on.wait(60) and segment(*given, **named))
    add_strokes(session, drawn.strokes())
    try:
        wait_until(lambda: dock.brushes.classes[3].amount == "80 px")
    finally:
        go_on.set()


def test_the_status_line_leads_from_nothing_to_cells(session, dock):
    dock.brushes.classes[3].click()
    assert "Open an image" in dock.status_line.message.text()
    session.viewer.add_image(drawn.field())
    dock.brushes.classes[3].click()
    settle(session)
    assert (session.strokes.layer.mode, session.strokes.layer.selected_label) == ("paint", 3)
    add_strokes(session, drawn.strokes() * (drawn.strokes() == 3))
    settle(session)
    assert dock.status_line.message.text() == "Now paint some cytoplasm and some background."
    assert dock.brushes.classes[3].amount == "80 px"
    add_strokes(session, drawn.strokes())
    settle(session)
    assert dock.status_line.message.text().startswith("6 cells")
    dock.brushes.history.undo.click()
    settle(session)
    assert session.live.result is None and not session.outlines.layer.data.any()


def test_an_empty_dock_offers_to_open_images(session, dock, tmp_path, monkeypatch):
    paths = drawn.write_fields(tmp_path, 2)
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (list(map(str, paths)), ""))
    dock.open_images.click()
    settle(session)
    assert session.entry.record.name == paths[0].name and not dock.open_images.isVisibleTo(dock)


def test_every_stage_is_one_click_from_a_layer_that_updates_in_place(session, dock):
    open_painted(session)
    dock.brushes.classes[2].click()
    for button in dock.layers.buttons.values():
        button.click()
    settle(session)
    layers = session.viewer.layers
    assert all(layers[name].data.shape[:2] == drawn.SHAPE for name in OUTPUTS)
    assert layers[-1] is layers.selection.active is session.strokes.layer
    assert layers["Cells"].features["index"].tolist() == np.unique(layers["Cells"].data)[1:].tolist()

    markers = layers["Markers"]
    markers.visible, markers.opacity = False, 0.2
    layers.remove("Gradient")
    session.strokes.layer.paint((110, 60), 2)
    settle(session)
    assert (layers["Markers"], markers.visible, markers.opacity) == (markers, False, 0.2)
    assert markers.data[110, 60] == 2 and not markers.editable
    assert "Gradient" not in layers and not dock.layers.buttons["Gradient"].isChecked()
    assert session.strokes.layer.mode == "paint" and dock.brushes.classes[2].isChecked()


def test_every_setting_has_a_control_that_reaches_its_limits_and_resets(session, dock):
    controls = dock.method.controls | dock.form.controls
    assert controls.keys() == SegmentationSettings.model_fields.keys()
    for name, control in dock.form.controls.items():
        if slider := control.native.parent().findChild(QSlider):
            rules = Settings.model_fields[name].metadata
            for position, side in ((slider.maximum(), "le"), (slider.minimum(), "ge")):
                slider.setValue(position)
                assert [getattr(session.settings, name)] == [
                    getattr(r, side) for r in rules if hasattr(r, side)
                ]
    for reset in dock.form.resets.values():
        reset.click()
    assert session.settings == Settings()
    assert not session.status.is_error


def test_settings_without_effect_are_hidden_and_the_result_follows_a_choice(session, dock):
    open_painted(session)
    box = dock.method.controls["classifier"].native
    box.setCurrentIndex(next(i for i in range(box.count()) if "kNN" in box.itemText(i)))
    settle(session)
    assert session.live.learned.model.settings.classifier == "knn"
    hidden = {name for name, control in dock.form.controls.items() if line_of(control).isHidden()}
    assert hidden and hidden == {name for name in dock.form.controls if not session.settings.applies(name)}


def test_a_setting_is_disabled_while_it_can_change_nothing(session, dock):
    controls = dock.form.rows[SimplifySettings].controls
    session.change_settings(pde_iterations=0)
    assert [name for name, control in controls.items() if control.enabled] == ["pde_iterations"]
    session.change_settings(pde_iterations=1)
    assert all(control.enabled for control in controls.values())


def test_a_fold_that_opens_below_the_edge_comes_into_sight(dock):
    dock.resize(340, 560)
    dock.show()
    dock.tuning.header.click()
    last = dock.form.findChildren(Fold)[-1]
    wait_until(lambda: not last.visibleRegion().isEmpty(), 30)


def test_a_fold_within_a_fold_shows_all_its_rows_each_time_it_opens(dock):
    dock.resize(340, 2000)
    dock.show()
    inner = dock.form.findChildren(Fold)[-1]
    for _ in range(2):
        dock.tuning.header.click()
        inner.header.click()
        wait_until(lambda: inner.body.visibleRegion().boundingRect().height() == inner.body.height() > 60, 30)
        inner.header.click()
        dock.tuning.header.click()
        assert not inner.isVisible()


def test_a_saved_two_class_model_segments_an_image_with_no_strokes(session, dock, tmp_path, monkeypatch):
    session.viewer.add_image(drawn.field())
    settle(session)
    add_strokes(session, np.where(drawn.strokes() == 2, 1, drawn.strokes()))
    settle(session)
    answer_dialogs(monkeypatch, tmp_path / "two", tmp_path / "two.cytoseg", tmp_path / "cells.csv")
    dock.save_model.click()
    settle(session)
    assert tuple(Model.load(tmp_path / "two.cytoseg").classes) == (1, 3)

    session.viewer.layers.clear()
    session.viewer.add_image(drawn.field(5, drawn.CENTRES[:3]))
    dock.load_model.click()
    settle(session)
    assert np.unique(session.live.result.classes).tolist() == [1, 3]
    assert not dock.method.controls["classifier"].enabled
    dock.pixel_size.box.setValue(0.5)
    dock.save_table.click()
    settle(session)
    assert pd.read_csv(tmp_path / "cells.csv").nucleus_area_um2.tolist() == pytest.approx([50] * 3, rel=0.2)
    dock.own_model.click()
    settle(session)
    assert session.live.result is None


def test_a_damaged_model_gets_a_sentence_in_plain_text_and_costs_nothing(
    session, dock, tmp_path, monkeypatch
):
    open_painted(session)
    (path := tmp_path / "&lt;broken.cytoseg").write_bytes(b"PK\x03\x04")
    answer_dialogs(monkeypatch, path)
    dock.load_model.click()
    settle(session)
    message = dock.status_line.message
    assert path.name in message.text() and message.textFormat().name == "PlainText"
    assert len(session.live.cells) == 6


def test_where_to_paint_next_takes_the_view_to_the_doubt(session, dock, monkeypatch):
    open_painted(session, scale=(2, 2), translate=(1000, 0))
    monkeypatch.setattr("napari_cytoseg.ui.segment.dock.where_to_paint", lambda *_: (100, 60))
    before = session.outlines.layer.data.copy()
    dock.where_next.click()
    settle(session)
    assert session.viewer.scene.camera.center[-2:] == (1192, 120), "as near as stays on the image"
    assert np.argwhere(session.outlines.layer.data == 5).mean(axis=0) == pytest.approx((100, 60), abs=1)
    assert not (before == 5).any()


def test_after_cancel_the_old_cells_do_not_pass_for_those_of_the_new_strokes(session, dock):
    open_painted(session)
    session.change_settings(seed=5)
    wait_until(lambda: session.status.progress)
    dock.status_line.cancel.click()
    settle(session)
    assert session.live.result is None and not session.outlines.layer.data.any()
    assert session.status.text.startswith("Cancelled")
    session.change_settings(seed=6)
    settle(session)
    assert len(session.live.cells) == 6


def test_the_papers_settings_are_one_choice_away(session, dock):
    choose(dock.presets, "Use those of")
    assert session.settings.key(SegmentationSettings) == Settings.preset("paper").key(SegmentationSettings)
