"""Types learned from a project's images, and what carries them."""

import json

import drawn
import numpy as np
import pandas as pd
import pytest
import shapely

from napari_cytoseg import CytosegError, Model
from napari_cytoseg.cell_types.counts import StainScoring
from napari_cytoseg.cell_types.filters import CellFilter
from napari_cytoseg.cells.type_colors import NOT_A_CELL
from napari_cytoseg.cli.trained import open_model
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.project.approval import approved
from napari_cytoseg.project.cell_order import Listing, Order, arrange
from napari_cytoseg.project.count_files import write_report, write_summary
from napari_cytoseg.project.counting import SavedRegion
from napari_cytoseg.project.exporting import Export
from napari_cytoseg.project.giving import give_types, rename_types
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.type_learning import TypeLearner, save_model
from napari_cytoseg.project.typed_cells import TypedCells, measure_images

CACHE = StageCache()
TRUE = ["Blue"] * 3 + ["Pink"] * 3


@pytest.fixture
def project(tmp_path):
    """Three images, with two cells of each kind typed in the first."""
    paths = [tmp_path / f"{seed}.png" for seed in range(3)]
    for seed, path in enumerate(paths):
        write_image(path, drawn.two_kinds(seed))
    project = Project.create(tmp_path / "project")
    first = project.add_files(paths)[0][0]
    project.set_types(["Pink", "Blue"])
    drawn.paint(first, drawn.strokes_on_both_kinds())
    give(project, first, {0: "Blue", 1: "Blue", 3: "Pink", 4: "Pink"})
    yield project
    project.close()


def give(project, entry, types):
    """By place in `drawn.CENTRES`."""
    cells = TypeLearner(project, CACHE).find(entry).cells.cells
    give_types(entry, {int(cells[drawn.CENTRES[place]]): name for place, name in types.items()}, "")


def typed(project):
    learner = TypeLearner(project, CACHE)
    return TypedCells(learner, measure_images(learner, learner.entries))


def in_reading_order(table):
    return table.assign(row=table["y_px"] > 60).sort_values([*table.filter(["image"]), "row", "x_px"])


def test_every_cell_of_every_image_takes_a_type_and_none_of_those_is_stored(project):
    table = in_reading_order(typed(project).table)
    assert table["type"].tolist() == TRUE * 3
    assert table["given"].sum() == 4 and (table["type_probability"][table["given"]] == 1).all()
    assert [len(entry.work.annotation.types) for entry in project.entries] == [4, 0, 0]
    first = project.entries[0]
    truth = approved(first, TypeLearner(project, CACHE).find(first).cells, "")
    assert len(truth.cells) == 6 and len(truth.types) == 4


def test_a_click_measures_nothing_again_but_a_stroke_does_and_keeps_the_types(project):
    before = typed(project).parts
    give(project, project.entries[0], {2: "Pink"})
    assert typed(project).parts == before
    more = np.zeros(drawn.SHAPE, np.uint8)
    more[2:5, 50:70] = 1
    drawn.paint(project.entries[1], more)
    after = typed(project)
    assert not set(after.parts) & set(before)
    table = in_reading_order(after.table)[:6]
    assert table["type"][table["given"]].tolist() == ["Blue", "Blue", "Pink", "Pink", "Pink"]


def test_the_test_set_shows_its_types_but_never_teaches_and_is_never_suggested(project):
    first, second, third = project.entries
    second.update(test=True, case="A")
    third.update(case="A")
    give(project, third, dict.fromkeys(range(3), "Pink"))
    cells = typed(project)
    assert set(cells.learner.examples.entries) == {first}
    assert in_reading_order(cells.table)["type"].tolist() == TRUE * 2 + ["Pink"] * 6
    suggested = arrange(cells, Listing(Order("suggested"))).rows
    assert len(suggested) == 2 and {cells.entry_of(row) for row in suggested} == {first}


def test_approved_outlines_take_types_and_stay_approved(project):
    second = project.entries[1]
    truth = approved(second, TypeLearner(project, CACHE).find(second).cells, "")
    second.change(second.work.with_annotation(truth))
    give(project, second, {0: "Blue", 5: "Pink"})
    assert second.work.truth.cells is truth.cells and second.record.state == "approved"
    assert TypeLearner(project, CACHE).confusion().held_out_by == "image"


def test_a_saved_model_and_the_project_itself_carry_the_types(project, tmp_path):
    save_model(project, CACHE, None, tmp_path / "a.cytoseg")
    project.saver.flush()
    for model in (Model.load(tmp_path / "a.cytoseg"), open_model(project.path)):
        assert model.types.names == ("Pink", "Blue", NOT_A_CELL)
        assert in_reading_order(model.segment(drawn.two_kinds(7)).table)["type"].tolist() == TRUE

    other = Project.create(tmp_path / "other")
    other.add_files([tmp_path / "1.png"])
    other.set_model(model)
    give(other, other.entries[0], {2: "Odd"})
    cells = typed(other)
    assert cells.names == ("Pink", "Blue", "Odd", NOT_A_CELL) and len(cells.learner.examples.types) == 5
    other.close()


