"""Times a click in the Cell types dock, in a real window, on a mosaic of the sample with about 2,000 cells.

    python benchmarks/type_clicks.py

Milliseconds from letting go of the mouse until the layer holds every cell's new colour, until the window has
drawn it, and until the counts and the confusion matrix have followed. Beside each is the processor time of
all threads, which other programs do not lengthen.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from qtpy.QtTest import QTest
from timing import mosaic

from napari_cytoseg.samples.examples import example_clicks
from napari_cytoseg.samples.papanicolaou import papanicolaou_field
from napari_cytoseg.ui.launch import open_viewer, show_dock
from napari_cytoseg.ui.session import session_of

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from driving import LEFT, add_strokes, canvas_of, screen_point
from stalls import Watch

CELLS = 2000


def main() -> None:
    viewer, sample = open_viewer(), papanicolaou_field()
    viewer.window.resize(1366, 740)
    watch = Watch(session := session_of(viewer))
    watch.settle()
    viewer.layers.clear()
    dock, tiles = show_dock(viewer, "Cell types"), CELLS / len(sample.outlines)
    shape = tuple(round(side * tiles**0.5) for side in sample.truth.shape)
    viewer.add_image(mosaic([sample.image], shape))
    watch.settle()
    add_strokes(session, np.pad(sample.strokes, [(0, n) for n in np.subtract(shape, sample.truth.shape)]))
    clicks = example_clicks(sample)
    session.project.set_types(name for *_, name in clicks)
    session.camera.go_to(*np.divide(sample.truth.shape, 2), span=max(sample.truth.shape))
    watch.settle()

    marks: list[np.ndarray] = []

    def mark() -> None:
        marks.append(np.array([time.perf_counter(), time.process_time()]))

    dock.layer.drawn.connect(mark)
    times = []
    for row, column, name in [clicks[i] for i in np.random.default_rng(0).permutation(len(clicks))]:
        if not dock.counts.buttons[name].isChecked():
            dock.counts.buttons[name].click()
        place = screen_point(viewer, (row, column))
        QTest.mousePress(canvas_of(viewer), LEFT, pos=place)
        watch.settle()
        marks.clear()
        mark()
        QTest.mouseRelease(canvas_of(viewer), LEFT, pos=place)
        while len(marks) < 2 and session.busy:
            watch.wait(2)
        watch.window.repaint()
        mark()
        watch.settle()
        mark()
        if len(marks) == 4 and dock.state.shown.probabilities:
            times.append(np.array(marks[1:]) - marks[0])
    print(f"{len(dock.state.shown.table):,} cells on {shape[1]}×{shape[0]}, median of {len(times)} clicks")
    for what, (wall, processor) in zip(("coloured", "drawn", "counted"), np.median(times, 0), strict=True):
        print(f"  {what:10} {wall * 1e3:6.0f} {processor * 1e3:6.0f}")
    session.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CYTOSEG_HOME"] = folder
        main()
