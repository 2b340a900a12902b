import json

import drawn
import numpy as np
import pandas as pd
import pytest
from driving import add_strokes, answer_dialogs, choose, open_painted, settle, wait_until
from napari.components import ViewerModel
from PIL import Image
from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QFileDialog, QInputDialog

from napari_cytoseg.formats.geojson_reading import read_geojson
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.record import Record
from napari_cytoseg.ui.files import write_layer
from napari_cytoseg.ui.layers.image_files import SAMPLE_MARK
from napari_cytoseg.ui.project.dock import ProjectDock
from napari_cytoseg.ui.session import session_of


@pytest.fixture
def dock(session, tmp_path, monkeypatch):
    """A new project of three images, inside their folder."""
    dock = ProjectDock(session.viewer)
    drawn.write_fields(tmp_path / "fields", 3)
    answer_dialogs(monkeypatch, tmp_path / "fields", tmp_path / "fields")
    for menu, entry in (("Project", "New"), ("Images", "Add a folder")):
        choose(dock.menus[menu], entry)
        settle(session)
    return dock


def details(dock):
    return [dock.images.images.details(entry) for entry in dock.images.images.entries]


def test_paint_correct_approve_go_on_and_export(session, dock, tmp_path, monkeypatch):
    dock.readings.approve.click()
    assert "no cells to approve" in session.status.text
    add_strokes(session, drawn.strokes())
    settle(session)
    session.project.set_types(["NILM", "LSIL"])
    dock.tools.types.activated.emit(1)
    session.tools.use([(90, 30)])
    dock.tools.buttons["Delete"].click()
    session.tools.use([(30, 90)])
    session.tools.use([(90, 90)])
    session.change_settings(seed=3)
    settle(session)
    dock.readings.approve.click()
    settle(session)
    dock.least_sure.click()
    settle(session)
    assert details(dock)[0] == "approved · 4 cells"
    assert session.entry is not session.project.entries[0] and len(session.live.cells) == 6
    assert session.tools.tool == "Delete" and len(session.viewer.layers) == 3
    assert "1 of 3 approved" in dock.title.text()

    answer_dialogs(monkeypatch, tmp_path / "out")
    choose(dock.menus["Export"], "Approved", "QuPath")
    settle(session)
    features = json.loads((tmp_path / "out" / "field 0.geojson").read_text())["features"]
    assert [f["properties"].get("classification", {}).get("name") for f in features].count("LSIL") == 1
    assert len(features) == 4

    answer_dialogs(monkeypatch, tmp_path / "out" / "field 0.geojson")
    session.project.set_types([])
    choose(dock.menus["Import"], "For this image", "QuPath")
    settle(session)
    dock.imports.preview.accept()
    settle(session)
    assert (len(session.live.cells), session.project.types) == (4, ["LSIL"])
    dock.readings.box.activated.emit(0)
    settle(session)
    assert len(session.live.cells) == 6


def test_foreign_masks_are_previewed_then_measured_and_corrected_with_no_model(
    session, dock, tmp_path, monkeypatch
):
    (tmp_path / "masks").mkdir()
    for name in ("field 0_mask", "field 1_mask", "stray"):
        Image.fromarray(np.uint8([0, 0, 2, 1])[drawn.truth()]).save(tmp_path / "masks" / f"{name}.png")
    answer_dialogs(monkeypatch, tmp_path / "masks")
    choose(dock.menus["Import"], "For all images", "Mask of classes")
    settle(session)
    preview = dock.imports.preview
    assert "with care" in preview.sentence.text()
    assert session.entry.record.state == "new"
    preview.boxes[1].setCurrentText("nucleus")
    preview.boxes[2].setCurrentText("cytoplasm")
    preview.accept()
    settle(session)
    assert "field 2.png" in session.status.text and "stray.png" in session.status.text
    assert np.array_equal(session.live.cells.classes, drawn.truth())
    session.tools.edit(lambda editor: editor.delete((30, 30)))
    settle(session)
    assert (session.live.result, len(session.live.table)) == (None, 5)


