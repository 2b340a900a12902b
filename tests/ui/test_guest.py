"""After the last dock closes, napari and Python are as the user had them."""

import gc
import sys
import threading

import drawn
import pytest
from driving import open_painted, settle
from napari.components import ViewerModel
from qtpy.QtWidgets import QDockWidget

from napari_cytoseg.ui.project.dock import ProjectDock
from napari_cytoseg.ui.segment.dock import SegmentDock
from napari_cytoseg.ui.session import session_of


def open_dock(kind, viewer):
    holder = QDockWidget()
    holder.setWidget(kind(viewer))
    return holder


def close(holder):
    """As napari does."""
    holder.widget().setParent(None)


@pytest.fixture
def viewer(qapp):
    viewer = ViewerModel()
    yield viewer
    session_of(viewer).close()


def test_the_users_keys_return_with_the_last_dock_and_ours_with_the_next(viewer):
    def theirs(_):
        pass

    for key in "AN":
        viewer.bind_key(key, theirs)
    before = dict(viewer.keymap)
    first, second = open_dock(SegmentDock, viewer), open_dock(ProjectDock, viewer)
    close(first)
    assert theirs not in viewer.keymap.values()
    close(second)
    assert viewer.keymap == before

    third = open_dock(SegmentDock, viewer)
    assert len(viewer.keymap) > len(before)
    viewer.bind_key("S", theirs, overwrite=True)
    close(third)
    assert sorted(map(str, viewer.keymap)) == ["A", "N", "S"] and set(viewer.keymap.values()) == {theirs}


def test_the_users_layers_are_shown_again_and_then_left_alone(viewer):
    holder, session = open_dock(SegmentDock, viewer), session_of(viewer)
    own_choice = viewer.add_image(drawn.field(1), visible=False)
    covered = viewer.add_image(drawn.field(2))
    painted = open_painted(session)
    entry = session.entry
    assert not covered.visible
    close(holder)
    settle(session)
    assert [layer.visible for layer in (own_choice, covered, painted)] == [False, True, True]

    holder = open_dock(SegmentDock, viewer)
    settle(session)
    assert not covered.visible and session.entry is entry and len(session.live.cells) == 6
    close(holder)
    later = viewer.add_image(drawn.field(3))
    settle(session)
    assert covered.visible and painted.visible and len(session.project.entries) == 3

    holder = open_dock(SegmentDock, viewer)
    settle(session)
    assert session.images.layer_of(session.entry) is later and not painted.visible


def test_pythons_settings_return_with_the_last_dock_of_all_viewers_even_while_compiling(viewer, monkeypatch):
    compiled, other = threading.Event(), ViewerModel()
    monkeypatch.setattr("napari_cytoseg.ui.session.warm_up", lambda: compiled.wait(60))
    before = sys.getswitchinterval(), gc.get_threshold()
    first, second = open_dock(SegmentDock, viewer), open_dock(SegmentDock, other)
    close(first)
    during = sys.getswitchinterval(), gc.get_threshold()
    close(second)
    after = sys.getswitchinterval(), gc.get_threshold()
    compiled.set()
    session_of(other).close()
    assert during[0] < before[0] and during[1] != before[1]
    assert after == before


def test_the_collector_is_held_back_only_while_compiling(viewer):
    before = gc.get_threshold()
    dock = SegmentDock(viewer)
    settle(dock.session)
    assert gc.get_threshold() == before
