"""Mouse and keys in a real window, with the docks opened through the manifest."""

import gc
import subprocess
import sys
import weakref
from pathlib import Path

import drawn
import numpy as np
import pytest
from driving import add_strokes, canvas_of, drag, open_painted, point_at, settle
from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_cytoseg import CytosegError, read_labels
from napari_cytoseg.formats.geojson_reading import read_geojson
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.unsaved import find_unsaved
from napari_cytoseg.ui.internals import narrowed
from napari_cytoseg.ui.launch import open_viewer
from napari_cytoseg.ui.layers.overlays import FILL

pytestmark = pytest.mark.filterwarnings("error:Private attribute access")
CONTROL = Qt.KeyboardModifier.ControlModifier


def open_dock(viewer, name):
    return viewer.window.add_plugin_dock_widget("napari-cytoseg", name)[1]


def test_painting_with_the_mouse_gives_cells(window_session):
    session, viewer = window_session, window_session.viewer
    dock, canvas = open_dock(viewer, "Segment cells"), canvas_of(viewer)
    image = viewer.add_image(drawn.field())
    QTest.qWait(50)
    viewer.reset_view()
    QTest.mouseClick(dock.brushes.classes[3], Qt.MouseButton.LeftButton)
    settle(session)
    drag(viewer, (30, 26), (30, 34))
    QTest.keyClick(canvas, "s")
    drag(viewer, (15, 22), (15, 38))
    QTest.keyClick(canvas, "d")
    drag(viewer, (60, 20), (60, 160))
    settle(session)
    assert [layer.name for layer in viewer.layers] == [image.name, "Outlines", "Strokes"]
    assert viewer.layers["Strokes"].data[[30, 15, 60], [30, 30, 90]].tolist() == [3, 2, 1]
    assert np.unique(viewer.layers["Outlines"].data).tolist() == [0, 2, 3]
    assert (session.live.cells.classes == drawn.truth()).mean() > 0.95
    assert dock.brushes.classes[1].isChecked() and viewer.layers.selection.active.mode == "paint"
    assert dock.minimumSizeHint().width() <= 340 and dock.body.minimumSizeHint().width() <= 340

    point_at(viewer, (90, 150))
    assert dock.card.title.text() == f"Cell {session.live.cells.cells[90, 150]}"
    assert float(dock.card.figures["N:C ratio"].text()) == pytest.approx((8 / 22) ** 2, abs=0.03)

    QTest.keyPress(canvas, "h")
    assert [layer.opacity for layer in viewer.layers] == [1, 0, 0]
    QTest.keyRelease(canvas, "h")
    assert [layer.opacity for layer in viewer.layers] == [1, 1, 0.85] and session.strokes.brush == 1
    QTest.keyClick(canvas, "z", CONTROL)
    assert session.entry.work.strokes.counts[1] == 0

    viewer.layers.remove(image)
    viewer.open_sample("napari-cytoseg", "immunohistochemistry")
    viewer.open_sample("napari-cytoseg", "papanicolaou")
    settle(session)
    assert session.view.pixels.shape == (574, 752, 3) and session.entry.record.pixel_size
    assert viewer.screenshot(flash=False).std() > 0


def test_correcting_with_the_mouse_and_saving_through_napari(window_session, tmp_path):
    session, viewer = window_session, window_session.viewer
    canvas = canvas_of(viewer)
    open_painted(session)
    session.live.learned.model.save(tmp_path / "a.cytoseg")
    project = Project.create(tmp_path / "study")
    project.add_files(drawn.write_fields(tmp_path, 2))
    project.set_types(["NILM", "LSIL"])
    project.close()
    viewer.open(tmp_path / "study" / "project.json", plugin=None)
    settle(session)
    viewer.open(tmp_path / "a.cytoseg", plugin=None)
    settle(session)
    centre, counts = viewer.scene.camera.center, []
    for key, gesture in [
        ("r", [(30, 30)]),
        ("c", [(80, 90), (100, 90)]),
        ("j", [(30, 90), (30, 150)]),
        ("k", [(52, 52), (52, 68), (68, 68), (68, 52)]),
    ]:
        QTest.keyClick(canvas, key)
        drag(viewer, *gesture)
        settle(session)
        counts.append(len(session.live.cells))
    assert counts == [5, 6, 5, 6]
    assert viewer.scene.camera.center == centre, "a tool's drag must not move the view"
    assert not (session.outlines.layer.data == 5).any(), "the mouse's trail is gone"

    point_at(viewer, (90, 150))
    QTest.keyClick(canvas, "2")
    QTest.keyPress(canvas, Qt.Key.Key_Space)
    drag(viewer, (60, 120), (62, 125), (65, 130))
    QTest.keyRelease(canvas, Qt.Key.Key_Space)
    settle(session)
    assert viewer.scene.camera.center != centre and len(session.live.cells) == 6
    QTest.keyClick(canvas, Qt.Key.Key_Return, CONTROL)
    settle(session)
    assert session.entry.record.state == "approved"

    for name in ("cells.geojson", "classes.png", "plain"):
        session.outlines.layer.save(str(tmp_path / name))
    assert len((saved := read_geojson(tmp_path / "cells.geojson")).cells) == 6 and [
        *saved.types.values()
    ] == ["LSIL"]
    assert np.array_equal(read_labels(tmp_path / "classes.png"), session.live.cells.classes)
    assert (tmp_path / "plain.tif").exists(), "napari's own writer stays the default"
    QTest.keyClick(canvas, Qt.Key.Key_PageDown)
    assert session.entry is session.project.entries[1]


