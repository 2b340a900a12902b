"""`cytoseg evaluate`, `compare` and `tune`."""

import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import drawn
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

import napari_cytoseg as cytoseg
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline, Outlines, outlines_from_labels
from napari_cytoseg.cli.main import main
from napari_cytoseg.cli.options import Hints, StudyLabels
from napari_cytoseg.cli.specimens import read_material
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.formats.geojson_reading import read_geojson
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.masks import write_classes, write_objects
from napari_cytoseg.formats.settings_file import read_settings
from napari_cytoseg.project.importing import ClassMask, Imported
from napari_cytoseg.project.learning import learn
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.type_learning import save_model
from napari_cytoseg.review.studies import compare

MARKUP = "=a&amp;{{7}}" + ("" if sys.platform == "win32" else '"><img src=x onerror=alert(1)>')
NAMES = [MARKUP, "b", "c", "d"]


class Report(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.sources = "", []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def check(self, *words):
        assert self.sources and all(source.startswith("data:image/") for source in self.sources)
        assert [word for word in (MARKUP, "napari-cytoseg 0.", *words) if word not in self.text] == []


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command beside four images, their truth, and results that each miss one of six cells."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(NAMES):
        write_image(f"images/{name}.png", drawn.field(seed))
        write_classes(f"truth/{name}_mask.png", drawn.truth())
        write_classes(f"results/{name}_classes.png", drawn.truth(drawn.CENTRES[1:]))

    def run(command, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        said = capsys.readouterr()
        assert stopped.value.code == status, said.err
        return said.out + said.err

    return run


def scores():
    return pd.read_csv("out/scores.csv", index_col="image")


def test_evaluate_writes_the_apis_scores_and_a_report_in_which_names_stay_text(run):
    run("evaluate results --truth truth --images images -o out")
    expected = cytoseg.evaluate(drawn.truth(drawn.CENTRES[1:]), drawn.truth())
    assert scores().loc["b.png", list(expected)].to_dict() == pytest.approx(dict(expected))
    assert scores().index[0] == f"'{MARKUP}.png" and set(scores()["standing"]) == {"not known to be held out"}
    Report("out/report.html").check("missed", "ComNuc", "Borsotti")


def test_unpaired_unequal_and_absent_are_named(run):
    Path("truth/b_mask.png").rename("truth/stray.png")
    write_classes("truth/c_mask.png", drawn.truth()[:50])
    write_classes("truth/d_mask.png", np.where(drawn.truth() == 3, 3, 1))
    said = run("evaluate results --truth truth -o out", status=1)
    words = "b_classes.png", "stray.png", "c_classes.png is 180×120 pixels", "no cytoplasm"
    assert all(word in said for word in words)
    Report("out/report.html").check(*words)
    assert len(scores()) == 2 and np.isnan(scores().loc["d_classes.png", "com_cyt"])


def test_a_model_knows_the_images_that_it_learned_from_under_any_name(run):
    cytoseg.train([drawn.field(1)], [drawn.strokes()]).save("a.cytoseg")
    write_classes("corrected/c.png", drawn.truth())
    said = run("evaluate images --model a.cytoseg --truth truth --from-proposal corrected -o out")
    assert scores()["standing"].tolist() == ["held out", "trained on", "truth from the proposal", "held out"]
    assert "2 images, held out" in said and "1 image, trained on" in said
    assert scores()["classified_com_nuc"].min() > 0.8
    Report("out/report.html").check("Classified", "flatter")


def test_without_truth_the_scores_that_need_none_are_given(run):
    run("evaluate results --images images -o out")
    assert "error" not in scores() and (scores()["liu"] > 0).all()
    assert "Give --truth" in run("evaluate results -o out", status=1)
    assert "its own truth" in run("evaluate results --truth results -o out", status=1)


def test_other_tools_masks_and_outlines_are_scored_but_never_guessed_at(run):
    nuclei = (drawn.distances().argmin(axis=0) + 1) * (drawn.truth() == 3)
    write_objects("numbered/b_nuclei.tif", nuclei)
    write_geojson("qupath/b.geojson", Outlines(outlines_from_labels(None, nuclei)))
    Path("foreign").mkdir()
    Image.fromarray(drawn.truth() - 1).save("foreign/b.png")
    assert "--result-meaning" in run("evaluate foreign --truth truth -o out", status=1)
    for results in ("numbered", "qupath", "foreign --result-meaning 0=background,1=cytoplasm,2=nucleus"):
        run(f"evaluate {results} --truth truth -o out")
        assert scores()[["dice_nuc", "nucleus_f1"]].to_numpy().tolist() == [[1, 1]]


def test_compare_needs_no_strokes(run):
    shutil.copy("images/b.png", "images/lone.png")
    said = run("compare images --truth truth --pde with -o out")
    table = pd.read_csv("out/comparison.csv").query("scheme == 'paper'")
    assert len(table.drop_duplicates(["classifier", "color_space", "stage"])) == len(table) == 66
    assert table["error"].median() < 0.1 and "2 held-out images" in said and "lone.png" in said
    Report("out/report.html").check("lone.png", "1. Before and after", "4. The best segmentations")


def test_an_interrupted_comparison_keeps_what_it_found(run, monkeypatch):
    def interrupted(validator, tried, whole=compare.compare):
        yield from whole(validator, tried[:2])
        raise KeyboardInterrupt

    monkeypatch.setattr(compare, "compare", interrupted)
    run("compare images --truth truth -o out", status=130)
    assert len(pd.read_csv("out/comparison.csv")) == 4
    Report("out/report.html").check("Stopped after 2 of")


def test_tune_keeps_settings_that_it_cannot_beat(run):
    said = run("tune images --truth truth --preset paper --watershed-alpha 0.3 --seconds 0.001 -o tuned.toml")
    assert read_settings("tuned.toml") == cytoseg.Settings.preset("paper").replace(watershed_alpha=0.3)
    assert (
        "nothing better" in said and "search for longer" in said and len(pd.read_csv("tuned_trials.csv")) == 1
    )
    Report("tuned_report.html").check("Kept for the final check")
    assert "positive" in run("tune images --truth truth --seconds 0 -o tuned.toml", status=1)


def test_touching_true_nuclei_that_are_found_as_one_are_missed(run):
    two = np.zeros((40, 60), np.uint16)
    two[10:30, 10:30], two[10:30, 30:50] = 1, 2
    Image.fromarray(two).save("two.tif")
    write_classes("one.png", np.where(two, 3, 1))
    run("evaluate one.png --truth two.tif --mask-meaning nuclei -o out")
    assert scores()[["dice_nuc", "nucleus_f1", "nucleus_merged"]].to_numpy().tolist() == [[1, 0, 1]]


def test_only_names_that_are_seen_to_match_make_an_image_held_out(run):
    write_classes("strokes/other.png", drawn.strokes())
    assert "Nothing in --trained-on" in run("evaluate results --truth truth --trained-on strokes -o out")
    assert set(scores()["standing"]) == {"not known to be held out"}
    assert "check --from-proposal" in run(
        "evaluate results --truth truth --from-proposal strokes -o b", status=1
    )
    write_classes("strokes/b.png", drawn.strokes())
    shutil.rmtree("out")
    run("evaluate results --truth truth --trained-on strokes -o out")
    assert scores()["standing"].tolist() == ["held out", "trained on", "held out", "held out"]


def test_a_turned_photographs_outlines_and_masks_stay_on_its_cells(run):
    exif, stored = Image.Exif(), drawn.truth(drawn.CENTRES[:2]) == 3
    exif[274] = 3
    Image.fromarray(drawn.field(0, drawn.CENTRES[:2])).save("a.png", exif=exif)
    Image.fromarray(stored).save("mask.png")
    assert "--mask-orientation" in run("measure a.png --nuclei mask.png -o asked", status=1)
    run("measure a.png --nuclei mask.png --mask-orientation stored --also geojson -o cells")
    np.testing.assert_array_equal(cytoseg.read_labels("cells/a_classes.png") == 3, stored[::-1, ::-1])
    written = read_geojson("cells/a_cells.geojson")
    np.testing.assert_array_equal(Cells.from_outlines(written, stored.shape).classes == 3, stored)
    for index, truth in enumerate(
        ["cells/a_cells.geojson", "mask.png --mask-meaning nuclei --mask-orientation stored"]
    ):
        run(f"evaluate cells/a_classes.png --truth {truth} -o {index}")
        assert pd.read_csv(f"{index}/scores.csv")["error"].tolist() == [0]


@pytest.fixture
def project(run):
    """Still open, as in napari. All four images have imported truth, and b has strokes."""
    project = Project.create("project")
    entries, _ = project.add_files(Path(f"images/{name}.png") for name in NAMES)
    for name, entry in zip(NAMES, entries, strict=True):
        Imported.read(entry, ClassMask(Path(f"truth/{name}_mask.png"), None, as_strokes=False)).apply("")
    drawn.paint(entries[1], drawn.strokes())
    assert project.saver.flush()
    yield project
    project.close()


def test_a_project_gives_truth_and_says_what_was_trained_on(run, project):
    before = {path: path.stat().st_mtime_ns for path in project.path.rglob("*")}
    run("evaluate results --truth project --trained-on project -o out")
    expected = cytoseg.evaluate(drawn.truth(drawn.CENTRES[1:]), drawn.truth())
    assert scores()["error"].tolist() == pytest.approx([expected.error] * 4)
    assert scores()["standing"].tolist() == ["held out", "trained on", "held out", "held out"]
    assert {path: path.stat().st_mtime_ns for path in project.path.rglob("*")} == before


@pytest.mark.parametrize(
    "words", ["results --trained-on project", "images --model project", "images --model a.cytoseg"]
)
def test_images_that_a_projects_settings_were_tuned_on_are_not_held_out(run, project, words):
    for entry in project.entries[1:3]:
        entry.note(tuned_on=True)
    assert project.saver.flush()
    save_model(project, StageCache(), None, Path("a.cytoseg"))
    run(f"evaluate {words} --truth truth -o out")
    assert scores()["standing"].tolist() == ["held out", "trained on", "tuned on", "held out"]


def test_a_project_teaches_the_command_what_it_teaches_the_docks(run, project):
    Path("renamed").mkdir()
    shutil.copy("images/b.png", "renamed/x.png")
    shutil.copy("images/c.png", "renamed/b.png")
    expected = learn(project, StageCache()).model
    for images in ("renamed", "project"):
        assert "from 1 image" in run(f"train {images} --labels project -o {images}.cytoseg")
        model = cytoseg.Model.load(f"{images}.cytoseg")
        assert model.trained_on == expected.trained_on
        np.testing.assert_array_equal(*(m.segment(drawn.field(7)).classes for m in (model, expected)))
    assert "no strokes for any image" in run("train images/c.png --labels project -o c.cytoseg", status=1)


def test_a_projects_test_set_and_cases_reach_compare_and_tune(run, project):
    project.entries[3].update(test=True, case="Case 1")
    assert project.saver.flush()
    sources = StudyLabels(truth=Path("project"), labels=Path("project"))
    specimens = list(read_material(Path("images"), sources, Hints()).specimens.values())
    assert [(s.labels is not None, s.locked, s.case) for s in specimens] == [
        (False, False, ""),
        (True, False, ""),
        (False, False, ""),
        (False, True, "Case 1"),
    ]
    np.testing.assert_array_equal(specimens[2].truth().classes, drawn.truth())
    run("tune images --truth project --seconds 0.001 -o tuned.toml")


def test_a_folder_of_cellposes_pickles_says_what_to_export(run):
    Path("cellpose").mkdir()
    for folder in ("cellpose", "images"):
        np.save(f"{folder}/b_seg.npy", {"masks": drawn.truth()})
        assert "is a pickle" in run(f"measure images --nuclei {folder} -o out", status=1)
    assert "is a pickle" in run("evaluate cellpose --truth truth -o out", status=1)


def test_a_turned_photograph_as_a_slide_takes_and_gives_stored_coordinates(run):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(drawn.field()).save("a.png", exif=exif)
    cytoseg.train([drawn.field(1)], [drawn.strokes()]).save("a.cytoseg")
    write_geojson("region.geojson", Outlines((CellOutline(1, shapely.box(120, 0, 180, 60)),)))
    run("slide a.png --model a.cytoseg --regions region.geojson -o out")
    (cell,) = read_geojson("out/cells.geojson").cells
    assert cell.nucleus.centroid.distance(shapely.Point(150.5, 30.5)) < 1
