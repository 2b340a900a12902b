"""Times the docks in a real window: from the end of a stroke to new outlines on screen, and every stall.

    python benchmarks/docks.py DATA/blood-smear

The set has images/ and strokes/, of which mosaics are made. A stall is a gap between two turns of the event
loop. It is given three times: alone, with the time that napari takes to add or remove a layer, and with the
time that Qt and napari take to draw the window as well.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile
from peers import skimage_forest
from qtpy.QtTest import QTest
from timing import FIELD, mosaic, seconds

from napari_cytoseg import Settings, read_image, read_labels
from napari_cytoseg.cells.annotation import Annotation, now
from napari_cytoseg.cells.outlines import Outlines, outlines_from_labels
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.masks import write_classes
from napari_cytoseg.project.project import Project
from napari_cytoseg.samples.papanicolaou import papanicolaou_field
from napari_cytoseg.ui.launch import open_viewer, show_dock
from napari_cytoseg.ui.session import session_of

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from driving import LEFT, add_strokes, answering, canvas_of, choose, point_at, screen_point
from stalls import HEADER, Watch

SIZES = ((300, 300), FIELD, (2048, 2048), (4000, 6000))
SLIDE = (8000, 9000)
PARTS = ("strokes", "docks", "slide", "project")


def paint(watch: Watch, strokes: np.ndarray, rng: np.random.Generator) -> list[float]:
    """A short stroke beside an earlier one. Seconds to outlines, to the end of all work, to disk; stalls."""
    viewer, places = watch.session.viewer, np.argwhere(strokes[20 : FIELD[0] - 20, 20 : FIELD[1] - 20] == 1)
    start = places[rng.integers(len(places))] + 20
    QTest.mousePress(canvas_of(viewer), LEFT, pos=screen_point(viewer, start))
    for step in (2, 4, 6):
        point_at(viewer, start + step, LEFT)
    watch.wait(100)
    watch.restart()
    QTest.mouseRelease(canvas_of(viewer), LEFT, pos=screen_point(viewer, start + 6))
    done = watch.settle()
    stalls = watch.stalls
    while watch.session.project.saver.waiting:
        watch.wait(5)
    return [watch.on_screen, done, watch.on_disk, *stalls]


def time_strokes(watch: Watch, strokes: np.ndarray, rounds: int, peer: float) -> None:
    session, rng = watch.session, np.random.default_rng(0)
    add_strokes(session, strokes)
    session.strokes.choose(1)
    session.camera.go_to(*np.minimum(strokes.shape, FIELD) / 2, span=FIELD[1])
    watch.settle()
    times = np.array([paint(watch, strokes, rng) for _ in range(rounds)])
    shown, done, saved = np.median(times[:, :3], axis=0)
    watch.stalls = times[:, 3:].max(axis=0)
    watch.tell("stroke to outlines in view", shown, f"{peer / shown:.1f}× scikit-image")
    print(f"  {'stroke to the whole table':36} {done * 1e3:6.0f}")
    print(f"  {'stroke, and cells, to disk':36} {saved * 1e3:6.0f}")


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
        session.open.images([folder])
    session.set_project(Project())
    watch.settle()
    with watch.timing("open"):
        session.open.project(folder / "project")
    with watch.timing("scroll to the end"):
        show_dock(session.viewer, "Project").images.scrollToBottom()
        watch.wait(20)
    session.set_project(Project())

    project = Project.open(folder / "project")
    outlines = Outlines(outlines_from_labels(sample.cells, sample.nuclei))
    truth = replace(Annotation.standalone("Truth", "", outlines), approved_on=now())
    for entry in project.entries[1:201]:
        entry.change(entry.work.with_annotation(truth))
    project.close()
    print("With 200 of them approved")
    with watch.timing("open and learn"):
        session.open.project(folder / "project")
    time_strokes(watch, sample.strokes, rounds, peer)
    with watch.timing("approve and learn"):
        session.tools.approve()


def time_size(watch: Watch, paths: list[Path], strokes: np.ndarray, rounds: int, peer: float) -> None:
    session = watch.session
    print("{1}×{0}".format(*strokes.shape))
    with watch.timing("open"):
        session.open.images(paths)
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
    close_images(watch)


def press_each(watch: Watch, buttons: dict) -> None:
    for name, button in buttons.items():
        if not button.isChecked():
            with watch.timing(f"show {name}"):
                button.click()


def release_all(watch: Watch, buttons: dict) -> None:
    for button in buttons.values():
        if button.isChecked():
            button.click()
    watch.settle()


def time_segment_dock(watch: Watch, scratch: Path) -> None:
    session = watch.session
    dock = show_dock(session.viewer, "Segment cells")
    press_each(watch, dock.layers.buttons)
    with watch.timing("a slider, with all those layers"):
        dock.form.controls["watershed_alpha"].value = 0.1
    with watch.timing("hide them, and show them again"):
        for _ in session.overlays.faded():
            watch.wait(100)
    with watch.timing("another image, with all of them"):
        session.step(1)
    release_all(watch, dock.layers.buttons)
    session.step(-1)
    watch.settle()
    with watch.timing("where to paint next"):
        dock.where_next.click()
    for button, name in (
        (dock.save_table, "a.xlsx"),
        (dock.save_model, "a.cytoseg"),
        (dock.load_model, "a.cytoseg"),
    ):
        with answering(scratch / name), watch.timing(button.text()):
            button.click()
    dock.own_model.click()
    with watch.timing("the paper's settings"):
        choose(dock.presets, "Use those of")
    session.set_settings(Settings())
    watch.settle()


def time_project_dock(watch: Watch, scratch: Path) -> None:
    session = watch.session
    dock = show_dock(session.viewer, "Project")
    watch.settle()
    write_classes(scratch / "mask.png", session.live.cells.classes)
    with answering(scratch / "mask.png"), watch.timing("preview a mask"):
        choose(dock.menus["Import"], "For this image", "Mask of classes")
    with watch.timing("import it"):
        dock.imports.preview.accept()
    with watch.timing("approve it"):
        session.tools.approve()
    for kind in ("QuPath", "ImageJ", "Label images"):
        with answering(scratch / "exported"), watch.timing(f"export {kind}"):
            choose(dock.menus["Export"], "All images", kind)
    with answering(scratch / "project"), watch.timing("save as a project"):
        choose(dock.menus["Project"], "Save as")
    with watch.timing("next image to paint"):
        dock.least_sure.click()
    for tool, reach in (("Split", 1), ("Add cell", 1), ("Cell border", 1), ("Ignore", 4)):
        session.tools.choose(tool)
        centre = np.argwhere(session.live.cells.nuclei == session.live.cells.nuclei.max()).mean(axis=0)[::-1]
        corners = [(-30, 0), (30, 0), (0, 30)][: 2 if tool == "Split" else 3]
        with watch.timing(f"the {tool} tool"):
            session.tools.use([tuple(centre + np.multiply(corner, reach)) for corner in corners])
    session.tools.choose(None)
    session.show(session.project.entries[0])
    watch.settle()


def time_review_dock(watch: Watch) -> None:
    with watch.timing("open Review"):
        dock = show_dock(watch.session.viewer, "Review")
    dock.scores.pin.click()
    press_each(watch, dock.scores.layers.buttons)
    with watch.timing("a slider, with all those layers"):
        watch.session.change_settings(watershed_alpha=0.3)
    release_all(watch, dock.scores.layers.buttons)
    turn_to = dock.tabs.bar.choose
    for what, action in {
        "the gallery": partial(turn_to, "Cells"),
        "next cell": partial(dock.cells.selection.step, 1),
        "a verdict": partial(dock.cells.judge, "flagged"),
        "the table": partial(dock.cells.views.choose, "Table"),
        "the plot": dock.cells.show_plot.click,
        "turn to Images": partial(turn_to, "Images"),
        "review all images": dock.images.run.click,
        "turn to Spot check": partial(turn_to, "Spot check"),
        "a spot check": dock.spot_check.go_on,
        "turn to Improve": partial(turn_to, "Improve"),
    }.items():
        with watch.timing(what):
            action()
    for name, page in dock.studies.pages.items():
        dock.studies.bar.choose(name)
        with watch.timing(f"{name}, cancelled after 4 s"):
            page.start.click()
            watch.wait(4000)
            dock.status_line.cancel.click()
    dock.parentWidget().destroyOnClose()
    watch.settle()


def time_cluster_dock(watch: Watch) -> None:
    with watch.timing("open Cluster colours"):
        dock = show_dock(watch.session.viewer, "Cluster colours")
    press_each(watch, dock.layers.buttons)
    with watch.timing("a slider, with all those layers"):
        watch.session.change_settings(clusters=4)
    with watch.timing("use as strokes"):
        dock.use_as_strokes.click()
    release_all(watch, dock.layers.buttons)
    dock.parentWidget().destroyOnClose()


def time_docks(watch: Watch, paths: list[Path], strokes: np.ndarray, scratch: Path) -> None:
    session = watch.session
    print("Every dock at {1}×{0}".format(*strokes.shape))
    session.open.images(paths)
    watch.settle()
    add_strokes(session, strokes)
    watch.settle()
    with watch.timing("napari's own add_labels, to compare"):
        layer = session.viewer.add_labels(strokes)
    with watch.timing("and its own removing"):
        session.viewer.layers.remove(layer)
    time_segment_dock(watch, scratch)
    time_project_dock(watch, scratch)
    time_review_dock(watch)
    time_cluster_dock(watch)
    close_images(watch)


def time_slide(watch: Watch, image: np.ndarray, strokes: np.ndarray, scratch: Path) -> None:
    session = watch.session
    print("A slide of {1}×{0}, in a tiled TIFF with no pyramid".format(*image.shape))
    tifffile.imwrite(scratch / "slide.svs", image, tile=(512, 512), compression="jpeg")
    panel = show_dock(session.viewer, "Segment cells").slide
    with watch.timing("open through napari"):
        session.viewer.open(scratch / "slide.svs", plugin="napari-cytoseg")
    with watch.timing("add strokes"):
        add_strokes(session, strokes)
    with watch.timing("zoom in elsewhere"):
        session.camera.go_to(-500, -1500, 800)
    with watch.timing("zoom out"):
        session.viewer.reset_view()
    with answering(scratch / "slide"), watch.timing("segment the slide"):
        panel.start.click()
    with watch.timing("a heat map"):
        panel.measure.activated.emit(1)
    with watch.timing("open Review on its cells"):
        (review := show_dock(session.viewer, "Review")).tabs.bar.choose("Cells")
    review.parentWidget().destroyOnClose()
    close_images(watch)


def close_images(watch: Watch) -> None:
    watch.session.images.close(watch.session.project.entries)
    watch.session.set_project(Project())
    watch.settle()


def start() -> Watch:
    """`cytoseg gui`, until the sample's outlines are on screen."""
    began, viewer = time.perf_counter(), open_viewer()
    viewer.window.resize(1366, 768)
    QTest.qWaitForWindowExposed(canvas_of(viewer).window())
    watch = Watch(session_of(viewer))
    watch.settle()
    watch.tell(
        "start", watch.on_screen, f"to the sample's outlines, after {watch.start - began:.1f} s to the window"
    )
    return watch