def test_the_canvas_shows_what_the_layers_hold_after_undo_hiding_and_switching(window_session, tmp_path):
    """Layers are updated in place, behind napari's back, so its own full refresh must change nothing."""
    session, viewer = window_session, window_session.viewer
    session.open.images(drawn.write_fields(tmp_path, 2))
    settle(session)

    def undo_unseen():
        with session.overlays.hidden():
            session.undo()
            settle(session)

    pictures = []
    for action in (
        lambda: add_strokes(session, drawn.strokes()),
        lambda: session.tools.edit(lambda editor: editor.delete((90, 90))),
        undo_unseen,
        lambda: session.step(1),
        lambda: session.step(-1),
        viewer.dims.transpose,
        session.undo,
    ):
        action()
        settle(session)
        pictures.append(viewer.screenshot(flash=False))
        for layer in viewer.layers:
            layer.refresh()
        assert np.array_equal(pictures[-1], viewer.screenshot(flash=False))
    assert not any(map(np.array_equal, pictures, pictures[1:]))


@pytest.mark.parametrize("highest", [60_000, 70_000])
def test_labels_of_any_width_reach_the_screen_when_overwritten(window_session, highest):
    session, viewer = window_session, window_session.viewer
    viewer.add_image(drawn.field())
    settle(session)
    for labels in (drawn.strokes() > 0, drawn.truth() > 1):
        layer = session.overlays.show_labels("Some", narrowed(labels * np.int32(highest)), None, 1, FILL)
        picture = viewer.screenshot(flash=False)
    layer.refresh()
    assert np.array_equal(picture, viewer.screenshot(flash=False))


def test_a_transposed_view_goes_to_the_right_pixel(window_session):
    session, viewer = window_session, window_session.viewer
    open_painted(session, scale=(2, 2), translate=(100, 0))
    viewer.dims.transpose()
    session.camera.go_to(30, 150, span=40)
    QTest.qWait(50)
    point_at(viewer, viewer.scene.camera.center[-2:])
    assert session.camera.pixel_at(viewer.cursor.position) == pytest.approx((30, 150), abs=1)
    assert session.camera.in_sight().holds(30, 150) and not session.camera.in_sight().holds(150, 30)


def test_a_closed_dock_stops_working_and_is_freed(window_session):
    session, viewer = window_session, window_session.viewer
    open_painted(session)
    for name in ("Segment cells", "Cluster colours", "Review", "Project"):
        holder, dock = viewer.window.add_plugin_dock_widget("napari-cytoseg", name)
        if name == "Segment cells":
            dock.layers.buttons["Markers"].click()
        settle(session)
        holder.destroyOnClose()
        session.change_settings(seed=len(name))
        left = weakref.ref(dock)
        del holder, dock
        QTest.qWait(20)
        settle(session)
        gc.collect()
        assert left() is None, name
    assert "Markers" not in viewer.layers


def test_a_script_that_just_ends_leaves_cleanly_and_keeps_the_last_stroke(window_session, tmp_path):
    code = """
import drawn, driving, napari
from napari_cytoseg.ui.session import session_of
from napari_cytoseg.ui.launch import show_dock
viewer = napari.Viewer()
session = session_of(viewer)
docks = [show_dock(viewer, name) for name in ("Segment cells", "Cluster colours", "Review")]
viewer.add_image(drawn.field(), name="last")
session.strokes.choose(3)
driving.settle(session)
session.strokes.layer.paint((30, 30), 3)
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(drawn.__file__).parent, check=True)
    assert [work.names for work in find_unsaved()] == [["last"]]


def test_launching_on_a_bad_path_is_refused_before_any_window(tmp_path):
    for path in (tmp_path, tmp_path / "absent.png"):
        with pytest.raises(CytosegError, match=path.name):
            open_viewer(path)


def test_undo_works_whichever_of_our_layers_is_selected_and_a_click_in_a_dock_leaves_the_keys(window_session):
    session, viewer = window_session, window_session.viewer
    dock = open_dock(viewer, "Project")
    viewer.add_image(drawn.field(1))
    open_painted(session)
    viewer.layers.selection.active = session.overlays.show_labels("Any", drawn.truth(), None, 1, FILL)
    QTest.keyClick(canvas_of(viewer), "z", CONTROL)
    assert not session.entry.work.strokes and session.status.text == "Undone."

    canvas_of(viewer).setFocus()
    QTest.mouseClick(dock.readings.approve, Qt.MouseButton.LeftButton)
    QTest.keyClick(dock.window().focusWidget(), Qt.Key.Key_PageUp)
    assert session.entry is session.project.entries[0]
