import threading
import tracemalloc

import cv2
import dask.array as da
import drawn
import numpy as np
import pandas as pd
import pytest
import scans
import shapely
from driving import add_strokes, answer_dialogs, drag, settle, settle_dock, wait_until
from napari.layers import Shapes
from qtpy.QtCore import QEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QInputDialog

from napari_cytoseg.batch.slide_cells import SlideCells
from napari_cytoseg.batch.slides import SlideResult
from napari_cytoseg.cell_types.clicks import cell_at
from napari_cytoseg.cell_types.filters import CellFilter
from napari_cytoseg.core.progress import report, watching
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.giving import give_types
from napari_cytoseg.project.project import Project
from napari_cytoseg.segmentation.stain import StainStatistics
from napari_cytoseg.ui.cell_types.dock import CellTypesDock
from napari_cytoseg.ui.layers.pyramid import Pyramid
from napari_cytoseg.ui.segment.dock import SegmentDock
from napari_cytoseg.ui.slide.panel import SlidePanel
from napari_cytoseg.ui.slide.regions import drawn_regions
from napari_cytoseg.ui.slide.result_layers import CELLS, HEAT
from napari_cytoseg.ui.slide.state import WHOLE_SLIDE
from napari_cytoseg.ui.slide.time_left import telling_time_left

SHAPE = 1100, 6200
CENTRES = [(300, 100), (3000, 500), (3100, 560), (4096, 700), (6000, 1000)]


@pytest.fixture(scope="module")
def slide_path(tmp_path_factory):
    image = np.tile(scans.glass((100, 100)), (11, 62, 1))
    for centre in CENTRES:
        cv2.circle(image, centre, 24, scans.CYTOPLASM, -1)
        cv2.circle(image, centre, 9, scans.NUCLEUS, -1)
    path = scans.write_pyramid(tmp_path_factory.mktemp("slide") / "a.ome.tif", image, 0.5, tile=(512, 512))
    return path.rename(path.with_name("a.svs"))  # napari offers our reader only for scanners' extensions.


def paint(session):
    """Strokes on the second cell and the glass beside it."""
    window = session.view.window
    strokes, (x, y) = np.zeros(window.shape, np.uint8), np.subtract(CENTRES[1], window[1::-1])
    for value, row, reach in ((3, y, 6), (2, y + 16, 9), (2, y - 16, 9), (1, y + 36, 40), (1, y - 70, 40)):
        strokes[row - 1 : row + 2, x - reach : x + reach] = value
    add_strokes(session, strokes)
    settle(session)


def open_painted_slide(session, path):
    panel = SlidePanel(session, session.overlays, session.live, session.slides)
    (layer,) = session.viewer.open(path, plugin="napari-cytoseg")
    settle(session)
    paint(session)
    return panel, layer


def test_types_clicked_on_a_slide_teach_from_outside_the_frame(session, slide_path, tmp_path, monkeypatch):
    panel, _ = open_painted_slide(session, slide_path)
    dock = CellTypesDock(session.viewer)
    session.project.set_types(["a", "b"])
    for name, centre in (("a", CENTRES[1]), ("b", CENTRES[2])):
        dock.counts.buttons[name].click()
        session.tools.use([centre])
    settle_dock(dock)
    assert dock.state.shown.is_part and dock.state.shown.types.all()
    session.show(session.entry, around=(50, 150))
    settle_dock(dock)
    assert not dock.state.shown.given.any() and dock.state.shown.learner.examples.types == ["a", "b"]
    session.project.set_counting(cell_filter=CellFilter(leave_out=("b",)))
    answer_dialogs(monkeypatch, tmp_path / "out")
    panel.start.click()
    settle_dock(dock)
    assert set(pd.read_csv(tmp_path / "out" / "cells.csv")["type"]) == {"a"}


