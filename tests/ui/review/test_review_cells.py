import cv2
import dask.array
import drawn
import numpy as np
import pandas as pd
import pytest
from driving import LEFT, answer_dialogs, canvas_of, drag, open_painted, settle_dock
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

from napari_cytoseg import CytosegError
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.project.cell_set import CellSet
from napari_cytoseg.project.exporting import Export
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.spot_checks import SpotCheck


def turn_to(dock, name):
    dock.tabs.bar.choose(name)
    settle_dock(dock)
    return dock.tabs.page


def click_tile(page, place):
    QTest.mouseClick(page.gallery.viewport(), LEFT, pos=page.gallery.tile(place).center())


def test_the_worst_cell_of_a_project_is_first_and_verdicts_are_saved_and_exported(
    dock, entries, give_reading, tmp_path, monkeypatch
):
    session = dock.session
    give_reading(entries[2])
    give_reading(entries[3], centres=drawn.CENTRES[:5])
    page = turn_to(dock, "Cells")
    page.scope.pick("All images")
    settle_dock(dock)
    assert len(page.selection.order) == 24
    click_tile(page, 0)
    settle_dock(dock)
    assert session.entry is entries[3] and session.viewer.scene.camera.center[-2:] == pytest.approx(
        (90, 150), abs=1
    )
    assert session.viewer.layers["Selected cells"].data[60:, 120:].any()

    judged = page.selection.order[:3].tolist()
    for key in "xyf":  # Faster than the images open.
        QTest.keyClick(page.gallery, key)
    settle_dock(dock)
    verdicts = ["rejected", "accepted", "flagged"]
    assert list(map(page.selection.cells.verdict_of, judged)) == verdicts and page.selection.place == 3
    assert entries[3].work.active == "truth" and not dock.reviewer.is_stale
    page.sorting.pick("Flagged first")
    assert page.selection.order[0] == judged[2]
    answer_dialogs(monkeypatch, tmp_path / "cells.csv")
    page.save_table.click()
    settle_dock(dock)
    table = pd.read_csv(tmp_path / "cells.csv")
    assert table["verdict"][judged].tolist() == verdicts and table["image"][judged[0]] == "field 3.png"


def test_a_saved_table_says_that_it_mixes_units(dock, entries, tmp_path, monkeypatch):
    entries[1].update(pixel_size=0.5)
    page = turn_to(dock, "Cells")
    page.scope.pick("All images")
    settle_dock(dock)
    answer_dialogs(monkeypatch, tmp_path / "cells.csv")
    page.save_table.click()
    settle_dock(dock)
    assert "mixes units" in dock.status.text


def test_verdicts_on_one_image_keep_the_order_can_be_undone_and_outlast_the_session(dock, entries, tmp_path):
    session, page = dock.session, turn_to(dock, "Cells")
    page.sorting.pick("x_px")
    assert (np.diff(page.selection.columns["x_px"][page.selection.order]) <= 0).all()
    numbers = page.selection.columns["cell"][page.selection.order].tolist()
    click_tile(page, 0)
    for verdict in ("accepted", "rejected", "flagged"):
        page.verdicts[verdict].click()
        settle_dock(dock)
    assert page.selection.columns["cell"][page.selection.current] == numbers[3]
    session.undo()
    session.project.save_as(tmp_path / "project")
    session.close()
    project = Project.open(tmp_path / "project")
    Export(project, project.entries[1:2]).to_table(tmp_path / "all.csv")
    project.close()
    verdicts = pd.read_csv(tmp_path / "all.csv", index_col="cell")["verdict"].dropna()
    assert verdicts.to_dict() == {numbers[0]: "accepted", numbers[1]: "rejected"}


