"""What the commands say of images that are unlike the painted ones."""

from pathlib import Path

import pandas as pd
import pytest
import tifffile
from slides_of import field, model, resized, strokes

from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.masks import write_classes


@pytest.fixture
def run(tmp_path, monkeypatch, cytoseg_command):
    monkeypatch.chdir(tmp_path)
    for folder in ("images", "labels"):
        Path(folder).mkdir()
    model("smear").save("a.cytoseg")
    return cytoseg_command


def flags_by_image(path):
    return pd.read_csv(path).fillna({"flags": ""}).groupby("image")["flags"].first().to_dict()


def test_segment_and_evaluate_name_each_such_image_and_flag_its_rows(run):
    usual = field("smear", 1).image
    for name, image in {"usual": usual, "large": resized(usual, 2), "tissue": field("tissue").image}.items():
        write_image(Path(f"images/{name}.png"), image)
    for command, tables in [("segment", ["cells", "summary"])] * 2 + [("evaluate", ["scores"])]:
        said = run(f"{command} images --model a.cytoseg -o {command}").err
        assert "tissue.png is unlike the painted images" in said and "usual.png" not in said
        assert "large.png shows everything about twice as large" in said
        for table in tables:
            flags = flags_by_image(f"{command}/{table}.csv")
            assert flags["usual.png"] == "" and flags["large.png"] == "adapted to size ×2"
            assert "unlike colours" in flags["tissue.png"]


def test_evaluate_takes_a_pixel_size(run):
    model("smear", 1).save("sized.cytoseg")
    write_image(Path("images/a.png"), resized(field("smear", 1).image, 4))
    write_classes(Path("labels/a.png"), resized(field("smear", 1).truth, 4))
    said = {
        size: run(f"evaluate images --model sized.cytoseg --truth labels --pixel-size {size} -o o{size}").err
        for size in (0.25, 1)
    }
    right, wrong = (pd.read_csv(f"o{size}/scores.csv").iloc[0] for size in said)
    assert 1.5 * right["error"] < wrong["error"]
    assert "size" not in said[0.25] and "check its pixel size" in said[1] and "unlike size" in wrong["flags"]


def test_a_slides_tiles_share_the_judgement_of_the_whole(run):
    image = resized(field("smear", 1).image, 2)
    tifffile.imwrite("slide.tif", image, tile=(128, 128), photometric="rgb")
    for _ in range(2):
        assert "twice as large" in run("slide slide.tif --model a.cytoseg --tile 384 -o out").err
    tiled, whole = pd.read_csv("out/cells.csv"), model("smear").segment(image).table
    assert set(tiled["flags"]) == {"adapted to size ×2"} and len(tiled) == len(whole)
    assert tiled["nucleus_area_px2"].sum() == pytest.approx(whole["nucleus_area_px2"].sum(), rel=0.01)


def test_train_says_when_its_images_are_of_several_kinds(run):
    for kind, seed in (("smear", 0), ("smear", 1), ("blood", 0)):
        write_image(Path(f"images/{kind}{seed}.png"), field(kind, seed).image)
        write_classes(Path(f"labels/{kind}{seed}.png"), strokes(kind, seed))
        if seed:
            assert not run("train images --labels labels -o alike.cytoseg").err
    said = run("train images --labels labels -o mixed.cytoseg").err
    assert "2 unlike kinds" in said and "smear0.png, smear1.png; blood0.png" in said
