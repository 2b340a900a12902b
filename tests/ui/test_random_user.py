"""CYTOSEG_ACTIONS=5000 and CYTOSEG_SEED=n make a long run of it."""

import os
import random

import drawn
import numpy as np
from driving import open_painted, settle
from qtpy.QtTest import QTest

from napari_cytoseg.project.cell_map import compose
from napari_cytoseg.project.learning import learn
from napari_cytoseg.project.project import Project
from napari_cytoseg.ui.tools import TOOLS


def test_a_hasty_user_meets_no_fault_and_no_stale_result_and_loses_no_stroke(window_session, tmp_path):
    session, viewer = window_session, window_session.viewer
    rng = random.Random(int(os.environ.get("CYTOSEG_SEED", 0)))
    segment, project = (
        viewer.window.add_plugin_dock_widget("napari-cytoseg", name)[1]
        for name in ("Segment cells", "Project")
    )
    session.project.save_as(tmp_path / "study")
    session.project.add_files(drawn.write_fields(tmp_path, 2))
    session.project.set_types(["a"])
    open_painted(session, drawn.field(9))
    painted = {session.entry: drawn.strokes()}

    def place():
        return rng.uniform(0, 179), rng.uniform(0, 119)

    def paint():
        x, y = map(int, place())
        session.strokes.choose(int(drawn.truth()[y, x]))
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

    def any_layer():
        return rng.choice(list(viewer.layers))

    actions = [
        *[paint, correct] * 4,
        undo,
        lambda: session.step(rng.choice([-1, 1])),
        lambda: session.change_settings(seed=rng.randrange(9)),
        lambda: rng.choice(list(segment.layers.buttons.values())).click(),
        lambda: rng.choice([segment.where_next, project.least_sure, project.readings.approve]).click(),
        lambda: viewer.add_image(drawn.field(rng.randrange(9, 12)), translate=(rng.choice([0, 300]), 0)),
        lambda: viewer.layers and viewer.layers.remove(any_layer()),
        lambda: viewer.layers and setattr(any_layer(), "visible", rng.random() < 0.5),
        lambda: viewer.layers and setattr(viewer.layers.selection, "active", any_layer()),
        lambda: viewer.layers and viewer.layers.move(viewer.layers.index(any_layer()), 0),
    ]
    for step in range(1, int(os.environ.get("CYTOSEG_ACTIONS", 40)) + 1):
        rng.choice(actions)()
        QTest.qWait(rng.choice([0, 1, 15]))
        if step % 20:
            continue
        settle(session)
        if (view := session.view) is not None:
            work, model = view.entry.work, learn(session.project, session.cache, view.entry).model
            assert (session.live.result is None) == (model is None)
            if model is not None:
                expected = model.segment(view.entry.pixels(), work.strokes.read())
                assert np.array_equal(session.live.result.classes, expected.classes)
            shown = compose(work.annotation, session.live.proposal, view.window)
            assert np.array_equal(session.live.cells.cells, shown.cells)

    session.close()
    saved = Project.open(tmp_path / "study")
    on_disk = {entry.record.id: entry for entry in saved.entries}
    for entry, strokes in painted.items():
        if strokes.any():
            assert np.array_equal(on_disk[entry.record.id].work.strokes.read(), strokes)
    saved.close()
