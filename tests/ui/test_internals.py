"""One test for each thing that we know of napari's insides."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Labels
from napari.utils._proxies import PublicOnlyProxy
from qtpy.QtGui import QOpenGLContext
from qtpy.QtOpenGLWidgets import QOpenGLWidget
from skimage.color import lab2rgb

from napari_cytoseg.core.window import Window
from napari_cytoseg.ui import internals


def blank():
    return np.zeros((40, 50), np.uint8)


def test_a_docks_proxy_leads_to_its_viewer():
    viewer = ViewerModel()
    assert internals.unwrapped(PublicOnlyProxy(viewer)) is viewer is internals.unwrapped(viewer)


def test_a_first_layer_finds_its_units_and_its_large_imports_ready():
    code = """
import sys, numpy, pint
from napari.layers import Image, Labels
from napari_cytoseg.ui import internals
internals.load_units()
assert not isinstance(pint.get_application_registry().get(), pint.LazyRegistry)
internals.import_for_layers()
before = set(sys.modules)
Image(numpy.zeros((40, 40, 3), "uint8")), Labels(numpy.ones((40, 40), "uint8"))
late = set(sys.modules) - before
assert not late & {"pandas", "scipy.linalg", "scipy.ndimage", "skimage.color"} and len(late) < 50, late
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_colour_warning_is_silenced_only_where_napari_causes_it():
    def convert_in(module):
        names = {"__name__": module, "lab2rgb": lab2rgb, "color": np.array([[[10.0, 0, 120]]])}
        exec("lab2rgb(color)", names)

    with warnings.catch_warnings(action="error"):
        internals.silence_color_warning()
        convert_in("napari.utils.colormaps.colormap_utils")
        with pytest.raises(UserWarning, match="CIE-LAB"):
            convert_in("theirs")


def test_the_canvas_becomes_the_current_context(window_session):
    window = window_session.viewer.window._qt_window
    (canvas,) = window.findChildren(QOpenGLWidget)
    canvas.doneCurrent()
    assert QOpenGLContext.currentContext() is None
    internals.make_canvas_current(window)
    assert QOpenGLContext.currentContext() is canvas.context() is not None


def test_a_forgotten_stroke_is_not_undone():
    layer = Labels(blank())
    layer.paint((5, 5), 1)
    internals.forget_history(layer)
    layer.undo()
    assert layer.data[5, 5] == 1 and layer.editable


def test_reloaded_levels_reach_the_thumbnail():
    class Lazy:
        shape, ndim, size, dtype, value = (40, 40, 3), 3, 4800, np.dtype(np.uint8), 0

        def __getitem__(self, key):
            return np.full(self.shape, self.value, np.uint8)[key]

        def __array__(self, dtype=None, copy=None):
            return self[...]

    small = Lazy()
    layer = Image([np.zeros((80, 80, 3), np.uint8), small], rgb=True, contrast_limits=(0, 255))
    small.value = 200
    internals.reload_levels(layer)
    assert layer.thumbnail[16, 16, 0] == 200


def test_labels_are_narrowed_only_if_they_fit():
    for highest, kind in ((65_535, np.uint16), (65_536, np.int32)):
        labels = internals.narrowed(np.array([[0, highest]], np.int32))
        assert (labels.dtype, labels.max()) == (kind, highest)


def test_only_the_part_is_sent_to_the_screen_unless_the_view_is_transposed():
    viewer, parts, wholes = ViewerModel(), [], []
    layer = viewer.add_labels(blank())
    layer.events.labels_update.connect(lambda event: parts.append((event.offset, event.data.shape)))
    internals.refresh_part(viewer, layer, Window(35, 10, 20, 5))
    viewer.dims.transpose()
    layer.events.set_data.connect(lambda event: wholes.append(event.type))
    internals.refresh_part(viewer, layer, Window(35, 10, 20, 5))
    assert parts == [([35, 10], (5, 5))] and wholes


def test_a_new_layer_leaves_the_brush_in_hand_and_nobody_hears_of_it():
    viewer, heard = ViewerModel(), []
    layer = viewer.add_labels(blank())
    layer.mode = "paint"
    viewer.layers.selection.events.active.connect(lambda event: heard.append(event.value))
    internals.insert_unselected(viewer.layers, 0, new := Labels(blank()))
    assert list(viewer.layers) == [new, layer] and viewer.layers.selection.active is layer
    assert layer.mode == "paint" and heard == []
