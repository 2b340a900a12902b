"""Times a stroke in a project with much work in it, in turns with the same stroke where there is little.

    python benchmarks/projects.py DATA/blood-smear
    python benchmarks/projects.py DATA/pap-fields --parts corrections

A stroke is timed from its end until the layer of outlines holds the whole new result. No window is drawn,
since that would add the same time to both sides. Mosaics are made of the set's images/ and strokes/,
which must all have one size.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication
from timing import FIELD, mosaic

from napari_cytoseg import CytosegError, read_image, read_labels, train
from napari_cytoseg.cells.annotation import Annotation, now
from napari_cytoseg.core.classes import BACKGROUND
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.project.editor import Editor
from napari_cytoseg.project.project import Project
from napari_cytoseg.ui.session import Session, session_of

APPROVED, CORRECTIONS, LARGE = 200, 299, (3000, 3000)


def settle(session: Session) -> None:
    while True:
        loop = QEventLoop()
        QTimer.singleShot(10, loop.quit)
        loop.exec()
        if not (session.busy or session.project.saver.waiting):
            return


def painted_project(folder: Path, paths: Sequence[Path], strokes: np.ndarray) -> Project:
    project = Project.create(folder)
    entry = project.add_files(paths)[0][0]
    entry.change(replace(entry.work, strokes=entry.work.strokes.written(strokes)))
    return project


def opened(project: Project) -> Session:
    session = session_of(ViewerModel())
    session.set_project(project)
    settle(session)
    session.strokes.choose(BACKGROUND)
    return session


def stroke(session: Session, place: np.ndarray) -> np.ndarray:
    """Seconds on the clock and of CPU."""
    shown = []

    def note() -> None:
        shown.append((time.perf_counter(), time.process_time()))

    session.live.segmented.connect(note)
    start = time.perf_counter(), time.process_time()
    session.strokes.layer.paint(tuple(place), BACKGROUND)
    session.strokes.commit()
    session.strokes.stroke_ended.emit()
    settle(session)
    session.live.segmented.disconnect(note)
    return np.subtract(shown[-1], start)


def compare(sessions: dict[str, Session], strokes: np.ndarray, rounds: int) -> None:
    """Each stroke is a dab beside earlier background."""
    places = np.argwhere((strokes[:-2] == BACKGROUND) & (strokes[2:] == 0)) + np.array([2, 0])
    places = np.random.default_rng(0).permutation(places)[:rounds]
    times = np.array([[stroke(session, place) for session in sessions.values()] for place in places])
    medians = np.median(times, axis=0)
    for name, (clock, cpu), (by_clock, by_cpu) in zip(sessions, medians, medians / medians[0], strict=True):
        print(f"{name:20} {clock * 1e3:5.0f} ms, {by_clock:.2f}×   CPU {cpu * 1e3:5.0f} ms, {by_cpu:.2f}×")
    for session in sessions.values():
        session.close()


def approved(images: list[np.ndarray], painted: list[np.ndarray], rounds: int, scratch: Path) -> None:
    """The approved cells are those of a model of the first field. No two fields are cut alike."""
    strokes, paths = mosaic(painted, FIELD), [scratch / f"{n}.tif" for n in range(APPROVED + 1)]
    for number, path in enumerate(paths):
        write_image(path, mosaic(images, (FIELD[0] + number, FIELD[1]), number)[number:])
    many, model = painted_project(scratch / "many", paths, strokes), train([read_image(paths[0])], [strokes])
    for entry in many.entries[1:]:
        truth = Annotation.standalone("Truth", "", model.segment(entry.pixels()).found.outlines)
        entry.change(entry.work.with_annotation(replace(truth, approved_on=now())))
    one = painted_project(scratch / "one", paths[:1], strokes)
    compare({"one field": opened(one), f"{APPROVED} approved": opened(many)}, strokes, rounds)


def corrections(images: list[np.ndarray], painted: list[np.ndarray], rounds: int, scratch: Path) -> None:
    """Cells all over a large image are deleted, split and have their borders pulled out, in turn."""
    strokes = mosaic(painted, FIELD)
    write_image(path := scratch / "large.tif", mosaic(images, LARGE))
    plain, mended = (opened(painted_project(scratch / name, [path], strokes)) for name in ("a", "b"))
    cells, made = mended.live.cells, 0
    for cell in np.random.default_rng(0).permutation(list(cells.proposed)).tolist():
        outline = cells.outline(cell)
        x, y = (outline.nucleus or outline.extent).representative_point().coords[0]
        left, _, right, _ = outline.extent.bounds
        editor = Editor(mended.entry, mended.live.current_cells(), "", mended.live.proposal.outliner)
        with suppress(CytosegError):
            if made % 3 == 0:
                editor.delete((x, y))
            elif made % 3 == 1:
                editor.split([(left, y), (right, y)])
            else:
                editor.move_border([(x, y), (right + 5, y)], 3, "cell" if outline.cell else "nucleus")
            made += 1
        if made == CORRECTIONS:
            break
    settle(mended)
    print(f"{len(cells):,} cells at {LARGE[1]}×{LARGE[0]}")
    compare({"no corrections": plain, f"{made} corrections": mended}, strokes, rounds)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (approved, corrections)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=["approved"])
    parser.add_argument("--rounds", type=int, default=15)
    arguments = parser.parse_args()
    images = [read_image(path) for path in sorted((arguments.set / "images").iterdir())]
    painted = [read_labels(path) for path in sorted((arguments.set / "strokes").iterdir())]
    application = QApplication(["", "-platform", "offscreen"])
    with tempfile.TemporaryDirectory() as name:
        os.environ["CYTOSEG_HOME"] = name
        for part in arguments.parts:
            parts[part](images, painted, arguments.rounds, Path(name))
