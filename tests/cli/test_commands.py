import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from PIL import Image

import napari_cytoseg as cytoseg
from napari_cytoseg.formats.masks import read_objects, write_classes
from napari_cytoseg.formats.model_file import write_model
from napari_cytoseg.formats.settings_file import read_settings
from napari_cytoseg.samples.papanicolaou import papanicolaou_field
from napari_cytoseg.samples.strokes import simulate_strokes

TRAIN = "train images --labels strokes -o new.cytoseg"
SEGMENT = "segment images --model a.cytoseg -o out"


@pytest.fixture(scope="module")
def sample():
    field, window = papanicolaou_field(), np.s_[130:250, 340:500]
    image, truth = field.image[window].copy(), field.truth[window]
    strokes = simulate_strokes(truth)
    return SimpleNamespace(image=image, truth=truth, strokes=strokes, model=cytoseg.train([image], [strokes]))


@pytest.fixture
def run(sample, tmp_path, monkeypatch, cytoseg_command):
    """Runs a command in a folder that has one image, its strokes and a model."""
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    Image.fromarray(sample.image).save("images/a.png")
    write_classes("strokes/a_mask.png", sample.strokes)
    sample.model.save("a.cytoseg")
    return cytoseg_command


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.name != "lock"}


def test_the_command_gives_the_same_pixels_as_the_api(run, sample):
    assert "1=background,2=cytoplasm,3=nucleus" in run(TRAIN).out
    run("segment images --model new.cytoseg -o out")
    result = sample.model.segment(sample.image)
    np.testing.assert_array_equal(cytoseg.read_labels("out/a_classes.png"), result.classes)
    np.testing.assert_array_equal(read_objects("out/a_nuclei.tif"), result.nuclei)
    np.testing.assert_array_equal(read_objects("out/a_cells.tif"), result.cells)
    table = pd.read_csv("out/cells.csv")
    assert len(table) > 0 and set(table.pop("image")) == {"a.png"}
    pd.testing.assert_frame_equal(table, result.table, check_dtype=False)


def test_an_option_beats_the_file_which_beats_the_preset(run):
    Path("s.toml").write_text('classifier = "knn"\ncolor_space = "RGB"')
    run(f"{TRAIN} --preset paper --settings s.toml --color-space lab")
    expected = cytoseg.Settings.preset("paper").replace(classifier="knn", color_space="LAB")
    assert cytoseg.Model.load("new.cytoseg").settings == expected
    run("settings --model new.cytoseg -o again.toml")
    assert read_settings("again.toml") == expected
    assert "Keeping the model's own" in run(f"{SEGMENT} --settings again.toml").err


def test_pixel_size_comes_from_the_option_or_the_file(run, sample):
    tifffile.imwrite("b.ome.tif", sample.image, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5})
    for option, size in (("", 0.5), ("--pixel-size 2", 2)):
        run(f"segment b.ome.tif --model a.cytoseg -o out {option}")
        area = pd.read_csv("out/cells.csv")["nucleus_area_um2"].sum()
        assert area == pytest.approx(np.count_nonzero(read_objects("out/b_nuclei.tif")) * size**2)


def test_a_bad_file_is_reported_and_the_rest_go_on(run, sample):
    Path("images/sub").mkdir()
    for name in ("a.bmp", "sub/a.png"):
        Image.fromarray(sample.image).save(f"images/{name}")
    Path("images/[red]cut.png").write_bytes(Path("images/a.png").read_bytes()[:900])
    said = run(SEGMENT, 1)
    assert said.err.count("\n") == 1 and "[red]cut.png" in said.err and "1 failed" in said.out
    assert set(pd.read_csv("out/cells.csv")["image"]) == {"a.bmp", "a.png", "sub/a.png"}
    assert all(Path(f"out/{name}_classes.png").exists() for name in ("a_bmp", "a_png", "sub/a"))


def test_results_are_not_taken_for_images(run):
    for output in ("images/out", "images/out", "images/other"):
        assert "in 1 image" in run(f"segment images --model a.cytoseg -o {output} --also overlay").out


def test_a_partial_model_never_replaces_a_whole_one(run):
    Path("images/b.png").write_text("not a picture")
    shutil.copy("strokes/a_mask.png", "strokes/b.png")
    assert "from 1 image" in run(TRAIN, 1).out
    before = files()
    assert "new.cytoseg was kept" in run(f"{TRAIN} --classifier knn", 1).err
    assert files() == before


def test_a_foreign_mask_needs_its_meaning(run, sample):
    Image.fromarray(sample.truth - 1).save("strokes/a_mask.png")
    Image.fromarray(sample.image).save("images/lone.png")
    assert "--mask-meaning" in run(TRAIN, 1).err
    said = run(f"{TRAIN} --mask-meaning 0=background,1=cytoplasm,2=nucleus")
    assert "Read 1 mask as 0=background,1=cytoplasm,2=nucleus" in said.out and "lone.png" in said.err


