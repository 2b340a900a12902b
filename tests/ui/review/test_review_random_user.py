"""A seeded user who never waits. Any exception in Qt's event loop fails the test."""

import os
import random

import drawn
import numpy as np
from driving import settle_dock
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton

import napari_cytoseg as cytoseg
from napari_cytoseg.ui.widgets.basics import Picker


def test_the_scores_on_show_are_those_of_the_image_on_show(dock, entries, give_reading):
    session, layers = dock.session, dock.session.viewer.layers
    rng = random.Random(int(os.environ.get("CYTOSEG_SEED", 0)))

    def press():
        buttons = [b for b in dock.findChildren(QAbstractButton) if b.isVisible() and b.isEnabled()]
        rng.choice([b for b in buttons if not b.text().endswith(("…", "▾"))]).click()

    def pick():
        if boxes := [p for p in dock.findChildren(Picker) if p.isVisible() and p.count()]:
            box = rng.choice(boxes)
            box.setCurrentIndex(index := rng.randrange(box.count()))
            box.activated.emit(index)

    def point():
        return rng.uniform(-9, 130), rng.uniform(-9, 190)

    actions = [
        *[press] * 8,
        *[pick] * 2,
        lambda: QTest.keyClick(dock.cells.gallery, rng.choice("yxf")),
        lambda: dock.cells.selection.step(rng.randint(-3, 3)),
        lambda: rng.choice([dock.cells, dock.spot_check]).marks.clicked.emit(*point(), False),
        lambda: session.show(rng.choice([*entries, None])),
        lambda: give_reading(rng.choice(entries), rng.choice("ab"), drawn.CENTRES[: rng.randint(1, 6)]),
        lambda: session.tools.edit(lambda editor: editor.delete(rng.choice(drawn.CENTRES)[::-1])),
        lambda: session.change_settings(watershed_alpha=rng.random()),
        lambda: session.viewer.add_labels(drawn.truth() * rng.randint(0, 2)),
        lambda: len(layers) > 1 and layers.pop(rng.randrange(1, len(layers))),
        session.tools.approve,
        session.undo,
    ]
    for _ in range(120):
        rng.choice(actions)()
        QTest.qWait(rng.choice([0, 0, 5, 40]))
    dock.status.cancel()
    drawn.paint(entries[0], drawn.strokes())  # Undo may have taken them.
    session.show(entries[2])
    give_reading(entries[2], "last")
    settle_dock(dock)
    dock.scores.found.pick(dock.scorer.readings[0])
    dock.scores.truth.pick(next(reading for reading in dock.scorer.readings if reading.name == "last"))
    settle_dock(dock)
    expected = cytoseg.evaluate(session.live.result.classes, drawn.truth())
    assert np.array_equal(dock.scorer.scored.assessment.against_truth.confusion, expected.confusion)
