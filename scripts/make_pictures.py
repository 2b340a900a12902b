"""Remakes the manual's pictures in a real napari window, from the package's own samples.

    python scripts/make_pictures.py [FOLDER] [--theme light]

Without a display, put `xvfb-run -a -s "-screen 0 1366x768x24"` in front.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
import tifffile
from PIL import Image
from qtpy.QtCore import QRect
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QWidget

from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.polygons import trace_mask
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.project.importing import Imported
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.samples.papanicolaou import PIXEL_SIZE, Sample, papanicolaou_field
from napari_cytoseg.ui import internals
from napari_cytoseg.ui.launch import open_viewer, show_dock
from napari_cytoseg.ui.project.mask_preview import MaskThumbnail, MeaningPreview
from napari_cytoseg.ui.session import Session, session_of

Pictures = Iterator[tuple[str, QWidget]]

WHOLE_WINDOW = "segment"
"""The other pictures leave out napari's own panels."""


def settle(session: Session) -> None:
    """Idle twice in a row, since drawing the window can ask for more, such as thumbnails."""
    idle = 0
    while idle < 2:
        QTest.qWait(200)
        idle = 0 if session.busy else idle + 1


def true_outlines(field: Sample) -> Outlines:
    frame = shapely.box(0, 0, *field.truth.shape[::-1])
    return Outlines(
        tuple(
            CellOutline(n, shapely.Polygon(corners + 0.5).buffer(0) & frame, trace_mask(field.nuclei == n))
            for n, corners in enumerate(field.outlines, 1)
        )
    )


def the_sample(session: Session) -> Pictures:
    dock = show_dock(session.viewer, "Segment cells")
    window = dock.window()
    session.camera.fit(session.view.window.shape)
    yield "segment", window
    types = show_dock(session.viewer, "Cell types")
    yield "cell-types", window
    types.gallery.open()
    yield "gallery", types.gallery
    types.gallery.hide()


def ground_truth(session: Session, samples: list[Sample], scratch: Path) -> Pictures:
    dock = show_dock(session.viewer, "Project")
    for number, sample in enumerate(samples, 1):
        write_image(scratch / "fields" / f"field {number}.png", sample.image)
    project = Project.create(scratch / "Synthetic smears")
    entries, _ = project.add_files(sorted((scratch / "fields").iterdir()))
    for index, entry in enumerate(entries):
        entry.update(pixel_size=PIXEL_SIZE, case=f"case {index // 2 + 1}", test=index == 4)
    session.set_project(project)
    settle(session)
    session.strokes.add(Strokes(entries[0].shape).written(samples[0].strokes))
    settle(session)
    painting = show_dock(session.viewer, "Segment cells")
    painting.layers.buttons["Uncertainty"].click()
    painting.where_next.click()
    yield "where-to-paint", dock.window()
    painting.layers.buttons["Uncertainty"].click()

    show_dock(session.viewer, "Project")
    session.tools.approve()
    settle(session)
    session.show(entries[1])
    settle(session)
    session.tools.edit(lambda editor: editor.ignore(shapely.Point(660, 480).buffer(70)))
    yield "project", dock.window()

    show_dock(session.viewer, "Segment cells")
    session.camera.go_to(400, 580, 330)
    settle(session)
    session.tools.choose("Split")
    yield "mend", dock.window()
    session.tools.choose(None)

    mask = scratch / "field 2_mask.png"
    Image.fromarray(samples[1].truth - np.uint8(1)).save(mask)
    preview = MeaningPreview(dock, MaskThumbnail.read(entries[1], mask), 1)
    preview.show()
    yield "mask-preview", preview
    preview.close()


def reviewing(session: Session, samples: list[Sample]) -> Pictures:
    """Goes on from `ground_truth`, with the true outlines of its third field."""
    dock, entry = show_dock(session.viewer, "Review"), session.project.entries[2]
    Imported(entry, "truth.geojson", true_outlines(samples[2])).apply("")
    session.show(entry)
    yield "review", dock.window()
    dock.tabs.bar.choose("Cells")
    yield "review-cells", dock.window()
    dock.tabs.bar.choose("Images")
    dock.images.run.click()
    yield "review-images", dock.window()
    dock.tabs.bar.choose("Improve")
    dock.compare.start.click()
    yield "tuning", dock.window()
    dock.studies.bar.choose("Sweep")
    dock.sweep.start.click()
    yield "sweep", dock.window()
    session.viewer.window.remove_dock_widget(dock)


def clustering(session: Session) -> Pictures:
    session.set_project(Project())
    session.viewer.add_image(papanicolaou_field(3).image, name="Papanicolaou sample")
    dock = show_dock(session.viewer, "Cluster colours")
    yield "clustering", dock.window()
    session.viewer.layers.clear()


def a_slide(session: Session, sample: Sample, scratch: Path) -> Pictures:
    """A field with its strokes, mirrored outwards."""
    path, (top, left) = scratch / "Synthetic slide.tif", (1000, 900)
    image = np.pad(sample.image, [(top, top), (left, left), (0, 0)], "symmetric")
    options = {"tile": (512, 512), "resolution": (10_000 / PIXEL_SIZE,) * 2, "resolutionunit": "CENTIMETER"}
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(image, subifds=1, **options)
        tiff.write(image[::4, ::4], subfiletype=1, **options)
    dock = show_dock(session.viewer, "Segment cells")
    session.open.images([path])
    settle(session)
    session.strokes.add(Strokes(image.shape[:2]).written(sample.strokes, top, left))
    settle(session)
    session.slides.segment(session.entry, scratch / "results", None, PIXEL_SIZE)
    settle(session)
    session.camera.go_to(*(np.divide(image.shape[:2], 2) - session.view.window[:2]), 720)
    yield "slide", dock.window()


def save(widget: QWidget, part: QRect, path: Path) -> None:
    """In 256 colours, which take a quarter of the room."""
    widget.grab(part).save(str(path))
    picture = Image.open(path).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(path, optimize=True)


def main(folder: Path, theme: str, scratch: Path) -> None:
    os.environ["CYTOSEG_HOME"] = str(scratch)
    viewer = open_viewer()
    viewer.theme = theme
    viewer.window.resize(1366, 748)
    session, canvas = session_of(viewer), internals.canvas_widget(viewer)
    session.author = ""
    settle(session)
    folder.mkdir(parents=True, exist_ok=True)
    samples = [papanicolaou_field(seed) for seed in range(6)]
    for pictures in (
        the_sample(session),
        ground_truth(session, samples, scratch),
        reviewing(session, samples),
        clustering(session),
        a_slide(session, samples[0], scratch),
    ):
        for name, widget in pictures:
            settle(session)
            part = widget.rect()
            if widget is canvas.window() and name != WHOLE_WINDOW:
                part.setTopLeft(canvas.mapTo(widget, canvas.rect().topLeft()))
                part.setHeight(canvas.height() + 2)
            save(widget, part, folder / f"{name}.png")
    session.close()
    viewer.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "docs" / "images")
    parser.add_argument("--theme", default="dark")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        main(arguments.folder, arguments.theme, Path(name))
