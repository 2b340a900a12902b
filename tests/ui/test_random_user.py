"""CYTOSEG_ACTIONS=5000 and CYTOSEG_SEED=n make a long run of it."""

import gc
import os
import random
from collections import Counter

import drawn
import numpy as np
import psutil
from driving import answering, open_painted, settle, settle_dock
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QDoubleSpinBox,
    QInputDialog,
    QMessageBox,
    QPushButton,
    QSlider,
)

from napari_cytoseg import Settings
from napari_cytoseg.cells.type_colors import NOT_A_CELL
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.classes import UNPAINTED
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.learning import learn
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.type_learning import TypeLearner
from napari_cytoseg.project.typed_cells import TypedCells
from napari_cytoseg.ui.cell_types.dock import CellTypesDock
from napari_cytoseg.ui.layers.tools import TOOLS
from napari_cytoseg.ui.review.dock import ReviewDock

DOCKS = ("Cluster colours", "Cell types", "Review", "Project", "Segment cells")
TYPE_LISTS = ("a\nb", "a\nb", "b\na", "a\nc", "a\nb\n<i>&c", "")
GALLERY_KEYS = ("0", "1", "2", "3", "Return", "Left", "Right", "Right", "Down", "Escape")


def aimed_gestures(rng):
    """For each tool, what a person might draw at one cell: lists of (x, y)."""
    centre, other = (np.array(place[::-1], float) for place in rng.sample(drawn.CENTRES, 2))
    turn = rng.uniform(0, 2 * np.pi)

    def at(reach, angle=0):
        return centre + reach * np.array([np.cos(turn + angle), np.sin(turn + angle)])

    def ring(reach, around=centre):
        return [at(reach, angle) - centre + around for angle in np.linspace(0, 6, 9)]

    return {
        "Cell border": [
            [centre, at(14)],
            [centre, at(32)],
            [at(15), centre],
            [at(35), at(14)],
            [at(15), at(30)],
            ring(18),
        ],
        "Add cell": [[centre], [at(15)], ring(26), ring(15, at(25))],
        "Delete": [[centre], [at(15)], ring(rng.uniform(10, 70))],
        "Nucleus border": [[centre, at(14)], [at(16), at(5)]],
        "Add nucleus": [[centre], [at(15)], ring(10), ring(4, at(15))],
        "Move nucleus": [[centre, other], [at(15), other]],
        "Split": [[at(30), at(-30)], [at(25, 0.5), at(25, 2.6)]],
        "Merge": [[centre, other]],
        "Ignore": [ring(25), [centre], [centre]],
        "Type": [[centre]],
    }


