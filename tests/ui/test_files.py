"""napari's own Open and Save, with the plugin installed."""

import gc
import threading
import weakref

import drawn
import numpy as np
import pytest
import tifffile
from driving import add_strokes, settle, wait_until
from napari.layers import Labels, Layer

from napari_cytoseg import Settings, train
from napari_cytoseg.formats.slides.label_pyramid import LabelPyramid
from napari_cytoseg.project.project import Project
from napari_cytoseg.ui.slide.reader import get_reader


@pytest.mark.parametrize("name", ["a.tif", "a.tiff", "a.ome.tif", ""])
def test_napari_does_not_ask_for_a_reader(session, tmp_path, name):
    (folder := tmp_path / "images").mkdir()
    tifffile.imwrite(folder / (name or "a.tif"), drawn.field())
    (layer,) = session.viewer.open(folder / name, plugin=None)
    assert np.array_equal(layer.data, drawn.field())


def test_a_slides_labels_open_in_napari(session, tmp_path):
    pyramid = LabelPyramid(tmp_path / "labels.ome.zarr", (64, 1100), 64)
    pyramid.create(0.5)
    for name, number in (("cells", 7), ("nuclei", 9)):
        pyramid.write_tile(name, 0, 64, np.full((64, 64), number))
    pyramid.finish()
    for path, number in ((pyramid.path, 7), (pyramid.path / "labels" / "nuclei", 9)):
        (layer,) = session.viewer.open(path, plugin=None)
        assert layer.data[0].shape == (64, 1100) and layer.data[0][5, 70] == number
    layers = [Layer.create(*data) for data in get_reader(str(pyramid.path))(str(pyramid.path))]
    assert [(one.name, one.data[0][5, 70], one.scale[0]) for one in layers] == [
        ("Cells", 7, 0.5),
        ("Nuclei", 9, 0.5),
    ]
    assert all(isinstance(one, Labels) for one in layers)


def test_saving_a_layer_gives_our_reason(session, tmp_path):
    session.viewer.add_labels(np.zeros((2, 8, 8), np.uint8))
    with pytest.raises(OSError, match="only a 2-D labels layer"):
        session.viewer.layers.save(str(tmp_path / "cells.geojson"))


@pytest.mark.parametrize("stop", ["cancel", "close"])
def test_a_project_whose_opening_is_stopped_is_not_left_locked(session, tmp_path, monkeypatch, stop):
    Project.create(tmp_path / "project").close()
    real, opened, held = Project.open, threading.Event(), []

    def open_and_tell(path):
        held.append(real(path))
        opened.set()
        return held[0]

    monkeypatch.setattr(Project, "open", open_and_tell)
    session.open.project(tmp_path / "project")
    assert opened.wait(60)
    (session.close if stop == "close" else session.status.cancel)()
    wait_until(lambda: session.is_closed or not session.busy)
    assert session.project.is_unsaved
    assert real(tmp_path / "project").close()


def test_a_loaded_model_leaves_the_clustering_settings_alone(session):
    session.change_settings(median_size=5)
    before = session.settings
    session.use_model(train([drawn.field()], [drawn.strokes()], Settings(nucleus_strictness=1)))
    assert session.settings == before.replace(nucleus_strictness=1) != Settings(nucleus_strictness=1)


@pytest.mark.parametrize("painted", [False, True])
def test_a_closed_image_leaves_memory(session, tmp_path, painted):
    kept, closed = drawn.write_fields(tmp_path, 2)
    (layer,) = session.viewer.open(closed)
    settle(session)
    if painted:
        add_strokes(session, drawn.strokes())
    else:
        session.use_model(train([drawn.field()], [drawn.strokes()]))
    settle(session)
    assert len(session.live.cells) == 6
    pixels = weakref.ref(layer.data)
    session.viewer.layers.remove(layer)
    del layer
    session.viewer.open(kept)
    settle(session)
    gc.collect()
    assert pixels() is None