@pytest.mark.parametrize(
    ("command", "prepare", "words"),
    [
        (TRAIN, lambda s: write_classes("strokes/a_mask.png", 0 * s.strokes), ["strokes:", "no strokes"]),
        (TRAIN, lambda s: write_classes("strokes/a_mask.png", s.strokes == 1), ["strokes:", "two classes"]),
        (TRAIN, lambda s: write_classes("strokes/a_mask.png", s.strokes[1:]), ["a_mask.png", "160×119"]),
        (TRAIN, lambda s: Path("strokes/a_mask.png").rename("strokes/z.png"), ["No file in strokes"]),
        (f"{TRAIN} --seed -1", None, ["seed", "-1"]),
        (f"{TRAIN} --classifier abacus", None, ["abacus", "svm"]),
        (f"{TRAIN} --preset best", None, ["best", "paper"]),
        (f"{TRAIN} --settings gone.toml", None, ["gone.toml"]),
        (f"{TRAIN} --pixel-size 0", None, ["--pixel-size"]),
        ("train images --labels strokes -o images/a.png", None, ["replace", "a.png"]),
        ("train images --labels strokes -o images", None, ["images", "folder"]),
        (SEGMENT, lambda s: Path("a.cytoseg").write_bytes(b"PK"), ["a.cytoseg", "damaged"]),
        (SEGMENT, lambda s: write_model("a.cytoseg", {"format_version": 99}, {}), ["a.cytoseg", "newer"]),
        (SEGMENT, lambda s: Path("out").touch(), ["Cannot write out"]),
        ("segment gone --model a.cytoseg -o out", None, ["gone"]),
        (
            "segment images --model a.cytoseg -o images",
            lambda s: write_classes("images/a_classes.png", s.truth),
            ["replace", "a_classes.png"],
        ),
        ("measure images -o out", None, ["--outlines"]),
        ("measure images --cells strokes -o out", None, ["a_mask.png", "holds classes"]),
        ("settings -o a.cytoseg", None, ["a.cytoseg", "exists"]),
        ("gui gone.png", None, ["gone.png"]),
    ],
)
def test_bad_input_gets_one_sentence_and_loses_nothing(run, sample, command, prepare, words):
    if prepare:
        prepare(sample)
    before = files()
    (sentence,) = run(command, 1).err.splitlines()
    assert all(word in sentence for word in words), sentence
    assert files() == before


def test_two_classes_and_grey_flat_and_tiny_images(run, sample):
    write_classes("strokes/a_mask.png", np.where(sample.strokes == 2, 0, sample.strokes))
    run(TRAIN)
    for name, image in {
        "grey": sample.image[..., 1],
        "flat": 0 * sample.image,
        "tiny": sample.image[:1, :1],
    }.items():
        Image.fromarray(image).save(f"images/{name}.png")
    assert "in 4 images" in run("segment images --model new.cytoseg -o out --also geojson --also rois").out


def test_every_export_measures_the_same_and_names_no_folder(run, tmp_path):
    run(f"segment {tmp_path}/images --model a.cytoseg -o out --also geojson --also rois --also xlsx")
    table = pd.read_excel("out/cells.xlsx")
    for source in ("--cells out --nuclei out", "--outlines out", "--outlines out/a_rois.zip"):
        # Label images cannot hold what overlapping cells share.
        expected = table.filter(regex="^cell$|nucleus_area" if "--cells" in source else "^cell$|area")
        run(f"measure images {source} -o again")
        pd.testing.assert_frame_equal(pd.read_csv("again/cells.csv")[expected.columns], expected)
    assert "replace" in run("measure images --cells out -o out", 1).err
    run("train images/a.png --labels out/a_cells.geojson -o new.cytoseg")
    run(f"export {tmp_path}/images --outlines out -o set --key key.csv")
    assert pd.read_csv("key.csv").to_numpy().tolist() == [["a.png", "train", "0001.png"]]
    assert not any(tmp_path.name.encode() in content for content in files().values())


@pytest.mark.parametrize(
    ("option", "known"), [("--cells", "cell_area_px2"), ("--nuclei", "nucleus_area_px2")]
)
def test_what_was_not_outlined_is_not_measured(run, option, known):
    run(SEGMENT)
    run(f"measure images {option} out -o half")
    table = pd.read_csv("half/cells.csv")
    assert (table[known] > 0).all() and table[["nc_ratio", "cytoplasm_area_px2"]].isna().all(axis=None)


def test_overlapping_cells_are_measured_whole_and_a_point_is_not_skipped_in_silence(run):
    shapes = [shapely.box(0, 0, 20, 20), shapely.box(10, 10, 25, 25), shapely.Point(3, 3)]
    Path("a.geojson").write_text(json.dumps([shapely.geometry.mapping(shape) for shape in shapes]))
    for command in ("measure", "export"):
        said = run(f"{command} images/a.png --outlines a.geojson --outlines-are cells -o {command}d")
        assert "Left out 1 of the shapes in a.geojson" in said.err
    assert pd.read_csv("measured/cells.csv")["cell_area_px2"].tolist() == [400, 225]


def test_gui_hands_its_path_to_the_launcher(run, monkeypatch):
    opened = []
    monkeypatch.setitem(sys.modules, "napari_cytoseg.ui.launch", SimpleNamespace(launch=opened.append))
    run("gui")
    run("gui images/a.png")
    assert opened == [None, Path("images/a.png")]


@pytest.mark.parametrize(
    ("words", "expected", "unwanted"),
    [("--help", "Score results", "pydantic rich"), ("train --help", "color-space", "")],
)
def test_help_loads_nothing_heavy_and_prints_in_any_code_page(words, expected, unwanted):
    script = "from napari_cytoseg.cli.main import main; main()"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", script, *words.split()],
        env=os.environ | {"PYTHONIOENCODING": "cp932"},
        check=True,
        capture_output=True,
    )
    assert expected in done.stdout.decode("cp932")
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "typer" in imported and not imported & {"numba", "numpy", "napari", "qtpy", *unwanted.split()}
