"""Damaged projects and settings. CYTOSEG_FUZZ=5000 makes a long run of it."""

import json
import os
import random
import shutil
import time
import tracemalloc
from contextlib import contextmanager, suppress
from pathlib import Path

import drawn
import numpy as np
import shapely

from napari_cytoseg import CytosegError, Settings
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.settings_file import read_settings, write_settings
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.editor import Editor
from napari_cytoseg.project.learning import training_images_of
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.relinking import notice_missing

ROUNDS = int(os.environ.get("CYTOSEG_FUZZ", 40))
ODD_VALUES = [
    *(None, True, 0, -1, 0.5, 9_999_999, 2**31 - 1, 2**63, 10**400, 1e308, float("nan"), float("inf")),
    *("", "..", "/", "\0", "\ud800", "x" * 5000, "POINT (1 1)", "POLYGON ((0 0, inf 0, 1 nan, 0 0))"),
    *([], [[]], [0, 0], [9_999_999, 9_999_999], {}, {"1": None}),
]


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


def test_any_damage_to_a_project_gives_a_sentence_at_worst(tmp_path):
    original, copy = Path(__file__).with_name("version-1"), tmp_path / "copy"
    names = sorted(path.relative_to(original) for path in original.glob("project/**/*.*"))
    noticed = 0
    for seed in range(ROUNDS):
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
                work_on_every_image(project)
                noticed += bool(project.take_problems())
                project.close()
        shutil.rmtree(copy)
    assert noticed > ROUNDS / 5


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
