"""Counts, filters, regions and types, through the commands."""

import json
import re
from pathlib import Path

import drawn
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile

import napari_cytoseg as cytoseg
from napari_cytoseg.batch import large_fields
from napari_cytoseg.cell_types.clicks import cell_at
from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.type_colors import NOT_A_CELL
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.slides.label_pyramid import read_label_pyramid
from napari_cytoseg.project.giving import give_types
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.type_learning import TypeLearner

ODD = "=<b>grün</b>"
TYPES = ["dark", "dark", ODD, "dark", ODD, NOT_A_CELL]
SEGMENT = "segment images --model typed.cytoseg -o out"


def field(seed=0):
    """The nuclei of each type have a colour of their own."""
    image = drawn.field(seed).astype(int)
    for distance, name in zip(drawn.distances(), TYPES, strict=True):
        image[distance < drawn.NUCLEUS_RADIUS] += {"dark": 0, ODD: (45, 0, 0), NOT_A_CELL: -35}[name]
    return image.clip(0, 255).astype(np.uint8)


def outlines(types=TYPES):
    centres = [shapely.Point(x + 0.5, y + 0.5) for y, x in drawn.CENTRES]
    cells = (
        CellOutline(n, at.buffer(drawn.CELL_RADIUS), at.buffer(drawn.NUCLEUS_RADIUS))
        for n, at in enumerate(centres, 1)
    )
    return Outlines(tuple(cells), types=dict(enumerate(types, 1)))


def write_regions(path, **boxes):
    features = [
        {
            "type": "Feature",
            "geometry": shapely.geometry.mapping(shapely.box(*box)),
            "properties": {"objectType": "annotation", "name": name},
        }
        for name, box in boxes.items()
    ]
    Path(path).write_text(json.dumps(features))


def read(path):
    return pd.read_csv(path).fillna({"region": "", "case": "", "image": ""})


@pytest.fixture(scope="module")
def model():
    images = [field(seed) for seed in (7, 8)]
    clicks = [(*at, name) for at, name in zip(drawn.CENTRES, TYPES, strict=True)]
    return cytoseg.train(images[:1], [drawn.strokes()]).with_types(images, [clicks] * 2)


@pytest.fixture
def command(tmp_path, monkeypatch, model, cytoseg_command):
    monkeypatch.chdir(tmp_path)
    for folder in ("images/one", "truth/one"):
        Path(folder).mkdir(parents=True)
    write_image("images/one/a.png", field())
    write_geojson("truth/one/a.geojson", outlines())
    model.save("typed.cytoseg")
    return cytoseg_command


def test_segment_counts_each_image_and_case_and_leaves_debris_out_of_every_export(command, model):
    write_image("images/one/bare.png", np.full((*drawn.SHAPE, 3), 238, np.uint8))
    said = command(f"{SEGMENT} --also xlsx --also geojson --also overlay --report --each-nucleus").out
    assert "dark 3 (60.0%)" in said and "Left out: 1 for type." in said
    summary = read("out/summary.csv")
    totals = summary[summary["type"] == "(all)"]
    assert totals[["level", "case", "image", "cells", "left_out_type"]].to_numpy().tolist() == [
        ["image", "one", "one/a.png", 5, 1],
        ["image", "one", "one/bare.png", 0, 0],
        ["case", "one", "", 5, 1],
        ["all", "", "", 5, 1],
    ]
    assert summary["type"][2] == f"'{ODD}"
    assert pd.read_excel("out/cells.xlsx", "Summary")["cells"].tolist() == summary["cells"].tolist()
    kept = read("out/cells.csv")["cell"].tolist()
    assert read("out/nuclei.csv")["cell"].tolist() == kept
    assert np.unique(tifffile.imread("out/one/a_cells.tif")).tolist() == [0, *kept]
    assert cytoseg.read_labels("out/one/a_classes.png")[drawn.CENTRES[5]] == 1
    features = json.loads(Path("out/one/a_cells.geojson").read_bytes())["features"]
    classes = [feature["properties"]["classification"] for feature in features]
    assert len(classes) == 5 and all(tuple(c["color"]) == model.types.colors[c["name"]] for c in classes)
    assert (cytoseg.read_image("out/one/a_overlay.png") == model.types.colors[ODD]).all(axis=2).sum() > 200
    page = Path("out/counts.html").read_text("utf-8")
    assert "<b>grün" not in page and "rank highest for =&lt;b&gt;grün" in page
    assert page.count('class="ranked"') == 5 and not re.search('src="(?!data:)', page)

    command(f"{SEGMENT} --keep-debris")
    assert len(read("out/cells.csv")) == 6
    assert not Path("out/counts.html").exists()