def test_on_a_very_large_image_the_list_stays_while_the_view_goes_from_cell_to_cell(dock):
    session, image = dock.session, np.full((1000, 6200, 3), (238, 236, 240), np.uint8)
    for left in (2200, 3800):
        image[400:520, left : left + 180] = drawn.field()
    session.viewer.add_image(dask.array.from_array(image, chunks=1024), rgb=True)
    settle_dock(dock)
    session.viewer.scene.camera.center = 500, 3072
    settle_dock(dock)
    page, windows = turn_to(dock, "Cells"), set()
    page.sorting.pick("x_px")
    for place in (0, 11):
        page.selection.select(int(page.selection.order[place]))
        settle_dock(dock)
        windows.add(session.view.window)
        assert (len(page.selection.order), page.selection.place) == (12, place)
        page.judge("flagged")
    assert len(windows) == 2 and len(session.entry.work.annotation.verdicts) == 2


class ManyCells(CellSet):
    def __init__(self, entry, count):
        rng, self.entry, self.drawn, self.verdicts = np.random.default_rng(0), entry, set(), {}
        top, left = rng.integers(0, 110, count), rng.integers(0, 170, count)
        columns = {"top": top, "bottom": top + 5, "left": left, "right": left + 5}
        self.table = pd.DataFrame({"cell": np.arange(count) + 1, **columns, "nc_ratio": rng.random(count)})

    def entry_of(self, row):
        return self.entry

    def thumbnail(self, row, side):
        self.drawn.add(row)
        return np.zeros((side, side, 3), np.uint8)

    def verdict_of(self, row):
        return self.verdicts.get(row)

    def judge(self, row, verdict, author):
        self.verdicts[row] = verdict


def test_another_docks_cells_are_shown_lazily_and_linked_across_gallery_table_and_plot(dock, entries):
    cells = ManyCells(entries[1], 50_000)
    ratios = cells.table["nc_ratio"]
    dock.session.offer_cells("Whole slide", cells)
    page = turn_to(dock, "Cells")
    assert page.selection.cells is cells and 6 <= len(cells.drawn) < 30
    page.views.choose("Table")
    page.table.horizontalHeader().sectionClicked.emit(page.table.rows.names.index("nc_ratio"))
    QTest.keyClick(page.table, Qt.Key.Key_Down)
    QTest.keyClick(page.table, "y")
    assert cells.verdicts == {ratios.idxmax(): "accepted"} and page.table.selectedIndexes()[0].row() == 1

    page.show_plot.click()
    settle_dock(dock)
    plot = page.plot.view
    start, end = (
        QPoint(*point) for point in plot.positions_of([(0.2, 100), (0.4, 500)]).round().astype(int).tolist()
    )
    QTest.mousePress(plot, LEFT, pos=start)
    QTest.mouseRelease(plot, LEFT, pos=end)
    picked = ratios[page.selection.order]
    assert (picked.min(), picked.max()) == pytest.approx((0.2, 0.4), abs=0.01)
    assert page.table.rows.rowCount() == len(picked) == ratios.between(picked.min(), picked.max()).sum()
    settle_dock(dock)
    QTest.mouseClick(plot, LEFT, pos=end + QPoint(40, 0))
    assert ratios[page.selection.current] > 0.5 and page.table.rows.rowCount() == 50_000
    dock.session.offer_cells("Whole slide", None)
    assert len(page.selection.order) == 6


def test_images_are_listed_worst_first_with_flags_and_standings_apart(
    dock, entries, give_reading, tmp_path, monkeypatch
):
    write_image(tmp_path / "&amp;soft.png", cv2.GaussianBlur(drawn.field(), (0, 0), 3))
    dock.session.project.add_files([tmp_path / "&amp;soft.png"])
    give_reading(entries[0])
    give_reading(entries[2], centres=drawn.CENTRES[:3])
    entries[3].record.path.unlink()
    page = turn_to(dock, "Images")
    page.run.click()
    settle_dock(dock)
    rows = [page.list.item(index).text() for index in range(page.list.count())]
    assert [row.partition("\n")[0] for row in rows] == [
        "field 2.png",
        "field 0.png",
        "&amp;soft.png",
        "field 1.png",
    ]
    assert (
        "trained on" in rows[1] and "blurred" in rows[2] and "field 3.png cannot be read" in dock.status.text
    )
    assert "on 1 image, held out" in page.summary.text() and "on 1 image, trained on" in page.summary.text()
    page.list.setCurrentRow(0)
    answer_dialogs(monkeypatch, tmp_path / "review.html")
    page.save.click()
    settle_dock(dock)
    assert dock.session.entry is entries[2] and "&amp;amp;soft.png" in (tmp_path / "review.html").read_text(
        "utf-8"
    )
    assert len(pd.read_csv(tmp_path / "review.csv")) == 4 and "changed" not in page.summary.text()
    dock.session.change_settings(watershed_alpha=0.123)
    settle_dock(dock)
    assert "changed" in page.summary.text()


