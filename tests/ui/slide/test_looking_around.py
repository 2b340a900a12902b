import threading

import drawn
import numpy as np
import pytest
import scans
import tifffile
from driving import settle, wait_until
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QInputDialog

from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.slides.slide import Level, Slide
from napari_cytoseg.ui import internals
from napari_cytoseg.ui.layers.placement import plane_affine
from napari_cytoseg.ui.layers.pyramid import Pyramid, slide_style
from napari_cytoseg.ui.segment.dock import SegmentDock
from napari_cytoseg.ui.slide.guides import OverviewMap, ScaleBar

SHAPE = 2000, 3200


@pytest.fixture(scope="module")
def image():
    return np.tile(scans.smear((400, 400)), (5, 8, 1))


@pytest.fixture(scope="module")
def slide_path(tmp_path_factory, image):
    path = scans.write_pyramid(tmp_path_factory.mktemp("slide") / "a.ome.tif", image, 0.5, tile=(512, 512))
    return path.rename(path.with_name("a.svs"))


def is_fitted(session):
    seen = session.camera.in_sight(plane_affine(session.images.layer_of(session.entry)))
    return seen.overlap(Window.of(SHAPE)).shape == SHAPE and np.divide(SHAPE, seen.shape).max() > 0.9


def test_a_tiff_slide_that_napari_is_given_comes_to_us_and_other_tiffs_do_not(session, slide_path, tmp_path):
    viewer, slide, field = session.viewer, tmp_path / "slide.tif", tmp_path / "field.tif"
    slide.write_bytes(slide_path.read_bytes())
    tifffile.imwrite(field, drawn.field())
    # With no plugin named, as for a drag or File > Open.
    (layer,) = viewer.open(slide, plugin=None)
    settle(session)
    assert isinstance(layer.data[0], Level) and is_fitted(session)
    assert (session.entry.record.path, session.entry.record.pixel_size) == (slide, 0.5)
    viewer.layers.clear()
    assert viewer.open(field, plugin=None)[0].source.reader_plugin == "napari"
    session.close()
    assert viewer.open(slide, plugin=None)[0].source.reader_plugin == "napari"


def test_a_slide_is_fitted_whenever_it_comes_into_sight(session, slide_path, tmp_path):
    (field,) = drawn.write_fields(tmp_path, 1)
    session.open.images([field, slide_path])
    settle(session)
    session.step(0)
    settle(session)
    session.entry.update(pixel_size=0.5)
    session.viewer.open(slide_path, plugin="napari-cytoseg")
    settle(session)
    assert is_fitted(session)
    for step in (-1, 1):
        session.step(step)
        settle(session)
    assert is_fitted(session)
    session.camera.go_to(1500, 1900, 300)
    zoom, window = session.viewer.scene.camera.zoom, session.view.window
    settle(session)
    assert session.view.window != window and session.viewer.scene.camera.zoom == zoom


def test_home_fits_what_is_visible_and_a_chosen_layer_can_still_be_fitted(session, slide_path):
    viewer = session.viewer
    viewer.open(slide_path, plugin="napari-cytoseg")
    far = viewer.add_points([(9000, 9000), (9100, 9100)], visible=False, units=("um", "um"))
    settle(session)
    viewer.fit_to_view(layers=[far])
    np.testing.assert_allclose(session.camera.centre, 9050, atol=1)
    viewer.reset_view()
    assert is_fitted(session)


def test_zooming_a_slide_with_no_pyramid_reads_only_in_a_worker(window_session, image):
    viewer, threads = window_session.viewer, []
    window_session.images.pause()

    def read(rows, columns):
        threads.append(threading.current_thread())
        return image[rows, columns]

    pyramid = Pyramid(Slide((Level(image.shape, read),)))
    pyramid.read_overview()
    threads.clear()
    layer = viewer.add_image(pyramid.levels, **slide_style(None))
    viewer.scene.camera.zoom = 4

    def is_sharp():
        (top, left), (bottom, right) = layer.corner_pixels
        return np.array_equal(layer._slice.image.raw, image[top : bottom + 1, left : right + 1])

    for centre in ((1000, 1000), (1040, 1100)):
        viewer.scene.camera.center = centre
        wait_until(
            lambda at=centre: layer.data_level == 0 and abs(layer.corner_pixels.mean(0) - at).max() < 9
        )
        wait_until(is_sharp)
    assert threads and threading.main_thread() not in threads
    np.testing.assert_array_equal(layer.data[0][:50, :50], image[:50, :50])


def test_the_scale_bar_is_true_and_the_map_leads_to_its_place(window_session, slide_path, tmp_path):
    session, canvas = window_session, internals.canvas_widget(window_session.viewer)
    session.close_with(canvas.window())
    bar, overview = canvas.findChild(ScaleBar), canvas.findChild(OverviewMap)
    session.open.images([*drawn.write_fields(tmp_path, 1), slide_path])
    settle(session)
    assert not session.entry.is_windowed and bar.isHidden()
    session.entry.update(pixel_size=0.25)
    session.viewer.scene.camera.zoom = 0.3
    settle(session)
    assert (bar.isHidden(), bar.text, bar.length) == (False, "100 µm", 120)

    session.step(1)
    settle(session)
    assert is_fitted(session) and overview.isHidden()
    session.viewer.scene.camera.zoom = 4
    assert (bar.text, bar.length, overview.isHidden()) == ("20 µm", 80, False)
    QTest.mouseClick(overview, Qt.MouseButton.LeftButton, pos=QPoint(120, 25))
    np.testing.assert_allclose(session.camera.centre, (250, 1200))
    settle(session)
    assert not session.entry.work.strokes
    session.add_dock()
    session.remove_dock()
    assert bar.isHidden() and overview.isHidden()


def test_the_pixel_size_is_taken_from_a_printed_bar(session, tmp_path, monkeypatch):
    dock = SegmentDock(session.viewer)
    session.open.images(drawn.write_fields(tmp_path, 1))
    settle(session)
    for agrees, size in ((False, None), (True, 0.4)):
        monkeypatch.setattr(QInputDialog, "getDouble", lambda *_, answer=agrees: (20, answer))
        dock.from_bar.click()
        session.tools.use([(10, 10)])
        assert "too short" in session.status.text
        session.tools.use([(10, 10), (15, 45), (40, 50)])
        assert session.entry.record.pixel_size == size and session.tools.tool is None
