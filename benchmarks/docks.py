"""Times the docks in a real window: from the end of a stroke to new outlines on screen, and every stall.

    python benchmarks/docks.py DATA/blood-smear

The set has images/ and strokes/, of which mosaics are made. A stall is a gap between two turns of the event
loop. It is given without the time that Qt and napari spend drawing the window, and then with it.
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from peers import skimage_forest
from qtpy.QtCore import QEvent, QEventLoop, QObject, Qt, QTimer
from qtpy.QtTest import QTest

from napari_cytoseg import read_image, read_labels
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.outlines import Outlines, outlines_from_labels
from napari_cytoseg.project.annotation import Annotation, now
from napari_cytoseg.project.project import Project
from napari_cytoseg.samples.papanicolaou import papanicolaou_field
from napari_cytoseg.ui.launch import open_viewer, show_dock
from napari_cytoseg.ui.session import Session, session_of

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from driving import LEFT, canvas_of, point_at, screen_point

FIELD = (574, 752)
SIZES = ((300, 300), FIELD, (2048, 2048), (4000, 6000))


class Watch(QObject):
    """Notes each turn of the event loop, and when new outlines have been drawn."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.window = session, canvas_of(session.viewer).window()
        self.window.installEventFilter(self)
        self.timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer, interval=2, timeout=self.beat)
        self.timer.start()
        self.restart()

    def restart(self) -> None:
        self.start = self.last = time.perf_counter()
        self.drawing = self.stall = self.whole_stall = 0.0
        self.has_changed, self.on_screen, self.on_disk = False, None, 0.0

    def beat(self) -> None:
        gap, self.last = time.perf_counter() - self.last, time.perf_counter()
        self.stall, self.whole_stall = max(self.stall, gap - self.drawing), max(self.whole_stall, gap)
        self.drawing = 0.0
        if self.session.project.saver.waiting:
            self.on_disk = self.last - self.start

    def outlines_changed(self) -> None:
        self.has_changed = True

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() != QEvent.Type.UpdateRequest:
            return False
        start = time.perf_counter()
        watched.event(event)
        self.drawing += time.perf_counter() - start
        if self.has_changed and self.on_screen is None:
            self.on_screen = time.perf_counter() - self.start
        return True

    def settle(self) -> float:
        """Run the event loop until all is done, and give the seconds since the restart."""
        loop = QEventLoop()
        while True:
            QTimer.singleShot(5, loop.quit)
            loop.exec()
            if not self.session.busy and (self.on_screen or not self.has_changed):
                return time.perf_counter() - self.start

    def stalls(self) -> str:
        return f"stall {self.stall * 1e3:3.0f} ms, {self.whole_stall * 1e3:4.0f} with drawing"

    @contextmanager
    def timing(self, what: str) -> Iterator[None]:
        self.restart()
        yield
        print(f"  {what:28} {self.settle() * 1e3:6.0f} ms   {self.stalls()}", flush=True)


