import gc
import threading
import time
import weakref

import drawn
import numpy as np
import pandas as pd
import pytest
import shapely

from napari_cytoseg import train
from napari_cytoseg.batch.large_fields import segment_field
from napari_cytoseg.batch.slides import segment_slide
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.numbering import Numbering
from napari_cytoseg.cells.outlines import CellOutline
from napari_cytoseg.core.cache import NO_CACHE, StageCache
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.slides.slide import Slide, level_of
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.exporting import Export, file_stems
from napari_cytoseg.project.names import distinct_names
from napari_cytoseg.project.proposing import propose
from napari_cytoseg.project.record import Record
from napari_cytoseg.project.reviewing import ReviewedCells, review_project
from napari_cytoseg.project.specimens import specimens_of
from napari_cytoseg.review.studies.specimens import DataSplit, Fold
from napari_cytoseg.review.studies.trials import CrossValidator

WINDOW = Window.of(drawn.SHAPE)


@pytest.mark.parametrize(
    ("values", "unknown", "known"),
    [
        ((0, 1, 1, 3), ["cell_area_px2", "cell_solidity", "cytoplasm_integrated_od_px2"], "nucleus_area_px2"),
        ((0, 1, 2, 2), ["nuclei", "nucleus_area_px2", "cytoplasm_mean_od"], "cell_area_px2"),
    ],
)
def test_what_the_model_never_learned_is_empty_in_every_table(project, tmp_path, values, unknown, known):
    image = drawn.field(1)
    model = train([image], [np.uint8(values)[drawn.truth()]])
    proposal = propose(project.entries[1], model, image, WINDOW, NO_CACHE)[1]
    approved = Annotation(follows_model=False, cells={cell.id: cell for cell in proposal.outlines.cells})
    segment_slide(Slide((level_of(image),)), model, tmp_path / "slide")
    for table in (
        model.segment(image).table,
        segment_field(model, image, None).measure(image),
        pd.read_csv(tmp_path / "slide" / "cells.csv"),
        compose(Annotation(), proposal, WINDOW).measure(image, None),
        compose(approved, None, WINDOW).measure(image, None),
    ):
        assert len(table) == 6 and (table[known] > 100).all()
        assert table[["nc_ratio", *unknown]].isna().all(axis=None)

    by_hand = CellOutline(99, shapely.box(55, 55, 65, 65), shapely.box(55, 55, 60, 60))
    table = compose(Annotation(cells={99: by_hand}), proposal, WINDOW).measure(image, None)
    assert table.set_index("cell")["nc_ratio"].dropna().to_dict() == {99: 0.25}


def test_images_of_one_name_are_told_apart(project, tmp_path):
    paths = [tmp_path / "scans" / patient / "day 1" / "1.png" for patient in ("patient-a", "patient-b")]
    for seed, path in enumerate(paths, 10):
        write_image(path, drawn.field(seed))
    entries, _ = project.add_files(paths)
    names = {"patient-a/day 1/1.png", "patient-b/day 1/1.png"}
    Export(project, entries).to_table(tmp_path / "cells.csv")
    assert pd.read_csv(tmp_path / "cells.csv")["image"].value_counts().to_dict() == dict.fromkeys(names, 6)
    assert file_stems(entries) == ["patient-a_day 1_1", "patient-b_day 1_1"]
    reviewed = ReviewedCells(review_project(project, StageCache()).images, NO_CACHE)
    assert set(reviewed.table["image"]) == {*names, "field 0.png", "field 1.png", "field 2.png"}
    layers = project.add(*(Record(name="Image") for _ in range(3)))
    assert list(distinct_names(layers).values()) == ["Image", "Image (2)", "Image (3)"]


def test_a_table_in_two_units_says_so(project, tmp_path):
    project.entries[0].update(pixel_size=0.5)
    (export := Export(project, project.entries[:2])).to_table(tmp_path / "cells.csv")
    (problem,) = export.problems
    assert "mixes units" in problem and "field 1.png" in problem


def test_two_threads_give_a_cell_one_number():
    class Slow(Numbering):
        def new_ids(self, count=1):
            time.sleep(0.1)
            return super().new_ids(count)

    numbering, cells, found = Slow(), np.eye(4, dtype=np.int32), []
    Numbering().number(Cells.from_labels(cells, cells))  # Compiles.
    threads = [
        threading.Thread(target=lambda: found.append(numbering.number(Cells.from_labels(cells, cells))))
        for _ in range(2)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [list(one.proposed) for one in found] == [[1], [1]] and len(numbering.anchors) == 1


def test_a_comparison_leaves_no_image_in_the_caches_keys(project):
    cache = StageCache()
    (specimen,) = specimens_of(project, cache, None)
    CrossValidator(DataSplit([Fold([specimen], [])]), cache=cache).outlined(
        project.settings, drawn.field(), None
    )
    left = weakref.ref(specimen)
    del specimen
    gc.collect()
    assert left() is None
