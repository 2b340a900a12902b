"""A run never destroys what it cannot make again, and says what it leaves out."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import drawn
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from scans import visible_files

import napari_cytoseg as cytoseg
from napari_cytoseg.formats import geojson_parts, manifests
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.masks import write_classes, write_objects
from napari_cytoseg.project.exporting import Export
from napari_cytoseg.project.project import Project
from napari_cytoseg.review.studies import compare

SEGMENT = "segment in --model a.cytoseg -o out"
SLIDE = "slide in/a.png --model a.cytoseg -o out"
CELLS = len(drawn.CENTRES)


@pytest.fixture(scope="module")
def model():
    return cytoseg.train([drawn.field()], [drawn.strokes()])


@pytest.fixture
def run(tmp_path, monkeypatch, model, cytoseg_command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CYTOSEG_HOME", str(tmp_path / "home"))
    every = compare.candidates
    monkeypatch.setattr(compare, "candidates", lambda **choices: every(**choices)[:2])
    model.save("a.cytoseg")
    for seed, name in enumerate("ab"):
        write_image(f"in/{name}.png", drawn.field(seed))
        write_classes(f"truth/{name}.png", drawn.truth())
        write_objects(f"nuclei/{name}.tif", model.segment(drawn.field(seed)).nuclei)
    return cytoseg_command


@pytest.fixture
def project(run):
    project = Project.create("project")
    project.add_files([Path("in/a.png")])
    drawn.paint(project.entries[0], drawn.strokes())
    assert project.saver.flush()
    yield project
    project.close()


def written():
    return visible_files(Path("out"))


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (SEGMENT, "b_nuclei.tif"),
        (SEGMENT, "cells.csv"),
        ("cluster in/a.png -o out", "a_lesion.png"),
        ("measure in --nuclei nuclei -o out --also xlsx", "cells.xlsx"),
        (SLIDE, "cells.csv"),
        (SLIDE, "labels.ome.zarr/.zattrs"),
        ("train in --labels truth -o out/m.cytoseg", "m.cytoseg"),
        ("evaluate in --model a.cytoseg --truth truth -o out", "report.html"),
        ("compare in --truth truth -o out", "comparison.csv"),
        ("tune in --truth truth --seconds 0.1 -o out/t.toml", "t_trials.csv"),
    ],
)
def test_a_foreign_or_edited_file_stops_the_run_and_an_untouched_one_does_not(run, command, name):
    path = Path("out", name)
    path.parent.mkdir(parents=True)
    path.write_bytes(b"mine")
    (sentence,) = run(command, 1).err.splitlines()
    assert Path(name).parts[0] in sentence and "--overwrite" in sentence
    assert written() == {Path(name): b"mine"}
    run(f"{command} --overwrite")
    run(command)
    path.write_bytes(path.read_bytes()[:-9])
    before = written()
    assert "was changed" in run(command, 1).err and written() == before


def test_another_image_of_the_same_name_or_another_slide_keeps_out(run):
    run(SEGMENT)
    write_image("other/a.png", drawn.field(7))
    before = written()
    assert "another image" in run("segment other --model a.cytoseg -o out", 1).err and written() == before
    Path("in").rename("moved")
    run("segment moved --model a.cytoseg -o out --pixel-size 2")

    run("slide moved/a.png --model a.cytoseg -o slide")
    before, model = visible_files(Path("slide")), cytoseg.Model.load("a.cytoseg")
    with pytest.raises(cytoseg.CytosegError, match="another slide"):
        cytoseg.segment_slide("other/a.png", model, "slide")
    assert visible_files(Path("slide")) == before


def test_the_table_of_other_images_is_kept_beside_the_new_one(run):
    for source in ("in/a.png", "in/b.png", "in"):
        run(f"segment {source} --model a.cytoseg -o out")
    tables = {path.name: set(pd.read_csv(path)["image"]) for path in Path("out").glob("cells*.csv")}
    assert tables == {"cells.earlier-1.csv": {"a.png"}, "cells.csv": {"a.png", "b.png"}}
    assert set(pd.read_csv("out/summary.earlier-1.csv")["image"]) == {"a.png"}


def test_the_key_of_another_set_is_kept(run):
    run("export in/a.png --nuclei nuclei -o first --key names.csv")
    assert "another training set" in run("export in/b.png --nuclei nuclei -o second --key names.csv", 1).err
    assert pd.read_csv("names.csv")["image"].tolist() == ["a.png"] and not Path("second").exists()
    run("export in/a.png --nuclei nuclei -o again --key names.csv")


def test_a_failed_rerun_leaves_the_earlier_results(run):
    sized = f"{SEGMENT} --model-pixel-size 0.25 --pixel-size"
    run(f"{sized} 0.25")
    before = written()
    run(f"{sized} 250", 1)
    assert written() == before

    Path("in/a.png").rename("a.png")
    Path("in/a.png").write_bytes(b"not to be read just now")
    assert "still the earlier run's" in run(f"{sized} 0.25", 1).err
    assert before.items() <= written().items()
    assert set(pd.read_csv("out/cells.unfinished.csv")["image"]) == {"b.png"}
    Path("a.png").replace("in/a.png")
    run(f"{sized} 0.25")
    assert written() == before


def test_a_stopped_comparison_goes_beside_a_whole_one(run, monkeypatch):
    run("compare in --truth truth -o out")
    before, whole = written(), compare.compare

    def stopping(*arguments):
        yield next(iter(whole(*arguments)))
        raise KeyboardInterrupt

    monkeypatch.setattr(compare, "compare", stopping)
    run("compare in --truth truth -o out", 130)
    assert before.items() <= written().items()
    assert pd.read_csv("out/comparison.unfinished.csv")["classifier"].nunique() == 1


def test_a_file_edited_during_the_work_is_kept(tmp_path):
    manifest = manifests.OutputManifest(tmp_path, "a", (".txt",))
    with pytest.raises(manifests.OccupiedError), manifest.replacing() as draft:
        draft.folder.mkdir(parents=True)
        draft.path(".txt").write_text("new")
        (tmp_path / "a.txt").write_text("mine")
    assert visible_files(tmp_path) == {Path("a.txt"): b"mine"}


def test_a_projects_export_keeps_what_is_not_its_own(run, project):
    def export(**options):
        Export(project, project.entries).to_files("Label images", Path("out"), **options)

    export()
    export()
    write_classes("out/a_classes.png", drawn.strokes())
    before = written()
    with pytest.raises(cytoseg.CytosegError, match=r"a_classes\.png was changed"):
        export()
    assert written() == before
    export(overwrite=True)
    assert written() != before


def test_a_projects_table_says_that_it_mixes_units(run, project):
    project.add_files([Path("in/b.png")])[0][0].update(pixel_size=0.5)
    export = Export(project, project.entries)
    export.to_table(Path("cells.csv"))
    assert "no pixel size, a.png is" in export.problems[0]


def test_planes_keep_apart(run):
    stack = np.stack([drawn.field(seed) for seed in range(3)])
    tifffile.imwrite("in/t.tif", stack, imagej=True, photometric="rgb", metadata={"axes": "TYXS"})
    assert "--plane all" in run(SEGMENT, 1).err
    run(f"{SEGMENT} --plane 1")
    assert "--plane all" in run(f"{SEGMENT} --plane 2", 1).err
    run(f"{SEGMENT} --plane all")
    counts = pd.read_csv("out/cells.csv").groupby(["image", "plane"]).size().to_dict()
    assert counts == dict.fromkeys([("a.png", 0), ("b.png", 0), *(("t.tif", i) for i in range(3))], CELLS)
    assert Path("out/t_plane1_cells.tif").read_bytes() == Path("out/t_cells.tif").read_bytes()
    assert "neither a number nor all" in run(f"{SEGMENT} --plane each", 2).err


def test_masks_are_left_out_by_what_they_hold(run):
    run("cluster in/a.png -o in/clusters")
    write_classes("in/a_strokes.png", drawn.strokes())
    shutil.copytree("nuclei", "in/masks")
    for name in ("s1_cells", "s1_nuclei"):
        tifffile.imwrite(f"in/{name}.tif", drawn.field())
    assert "Left out 5 files" in run(SEGMENT).err
    assert set(pd.read_csv("out/cells.csv")["image"]) == {"a.png", "b.png", "s1_cells.tif", "s1_nuclei.tif"}
    assert Path("out/a_cells.tif").exists()


def test_results_may_lie_beside_their_images(run):
    for _ in range(2):
        said = run("segment in --model a.cytoseg -o in --also overlay")
        assert "in 2 images" in said.out and not said.err


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
def test_linked_folders_are_followed_once(run):
    write_image("elsewhere/z.png", drawn.field())
    for name, target in {
        "in/linked": "../elsewhere",
        "in/twice": "../elsewhere",
        "in/up": "..",
        "elsewhere/back": "../in",
    }.items():
        Path(name).symlink_to(target)
    run(SEGMENT)
    assert set(pd.read_csv("out/cells.csv")["image"]) == {"a.png", "b.png", "linked/z.png"}


def test_mixed_units_and_oblong_pixels_are_announced(run):
    for name, resolution in {"square": (2, 2), "oblong": (2, 2.5)}.items():
        Path("sized").mkdir(exist_ok=True)
        tifffile.imwrite(
            f"sized/{name}.tif", drawn.field(), imagej=True, resolution=resolution, metadata={"unit": "um"}
        )
    for _ in range(2):
        said = run("segment sized --model a.cytoseg -o out").err
        assert "oblong.tif has pixels of 0.5×0.4 µm" in said and "no pixel size, oblong.tif is" in said
    assert "mixes" not in run("segment sized --model a.cytoseg -o out --pixel-size 0.5").err


def test_no_receipt_holds_a_path(run, tmp_path):
    shapes = [shapely.box(0, 0, 20, 20), shapely.Point(3, 3)]
    Path("a.geojson").write_text(json.dumps([shapely.geometry.mapping(shape) for shape in shapes]))
    said = run(f"measure {tmp_path}/in/a.png --outlines {tmp_path}/a.geojson --outlines-are cells -o out")
    kept = [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    assert "Left out 1" in said.err and not any(tmp_path.name.encode() in content for content in kept)


@pytest.mark.parametrize(("command", "name"), [(SLIDE, "cells"), (f"{SEGMENT} --also geojson", "a_cells")])
def test_large_outlines_also_come_in_parts(run, monkeypatch, command, name):
    with monkeypatch.context() as patch:
        patch.setattr(geojson_parts, "_PART_BYTES", 2000)
        run(command)
    with zipfile.ZipFile(f"out/{name}.geojson.zip") as archive:
        parts = [json.loads(archive.read(part))["features"] for part in archive.namelist()]
    whole = json.loads(Path(f"out/{name}.geojson").read_bytes())["features"]
    assert len(parts) > 1 and [feature for part in parts for feature in part] == whole
    run(f"{command} --split-nuclei 0")
    assert not Path(f"out/{name}.geojson.zip").exists()


@pytest.mark.skipif(os.name == "nt", reason="a file's size cannot be limited there")
@pytest.mark.parametrize(("command", "most"), [(SLIDE, 300), (f"{SEGMENT} --also xlsx", 5000)])
def test_a_full_disk_gets_one_sentence(run, command, most):
    # Only the library that writes by itself meets the limit.
    target = "slides.label_pyramid.LabelPyramid.create" if command == SLIDE else "tables._write_xlsx"
    script = f"""