def mosaic(tiles: list[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    rows, columns = (-(-side // len(tiles[0])) for side in shape)
    lines = [np.hstack([tiles[(r * 7 + c) % len(tiles)] for c in range(columns)]) for r in range(rows)]
    return np.ascontiguousarray(np.vstack(lines)[: shape[0], : shape[1]])


def skimage_seconds(image: np.ndarray, strokes: np.ndarray) -> float:
    start = time.perf_counter()
    skimage_forest(image, strokes)(image)
    return time.perf_counter() - start


def paint(watch: Watch, strokes: np.ndarray, rng: np.random.Generator) -> list[float]:
    """A short stroke beside an earlier one. Seconds to outlines, to the end of all work, to disk; stalls."""
    viewer, places = watch.session.viewer, np.argwhere(strokes[20 : FIELD[0] - 20, 20 : FIELD[1] - 20] == 1)
    start = places[rng.integers(len(places))] + 20
    QTest.mousePress(canvas_of(viewer), LEFT, pos=screen_point(viewer, start))
    for step in (2, 4, 6):
        point_at(viewer, start + step, LEFT)
    QTest.qWait(100)
    watch.restart()
    QTest.mouseRelease(canvas_of(viewer), LEFT, pos=screen_point(viewer, start + 6))
    done = watch.settle()
    stalls = watch.stall, watch.whole_stall
    while watch.session.project.saver.waiting:
        QTest.qWait(5)
    return [watch.on_screen, done, watch.on_disk, *stalls]


def time_strokes(watch: Watch, strokes: np.ndarray, rounds: int, peer: float) -> None:
    session, rng = watch.session, np.random.default_rng(0)
    session.strokes.add(strokes)
    session.strokes.choose(1)
    session.overlays.go_to(*np.minimum(strokes.shape, FIELD) / 2, span=FIELD[1])
    watch.settle()
    times = 1e3 * np.array([paint(watch, strokes, rng) for _ in range(rounds)])
    shown, done, saved = np.median(times[:, :3], axis=0)
    watch.stall, watch.whole_stall = times[:, 3:].max(axis=0) / 1e3
    ratio = peer * 1e3 / shown
    print(
        f"  {'stroke to outlines in view':28} {shown:6.0f} ms   {watch.stalls()}   {ratio:.1f}× scikit-image"
    )
    print(f"  {'stroke to the whole table':28} {done:6.0f} ms")
    print(f"  {'stroke, and cells, to disk':28} {saved:6.0f} ms")


def time_project(watch: Watch, folder: Path, rounds: int, peer: float) -> None:
    """2,000 synthetic fields, which differ in one pixel. 200 of them are then approved."""
    session, sample = watch.session, papanicolaou_field()
    print("A project of 2,000 fields")
    folder.mkdir()
    for number in range(2000):
        sample.image[0, 0, :2] = divmod(number, 256)
        cv2.imwrite(str(folder / f"{number}.tif"), sample.image[..., ::-1], [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    session.set_project(Project.create(folder / "project"))
    with watch.timing("add the folder"):
        session.add_files([folder])
    session.set_project(Project())
    watch.settle()
    with watch.timing("open"):
        session.open_project(folder / "project")
    with watch.timing("scroll to the end"):
        show_dock(session.viewer, "Project").images.scrollToBottom()
        QTest.qWait(20)
    session.set_project(Project())

    project = Project.open(folder / "project")
    outlines = Outlines(outlines_from_labels(sample.cells, sample.nuclei))
    truth = replace(Annotation.standalone("Truth", "", outlines), approved_on=now())
    for entry in project.entries[1:201]:
        entry.change(entry.work.with_annotation(truth))
    project.close()
    print("With 200 of them approved")
    with watch.timing("open and learn"):
        session.open_project(folder / "project")
    time_strokes(watch, sample.strokes, rounds, peer)
    with watch.timing("approve and learn"):
        session.tools.approve()


def time_size(watch: Watch, paths: list[Path], strokes: np.ndarray, rounds: int, peer: float) -> None:
    session = watch.session
    print("{1}×{0}".format(*strokes.shape))
    with watch.timing("open"):
        session.add_files(paths)
    time_strokes(watch, strokes, rounds, peer)
    with watch.timing("undo"):
        session.undo()
    with watch.timing("delete a cell"):
        session.tools.choose("Delete")
        row, column = np.divmod(session.live.cells.nuclei.argmax(), strokes.shape[1])
        watch.restart()
        session.tools.use([(column + 0.5, row + 0.5)])
    with watch.timing("approve"):
        session.tools.approve()
    with watch.timing("go to another image"):
        session.step(1)
    session.images.close(entries := session.project.entries)
    session.project.remove(*entries)
    watch.settle()


def start() -> Watch:
    """`cytoseg gui`, until the sample's outlines are on screen."""
    began, viewer = time.perf_counter(), open_viewer()
    gc.freeze()
    viewer.window.resize(1366, 768)
    QTest.qWaitForWindowExposed(canvas_of(viewer).window())
    watch = Watch(session_of(viewer))
    watch.session.outlines.drawn.connect(watch.outlines_changed)
    watch.settle()
    window, sample = watch.start - began, watch.on_screen
    print(f"window after {window:.1f} s, outlines {sample:.1f} s later   {watch.stalls()}", flush=True)
    return watch


def main(folder: Path, rounds: int, scratch: Path, with_project: bool) -> None:
    images = [read_image(path) for path in sorted((folder / "images").iterdir())]
    painted = [read_labels(path) for path in sorted((folder / "strokes").iterdir())]
    print("With its kernels at hand: ", end="")
    watch = start()
    watch.session.viewer.layers.clear()
    show_dock(watch.session.viewer, "Project")
    watch.settle()
    peer = np.median([skimage_seconds(mosaic(images, FIELD), mosaic(painted, FIELD)) for _ in range(3)])
    print(f"scikit-image trains and segments 752×574 in {peer * 1e3:.0f} ms")
    for shape in SIZES:
        paths, strokes = [scratch / f"{shape[1]}{name}.png" for name in "ab"], mosaic(painted, shape)
        strokes[FIELD[0] :], strokes[:, FIELD[1] :] = 0, 0
        for path, tiles in zip(paths, (images, images[::-1]), strict=True):
            write_image(path, mosaic(tiles, shape))
        time_size(watch, paths, strokes, rounds, peer)
    if with_project:
        time_project(watch, scratch / "fields", rounds, peer)
    watch.session.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", nargs="?", type=Path, help="without one, only the start is timed")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--first-run", action="store_true", help="also start once with nothing compiled")
    parser.add_argument("--project", action="store_true", help="also time a large project, which takes 3 GB")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["CYTOSEG_HOME"] = name
        if arguments.first_run:
            print("First run: ", end="", flush=True)
            subprocess.run([sys.executable, __file__], env=os.environ | {"NUMBA_CACHE_DIR": name}, check=True)
        if arguments.set is None:
            start().session.close()
        else:
            main(arguments.set, arguments.rounds, Path(name), arguments.project)
