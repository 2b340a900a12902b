"""The docks together, in the window that `cytoseg gui` opens on a laptop."""

import drawn
import pytest
from driving import LEFT, drag, open_painted, point_at, settle, settle_dock
from qtpy.QtWidgets import QInputDialog, QMenu, QScrollArea, QTabBar

from napari_cytoseg.ui.dock import Dock
from napari_cytoseg.ui.launch import show_dock

DOCKS = "Segment cells", "Cell types", "Project", "Review", "Cluster colours"


def test_every_dock_fits_and_the_plugins_menu_opens_no_second_one(window_session):
    session, viewer = window_session, window_session.viewer
    viewer.window.resize(1366, 740)
    open_painted(session)
    for name in DOCKS:
        settle_dock(dock := show_dock(viewer, name))
        dock.status.say("One\nTwo\nThree\nFour")
        settle_dock(dock)
        assert [
            area.verticalScrollBar().maximum() for area in dock.findChildren(QScrollArea) if area.isVisible()
        ] == [0, 0]
    (tabs,) = (
        bar for bar in dock.window().findChildren(QTabBar) if bar.count() == len(DOCKS) and bar.isVisible()
    )
    assert tabs.sizeHint().width() <= 345

    (menu,) = (menu for menu in viewer.window.plugins_menu.findChildren(QMenu) if menu.title() == "Cytoseg")
    for action in menu.actions():
        action.trigger()
    assert len(menu.actions()) == len(dock.window().findChildren(Dock)) == len(DOCKS)


def test_the_mouse_may_move_on_while_a_printed_bar_is_asked_about(window_session, monkeypatch):
    viewer = window_session.viewer
    dock = show_dock(viewer, "Segment cells")
    viewer.add_image(drawn.field())
    settle_dock(dock)

    def answer(*_):
        point_at(viewer, (60, 130), LEFT)
        return 50, True

    monkeypatch.setattr(QInputDialog, "getDouble", answer)
    dock.from_bar.click()
    drag(viewer, (60, 20), (60, 70), (60, 120))
    settle_dock(dock)
    assert dock.pixel_size.box.value() == pytest.approx(0.5, rel=0.02)


def test_a_click_after_turning_to_another_dock_neither_mends_nor_paints(window_session):
    session, viewer = window_session, window_session.viewer
    open_painted(session)
    work = session.entry.work
    for take_up, other in (
        (lambda: session.tools.choose("Delete"), "Review"),
        (lambda: session.strokes.choose(1), "Cell types"),
    ):
        show_dock(viewer, other)
        settle_dock(show_dock(viewer, "Segment cells"))
        take_up()
        settle_dock(show_dock(viewer, other))
        drag(viewer, drawn.CENTRES[4])
        settle(session)
        assert session.entry.work is work
