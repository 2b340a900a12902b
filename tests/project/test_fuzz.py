"""Damaged projects, models and settings. CYTOSEG_FUZZ=5000 makes a long run of it."""

import io
import json
import os
import random
import shutil
import time
import tracemalloc
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import drawn
import numpy as np
import pytest
import shapely

from napari_cytoseg import CytosegError, Model, Settings
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.settings_file import read_settings, write_settings
from napari_cytoseg.project.approval import approved
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.count_files import write_report, write_summary
from napari_cytoseg.project.editor import Editor
from napari_cytoseg.project.learning import training_images_of
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposing import propose
from napari_cytoseg.project.relinking import notice_missing
from napari_cytoseg.project.type_learning import TypeLearner
from napari_cytoseg.project.typed_cells import TypedCells, measure_images

ROUNDS = int(os.environ.get("CYTOSEG_FUZZ", 40))
ODD_VALUES = [
    *(None, True, 0, -1, 0.5, 9_999_999, 2**31 - 1, 2**63, 10**400, 1e308, float("nan"), float("inf")),
    *("", "..", "/", "\0", "\ud800", "x" * 5000, "POINT (1 1)", "POLYGON ((0 0, inf 0, 1 nan, 0 0))"),
    *([], [[]], [0, 0], [9_999_999, 9_999_999], {}, {"1": None}),
    *(
        "(",
        "cell",
        "type",
        "Not a cell",
        "POLYGON EMPTY",
        "POLYGON ((0 0, 1e300 0, 0 1e300, 0 0))",
        {"-1": "a"},
    ),
    *({"9" * 20: "blue"}, {"77": "rejected"}, {"77": [[1, 1, True]]}, {"1": []}, ["a", "a", ""]),
]
STORED = Path(__file__).parent


@contextmanager
def capped(what):
    """The caps catch a hang or a huge allocation, and are far above any sound run."""
    start = time.process_time()
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 300_000_000
        assert time.process_time() - start < 60
    except Exception as error:
        error.add_note(str(what)[:300])
        raise
    finally:
        tracemalloc.stop()


def with_odd_bytes(content, rng):
    start = rng.randrange(len(content))
    stop = start + rng.choice([0, 1, 4, 40, len(content)])
    return content[:start] + rng.choice([b"", rng.randbytes(2), b"9" * 9, b"[" * 9999]) + content[stop:]


def with_odd_value(node, rng):
    if not isinstance(node, dict | list) or not node or rng.random() < 0.08:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if rng.random() < 0.05:
        del node[key]
    else:
        node[key] = with_odd_value(node[key], rng)
    return node


def work_on_every_image(project):
    notice_missing(project)
    for entry in project.entries:
        with suppress(CytosegError):
            pixels, window = entry.pixels(), Window.of(entry.shape)
            blob = np.pad(np.ones((5, 5), np.int32), ((0, window.height - 5), (0, window.width - 5)))
            proposal = entry.numbering.number(Cells.from_labels(blob, blob, corner=window[:2]))
            for annotation in entry.work.annotations.values():
                compose(annotation, proposal, window).measure(pixels, entry.record.pixel_size)
            drawn.paint(entry, np.ones((3, 3), np.uint8))
            cells = compose(entry.work.annotation, proposal, window)
            Editor(entry, cells).add_nucleus(shapely.box(50, 50, 60, 60))
            compose(entry.work.annotation, proposal, window)
    for training_image in training_images_of(project):
        if not training_image.entry.problem:
            training_image.labels({1, 2, 3})
    assert project.saver.flush(), project.save_error


def mend_type_and_count(project, folder):
    """With the real model, so that marks, verdicts, regions and filters all have their say."""
    project.model, cache = Model.load(STORED / "version-2" / "model.cytoseg"), StageCache()
    for entry in project.entries:
        with suppress(CytosegError):
            pixels, window = entry.pixels(), Window.of(entry.shape)
            proposal = propose(entry, project.model, pixels, window, cache)[1]
            cells = compose(entry.work.annotation, proposal, window)
            approved(entry, cells, "")
            Editor(entry, cells, "", proposal.outliner).move_border([(30, 30), (30, 60)], 3, "cell")
    with suppress(CytosegError):
        learner = TypeLearner(project, cache)
        if parts := measure_images(learner, learner.entries):
            write_summary(folder / "summary.xlsx", cells := TypedCells(learner, parts))
            if "CYTOSEG_FUZZ" in os.environ:  # Its plots are slow.
                write_report(folder / "report.html", cells, [part.entry for part in parts], None, "")