def test_a_turned_photographs_mask_is_asked_about_and_its_outlines_are_turned_back(
    session, dock, tmp_path, monkeypatch
):
    exif, stored = Image.Exif(), np.zeros(drawn.SHAPE, np.uint8)
    exif[274], stored[10:30, 10:30], stored[10:30, 30:50] = 3, 1, 2
    Image.fromarray(drawn.field()).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(stored).save(tmp_path / "mask.png")
    session.show(session.project.add_files([tmp_path / "turned.png"])[0][0])
    settle(session)
    monkeypatch.setattr(QInputDialog, "getItem", lambda *asked: (asked[3][0], "orientation tag" in asked[2]))
    answer_dialogs(monkeypatch, tmp_path / "mask.png", tmp_path / "out")
    choose(dock.menus["Import"], "For this image", "Mask of classes")
    settle(session)
    dock.imports.preview.use.setCurrentIndex(1)
    dock.imports.preview.accept()
    settle(session)
    np.testing.assert_array_equal(session.live.cells.nuclei, stored[::-1, ::-1])
    choose(dock.menus["Export"], "This image", "QuPath")
    settle(session)
    monkeypatch.setattr("napari.current_viewer", lambda: session.viewer)
    layer = session.outlines.layer.as_layer_data_tuple()
    write_layer(str(tmp_path / "layer.geojson"), [layer])
    for name in ("out/turned.geojson", "layer.geojson"):
        assert read_geojson(tmp_path / name).cells[0].nucleus.bounds == (10, 10, 30, 30)


def test_a_second_reading_is_blind(session, dock):
    add_strokes(session, drawn.strokes())
    settle(session)
    dock.readings.start_reading("Second")
    settle(session)
    assert not session.outlines.layer.data.any() and not session.strokes.layer.visible
    session.tools.use([(30, 30)])
    settle(session)
    assert (len(session.live.cells), session.entry.work.annotation.origin) == (1, "drawn")

    shown = []
    session.live.cells_changed.connect(lambda: shown.append(len(session.live.cells or ())))
    dock.next.click()
    settle(session)
    assert not any(shown), "the next image must not show the model's cells, even for a moment"
    assert (session.entry.work.active, session.entry.record.state) == ("Second", "new")
    dock.readings.box.activated.emit(0)
    dock.next.click()
    settle(session)
    assert len(session.live.cells) == 6


def test_pixel_size_and_case_are_given_to_many_images_at_once(session, dock, monkeypatch):
    monkeypatch.setattr(QInputDialog, "getDouble", lambda *_: (0.25, True))
    session.project.entries[1].update(case="typed")
    for entry in ("Select all", "Pixel size", "Take each"):
        choose(dock.menus["Images"], entry)
    records = [entry.record for entry in session.project.entries]
    assert [(r.pixel_size, r.case) for r in records] == [(0.25, "fields"), (0.25, "typed"), (0.25, "fields")]


def test_more_strokes_on_an_image_out_of_sight_retrain_the_model(session, dock):
    other = session.project.entries[1]
    drawn.paint(other, drawn.strokes() * (drawn.strokes() != 2))
    settle(session)
    assert session.live.learned.classes == {1, 3}
    drawn.paint(other, drawn.strokes())
    settle(session)
    assert session.live.learned.classes == {1, 2, 3}


def test_the_next_window_offers_the_project_that_was_open_last(session, dock):
    session.close()
    again = ProjectDock(ViewerModel())
    settle(again.session)
    assert again.resume.text() == "Open “fields” again"
    again.resume.click()
    settle(again.session)
    assert again.title.text() == "fields · 0 of 3 approved" and again.resume.isHidden()
    again.session.close()


def test_a_correction_sets_off_no_segmenting_to_talk_over_it(session, dock):
    add_strokes(session, drawn.strokes())
    dock.next.click()
    settle(session)
    result = session.live.result
    session.tools.edit(lambda editor: editor.delete((30, 30)))
    settle(session)
    assert session.live.result is result and session.status.text.startswith("Deleted cell")


def test_locking_an_image_holds_out_its_case(session, dock):
    add_strokes(session, drawn.strokes())
    dock.images.selectAll()
    dock.properties.case.textEdited.emit("case 9")
    dock.next.click()
    settle(session)
    assert session.live.result is not None
    dock.properties.test.click()
    settle(session)
    assert session.live.result is None
    assert all("test set · case 9" in line for line in details(dock))


def test_a_lost_image_is_said_and_relinked(session, dock, tmp_path, monkeypatch):
    (tmp_path / "moved").mkdir()
    session.project.entries[2].record.path.rename(tmp_path / "moved" / "other.png")
    session.show(session.project.entries[2])
    settle(session)
    assert "relink" in session.status.text and dock.properties.find_lost.isVisibleTo(dock)
    assert not any(layer.visible for layer in session.viewer.layers)
    answer_dialogs(monkeypatch, tmp_path / "moved")
    dock.properties.find_lost.click()
    settle(session)
    assert np.array_equal(session.view.pixels, drawn.field(2))
    assert session.viewer.layers[0].visible


def test_a_failed_save_is_shown_until_it_succeeds(session, dock):
    session.project.saver.flush()
    (blocker := session.project.path / "settings.toml").unlink()
    blocker.mkdir()
    session.change_settings(seed=5)
    wait_until(lambda: "settings.toml" in dock.save_warning.text())
    assert dock.save_warning.isVisibleTo(dock)
    blocker.rmdir()
    session.project.saver.flush()
    wait_until(lambda: not dock.save_warning.isVisibleTo(dock))


