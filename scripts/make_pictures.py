"""Remakes the manual's pictures in a real napari window, from the package's own samples.

    python scripts/make_pictures.py [FOLDER]

Without a display, put `xvfb-run -a -s "-screen 0 1366x768x24"` in front.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from PIL import Image
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QWidget

from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.polygons import trace_mask
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.project.importing import Imported
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.samples.papanicolaou import PIXEL_SIZE, papanicolaou_field
from napari_cytoseg.ui.launch import open_viewer, show_dock
from napari_cytoseg.ui.project.mask_preview import MaskThumbnail, MeaningPreview
from napari_cytoseg.ui.session import Session, session_of

Pictures = Iterator[tuple[str, QWidget]]


def settle(session: Session) -> None:
    """Idle twice in a row, since drawing the window can ask for more, such as thumbnails."""
    idle = 0
    while idle < 2:
        QTest.qWait(200)
        idle = 0 if session.busy else idle + 1


def segmenting(session: Session) -> Pictures:
    dock = show_dock(session.viewer, "Segment cells")
    session.camera.fit(session.view.window.shape)
    yield "segment", dock.window()
    yield "cell-types", show_dock(session.viewer, "Cell types").window()
    show_dock(session.viewer, "Segment cells")
    dock.layers.buttons["Uncertainty"].click()
    dock.where_next.click()
    yield "where-to-paint", dock.window()
    session.viewer.layers.clear()


def ground_truth(session: Session, scratch: Path) -> Pictures:
    dock = show_dock(session.viewer, "Project")
    samples = [papanicolaou_field(seed) for seed in range(6)]
    for number, sample in enumerate(samples, 1):
        write_image(scratch / "fields" / f"field {number}.png", sample.image)
    project = Project.create(scratch / "Synthetic smears")
    entries, _ = project.add_files(sorted((scratch / "fields").iterdir()))
    for index, entry in enumerate(entries):
        entry.update(pixel_size=PIXEL_SIZE, case=f"case {index // 2 + 1}", test=index == 4)
    project.set_types(["high N:C ratio", "low N:C ratio"])
    session.set_project(project)
    settle(session)
    session.strokes.add(Strokes(entries[0].shape).written(samples[0].strokes))
    settle(session)
    session.tools.approve()
    settle(session)
    session.show(entries[1])
    settle(session)
    by_ratio = session.live.table.query("not touches_edge").sort_values("nc_ratio")["cell"].tolist()
    for cells, name in zip((by_ratio[-8:], by_ratio[:8]), project.types, strict=True):
        for cell in cells:
            session.tools.edit(lambda editor, cell=cell, name=name: editor.set_type(cell, name))
    session.tools.edit(lambda editor: editor.ignore(shapely.Point(660, 480).buffer(70)))
    session.tools.choose("Split")
    yield "project", dock.window()

    mask = scratch / "field 2_mask.png"
    Image.fromarray(samples[1].truth - np.uint8(1)).save(mask)
    preview = MeaningPreview(dock, MaskThumbnail.read(entries[1], mask), 1)
    preview.show()
    yield "mask-preview", preview


def reviewing(session: Session) -> Pictures:
    """Goes on from `ground_truth`, with the true outlines of its third field."""
    session.tools.choose(None)
    dock, entry = show_dock(session.viewer, "Review"), session.project.entries[2]
    field = papanicolaou_field(2)
    frame = shapely.box(0, 0, *field.truth.shape[::-1])
    cells = tuple(
        CellOutline(n, shapely.Polygon(corners + 0.5).buffer(0) & frame, trace_mask(field.nuclei == n))
        for n, corners in enumerate(field.outlines, 1)
    )
    Imported(entry, "truth.geojson", Outlines(cells)).apply("")
    session.show(entry)
    settle(session)
    session.camera.fit(session.view.window.shape)
    yield "review", dock.window()


def main(folder: Path, scratch: Path) -> None:
    os.environ["CYTOSEG_HOME"] = str(scratch)
    viewer = open_viewer()
    viewer.theme = "dark"
    viewer.window.resize(1366, 740)
    session = session_of(viewer)
    session.author = ""
    settle(session)
    folder.mkdir(parents=True, exist_ok=True)
    for pictures in (segmenting(session), ground_truth(session, scratch), reviewing(session)):
        for name, widget in pictures:
            settle(session)
            widget.grab().save(str(folder / f"{name}.png"))
    session.close()
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "images", Path(name))