import pkgutil, resource
from napari_cytoseg.cli.main import main
place, _, name = "napari_cytoseg.formats.{target}".rpartition(".")
owner = pkgutil.resolve_name(place)
write = getattr(owner, name)
def on_a_full_disk(*arguments):
    resource.setrlimit(resource.RLIMIT_FSIZE, ({most}, {most}))
    return write(*arguments)
setattr(owner, name, on_a_full_disk)
main()
"""
    done = subprocess.run(
        [sys.executable, "-c", script, *command.split()], capture_output=True, text=True, check=False
    )
    (sentence,) = done.stderr.splitlines()
    assert done.returncode == 1 and sentence.startswith("Cannot write") and "draft" not in sentence
    run(command)


def test_a_project_stands_for_its_model_even_while_it_is_open(run, project):
    run("segment in --model project -o out")
    run("segment in --model a.cytoseg -o same")
    assert written() == visible_files(Path("same"))
    assert f"{CELLS} cells" in run("slide in/b.png --model project/project.json -o slide").out
    assert "1 image, held out" in run("evaluate in --model project --truth truth -o scores").out
    run("settings --model project -o s.toml")
    assert "neither a model" in run("segment in --model truth -o out", 1).err
    Project.create("blank").close()
    assert "no model yet" in run("segment in --model blank -o out", 1).err
