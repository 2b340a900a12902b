"""CYTOSEG_ACTIONS=5000 and CYTOSEG_SEED=n make a long run of it."""

import gc
import os
import random

import drawn
import numpy as np
import psutil
from driving import open_painted, settle, settle_dock
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QComboBox, QSlider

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


def test_a_hasty_user_meets_no_fault_and_no_stale_result_and_loses_no_stroke(window_session, tmp_path):
    session, viewer = window_session, window_session.viewer
    viewer.window.resize(760, 768)  # Drawing a wide canvas without a GPU would take most of the time.
    rng = random.Random(int(os.environ.get("CYTOSEG_SEED", 0)))
    session.cache = StageCache(30 << 20)  # Soon full, so that growth beyond it shows.
    docks = dict(viewer.window.add_plugin_dock_widget("napari-cytoseg", name) for name in DOCKS)
    session.project.add_files(drawn.write_fields(tmp_path, 2))
    session.project.set_types(["a", "b"])
    open_painted(session, drawn.field(9))
    session.project.save_as(tmp_path / "study")
    painted = {session.entry: drawn.strokes()}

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
        (row, column), tool = rng.choice(drawn.CENTRES), rng.choice(["Cell border", "Add cell", "Delete"])
        points = [(column, row), (column + rng.uniform(-40, 40), row + rng.uniform(-40, 40))]
        rng.shuffle(points)
        session.tools.choose(tool)
        session.tools.use(points if tool == "Cell border" else points[:1])

    def give_type():
        session.tools.type = rng.choice(["a", "b", NOT_A_CELL])
        session.tools.choose("Type")
        session.tools.use([rng.choice(drawn.CENTRES)[::-1]])

    def any_layer():
        return rng.choice(list(viewer.layers))

    def any_control(kind):
        """One that is in sight in the dock in front, and opens no dialog."""
        found = [control for control in docks[front].findChildren(kind) if control.isVisible()]
        return rng.choice([control for control in found if control.isEnabled()] or [None])

    def change_dock():
        nonlocal front
        front = rng.choice(list(docks))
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
        *[paint, correct, give_type, press, press] * 3,
        *[change_dock, slide, pick, mend] * 2,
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
            (types,) = (dock for dock in docks.values() if isinstance(dock, CellTypesDock))
            settle_dock(types)
            if (typed := types.state.shown) is not None:
                assert typed.table["cell"].tolist() == shown.measure(view.pixels)["cell"].tolist()
                afresh = TypedCells(TypeLearner(session.project, session.cache, view.entry), typed.parts)
                assert typed.types.tolist() == afresh.types.tolist()

    session.close()
    saved = Project.open(tmp_path / "study")
    on_disk = {entry.record.id: entry for entry in saved.entries}
    for entry, strokes in painted.items():
        if strokes.any():
            kept = on_disk[entry.record.id].work.strokes.read()
            assert np.array_equal(kept[strokes > 0], strokes[strokes > 0])
    saved.close()
    if len(memory) >= 10:
        assert memory[-1] < 1.1 * memory[len(memory) // 2], "memory must level off"