@pytest.mark.parametrize(
    ("sound", "odd"),
    [("nucleus_dab_od", "("), ("nucleus_dab_od", "type"), ("[[75.0,", "[[NaN,"), ("[[75.0,", "[[1e308,")],
)
def test_a_stain_in_no_column_or_a_mark_in_no_place_is_named_as_damage(tmp_path, sound, odd):
    folder = shutil.copytree(STORED / "version-2", tmp_path / "copy") / "project"
    (path,) = (path for path in folder.rglob("*json") if sound in path.read_text())
    path.write_text(path.read_text().replace(sound, odd))
    project = Project.open(folder)
    mend_type_and_count(project, tmp_path)
    (problem,) = project.take_problems()
    assert path.name in problem and (tmp_path / "summary.xlsx").exists()
    project.close()


@pytest.mark.parametrize(("version", "rounds"), [("version-1", ROUNDS), ("version-2", ROUNDS // 8)])
def test_any_damage_to_a_project_gives_a_sentence_at_worst(tmp_path, version, rounds):
    original, copy = STORED / version, tmp_path / "copy"
    names = sorted(path.relative_to(original) for path in original.glob("project/**/*.*"))
    noticed = 0
    for seed in range(rounds):
        rng = random.Random(seed)
        path = shutil.copytree(original, copy) / rng.choice(names)
        if path.suffix.endswith("json") and rng.random() < 0.8:
            path.write_text(json.dumps(with_odd_value(json.loads(path.read_bytes()), rng)))
        else:
            path.write_bytes(with_odd_bytes(path.read_bytes(), rng))
        with capped((seed, path.name)):
            try:
                project = Project.open(copy / "project")
            except CytosegError:
                assert path.name == "project.json", "only the index can cost the whole project"
            else:
                if version != "version-1":
                    mend_type_and_count(project, copy)
                work_on_every_image(project)
                noticed += bool(project.take_problems())
                project.close()
        shutil.rmtree(copy)
    assert noticed > rounds / 5


def with_odd_array(array, rng):
    spotted = array.astype(float)
    spotted.flat[rng.randrange(array.size)] = rng.choice([0, -1, 99, -99, 1e30, 1e300, 1e-300])
    with np.errstate(all="ignore"):
        odd = [
            spotted,
            spotted.astype(array.dtype),
            array * 0,
            -array,
            array.T,
            array.ravel()[:1],
            array[None],
        ]
        return rng.choice([*odd, array.astype(rng.choice(["u1", "i8", "f2", ">f4"]))])


def test_any_damage_to_a_model_is_refused_by_name_or_still_works(tmp_path):
    path, refused = tmp_path / "hurt.cytoseg", 0
    with zipfile.ZipFile(STORED / "version-2" / "model.cytoseg") as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        if (name := rng.choice([*entries, *["model.json"] * 6])) == "model.json":
            content = json.dumps(with_odd_value(json.loads(entries[name]), rng))
        else:
            np.save(stream := io.BytesIO(), with_odd_array(np.load(io.BytesIO(entries[name])), rng))
            content = stream.getvalue()
        with zipfile.ZipFile(path, "w") as archive:
            for entry, data in (entries | {name: content}).items():
                archive.writestr(entry, data)
        with capped((seed, name)):
            try:
                model = Model.load(path)
            except CytosegError as error:
                assert path.name in str(error)
                refused += 1
            else:
                result = model.segment(drawn.two_kinds(1), pixel_size=rng.choice([None, model.pixel_size]))
                assert len(result.table) == len(result.outlines)
                model.save(path)
                assert Model.load(path).checksum == model.checksum
    assert refused > ROUNDS / 5


@pytest.mark.parametrize("area", [1e-300, 2.0**63])
def test_a_model_with_nuclei_of_an_impossible_size_is_refused(tmp_path, area):
    model = Model.load(STORED / "version-2" / "model.cytoseg")
    replace(model, prior=model.prior._replace(nucleus_area=area)).save(tmp_path / "odd.cytoseg")
    with pytest.raises(CytosegError, match="damaged"):
        Model.load(tmp_path / "odd.cytoseg")


def test_any_damage_to_settings_gives_valid_ones_or_a_sentence(tmp_path):
    path = tmp_path / "mine.toml"
    write_settings(path, Settings())
    whole, refused = path.read_bytes(), 0
    for seed in range(3 * ROUNDS):
        rng = random.Random(seed)
        value = json.dumps(rng.choice(ODD_VALUES)).replace("NaN", "nan").replace("Infinity", "inf")
        line = f"{rng.choice(list(Settings.model_fields))} = {rng.choice([value, value, '2020-01-01'])}"
        path.write_bytes(line.encode() if seed % 3 else with_odd_bytes(whole, rng))
        with capped((seed, line)):
            try:
                settings = read_settings(path)
            except CytosegError as error:
                assert path.name in str(error) and len(str(error)) < 600
                refused += 1
            else:
                assert Settings(**settings.model_dump()) == settings
    assert refused > ROUNDS
