"""The Cell types dock and its gallery, with the mouse and the keys, in a real viewer."""

import json

import drawn
import numpy as np
import pandas as pd
import pytest
from driving import LEFT, add_strokes, answer_dialogs, canvas_of, choose, drag, settle, settle_dock
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QInputDialog, QMessageBox

from napari_cytoseg.cells.type_colors import NOT_A_CELL, type_colors
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.project.cell_order import Order
from napari_cytoseg.ui.cell_types.dock import CellTypesDock
from napari_cytoseg.ui.cell_types.type_layer import LAYER, VALUES
from napari_cytoseg.ui.samples import open_painted_sample

CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier
COLORS = type_colors(["Positive", "Negative"])


def open_two_fields(session, dock, folder):
    paths = [folder / f"{seed}.png" for seed in range(2)]
    for seed, path in enumerate(paths):
        write_image(path, drawn.two_kinds(seed))
    session.show(session.project.add_files(paths)[0][0])
    settle_dock(dock)
    assert "paint a few strokes" in dock.status.text
    add_strokes(session, drawn.strokes_on_both_kinds())
    settle_dock(dock)
    assert "Name your types" in dock.status.text
    choose(dock.lists, "Positive")
    settle_dock(dock)


@pytest.fixture
def dock(session, tmp_path):
    """Two fields, with two cells of each kind typed in the first."""
    dock = CellTypesDock(session.viewer)
    open_two_fields(session, dock, tmp_path)
    for name, places in (("Negative", (0, 1)), ("Positive", (3, 4))):
        dock.counts.buttons[name].click()
        for place in places:
            session.tools.use([drawn.CENTRES[place][::-1]])
    settle_dock(dock)
    yield dock
    dock.close()


def figures(dock, name):
    return [label.text() for label in dock.counts.figures[name]]


def marks(session, place, name):
    """How many pixels of a type's colour lie around a cell."""
    row, column = drawn.CENTRES[place]
    lines = session.overlays.get(LAYER).data
    return (lines[row - 29 : row + 29, column - 29 : column + 29] == VALUES[COLORS[name]]).sum()


def pick_from(button, name):
    button.menu().aboutToShow.emit()
    choose(button, name)


def test_clicking_cells_and_pressing_keys_in_the_gallery_gives_a_count(window_session, tmp_path):
    session, viewer = window_session, window_session.viewer
    dock = viewer.window.add_plugin_dock_widget("napari-cytoseg", "Cell types")[1]
    open_two_fields(session, dock, tmp_path)
    QTest.mouseClick(dock.counts.buttons["Negative"], LEFT)
    drag(viewer, (60, 60))
    assert "click inside an outline" in dock.status.text
    for place in (0, 1):
        drag(viewer, drawn.CENTRES[place])
    settle_dock(dock)
    assert "of one type, Negative" in dock.status.text and not marks(session, 2, "Negative")
    QTest.mouseClick(dock.counts.buttons["Positive"], LEFT)
    for place in (3, 4):
        drag(viewer, drawn.CENTRES[place])
    settle_dock(dock)
    assert marks(session, 0, "Negative") > 1.2 * marks(session, 2, "Negative") > 0
    assert marks(session, 5, "Positive") and not marks(session, 5, "Negative")
    assert figures(dock, "Positive") == ["2", "6", "50.0", "25–75"]
    assert dock.minimumSizeHint().width() <= 340 and dock.body.minimumSizeHint().width() <= 340

    QTest.mouseClick(dock.open_gallery, LEFT)
    window, gallery = dock.gallery, dock.gallery.gallery
    settle_dock(dock)
    assert window.width() > 2 * dock.width()
    assert window.selection.arrangement.groups == [("Positive", 6), ("Negative", 6)]
    QTest.mouseClick(gallery.viewport(), LEFT, pos=gallery.tile(0).center())
    QTest.mouseClick(gallery.viewport(), LEFT, SHIFT, gallery.tile(5).center())
    assert len(window.selection.chosen) == 6
    QTest.keyClick(gallery, Qt.Key.Key_Return)
    settle_dock(dock)
    assert figures(dock, "Positive")[:2] == ["6", "6"] and not window.selection.chosen
    QTest.keyClick(gallery, "z", CONTROL)
    settle_dock(dock)
    assert [len(entry.work.annotation.types) for entry in session.project.entries] == [4, 0]

    window.order.pick(Order("suggested"))
    settle_dock(dock)
    assert len(window.selection.order) == 8
    QTest.keyClick(gallery, "a", CONTROL)
    QTest.mouseClick(gallery.viewport(), LEFT, CONTROL, gallery.tile(1).center())
    QTest.keyClick(gallery, "3")
    settle_dock(dock)
    assert figures(dock, NOT_A_CELL)[0] == "7" and "Left out" in dock.counts.total.text()
    QTest.keyClick(gallery, "z", CONTROL)
    window.close()

    QTest.mouseClick(dock.regions.draw, LEFT)
    drag(viewer, (2, 2), (2, 60), (117, 60), (117, 2))
    QTest.keyClick(canvas_of(viewer), Qt.Key.Key_Escape)
    settle_dock(dock)
    assert dock.counts.total.text() == "8 cells. Left out: 4 outside the regions."
    dock.counts.region.pick("Region 1")
    settle_dock(dock)
    assert figures(dock, "Positive")[1:3] == ["1", "50.0"]
    dock.parentWidget().destroyOnClose()
    settle(session)
    assert LAYER not in viewer.layers