def test_no_model_is_saved_without_the_examples_of_a_lost_image(project, tmp_path):
    give(project, project.entries[1], {0: "Blue"})
    (tmp_path / "1.png").unlink()
    with pytest.raises(CytosegError, match="types cannot be learned"):
        save_model(project, CACHE, None, tmp_path / "a.cytoseg")


def test_gallery_counts_and_exports_leave_out_the_same_cells(project, tmp_path):
    first, second, _ = project.entries
    give(project, first, {5: NOT_A_CELL})
    second.update(regions=(SavedRegion.of("Left", shapely.box(0, 0, 60, 120)),))
    cells = typed(project)
    shown = cells.table.iloc[arrange(cells, Listing(Order("column", "nc_ratio"))).rows]
    assert NOT_A_CELL not in set(shown["type"]) and (shown["image"] == "1.png").sum() <= 2 < len(shown)

    export = Export(project, project.entries, CACHE)
    export.to_table(tmp_path / "cells.csv")
    export.to_files("QuPath GeoJSON", tmp_path / "out")
    table, named = pd.read_csv(tmp_path / "cells.csv"), ["image", "cell", "type"]
    assert sorted(map(tuple, table[named].to_numpy())) == sorted(map(tuple, shown[named].to_numpy()))
    assert table["type_probability"].between(0, 1).all() and set(table["region"].dropna()) == {"Left"}
    features = json.loads((tmp_path / "out" / "0.geojson").read_text())["features"]
    assert len(features) == (shown["image"] == "0.png").sum()
    for feature in features:
        kind = feature["properties"]["classification"]
        assert tuple(kind["color"]) == cells.colors[kind["name"]]

    write_summary(tmp_path / "a.xlsx", cells)
    listed, summary = pd.read_excel(tmp_path / "a.xlsx", None).values()
    whole = summary[(summary["level"] == "all") & summary["region"].isna()].set_index("type")["cells"]
    assert whole.to_dict() == {"(all)": len(shown), **shown["type"].value_counts()}
    assert len(listed) == len(shown)
    write_report(tmp_path / "a.html", cells, project.entries, "Pink", "<b>")
    assert f"{len(shown)} cells counted" in (tmp_path / "a.html").read_text()


def test_a_training_set_holds_no_predicted_type(project, tmp_path):
    first = project.entries[0]
    first.change(
        first.work.with_annotation(approved(first, TypeLearner(project, CACHE).find(first).cells, ""))
    )
    Export(project, project.entries, CACHE).to_training_set(tmp_path / "set")
    (coco,) = (
        c for p in (tmp_path / "set").rglob("*.json") if (c := json.loads(p.read_text())).get("annotations")
    )
    types = {one["attributes"]["cell"]: one["attributes"]["type"] for one in coco["annotations"]}
    assert sorted(types.values()) == ["", "", "Blue", "Blue", "Pink", "Pink"]


def test_unusual_cells_come_first_given_normal_ones_only(project):
    first = project.entries[0]
    give(project, first, {3: "", 4: ""})
    with pytest.raises(CytosegError, match="at least 3 normal"):
        arrange(typed(project), Listing(Order("unusual", "Blue")))
    give(project, first, {2: "Blue"})
    cells = typed(project)
    rows = arrange(cells, Listing(Order("unusual", "Blue"), grouped=False)).rows
    assert (cells.table["y_px"].to_numpy()[rows] > 60).tolist() == [True] * 9 + [False] * 6


def test_pictures_have_one_magnification_whatever_the_pixel_size(project):
    for entry, size in zip(project.entries, (0.5, 0.5, 0.55), strict=True):
        entry.update(pixel_size=size)
    cells = typed(project)
    rows = [cells.rows_in(entry)[0] for entry in project.entries[::2]]
    dark = [(cells.thumbnail(row, 200, span=40)[..., 0] < 100).sum() for row in rows]
    expected = [np.pi * (drawn.NUCLEUS_RADIUS * size * 200 / 40) ** 2 for size in (0.5, 0.55)]
    assert dark == pytest.approx(expected, rel=0.1)


def test_filters_thresholds_regions_and_new_names_are_saved(project):
    first = project.entries[0]
    counting = {
        "cell_filter": CellFilter(min_area=5, leave_out=("Pink",)),
        "stain": StainScoring("cytoplasm_eosin_od", (0.1, 0.3, 0.5)),
        "reference": "Pink",
    }
    project.set_counting(**counting)
    first.update(regions=(SavedRegion.of("Left", shapely.box(0, 0, 60, 120)),))
    rename_types(project, {"Pink": "Red", "Blue": ""}, "")
    project.saver.flush()
    saved = Project.read(project.path)
    assert saved.counting == project.counting and saved.counting.stain == counting["stain"]
    assert (saved.counting.cell_filter.leave_out, saved.counting.reference) == (("Red",), "Red")
    assert saved.entries[0].record.regions[0].area.equals(shapely.box(0, 0, 60, 120))
    assert list(saved.entries[0].work.annotation.types.values()) == ["Red", "Red"]