def test_an_edited_summary_is_not_replaced(command):
    Path("out").mkdir()
    Path("out/summary.csv").write_text("mine")
    assert "summary.csv is not a known earlier result" in command(SEGMENT, 1).err
    assert Path("out/summary.csv").read_text() == "mine"


def test_measure_counts_regions_stains_and_areas_against_a_type_that_is_left_out(command):
    write_regions("regions.geojson", top=(0, 0, 180, 60), corner=(120, 0, 180, 60), empty=(0, 115, 20, 120))
    command(
        "measure images --outlines truth -o out --regions regions.geojson --pixel-size 0.5 --leave-out dark "
        "--reference-type dark --stain haematoxylin --stain-thresholds 0.01,0.02,9 --report"
    )
    cells, summary = read("out/cells.csv"), read("out/summary.csv")
    assert cells[["cell", "region", "relative_nucleus_area", "stain_grade"]].to_numpy().tolist() == [
        [3, "corner", 1, 2]
    ]
    rows = summary[(summary["level"] == "image") & (summary["type"] == "(all)")].set_index("region")
    assert rows["cells"].to_dict() == {"": 1, "top": 0, "corner": 1, "empty": 0}
    assert rows["area_px2"].tolist() == [10900, 7200, 3600, 100]
    assert rows.loc["top", "left_out_type"] == 2
    assert rows.loc["corner", ["cells_per_mm2", "percent_positive", "h_score"]].tolist() == pytest.approx(
        [1 / 0.0009, 100, 200]
    )


def test_measure_types_only_the_cells_that_have_no_type(command, model):
    write_geojson("truth/one/a.geojson", Outlines(tuple(model.segment(field()).outlines), types={1: "given"}))
    command("measure images --outlines truth --model typed.cytoseg -o out")
    assert read("out/cells.csv")["type"].tolist() == ["given", "dark", f"'{ODD}", "dark", f"'{ODD}"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--leave-out drak", "The model has no type drak"),
        ("--max-overlap 2", "max_overlap cannot be 2"),
        ("--min-area 9 --max-area 3", "no cell would be left"),
        ("--stain dab --stain-thresholds 0.4,0.2", "rising thresholds"),
        ("--stain dab --stain-thresholds 0,2", "with a point"),
        ("--regions others", "has no single file named after"),
        ("--regions far.geojson", "No region lies on the image"),
    ],
)
def test_what_cannot_be_meant_is_refused(command, options, message):
    write_regions("far.geojson", far=(500, 500, 600, 600))
    Path("others").mkdir()
    write_regions("others/b.geojson", some=(0, 0, 50, 50))
    assert message in command(f"{SEGMENT} {options}", 1).err
    assert not Path("out/cells.csv").exists()


def test_train_learns_types_from_outlines_and_evaluate_scores_them(command):
    assert "Learnt the types" in command("train images --labels truth -o typed.cytoseg --overwrite").out
    command(SEGMENT)
    assert "Types right 100.0%" in command("evaluate out --truth truth -o scores").out
    write_geojson("truth/one/a.geojson", outlines([ODD, *TYPES[1:5], "dark"]))
    # The last cell is no longer in the results, having been taken for debris.
    command("evaluate out --truth truth -o scores")
    scores = read("scores/scores.csv")[["typed_cells", "type_accuracy", "type_recall"]]
    assert scores.iloc[0].tolist() == pytest.approx([6, 4 / 6, 2 / 3])
    assert "(not found)" in Path("scores/report.html").read_text("utf-8")


def test_outlines_of_one_type_give_a_model_without_types(command):
    write_geojson("truth/one/a.geojson", outlines(["tumour"] * 6))
    assert "All examples are of one type" in command("train images --labels truth -o new.cytoseg").err
    assert cytoseg.Model.load("new.cytoseg").types is None


