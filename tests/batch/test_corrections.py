import pickle
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
import scans
import shapely
from scans import Discs, Thresholds, read_outputs, same_objects, visible_files

from napari_cytoseg.batch.corrections import Corrections
from napari_cytoseg.batch.slides import Request, SlideRun, segment_slide
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.numbering import Numbering
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import CancelledError, watching
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.geojson_reading import read_geojson
from napari_cytoseg.formats.slides.opening import open_slide
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.proposal import Proposal
from napari_cytoseg.project.strokes import Strokes
from napari_cytoseg.project.work import Work

SHAPE = 384, 512
CENTRES = [(128, 128), (256, 60), (384, 128), (60, 256), (256, 256), (450, 40)]
ANCHORS = np.array([(n, y, x) for n, (x, y) in enumerate(CENTRES, 1)])


def disc(centre, radius):
    return shapely.Point(centre).buffer(radius)


# The first is deleted, the second corrected and the last ignored. All but that lie on seams.
BY_HAND = Annotation(
    cells={
        2: CellOutline(2, shapely.box(230, 40, 290, 80), disc((256, 60), 6)),
        70: CellOutline(70, shapely.box(20, 335, 500, 375), disc((384, 355), 8)),
        71: CellOutline(71, shapely.box(110, 320, 150, 350), disc((128, 328), 5)),
        72: CellOutline(72, shapely.box(392, 110, 450, 150), disc((435, 130), 5)),
    },
    cleared=(disc(CENTRES[0], 8),),
    ignored=(shapely.box(400, 0, 512, 85),),
    types={3: "a", 70: "a", 4: "Not a cell"},
)


@pytest.fixture
def image():
    image = scans.glass(SHAPE)
    for centre in CENTRES:
        cv2.circle(image, centre, 20, scans.CYTOPLASM, -1)
        cv2.circle(image, centre, 6, scans.NUCLEUS, -1)
    return image


def corrections_of(annotation, anchors=ANCHORS):
    work = Work(Strokes(SHAPE)).with_annotation(annotation)
    return Corrections.of(SimpleNamespace(work=work, numbering=Numbering(anchors), has_unread_work=False))


def run(image, folder, annotation, model=None, tile=128):
    if not (path := folder.parent / "slide.ome.tif").exists():
        scans.write_pyramid(path, image)
    segment_slide(path, model or Thresholds(), folder, tile=tile, corrections=corrections_of(annotation))
    return read_outputs(folder)


@pytest.mark.parametrize("model", [Thresholds(), Discs()])
@pytest.mark.parametrize("tile", [64, 128, 512])
def test_a_slide_has_the_cells_that_the_viewer_shows(image, tmp_path, model, tile):
    annotation = replace(BY_HAND, types={})
    proposal = Numbering(ANCHORS, 100).number(model.segment(image).untyped)
    shown = compose(annotation, proposal, Window.of(SHAPE))
    found = run(image, tmp_path / "out", annotation, model, tile)
    assert len(found.table) == 7 and not found.cells[128, 128] and not found.cells[40, 450]
    assert same_objects(found.cells, shown.cells) and same_objects(found.nuclei, shown.nuclei)
    assert sorted(found.table["cell_area_px2"]) == sorted(shown.measure(image)["cell_area_px2"])
    written = read_geojson(tmp_path / "out/cells.geojson").cells
    assert all(any(cell.cell.equals(own.cell) for cell in written) for own in annotation.cells.values())


def test_given_types_are_counted_though_no_classifier_was_taught(image, tmp_path):
    found = run(image, tmp_path / "out", BY_HAND)
    typed = found.table.dropna(subset="type")
    assert typed["cell"].tolist() == [found.cells[128, 384], found.cells[355, 384]]
    assert len(found.table) == 6 and not found.cells[256, 60]
    assert list(read_geojson(tmp_path / "out/cells.geojson").types.values()) == ["a", "a"]
    summary = pd.read_csv(tmp_path / "out/summary.csv")
    assert summary.set_index("type")["cells"].to_dict() == {"(all)": 6, "a": 2, "(no type)": 4}
    assert summary["area_px2"][0] == 384 * 512 - BY_HAND.ignored[0].area