def test_counts_follow_scope_filters_and_stain_and_are_saved(session, dock, tmp_path, monkeypatch):
    assert dock.counts.total.text() == "12 cells." and "Positive" in dock.confusion.matrix.text()
    session.entry.update(case="A", pixel_size=1.0)
    settle_dock(dock)
    dock.counts.scope.pick("This case")
    pick_from(dock.filters.types, "Negative")
    dock.stains.stain.pick("cytoplasm_eosin_od")
    settle_dock(dock)
    assert dock.counts.total.text().startswith("3 cells in 0.0216 mm², or 139 for each mm². Left out: 3")
    dock.filters.reset.click()
    settle_dock(dock)
    densities = np.sort(dock.state.shown.table["cytoplasm_eosin_od"])
    for box, density in zip(dock.stains.thresholds[::-1], (4, 3, densities[2:4].mean()), strict=True):
        box.setValue(density)
    settle_dock(dock)
    assert dock.stains.score.text() == "50.0% positive, and an H-score of 50."
    dock.stains.thresholds[0].setValue(5)
    assert "rising thresholds" in dock.status.text and dock.stains.thresholds[0].value() < 3

    ring = [[0, 0], [120, 0], [120, 120], [0, 120], [0, 0]]
    shape = {"type": "Polygon", "coordinates": [ring]}
    region = {
        "type": "Feature",
        "geometry": shape,
        "properties": {"objectType": "annotation", "name": "Tumour"},
    }
    (tmp_path / "a.geojson").write_text(json.dumps([region]))
    answer_dialogs(monkeypatch, *(tmp_path / name for name in ("a.geojson", "summary.csv", "report.html")))
    dock.regions.load.click()
    settle_dock(dock)
    dock.save_summary.click()
    pick_from(dock.save_report, "With the cells most like Positive")
    settle_dock(dock)
    summary = pd.read_csv(tmp_path / "summary.csv").query("type == 'Positive' and level != 'image'")
    assert summary["cells"].tolist() == [2, 2, 5, 2] and "Tumour" in set(summary["region"])
    assert "4 cells counted" in (tmp_path / "report.html").read_text()
    pick_from(dock.regions.remove, "Tumour")
    assert not session.entry.record.regions


def test_types_are_approved_renamed_and_removed_only_when_asked(session, dock, monkeypatch):
    def given():
        return sorted(session.entry.work.annotation.types.values())

    def write(text):
        monkeypatch.setattr(QInputDialog, "getMultiLineText", lambda *_: (text, True))
        dock.edit_types.click()
        settle_dock(dock)

    assert len(given()) == 4
    dock.approve.click()
    settle_dock(dock)
    assert given() == ["Negative"] * 3 + ["Positive"] * 3 and not session.entry.work.annotation.cells
    write("Pink\nNegative")
    assert given() == ["Negative"] * 3 + ["Pink"] * 3 and figures(dock, "Pink")[:2] == ["3", "6"]
    for answer, left in ((QMessageBox.StandardButton.No, 6), (QMessageBox.StandardButton.Yes, 3)):
        monkeypatch.setattr(QMessageBox, "exec", lambda _, answer=answer: answer)
        write("Pink")
        assert len(given()) == left and len(session.project.types) == left // 3


def test_given_types_return_with_their_image_and_are_in_the_live_table(session, dock):
    for step in (1, -1):
        session.step(step)
        settle_dock(dock)
    assert dock.state.shown.given.sum() == 4 and marks(session, 2, "Negative")
    session.tools.use([drawn.CENTRES[5][::-1]])
    settle_dock(dock)
    assert sorted(session.live.table["type"]) == ["", "Negative", "Negative", *["Positive"] * 3]


def test_the_sample_opens_with_types_that_leave_with_it(session):
    dock = CellTypesDock(session.viewer)
    open_painted_sample(session.viewer, session.strokes, session.status)
    settle_dock(dock)
    cells = dock.state.shown
    assert len(session.project.types) == 3 and set(cells.types) == set(session.project.types)
    assert 12 <= cells.given.sum() <= 15 and not session.entry.can_undo
    session.viewer.add_image(drawn.field())
    settle_dock(dock)
    assert session.project.types == [] and dock.state.every is None


def test_colours_that_were_drawn_before_a_zoom_are_drawn_again(session, dock):
    cells, style = dock.state.shown, dock.layer.style()
    dock.layer.take(cells, style._replace(thickness=style.thickness + 3).draw(cells))
    settle_dock(dock)
    assert np.array_equal(session.overlays.get(LAYER).data, style.draw(cells).lines)
