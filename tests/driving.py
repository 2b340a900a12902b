"""Using the docks as a person does."""

import time
from contextlib import contextmanager

import drawn
import numpy as np
import pytest
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_cytoseg.project.strokes import Strokes

LEFT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton


def wait_until(condition, seconds=300):
    """The long limit is for compiling on a cold machine."""
    deadline = time.monotonic() + seconds
    while True:
        QApplication.processEvents()
        if condition():
            return
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.002)


def settle(session):
    """Wait until everything that was asked for is on screen."""
    wait_until(lambda: not session.busy)


def settle_dock(dock):
    """As `settle`, for a dock that also has timers of its own, and starts work when it is painted."""
    for _ in range(2):
        wait_until(lambda: not dock.session.busy and not any(t.isActive() for t in dock.findChildren(QTimer)))


def canvas_of(viewer):
    return viewer.window._qt_viewer.canvas.native


def screen_point(viewer, position):
    """Where a (y, x) of napari's world is on the canvas."""
    camera, canvas = viewer.scene.camera, canvas_of(viewer)
    y, x = (np.array(position) - camera.center[-2:]) * camera.zoom
    return QPoint(round(x + canvas.width() / 2), round(y + canvas.height() / 2))


def point_at(viewer, position, buttons=NONE):
    canvas, point = canvas_of(viewer), QPointF(screen_point(viewer, position))
    modifiers = Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(
        canvas, QMouseEvent(QEvent.Type.MouseMove, point, canvas.mapToGlobal(point), NONE, buttons, modifiers)
    )
    QTest.qWait(20)  # napari drops moves that come faster.


def drag(viewer, *positions):
    """Press at the first position, move through the others, and let go. One position is a click."""
    QTest.mousePress(canvas_of(viewer), LEFT, pos=screen_point(viewer, positions[0]))
    for position in positions[1:]:
        point_at(viewer, position, LEFT)
    QTest.mouseRelease(canvas_of(viewer), LEFT, pos=screen_point(viewer, positions[-1]))
    QApplication.processEvents()


def add_strokes(session, values):
    """Class values of the view's size."""
    view = session.view
    return session.strokes.add(Strokes(view.entry.shape).written(values, *view.window[:2]))


def open_painted(session, data=None, **arguments):
    """Open the drawn field, or `data`, as a layer, and paint the drawn strokes on it."""
    layer = session.viewer.add_image(drawn.field() if data is None else data, **arguments)
    settle(session)
    add_strokes(session, drawn.strokes())
    settle(session)
    return layer


def choose(button, *names):
    """Trigger the entry of a button's menu that these names, or their beginnings, lead to."""
    menu = button.menu()
    for name in names:
        action = next(action for action in menu.actions() if action.text().startswith(name))
        menu = action.menu()
    action.trigger()


def answer_dialogs(monkeypatch, *paths):
    """The next file dialogs are answered with these paths, in order."""
    answers = iter(map(str, paths))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: next(answers))
    for name in ("getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_: (next(answers), ""))


@contextmanager
def answering(*paths):
    with pytest.MonkeyPatch.context() as monkeypatch:
        answer_dialogs(monkeypatch, *paths)
        yield