def test_a_slide_is_painted_segmented_mapped_judged_and_reopened(session, slide_path, tmp_path, monkeypatch):
    panel, layer = open_painted_slide(session, slide_path)
    assert layer.multiscale and session.entry.record.pixel_size == 0.5 and not panel.isHidden()
    assert len(session.live.cells) == 3
    # Both what was learned from the painted tiles and the live window are seen in the whole slide's light.
    model, slide = session.live.learned.model, session.entry.slide()
    np.testing.assert_allclose(model.stain.density, StainStatistics.of(slide).density, rtol=0.05, atol=0.01)
    assert session.live.result.normalization[:2] == model.normalization(slide)[:2]
    answer_dialogs(monkeypatch, tmp_path / "out")
    panel.start.click()
    settle(session)
    assert panel.state.status.text.startswith("5 cells")
    labels = session.overlays.get(CELLS)
    assert labels.multiscale and tuple(labels.scale) == (0.5, 0.5)
    assert sorted(labels.data[0][y, x] for x, y in CENTRES) == [1, 2, 3, 4, 5]
    assert scans.same_objects(labels.data[0][session.view.window.slices], session.live.cells.cells)

    panel.measure.activated.emit(1)
    settle(session)
    heat = session.overlays.get(HEAT)
    assert all(heat.get_value((y / 2, x / 2), world=True) > 0 for x, y in CENTRES)
    assert session.view is not None  # The heat map was not taken for an image to paint on.

    cells = session.cell_sets[WHOLE_SLIDE]
    assert tuple(cells.thumbnail(4, 64)[32, 32]) == scans.NUCLEUS
    for row, verdict in ((0, "rejected"), (1, "flagged"), (1, None)):
        cells.judge(row, verdict, "=someone")

    strokes = session.entry.work.strokes
    session.project.save_as(tmp_path / "project")
    session.set_project(Project())
    session.viewer.layers.clear()
    session.open.project(tmp_path / "project")
    settle(session)
    assert session.entry.work.strokes == strokes and len(session.live.cells) == 3
    assert session.images.layer_of(session.entry).multiscale and CELLS in session.overlays
    assert [panel.state.cells.verdict_of(row) for row in range(3)] == ["rejected", None, None]
    assert sum(path.stat().st_size for path in (tmp_path / "project").rglob("*")) < 200_000


def test_corrections_and_types_reach_a_run(session, slide_path, tmp_path, monkeypatch):
    panel, _ = open_painted_slide(session, slide_path)
    session.tools.edit(lambda editor: editor.delete(CENTRES[2]))
    settle(session)
    # Two cells that look alike, so that no classifier could give them these types.
    types = {cell_at(session.live.cells, 500, 3000): "a", cell_at(session.live.cells, 700, 4092): "b"}
    give_types(session.entry, types, "")
    settle(session)
    answer_dialogs(monkeypatch, tmp_path / "out")
    panel.start.click()
    settle(session)
    table = panel.state.cells.table.sort_values("x_um")
    np.testing.assert_allclose(table["x_um"], [150, 1500, 2048, 3000], atol=2)
    assert table["type"].tolist()[1:3] == ["a", "b"] and set(table["type"]) == {"a", "b"}
    assert (table["type_probability"] == 1).tolist() == [False, True, True, False]
    assert not panel.state.is_behind and not panel.state.note


def total_of(dock):
    return dock.counts.total.text().partition(" in ")[0]


def test_results_follow_corrections_and_types(session, slide_path, tmp_path, monkeypatch):
    panel, _ = open_painted_slide(session, slide_path)
    dock, state, out = CellTypesDock(session.viewer), panel.state, tmp_path / "out"
    session.project.set_types(["a", "b"])
    answer_dialogs(monkeypatch, out, tmp_path / "summary.csv")
    panel.start.click()
    settle_dock(dock)
    assert dock.counts.scope.currentText() == WHOLE_SLIDE and total_of(dock) == "5 cells"
    state.cells.judge(4, "flagged", "")
    session.overlays.get(CELLS).opacity = 0.7

    session.tools.edit(lambda editor: editor.delete(CENTRES[2]))
    assert state.counts is None and "not up to date" in dock.counts.total.text()
    for name, (x, y) in (("a", CENTRES[1]), ("b", (4092, 700))):
        give_types(session.entry, {cell_at(session.live.cells, y, x): name}, "")
    settle_dock(dock)
    table, layer = pd.read_csv(out / "cells.csv"), session.overlays.get(CELLS)
    assert total_of(dock) == "4 cells" and table["cell"].tolist() == [1, 2, 4, 5]
    assert table["type"].tolist()[1:3] == ["a", "b"] and state.cells.verdict_of(3) == "flagged"
    assert dock.counts.figures["a"][1].text() == str((table["type"] == "a").sum())
    shown = [layer.data[0][y, x] for x, y in CENTRES[1:4]]
    assert shown[1] == 0 and len(set(shown)) == 3 and layer.opacity == 0.7
    dock.save_summary.click()
    settle_dock(dock)
    assert (tmp_path / "summary.csv").read_bytes() == (out / "summary.csv").read_bytes()

    # A file that someone edited is not replaced unasked, though the counts go on.
    (out / "summary.csv").write_text("mine")
    session.project.set_counting(cell_filter=CellFilter(min_area=1e4))
    settle_dock(dock)
    assert total_of(dock) == "0 cells" and "summary.csv was changed" in dock.slide_note.text.text()
    assert (out / "summary.csv").read_text() == "mine" and len(pd.read_csv(out / "cells.csv")) == 4
    monkeypatch.setattr("napari_cytoseg.ui.slide.results_note.confirm", lambda *_: True)
    dock.slide_note.retry.click()
    settle_dock(dock)
    assert pd.read_csv(out / "cells.csv").empty and not state.note