@pytest.mark.parametrize("change", [{"cleared": ()}, {"ignored": ()}, {"cells": {}}, {"types": {3: "b"}}])
def test_a_stopped_run_is_not_taken_over_after_a_correction(image, tmp_path, change):
    def stop(step, _):
        if step == "Labelling":
            raise CancelledError

    with pytest.raises(CancelledError), watching(stop):
        run(image, tmp_path / "out", BY_HAND, tile=256)
    for folder in ("out", "fresh"):
        run(image, tmp_path / folder, replace(BY_HAND, **change), tile=256)
    assert visible_files(tmp_path / "out") == visible_files(tmp_path / "fresh")


def test_an_update_redoes_only_what_changed_and_gives_what_a_new_run_would(image, tmp_path):
    model, out = Discs(), tmp_path / "out"
    kept = SlideRun.of(
        open_slide(scans.write_pyramid(tmp_path / "slide.ome.tif", image)), model, out, tile=128
    )

    def update(annotation):
        model.seen.clear()
        kept.update(
            Request(corrections=corrections_of(annotation)), lambda _: None, is_first=not out.exists()
        )
        return read_outputs(out)

    before, files = update(Annotation()), visible_files(out)
    alone = Annotation(cleared=(disc(CENTRES[5], 8),))
    found = update(alone)
    assert len(model.seen) <= 2 and found.cells.any() and not found.cells[:60, 420:].any()
    others = before.table[before.table["cell"] != before.cells[40, 450]].reset_index(drop=True)
    pd.testing.assert_frame_equal(found.table, others, check_dtype=False)
    update(replace(alone, types={3: "b"}))
    assert not model.seen and list(read_geojson(out / "cells.geojson").types.values()) == ["b"]

    found, fresh = update(BY_HAND), run(image, tmp_path / "fresh", BY_HAND, Discs())
    assert same_objects(found.cells, fresh.cells) and same_objects(found.nuclei, fresh.nuclei)
    assert found.cells[256, 256] == before.cells[256, 256]
    tables = (own.table.drop(columns="cell").sort_values("x_px", ignore_index=True) for own in (found, fresh))
    pd.testing.assert_frame_equal(*tables)
    assert (out / "summary.csv").read_bytes() == (tmp_path / "fresh/summary.csv").read_bytes()
    update(Annotation())
    assert not model.seen and visible_files(out) == files
    run(image, out, alone)
    with pytest.raises(CytosegError, match="other results"):
        update(alone)


def test_a_deleted_cells_type_does_not_pass_to_the_cell_that_lay_under_it(image, tmp_path):
    cv2.circle(image, (280, 256), 6, scans.NUCLEUS, -1)
    found = run(image, tmp_path / "out", Annotation(cleared=(disc(CENTRES[4], 8),), types={5: "a"}), Discs())
    assert found.cells[256, 256] == found.cells[256, 280] > 0 and found.table["type"].isna().all()


def test_looking_around_does_not_make_a_run_start_anew():
    more = np.vstack([[(900, 5000, 5000)], ANCHORS[::-1]])
    assert corrections_of(replace(BY_HAND, date="later"), more).key == corrections_of(BY_HAND).key
    assert corrections_of(Annotation()) is None


def test_the_real_models_cells_settle_round_corrections_as_in_the_viewer(field, model, tmp_path):
    result, numbering = model.segment(field.image, pixel_size=field.pixel_size), Numbering()
    proposal = Proposal.of(numbering.number(result.untyped), result.outliner)
    cells = [cell for cell in proposal.outlines.cells if cell.nucleus and cell.cell]
    grown = {cell.id: replace(cell, cell=cell.cell.buffer(6)) for cell in cells[1::4]}
    annotation = Annotation(cells=grown, cleared=tuple(cell.nucleus for cell in cells[::4]))
    shown = compose(annotation, proposal, proposal.window)
    path = scans.write_pyramid(tmp_path / "slide.ome.tif", field.image, field.pixel_size)
    # As a cluster's workers get them.
    corrections = pickle.loads(pickle.dumps(corrections_of(annotation, numbering.anchors)))
    segment_slide(path, model, tmp_path / "out", tile=512, corrections=corrections)
    found = read_outputs(tmp_path / "out")
    assert len(found.table) == len(shown) < len(proposal)
    assert min(scans.agreement(found, shown)) > 0.9
