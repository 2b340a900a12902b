"""`cytoseg evaluate`, `compare` and `tune`."""

import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path

import drawn
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import napari_cytoseg as cytoseg
from napari_cytoseg.cli.main import main
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.masks import write_classes, write_objects
from napari_cytoseg.formats.outlines import Outlines, outlines_from_labels
from napari_cytoseg.formats.settings_file import read_settings
from napari_cytoseg.pipeline import compare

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
    def interrupted(bench, tried, whole=compare.compare):
        yield from whole(bench, tried[:2])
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