def main(folder: Path, parts: list[str], rounds: int, scratch: Path) -> None:
    images = [read_image(path) for path in sorted((folder / "images").iterdir())]
    painted = [read_labels(path) for path in sorted((folder / "strokes").iterdir())]

    def pair(shape: tuple[int, int]) -> tuple[list[Path], np.ndarray]:
        """Two images, and strokes in the first one's corner."""
        paths, strokes = [scratch / f"{shape[1]}{name}.png" for name in "ab"], mosaic(painted, shape)
        strokes[FIELD[0] :], strokes[:, FIELD[1] :] = 0, 0
        for path, tiles in zip(paths, (images, images[::-1]), strict=True):
            write_image(path, mosaic(tiles, shape))
        return paths, strokes

    watch = start()
    watch.session.viewer.layers.clear()
    show_dock(watch.session.viewer, "Project")
    watch.settle()
    field = mosaic(images, FIELD)
    peer = seconds(lambda: skimage_forest(field, mosaic(painted, FIELD))(field), 3)
    print(f"scikit-image trains and segments 752×574 in {peer * 1e3:.0f} ms")
    if "strokes" in parts:
        for shape in SIZES:
            time_size(watch, *pair(shape), rounds, peer)
    if "docks" in parts:
        for shape in SIZES[1:3]:
            (files := scratch / str(shape[1])).mkdir()
            time_docks(watch, *pair(shape), files)
    if "slide" in parts:
        time_slide(watch, mosaic(images, SLIDE), mosaic(painted, FIELD), scratch)
    if "project" in parts:
        time_project(watch, scratch / "fields", rounds, peer)
    watch.session.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("set", nargs="?", type=Path, help="without one, only the start is timed")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS[:-1], help="a project takes 3 GB")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--first-run", action="store_true", help="also start once with nothing compiled")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["CYTOSEG_HOME"] = name
        if arguments.first_run:
            print("With nothing compiled")
            subprocess.run([sys.executable, __file__], env=os.environ | {"NUMBA_CACHE_DIR": name}, check=True)
        print(HEADER, flush=True)
        if arguments.set is None:
            start().session.close()
        else:
            main(arguments.set, arguments.parts, arguments.rounds, Path(name))