def test_results_catch_up_with_their_own_project_only(session, slide_path, tmp_path, monkeypatch):
    panel, _ = open_painted_slide(session, slide_path)
    state, out = panel.state, tmp_path / "out"
    answer_dialogs(monkeypatch, out)
    panel.start.click()
    settle(session)
    # The results keep their own model when the project's changes.
    add_strokes(session, np.pad(np.ones((3, 40), np.uint8), ((0, 1097), (0, 2008))))
    settle(session)
    assert "earlier strokes" in state.note and not state.is_behind
    session.tools.edit(lambda editor: editor.delete(CENTRES[2]))
    session.project.save_as(tmp_path / "project")
    session.set_project(Project())
    session.viewer.layers.clear()
    state.status.cancel()  # As quitting does.
    settle(session)
    assert SlideResult.read(out).cells == 5
    session.open.project(tmp_path / "project")
    settle(session)
    assert SlideResult.read(out).cells == len(state.counts.kept) == 4 and "earlier strokes" in state.note

    session.set_project(Project())
    session.viewer.layers.clear()
    session.viewer.open(slide_path, plugin="napari-cytoseg")
    settle(session)
    state.load(out)
    settle(session)
    assert SlideResult.read(out).cells == 4 and state.counts is None and "cannot follow" in state.note


def test_a_window_opens_a_slide_at_once_and_reads_its_overview_meanwhile(
    window_session, slide_path, monkeypatch
):
    read_overview, go_on = Pyramid.read_overview, threading.Event()
    monkeypatch.setattr(Pyramid, "read_overview", lambda self: go_on.wait(60) and read_overview(self))
    (layer,) = window_session.viewer.open(slide_path, plugin="napari-cytoseg")
    grey = layer.thumbnail.copy()
    assert np.ptp(layer.data[-1][:]) == 0
    settle(window_session)
    view = window_session.view
    go_on.set()
    wait_until(lambda: not np.array_equal(layer.thumbnail, grey), 30)
    assert layer.data[-1][:].min() < 150 and window_session.view is view


def test_going_between_a_field_and_a_slide_never_mixes_units(window_session, slide_path, tmp_path):
    session, layers, units = window_session, window_session.viewer.layers, []
    SlidePanel(session, session.overlays, session.live, session.slides)
    layers.events.inserted.connect(lambda _: units.append(layers.extent.units))
    session.open.images([*drawn.write_fields(tmp_path, 1), slide_path])
    settle(session)
    add_strokes(session, drawn.strokes())
    for step in (0, 1, -1, 1):
        session.step(step)
        settle(session)
        assert layers[0].name == session.entry.record.name and len(session.project.entries) == 2
    assert None not in units and layers[0].multiscale


def test_only_drawn_regions_and_the_missing_size_is_asked_for(session, slide_path, tmp_path, monkeypatch):
    panel, _ = open_painted_slide(session, slide_path)
    session.use_model(session.live.learned.model)
    session.entry.update(pixel_size=None)
    settle(session)
    panel.draw.click()
    panel.start.click()
    assert "Draw a rectangle" in panel.state.status.text
    session.viewer.layers["Regions"].add_rectangles([[400, 2900], [1090, 3050]])
    monkeypatch.setattr(QInputDialog, "getDouble", lambda *_: (0.5, True))
    answer_dialogs(monkeypatch, tmp_path / "out")
    panel.start.click()
    settle(session)
    assert panel.state.cells.table["x_um"].round().tolist() == [1500]

    panel.state.cells.judge(0, "accepted", "")
    panel.where.setCurrentIndex(0)
    monkeypatch.setattr("napari_cytoseg.ui.slide.panel.confirm", lambda *_: True)
    answer_dialogs(monkeypatch, tmp_path / "out")
    panel.start.click()
    settle(session)
    cells = SlideCells(session.entry, tmp_path / "out")
    assert [cells.verdict_of(row) for row in range(5)] == [None, "accepted", None, None, None]


def test_a_table_that_is_not_the_slides_own_is_replaced_only_on_request(
    session, slide_path, tmp_path, monkeypatch
):
    panel, _ = open_painted_slide(session, slide_path)
    (table := tmp_path / "cells.csv").write_text("mine")
    for agrees in (False, True):
        monkeypatch.setattr("napari_cytoseg.ui.slide.results_note.confirm", lambda *_, answer=agrees: answer)
        answer_dialogs(monkeypatch, tmp_path)
        panel.start.click()
        settle(session)
        assert (table.read_text() != "mine") == agrees
    table.write_text("\n".join(table.read_text().splitlines()[:3]))
    with pytest.raises(ValueError, match="2 rows for 5 cells"):
        SlideCells(session.entry, tmp_path)


