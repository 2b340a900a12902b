"""The stored model and project of format version 2. Never regenerate them: they stand for users' files."""

import json
import shutil
from pathlib import Path

import drawn
import numpy as np
import pytest
import shapely

from napari_cytoseg import Model
from napari_cytoseg.cell_types.counts import StainScoring
from napari_cytoseg.cell_types.filters import CellFilter
from napari_cytoseg.cells.annotation import Mark
from napari_cytoseg.core.cache import StageCache, digest
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.giving import give_types
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.type_learning import TypeLearner

STORED = Path(__file__).parent


@pytest.fixture
def stored(tmp_path):
    project = Project.open(shutil.copytree(STORED / "version-2", tmp_path / "stored") / "project")
    yield project
    assert project.take_problems() == []
    project.close()


def test_the_model_opens_whole_and_still_finds_and_types_the_cells():
    model = Model.load(STORED / "version-2" / "model.cytoseg")
    assert (model.classes, model.pixel_size, model.settings.seed) == ((1, 2, 3), 0.5, 7)
    assert (model.nucleus_radius, *model.prior) == pytest.approx((8, 2**1.5, 12, 5))
    assert model.trained_on == model.tuned_on == {digest(drawn.two_kinds())}
    assert (
        model.types.example_counts == {"blue": 3, "pink": 3, "Not a cell": 0} and len(model.looks.rows) == 1
    )
    result = model.segment(drawn.two_kinds(1), pixel_size=0.5)
    types = result.table.set_index("cell")["type"]
    assert [types[result.cells[centre]] for centre in drawn.CENTRES] == ["blue"] * 3 + ["pink"] * 3
    assert not result.likeness.is_unlike


def test_the_project_keeps_its_types_and_how_they_count(stored):
    assert (stored.types, stored.settings.seed, stored.counting.reference) == (["blue", "pink"], 7, "blue")
    assert stored.counting.stain == StainScoring("nucleus_dab_od", (0.1, 0.3, 0.5))
    left_out = ("pink", "Not a cell")
    assert stored.counting.cell_filter == CellFilter(min_area=20, edge_cells=False, leave_out=left_out)
    assert [entry.record.state for entry in stored.entries] == ["approved", "corrected"]
    (region,) = stored.entries[0].record.regions
    assert region.name == "left" and region.area.equals(shapely.box(0, 0, 120, 120))


def test_approved_cells_still_overlap_and_are_measured_whole(stored):
    entry = stored.entries[0]
    truth = entry.work.truth
    assert np.array_equal(entry.work.strokes.read(), drawn.strokes_on_both_kinds())
    assert (truth.types, truth.verdicts) == ({1: "blue", 2: "blue", 3: "pink"}, {2: "accepted"})
    assert (truth.cells[1].cell & truth.cells[2].cell).equals(shapely.box(60, 8, 70, 52))
    assert [area.bounds for area in truth.ignored] == [(120, 0, 180, 120)]
    table = compose(truth, None, Window.of(entry.shape)).measure(entry.pixels())
    assert table.cell_area_px2.tolist() == [62 * 44, 52 * 44, 44 * 44] and table.nuclei.tolist() == [1, 1, 2]
    assert entry.work.annotations["Mask"].are_patches and not truth.are_patches


def test_corrections_and_types_still_lie_on_the_models_cells(stored):
    entry = stored.entries[1]
    mended = entry.work.annotation
    assert mended.follows_model and mended.marks == {1: (Mark(75, 30, True),)}
    assert (mended.types, mended.verdicts) == ({3: "pink", 4: "blue"}, {2: "flagged"})
    bounds = {cell.id: cell.cell.bounds for cell in mended.cells.values()}
    assert bounds == {1: (9.125, 8, 76.9375, 50.875), 2: (69, 8, 112, 51)}
    cells = TypeLearner(stored, StageCache()).find(entry).cells
    assert [cells.cells[centre] for centre in drawn.CENTRES] == [1, 2, 3, 4, 5, 0]


def test_a_project_of_version_1_says_2_once_it_holds_what_the_first_release_would_drop(tmp_path):
    folder = shutil.copytree(STORED / "version-1", tmp_path / "old") / "project"
    project = Project.open(folder)
    project.entries[1].load()
    assert project.saver.flush() and json.loads((folder / "project.json").read_bytes())["version"] == 1
    give_types(project.entries[1], {5: "NILM"}, "")
    project.close()
    assert json.loads((folder / "project.json").read_bytes())["version"] == 2