def test_a_slide_is_counted_as_a_field_is(command, model):
    image = np.block([[[field(2 * row + column)] for column in range(2)] for row in range(2)])
    write_image("grün.png", image)
    write_regions("regions.geojson", **{"NA": (0, 0, 130, 240), "=right": (130, 0, 300, 240)})
    options = (
        f"grün.png --model typed.cytoseg --regions regions.geojson --also xlsx --rank-by {ODD} "
        "--each-nucleus --reference-type dark --stain dab"
    )
    said = [command(f"{door} {options} -o {door[:5]}").out for door in ("segment", "slide --tile 128")]
    assert said[0].splitlines()[1:] == said[1].splitlines()[1:] and "Left out: 2 for type" in said[1]
    for name in ("summary.csv", "cells.csv", "nuclei.csv"):
        whole, tiled = (
            pd.read_csv(f"{folder}/{name}").drop(columns="cell", errors="ignore")
            for folder in ("segme", "slide")
        )
        whole, tiled = (
            t.sort_values([*t.filter(regex="^[xy]_px")], key=round, ignore_index=True) for t in (whole, tiled)
        )
        columns = whole.columns.drop("confidence", errors="ignore")
        pd.testing.assert_frame_equal(tiled[columns], whole[columns], atol=0.01, rtol=0.01)
    book = pd.read_excel("slide/cells.xlsx", None, keep_default_na=False)
    assert set(book["Sheet1"]["region"]) == {"NA", "=right"} and set(book["Sheet1"]["type"]) == {"dark", ODD}
    labels = read_label_pyramid(Path("slide/labels.ome.zarr"), "cells")[0][:]
    assert np.unique(labels).tolist() == [0, *book["Sheet1"]["cell"]]
    features = json.loads(Path("slide/cells.geojson").read_bytes())["features"]
    assert [f["properties"]["classification"]["name"] for f in features] == book["Sheet1"]["type"].tolist()
    regions = {"NA": shapely.box(0, 0, 130, 240), "=right": shapely.box(130, 0, 300, 240)}
    assert (
        cytoseg.count(model.segment(image), regions=regions)["cells"].tolist()
        == book["Summary"]["cells"].tolist()
    )


def test_a_slide_of_bare_glass_has_its_row(command):
    write_image("bare.png", np.full((200, 300, 3), 238, np.uint8))
    command(
        "slide bare.png --model typed.cytoseg -o out --also xlsx --report "
        "--each-nucleus --stain dab --reference-type dark"
    )
    assert read("out/summary.csv").loc[0, ["image", "cells", "area_px2"]].tolist() == ["bare.png", 0, 60_000]
    assert "type" in pd.read_excel("out/cells.xlsx")


def test_what_is_not_specimen_was_not_examined(command, model, monkeypatch):
    image = np.block([[[field(3 * row + column)] for column in range(3)] for row in range(4)])
    rows, columns = np.indices(image.shape[:2])
    image[is_dark := np.hypot(rows - 240, columns - 270) > 260] = 3
    write_image("round.png", image)
    command("segment round.png --model typed.cytoseg -o whole")
    command("slide round.png --model typed.cytoseg -o slide --tile 288")
    monkeypatch.setattr(large_fields, "_MOST_WHOLE", 1000)
    monkeypatch.setattr(large_fields, "fitting_side", lambda _: 288)
    command("segment round.png --model typed.cytoseg -o tiled")
    areas = [read(f"{folder}/summary.csv")["area_px2"][0] for folder in ("whole", "slide", "tiled")]
    assert areas[0] == (~model.segment(image).excluded).sum() == pytest.approx((~is_dark).sum(), rel=0.1)
    assert areas[1:] == pytest.approx([areas[0]] * 2, rel=0.005)


def test_train_takes_a_projects_types_but_not_those_of_its_test_set(command, monkeypatch):
    monkeypatch.setenv("CYTOSEG_HOME", str(Path("home").absolute()))
    for seed, name in enumerate("bc", 1):
        write_image(f"images/{name}.png", field(seed))
    project = Project.create("project")
    project.add_files([Path("images/one/a.png"), Path("images/b.png"), Path("images/c.png")])
    painted, clicked, held_out = project.entries
    drawn.paint(painted, drawn.strokes())
    held_out.update(test=True)
    project.set_types([ODD, "unused", "dark"])
    for entry, names in ((clicked, TYPES), (held_out, ["secret"] * 6)):
        cells = TypeLearner(project, StageCache()).find(entry).cells
        give_types(
            entry, {cell_at(cells, *at): name for at, name in zip(drawn.CENTRES, names, strict=True)}, ""
        )
    project.close()
    command("train images --labels project -o new.cytoseg")
    types = cytoseg.Model.load("new.cytoseg").types
    assert list(types.example_counts.items()) == [(ODD, 2), ("unused", 0), ("dark", 3), (NOT_A_CELL, 1)]