def test_a_hasty_user_meets_no_fault_and_no_stale_result_and_loses_no_work(
    window_session, tmp_path, monkeypatch
):
    session, viewer = window_session, window_session.viewer
    viewer.window.resize(760, 768)  # Drawing a wide canvas without a GPU would take most of the time.
    rng = random.Random(int(os.environ.get("CYTOSEG_SEED", 0)))
    session.cache = StageCache(30 << 20)  # Soon full, so that growth beyond it shows.
    docks = dict(viewer.window.add_plugin_dock_widget("napari-cytoseg", name) for name in DOCKS)
    session.project.add_files(drawn.write_fields(tmp_path, 2))
    session.project.set_types(["a", "b"])
    open_painted(session, drawn.field(9))
    session.project.save_as(tmp_path / "study")
    painted, mended = {session.entry: drawn.strokes()}, Counter()
    assert aimed_gestures(rng).keys() == TOOLS.keys()
    monkeypatch.setattr(QInputDialog, "getMultiLineText", lambda *_: (rng.choice(TYPE_LISTS), True))
    buttons = QMessageBox.StandardButton
    monkeypatch.setattr(QMessageBox, "exec", lambda _: rng.choice([buttons.Yes, buttons.No]))

    def place():
        return rng.uniform(0, 179), rng.uniform(0, 119)

    def paint():
        x, y = map(int, place())
        session.strokes.choose(int(drawn.truth()[y, x]) if rng.random() < 0.9 else UNPAINTED)
        if session.view is not None:
            session.strokes.layer.paint((y, x), session.strokes.brush)
            painted[session.entry] = session.strokes.layer.data.copy()

    def undo():
        rng.choice([session.undo, session.redo])()
        if session.view is not None:
            painted[session.entry] = session.entry.work.strokes.read()

    def correct():
        session.tools.choose(rng.choice(list(TOOLS)))
        session.tools.use([place() for _ in range(rng.choice([1, 2, 4]))])

    def mend():
        """Aimed as a person aims, where `correct` mostly misses."""
        tool, gestures = rng.choice(list(aimed_gestures(rng).items()))
        before = session.view and session.entry.work
        session.tools.choose(tool)
        session.tools.use([tuple(point.tolist()) for point in rng.choice(gestures)])
        mended[tool] += bool(before) and session.entry.work is not before

    def start_afresh():
        """Or the few cells would soon be all merged, deleted or approved."""
        if session.view is not None:
            session.entry.change(session.entry.work.without_annotation(session.entry.work.active))

    def give_type():
        session.tools.type = rng.choice([*session.project.types, NOT_A_CELL])
        session.tools.choose("Type")
        session.tools.use([rng.choice(drawn.CENTRES)[::-1]])

    def types_dock():
        return next(dock for dock in docks.values() if isinstance(dock, CellTypesDock))

    def draw_region():
        regions = types_dock().regions
        regions.name.setText(rng.choice(["", "edge", "=1&<b>"]))
        regions.draw.click()
        session.tools.use(rng.choice([[(0, 0), (125, 0), (125, 119), (0, 119)], [place() for _ in range(4)]]))

    def use_gallery():
        window = types_dock().gallery
        window.open()
        QTest.qWait(rng.choice([0, 30]))
        for _ in range(rng.randrange(6)):
            if rng.random() < 0.3:
                QTest.keyClick(window, rng.choice("AZ"), Qt.KeyboardModifier.ControlModifier)
            else:
                QTest.keyClick(window, getattr(Qt.Key, f"Key_{rng.choice(GALLERY_KEYS)}"))
        if rng.random() < 0.3:
            QTest.mouseDClick(window.gallery, Qt.MouseButton.LeftButton, pos=QPoint(40, 60))
        window.setVisible(rng.random() < 0.3)

    def use_types_menu():
        """Any entry of any of that dock's menus. Only saving asks for a file."""
        made = rng.choice([made for made in types_dock().findChildren(QPushButton) if made.menu()])
        made.menu().aboutToShow.emit()
        if made.isEnabled() and made.menu().actions():
            with answering(tmp_path / "report.html"):
                rng.choice(made.menu().actions()).trigger()

    def save_summary():
        with answering(tmp_path / "summary.csv"):
            types_dock().save_summary.click()

    def any_layer():
        return rng.choice(list(viewer.layers))

    def any_control(kind):
        """One that is in sight in the dock in front, and opens no dialog."""
        found = [control for control in docks[front].findChildren(kind) if control.isVisible()]
        return rng.choice([control for control in found if control.isEnabled()] or [None])

    def change_dock():
        nonlocal front
        front = rng.choice([*docks, types_dock().parentWidget()])
        front.raise_()

    def close_and_reopen():
        nonlocal front
        name = front.name.partition(" (")[0]
        del docks[front]
        front.destroyOnClose()
        QTest.qWait(rng.choice([0, 30]))
        front, docks[front] = viewer.window.add_plugin_dock_widget("napari-cytoseg", name)

    def press():
        button = any_control(QAbstractButton)
        if button is not None and button.text() in ("Undo", "Redo"):
            undo()
        elif button is not None and not button.text().endswith(("…", "▾")):
            button.click()

    def slide():
        if (slider := any_control(QSlider)) is not None:
            slider.setValue(slider.value() + rng.randint(-2, 2) * max(slider.maximum() // 20, 1))

    def enter_number():
        if (box := any_control(QDoubleSpinBox)) is not None:
            box.setValue(rng.choice([0, 0, 0.3, box.value() * 1.5]))

    def pick():
        if (box := any_control(QComboBox)) is not None and box.count():
            box.setCurrentIndex(index := rng.randrange(box.count()))
            box.activated.emit(index)

    def open_image():
        if len(viewer.layers) < 12:
            viewer.add_image(drawn.field(rng.randrange(9, 12)), translate=(rng.choice([0, 300]), 0))
            if rng.random() < 0.8:
                settle(session)
                session.images.intake.admit()

    front, memory = list(docks)[-1], []
    actions = [
        *[mend, mend, paint, give_type, press, press] * 3,
        *[change_dock, correct, slide, pick, use_gallery] * 2,
        enter_number,
        draw_region,
        use_types_menu,
        start_afresh,
        lambda: rng.choice([save_summary, types_dock().edit_types.click])(),
        undo,
        open_image,
        lambda: rng.random() < 0.3 and viewer.dims.transpose(),
        lambda: rng.random() < 0.3 and close_and_reopen(),
        lambda: session.step(rng.choice([-1, 1])),
        lambda: session.set_settings(Settings(seed=rng.randrange(9))),
        lambda: docks[front].status.cancel(),
        lambda: viewer.layers and viewer.layers.remove(any_layer()),
        lambda: viewer.layers and setattr(any_layer(), "visible", rng.random() < 0.5),
        lambda: viewer.layers and setattr(viewer.layers.selection, "active", any_layer()),
        lambda: viewer.layers and viewer.layers.move(viewer.layers.index(any_layer()), 0),
    ]
    for step in range(1, int(os.environ.get("CYTOSEG_ACTIONS", 60)) + 1):
        rng.choice(actions)()
        QTest.qWait(rng.choice([0, 1, 15]))
        if step % 20:
            continue
        for dock in docks.values():
            if isinstance(dock, ReviewDock):  # Its searches may take minutes.
                dock.status.cancel()
        settle(session)
        if step % 500 == 0:
            gc.collect()
            memory.append(psutil.Process().memory_info().rss >> 20)
            print(f"{step} actions: {memory[-1]} MB")
        if (view := session.view) is not None:
            work, model = view.entry.work, learn(session.project, StageCache(), view.entry).model
            assert (session.live.result is None) == (model is None or session.live.was_cancelled)
            if session.live.result is not None:
                expected = model.segment(view.entry.pixels(), work.strokes.read())
                assert np.array_equal(session.live.result.classes, expected.classes)
            shown = compose(work.annotation, session.live.proposal, view.window)
            assert np.array_equal(session.live.cells.cells, shown.cells)
            settle_dock(types := types_dock())
            if (typed := types.state.shown) is not None:
                assert typed.table["cell"].tolist() == shown.measure(view.pixels)["cell"].tolist()
                afresh = TypedCells(TypeLearner(session.project, session.cache, view.entry), typed.parts)
                assert typed.types.tolist() == afresh.types.tolist()

    print("Corrections that took:", dict(mended))
    project = session.project
    session.close()
    saved = Project.open(tmp_path / "study")
    on_disk = {entry.record.id: entry for entry in saved.entries}
    for entry, strokes in painted.items():
        if strokes.any():
            kept = on_disk[entry.record.id].work.strokes.read()
            assert np.array_equal(kept[strokes > 0], strokes[strokes > 0])
    assert (saved.types, saved.counting) == (project.types, project.counting)
    for entry in project.entries:
        if entry.record.state != "new":
            kept = on_disk[entry.record.id]
            assert kept.record.regions == entry.record.regions
            assert kept.work.annotations == entry.work.annotations
    saved.close()
    if len(memory) >= 10:
        assert all(mended[tool] for tool in TOOLS)
        assert memory[-1] < 1.1 * memory[len(memory) // 2], "memory must level off"