def test_of_two_thousand_images_only_those_in_sight_are_read(session, tmp_path):
    project = Project.create(tmp_path / "large")
    project.add(*(Record(name=f"{n}.png", checksum=str(n), path=tmp_path / f"{n}.png") for n in range(2000)))
    dock = ProjectDock(session.viewer)
    session.set_project(project)
    dock.show()
    dock.images.scrollToBottom()
    wait_until(lambda: dock.images.images.thumbnail(project.entries[-1]) is None and not session.busy)
    assert dock.images.model().rowCount() == 2000
    assert len(dock.images.images._thumbnails) < 40
    assert not any(entry.is_loaded for entry in project.entries)
    dock.close()


def test_work_before_a_project_is_offered_back_and_then_saved_as_one(session, tmp_path, monkeypatch):
    open_painted(session, name="<b>smear</b>")
    session.close()
    later = session_of(ViewerModel())
    dock = ProjectDock(later.viewer)
    settle(later)
    assert dock.recovery.isVisibleTo(dock) and "<b>smear</b>" in dock.recovery.message.text()
    dock.recovery.restore.click()
    settle(later)
    assert np.array_equal(later.strokes.layer.data, drawn.strokes())
    assert len(later.live.cells) == 6 and not dock.recovery.isVisibleTo(dock)
    answer_dialogs(monkeypatch, tmp_path / "study")
    dock.keep.click()
    settle(later)
    assert dock.title.text().startswith("study")
    later.close()


def test_a_sample_stays_out_of_the_export_of_all_images(session, dock, tmp_path, monkeypatch):
    add_strokes(session, drawn.strokes())
    settle(session)
    first, *real = session.project.entries
    drawn.paint(real[0], drawn.strokes())
    first.update(sample=True)
    answer_dialogs(monkeypatch, tmp_path / "all.csv")
    choose(dock.menus["Export"], "All images", "Table")
    settle(session)
    assert set(pd.read_csv(tmp_path / "all.csv")["image"]) == {entry.record.name for entry in real}


def test_a_picture_joins_a_saved_project_only_when_asked_and_closing_lets_go(session, dock):
    project = session.project
    session.camera.go_to(10, 10, 20)
    layer = session.viewer.add_image(drawn.field(7), name="holiday")
    settle(session)
    assert session.camera.in_sight().holds(110, 170)
    assert len(project.entries) == 3 and session.entry is None and layer.visible
    assert dock.outsiders.isVisibleTo(dock) and "holiday" in dock.outsiders.message.text()
    dock.admit.click()
    settle(session)
    assert session.entry is project.entries[3] and not dock.outsiders.isVisibleTo(dock)
    session.viewer.open(project.entries[1].record.path, plugin="napari")
    settle(session)
    assert session.entry is project.entries[1]
    add_strokes(session, drawn.strokes())

    choose(dock.menus["Project"], "Close")
    settle(session)
    assert session.project.is_unsaved and session.entry is None and not session.project.entries
    assert "field 0.png" not in session.viewer.layers
    session.viewer.add_image(np.tile(drawn.field(), (3, 3, 1)))
    settle(session)
    assert session.camera.in_sight().holds(350, 530) and dock.resume.text() == "Open “fields” again"
    dock.resume.click()
    settle(session)
    assert session.entry.record.name == "field 1.png" and session.entry.work.strokes


def test_a_new_project_takes_a_new_name_and_the_sample_leaves(session, tmp_path, monkeypatch):
    dock = ProjectDock(session.viewer)
    painted = {"metadata": {SAMPLE_MARK: drawn.strokes()}, "name": "sample"}
    session.viewer.add_image(drawn.field(), **painted)
    settle(session)
    session.viewer.add_image(drawn.field(1))
    settle(session)
    assert "sample" not in session.viewer.layers and len(session.project.entries) == 1
    session.viewer.add_image(drawn.field(), **painted)
    settle(session)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "Smears 2.1"), ""))
    choose(dock.menus["Project"], "New")
    settle(session)
    assert session.project.path == tmp_path / "Smears 2.1" and "sample" not in session.viewer.layers


def test_no_button_moves_when_the_status_wraps(session, dock):
    dock.resize(340, 760)
    dock.show()
    places = set()
    for text in ("Short.", "Many words. " * 40):
        session.status.say(text)
        QTest.qWait(30)
        places.add(dock.readings.approve.mapTo(dock, QPoint()).y())
    dock.close()
    assert len(places) == 1
