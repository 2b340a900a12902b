import numpy as np
import pandas as pd
import pytest
from color_scenes import SKIN_TONES, patchwork
from dermoscopy import mole, skin
from driving import LEFT, add_strokes, settle, wait_until
from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest

import napari_cytoseg as cytoseg
from napari_cytoseg.samples.papanicolaou import papanicolaou_field
from napari_cytoseg.ui.cluster.dock import ClusterDock
from napari_cytoseg.ui.cluster.layers import OUTPUTS

IMAGE = patchwork(SKIN_TONES[:3], np.random.default_rng(0))[0]


@pytest.fixture
def open_dock(session, qtbot):
    def open_on(image):
        dock = ClusterDock(session.viewer)
        qtbot.addWidget(dock)
        dock.show()
        session.viewer.add_image(image, rgb=True)
        settle(session)
        return dock

    return open_on


def click(dock, point):
    QTest.mouseClick(dock.histogram, LEFT, pos=point)
    settle(dock.session)


def mark(dock, index):
    return dock.histogram.position_of(dock.found.starts[index]).toPoint()


def test_every_stage_is_a_layer(open_dock, session):
    dock = open_dock(IMAGE)
    for button in dock.layers.buttons.values():
        if not button.isChecked():
            button.click()
    settle(session)
    layers = session.viewer.layers
    assert all(layers[name].data.shape[:2] == IMAGE.shape[:2] for name in OUTPUTS)
    assert np.array_equal(layers["Regions"].data, cytoseg.cluster(IMAGE).regions)

    layers.remove("Regions")
    session.change_settings(clusters=2)
    settle(session)
    assert "Regions" not in layers
    assert layers["Raw clusters"].data.max() == 2


def test_clicks_add_and_remove_centres_until_a_slider_moves(open_dock, session):
    dock = open_dock(IMAGE)
    click(dock, mark(dock, 1))
    assert len(dock.found.centres) == 2
    click(dock, QPoint(150, 75))
    assert QPoint(150, 75) in [mark(dock, index) for index in range(3)]
    for _ in range(3):
        click(dock, mark(dock, 0))
    assert len(dock.found.centres) == 1
    assert dock.status.is_error

    dock.main_settings.controls["histogram_closing"].value = 10
    settle(session)
    assert len(dock.found.centres) == 3


def test_the_histogram_is_drawn_raw_or_smoothed(open_dock):
    dock = open_dock(IMAGE)
    smoothed = dock.histogram.grab().toImage()
    dock.smoothed.click()
    assert dock.histogram.grab().toImage() != smoothed


def test_use_as_strokes_spares_painted_ones_and_is_one_undo(open_dock, session):
    image = papanicolaou_field().image
    dock = open_dock(image)
    own = np.zeros(image.shape[:2], np.uint8)
    own[:120, :4] = 3
    add_strokes(session, own)
    dock.use_as_strokes.click()
    settle(session)
    strokes = session.strokes.layer.data
    assert (strokes[own > 0] == 3).all()
    assert np.unique(strokes[own == 0]).tolist() == [0, 1, 2, 3]
    assert session.live.result.nuclei.max() > 20
    session.undo()
    settle(session)
    assert np.array_equal(session.strokes.layer.data, own)


def test_clusters_are_painted_as_named(open_dock, session):
    dock = open_dock(IMAGE)
    dock.clusters.rows[0].buttons[3].click()
    dock.clusters.rows[2].buttons[3].click()
    dock.use_as_strokes.click()
    settle(session)
    strokes = session.strokes.layer.data
    assert [strokes[dock.found.regions == number].max() for number in (1, 2, 3)] == [3, 2, 0]


def test_colours_are_offered_as_nucleus_and_cytoplasm_only_on_request(open_dock):
    dock = open_dock(mole(np.random.default_rng(0))[0])
    offers = dock.use_as_strokes, *dock.clusters.rows[0].buttons.values()
    assert not any(made.isVisibleTo(dock) for made in offers)
    dock.are_cells.click()
    assert all(made.isVisibleTo(dock) for made in offers)


def test_the_lesion_is_measured_and_saved(open_dock, session, tmp_path, monkeypatch):
    dock = open_dock(mole(np.random.default_rng(0))[0])
    dock.layers.buttons["Lesion"].click()
    settle(session)
    assert f"{dock.found.lesion.sum():,} px²" in dock.lesion_line.text()
    monkeypatch.setattr("napari_cytoseg.ui.cluster.dock.ask_save_path", lambda *_: tmp_path / "a.csv")
    dock.save_table.click()
    settle(session)
    assert pd.read_csv(tmp_path / "a.csv")["lesion_area_px2"][0] == dock.found.lesion.sum()


def test_no_lesion_is_said_and_every_layer_copes(open_dock, session):
    dock = open_dock(skin(np.random.default_rng(0)))
    session.change_settings(scope="lesion")
    for button in dock.layers.buttons.values():
        button.click()
    settle(session)
    assert "No lesion" in dock.status.text
    assert not dock.use_as_strokes.isEnabled()
    assert not dock.histogram.grab().isNull()


def test_a_result_never_lands_on_another_image(open_dock, session):
    dock = open_dock(IMAGE)
    click(dock, mark(dock, 0))
    session.change_settings(fuzziness=3)
    session.viewer.layers.remove(session.viewer.layers[0])
    other = np.ascontiguousarray(IMAGE[:100, ::-1])
    session.viewer.add_image(other, rgb=True)
    settle(session)
    assert np.array_equal(dock.found.regions, cytoseg.cluster(other, session.settings).regions)
    assert session.viewer.layers["Borders"].data.shape == other.shape[:2]


def test_a_dragged_slider_ends_on_its_last_value(open_dock, session):
    dock = open_dock(IMAGE)
    for closing in range(5, 15):
        session.change_settings(histogram_closing=closing)
    settle(session)
    assert dock.found.settings.histogram_closing == 14


def test_it_rests_behind_another_tab_and_can_be_closed_in_mid_run(window_session):
    session, window = window_session, window_session.viewer.window
    holder, dock = window.add_plugin_dock_widget("napari-cytoseg", "Cluster colours")
    window.add_plugin_dock_widget("napari-cytoseg", "Segment cells")[0].raise_()
    wait_until(lambda: not dock.is_in_front)
    session.viewer.add_image(IMAGE, rgb=True)
    settle(session)
    assert dock.found is None
    holder.raise_()
    wait_until(lambda: "Borders" in session.viewer.layers)
    session.change_settings(median_size=20)
    holder.destroyOnClose()
    settle(session)
    session.change_settings(median_size=5)
    settle(session)