def test_cancelling_and_closing_the_slide_in_mid_run(session, slide_path, tmp_path, monkeypatch):
    panel, layer = open_painted_slide(session, slide_path)
    answer_dialogs(monkeypatch, tmp_path / "out", tmp_path / "out")
    panel.start.click()
    panel.state.status.cancel()
    settle(session)
    assert SlideResult.read(tmp_path / "out") is None and panel.start.isEnabled()
    panel.start.click()
    session.viewer.layers.remove(layer)
    settle(session)
    assert SlideResult.read(tmp_path / "out").cells == 5 and CELLS not in session.overlays


def test_a_run_outlasts_its_dock(session, slide_path, tmp_path, monkeypatch):
    panel, _ = open_painted_slide(session, slide_path)
    answer_dialogs(monkeypatch, tmp_path / "out")
    panel.start.click()
    panel.deleteLater()
    QApplication.sendPostedEvents(panel, QEvent.Type.DeferredDelete)
    settle(session)
    assert (
        CELLS in session.overlays
        and SlidePanel(session, session.overlays, session.live, session.slides).measure.findText("nc_ratio")
        > 0
    )


def test_another_plugins_huge_pyramid_is_never_allocated(session):
    tile = scans.smear((1024, 1024)).astype(np.uint16) * 16 + 1
    levels = [da.tile(da.from_array(tile), (n, n, 1)) for n in (64, 8, 1)]
    SlidePanel(session, session.overlays, session.live, session.slides)
    tracemalloc.start()
    session.viewer.add_image(levels, rgb=True, contrast_limits=(0, 4095))
    settle(session)
    add_strokes(session, np.eye(2048, dtype=np.uint8))
    settle(session)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500e6 and session.entry.shape == (65536, 65536)
    y, x = np.argwhere(tile[..., 1] < 600)[0].tolist()
    assert tuple(session.entry.pixels(Window(y, x, 1, 1))[0, 0]) == scans.NUCLEUS


def test_a_drag_across_the_whole_slide_is_one_stroke(window_session, slide_path):
    session = window_session
    panel = SlidePanel(session, session.overlays, session.live, session.slides)
    session.viewer.open(slide_path, plugin="napari-cytoseg")
    settle(session)
    session.strokes.choose(1)
    QTest.qWait(100)  # Until napari has drawn a new layer, it redraws at each dab, which ends a stroke.
    drag(session.viewer, (150, 200), (150, 1500), (150, 2950))
    settle(session)
    strokes = session.entry.work.strokes
    assert strokes.read(Window(280, 450, 40, 5400)).any(axis=0).all()
    assert session.view.window.holds(300, 5900) and panel.state.cells is None
    wait_until(lambda: "Slide strokes" in session.viewer.layers)
    wait_until(lambda: session.viewer.layers["Slide strokes"].data.any(axis=0).mean() > 0.8)
    session.undo()
    assert not session.entry.work.strokes


def test_shapes_are_brought_into_the_slides_pixels(qapp):
    shapes = Shapes(scale=(2, 2), translate=(100, 0))
    shapes.add_ellipses([[50, 80], [10, 30]])
    shapes.add_lines([[0, 0], [9, 9]])
    region = drawn_regions(shapes, np.diag([0.5, 0.5, 1]))
    np.testing.assert_allclose(shapely.bounds(region), np.add((200, 360, 440, 440), 0.5))
    assert region.area == pytest.approx(np.pi * 120 * 40, rel=0.01)


def test_time_left_does_not_count_what_an_earlier_run_did():
    heard = []
    with watching(lambda step, _: heard.append(step)), telling_time_left(iter([0, 60, 470]).__next__):
        for fraction in (0.5, 0.6, 0.98):
            report("Segmenting", fraction)
    assert heard == ["Segmenting", "Segmenting, 4 min left", "Segmenting, 20 s left"]


def test_save_table_writes_all_of_a_slides_cells_or_none(session, slide_path, tmp_path, monkeypatch):
    dock = SegmentDock(session.viewer)
    open_painted_slide(session, slide_path)
    assert len(session.live.cells) == 3
    dock.save_table.click()
    assert dock.status.is_error and "Segment slide" in dock.status.text
    answer_dialogs(monkeypatch, tmp_path / "out", tmp_path / "table.csv")
    dock.slide.start.click()
    settle(session)
    dock.save_table.click()
    settle(session)
    assert pd.read_csv(tmp_path / "table.csv")["cell"].tolist() == [1, 2, 3, 4, 5]