def test_a_spot_check_draws_each_unpainted_field_once_and_ends_with_its_model(dock, entries):
    project, page = dock.session.project, turn_to(dock, "Spot check")
    seen = []
    page.next.click()
    settle_dock(dock)
    while page.field is not None:
        seen.append((page.field.entry, page.field.window))
        page.marks.clicked.emit(*next(iter(page.field.centres.values())), False)
        page.next.click()
        page.next.click()  # A field that nobody has seen is not counted.
        settle_dock(dock)
    assert len(seen) == len(set(seen)) and {entry for entry, _ in seen} == set(entries[1:])
    assert np.sum(page.check.tallies, axis=0).tolist() == [18, len(seen), 0]
    assert f"{len(seen) / 18:.1%}" in page.rates[0].text()
    page.back.click()
    settle_dock(dock)
    assert page.field.tally.wrong == 1 and len(SpotCheck.of(project, None, 1).tallies) == len(seen) - 1
    dock.session.change_settings(watershed_alpha=0.123)
    assert SpotCheck.of(project, None, 1).tallies == []


def test_mouse_and_keys_on_a_real_canvas_and_closing_the_dock(window_session):
    session, viewer = window_session, window_session.viewer
    holder, dock = viewer.window.add_plugin_dock_widget("napari-cytoseg", "Review")
    open_painted(session)
    session.strokes.choose(3)
    strokes, page = session.entry.work.strokes, turn_to(dock, "Cells")
    viewer.reset_view()
    drag(viewer, (90, 150))
    cell = session.live.cells.cells[90, 150]
    assert page.selection.columns["cell"][page.selection.current] == cell
    QTest.keyClick(canvas_of(viewer), "x")
    settle_dock(dock)
    assert session.entry.work.annotation.verdicts == {cell: "rejected"}

    page = turn_to(dock, "Spot check")
    page.next.click()
    settle_dock(dock)
    field = page.field
    for point in (
        next(iter(field.centres.values())),
        (60, field.window.left + 60),
        (60, field.window.left + 60),
        (3, field.window.left + 60),
    ):
        drag(viewer, point)
    QTest.keyClick(canvas_of(viewer), Qt.Key.Key_Return)
    settle_dock(dock)
    assert page.check.tallies == [(len(field.centres), 1, 1)] and "painted" in page.basis.text()
    assert session.entry.work.strokes == strokes

    listeners = len(viewer.layers.events.removed.callbacks)
    viewer.window.remove_dock_widget(holder)
    assert len(viewer.layers.events.removed.callbacks) == listeners - 1
    QTest.qWait(50)
    assert [layer.name for layer in viewer.layers][1:] == ["Outlines", "Strokes"]
    assert not viewer.canvas.overlays.text.visible


def test_a_verdict_does_not_pass_to_an_outline_that_the_model_makes_later(dock, entries, give_reading):
    session = dock.session
    give_reading(entries[1])
    page = turn_to(dock, "Cells")
    page.selection.cells.judge(0, "accepted", "")
    cell, top, left = page.selection.cells.table.loc[0, ["cell", "top", "left"]]

    def verdict():
        settle_dock(dock)
        cells = page.selection.cells
        return cells.verdict_of(row := cells.table["cell"].tolist().index(cell)), row

    assert verdict()[0] == "accepted"
    nick = np.zeros(drawn.SHAPE, np.uint8)
    nick[top : top + 2, left + 20 : left + 24] = 1
    drawn.paint(entries[1], nick)
    said, row = verdict()
    assert said is None
    with pytest.raises(CytosegError, match="another outline"):
        page.selection.cells.judge(row, "rejected", "")
    session.undo()
    assert verdict()[0] == "accepted"
