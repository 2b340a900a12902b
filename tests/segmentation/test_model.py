import json
import zipfile
from typing import get_args

import drawn
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_cytoseg.core.threads
from napari_cytoseg import CytosegError, Model, Settings, train
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.progress import watching
from napari_cytoseg.core.settings.segmentation import ColorSpace, SegmentationSettings
from napari_cytoseg.formats.model_file import FORMAT_VERSION
from napari_cytoseg.segmentation import tiled
from napari_cytoseg.segmentation.classifiers.registry import CLASSIFIERS

FIELD, STROKES, TRUTH = drawn.field(), drawn.strokes(), drawn.truth()
MAPS = [
    "classes",
    "classified",
    "markers",
    "watershed",
    "removed",
    "nuclei",
    "cells",
    "uncertainty",
    "gradient",
]


@pytest.fixture(scope="module")
def model():
    return train([FIELD], [STROKES])


def check_consistent(result, shape):
    assert all(getattr(result, name).shape == shape for name in MAPS)
    assert result.probabilities.shape == result.simplified.shape == (*shape, 3)
    assert np.allclose(result.probabilities.sum(2), 1, atol=1e-4)
    assert np.isin(result.classes, (1, 2, 3)).all()
    assert np.array_equal(result.nuclei > 0, result.classes == 3)
    assert result.cells[result.classes == 3].all() and not result.cells[result.classes == 1].any()
    assert result.table.cell.tolist() == sorted(set(result.cells.flat) - {0})


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_every_classifier_finds_the_cells_in_every_colour_space(classifier, preset):
    for space in get_args(ColorSpace):
        chosen = Settings.preset(preset).replace(classifier=classifier, color_space=space)
        result = train([FIELD], [STROKES], chosen).segment(drawn.field(1))
        assert (result.classes == TRUTH).mean() > 0.95, space
        assert result.nuclei.max() == 6, space


@pytest.mark.parametrize("left_out", [1, 2, 3])
def test_two_classes_keep_their_values(left_out, tmp_path):
    train([FIELD], [STROKES * (left_out != STROKES)]).save(tmp_path / "m")
    result = Model.load(tmp_path / "m").segment(FIELD)
    assert set(result.classes.flat) == {1, 2, 3} - {left_out}
    assert not result.probabilities[..., left_out - 1].any()
    assert (result.classes == TRUTH)[left_out != TRUTH].mean() > 0.95
    assert result.cells.max() == 6


def test_a_grey_image_and_a_full_mask():
    grey = FIELD.mean(2).astype(np.uint8)
    assert (train([grey], [TRUTH]).segment(grey).classes == TRUTH).mean() > 0.98


def any_value(name):
    field = SegmentationSettings.model_fields[name]
    if not field.metadata:
        return st.booleans() if field.annotation is bool else st.sampled_from(get_args(field.annotation))
    low, high = field.metadata[0].ge, field.metadata[1].le
    return st.integers(int(low), int(high)) if field.annotation is int else st.floats(low, high)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.fixed_dictionaries({}, optional={name: any_value(name) for name in SegmentationSettings.model_fields}),
    st.tuples(st.integers(1, 50), st.integers(2, 50)),
    st.sampled_from(["flat", "black", "noise", "cells"]),
    st.sampled_from([None, 0.1, 0.33, 6]),
)
def test_any_settings_on_any_small_image_obey_the_strokes(values, shape, kind, pixel_size):
    rng = np.random.default_rng(0)
    image = {
        "flat": np.full((*shape, 3), 200),
        "black": np.zeros((*shape, 3)),
        "noise": rng.integers(0, 256, (*shape, 3)),
        "cells": FIELD[10 : 10 + shape[0], 10 : 10 + shape[1]],
    }[kind].astype(np.uint8)
    strokes = (rng.integers(1, 4, shape) * (rng.random(shape) < 0.05)).astype(np.uint8)
    strokes[0, 0], strokes[-1, -1] = 1, 3
    model = train([image], [strokes], Settings(**values), pixel_size=1)
    result = model.segment(image, strokes, pixel_size=pixel_size)
    check_consistent(result, shape)
    assert np.array_equal(result.classes[strokes > 0], strokes[strokes > 0])
    check_consistent(model.segment(image[:1, :1]), (1, 1))


def test_the_number_of_threads_changes_nothing(monkeypatch):
    image, strokes = np.tile(FIELD, (3, 2, 1)), np.tile(STROKES, (3, 2))
    threaded = train([image], [strokes]).segment(image, strokes)
    expected = threaded.cells, threaded.probabilities
    monkeypatch.setattr(napari_cytoseg.core.threads, "THREADS", 1)
    serial = train([image], [strokes]).segment(image, strokes)
    assert np.array_equal(serial.cells, expected[0]) and np.array_equal(serial.probabilities, expected[1])


def test_a_later_setting_reruns_no_earlier_stage(model):
    cache, steps = StageCache(), []
    model.segment(FIELD, STROKES, cache=cache)
    changed = model.with_settings(Settings(marker_confidence=0.99, watershed_alpha=0))
    with watching(lambda step, _: steps.append(step)):
        again = changed.segment(FIELD, STROKES, cache=cache)
    assert "Outlining nuclei" not in steps
    assert np.array_equal(again.markers, changed.segment(FIELD, STROKES).markers)
    assert not np.array_equal(again.markers, model.segment(FIELD, STROKES, cache=cache).markers)


def test_changing_arrays_afterwards_changes_no_result(model):
    cache, strokes = StageCache(), STROKES.copy()
    first = model.segment(FIELD, strokes, cache=cache)
    strokes[:] = 0
    expected = model.segment(FIELD, STROKES)
    for name in ("classes", "nuclei", "cells", "markers"):
        assert np.array_equal(getattr(first, name), getattr(expected, name))
        getattr(first, name)[:] = 0
    assert np.array_equal(model.segment(FIELD, STROKES, cache=cache).cells, expected.cells)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_saved_model_gives_the_same_pixels(classifier, tmp_path):
    model = train([FIELD], [STROKES], Settings(classifier=classifier), pixel_size=0.5)
    model.save(tmp_path / "a.cytoseg")
    loaded = Model.load(tmp_path / "a.cytoseg")
    assert np.array_equal(loaded.segment(FIELD).probabilities, model.segment(FIELD).probabilities)
    assert (loaded.pixel_size, loaded.trained_on, loaded.settings) == (0.5, model.trained_on, model.settings)


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    change(parts)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)


def with_value(key, value):
    return lambda parts: parts.update(
        {"model.json": json.dumps(json.loads(parts["model.json"]) | {key: value})}
    )


def test_a_model_from_a_newer_release_says_so(model, tmp_path):
    model.save(path := tmp_path / "new.cytoseg")
    rewritten(path, with_value("format_version", FORMAT_VERSION + 1))
    with pytest.raises(CytosegError, match=r"new\.cytoseg was saved by a newer release"):
        Model.load(path)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_damaged_model_is_refused_by_name_or_still_works(classifier, tmp_path):
    path, rng = tmp_path / "hurt.cytoseg", np.random.default_rng(0)
    train([FIELD], [STROKES], Settings(classifier=classifier)).save(path)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        names, keys = archive.namelist(), list(json.loads(archive.read("model.json")))
    odd = [None, -1, 0, 1e300, float("nan"), "x", [], [3, 3], {}, True]
    changes = [with_value(key, value) for key in keys for value in odd]
    changes += [lambda parts, name=name: parts.pop(name) for name in names]
    changes += [lambda parts, a=a, b=b: parts.update({a: parts[b]}) for a, b in rng.choice(names, (40, 2))]
    refused = 0
    for change in [*changes, None]:
        path.write_bytes(whole if change else whole[: len(whole) // 2])
        if change:
            rewritten(path, change)
        try:
            loaded = Model.load(path)
        except CytosegError as error:
            assert "hurt.cytoseg" in str(error)
            refused += 1
        else:
            assert loaded.segment(FIELD[:40, :40]).cells.shape == (40, 40)
    assert refused > 0.7 * len(changes)


@pytest.mark.parametrize(
    ("images", "strokes", "words"),
    [
        ([], [], "no strokes"),
        ([FIELD], [0 * STROKES], "no strokes"),
        ([FIELD], [STROKES * (STROKES == 3)], "Only nucleus is painted"),
        ([FIELD, FIELD], [STROKES, STROKES[:50]], "180×50 pixels, but image 2 is 180×120"),
        ([FIELD, FIELD], [STROKES], "2 images but 1 sets"),
        ([FIELD], [STROKES * 2], "values other than"),
        (FIELD, STROKES, r"lists.*train\(\[image\], \[strokes\]\)"),
    ],
)
def test_bad_strokes_name_their_fault(images, strokes, words):
    with pytest.raises(CytosegError, match=words):
        train(images, strokes)


def test_bad_settings_and_sizes_name_their_fault():
    with pytest.raises(CytosegError, match="watershed_alpha cannot be 2"):
        Settings(watershed_alpha=2)
    with pytest.raises(CytosegError, match="positive number of µm"):
        train([FIELD], [STROKES], pixel_size=0)
    with pytest.raises(CytosegError, match="check the pixel sizes"):
        train([FIELD], [STROKES], pixel_size=0.25).segment(FIELD, pixel_size=250)


def test_the_caller_may_reuse_its_image(model):
    cache, buffer = StageCache(), FIELD.copy()
    result, expected = model.segment(buffer, cache=cache), model.segment(FIELD)
    buffer[:] = 9
    assert result.table.equals(expected.table)
    assert np.array_equal(model.segment(FIELD, cache=cache).simplified, FIELD)


@pytest.mark.parametrize("classifier", ["network", "svm"])
def test_a_field_large_enough_for_tiles_has_the_cells_of_the_whole(classifier, monkeypatch):
    model = train([FIELD], [STROKES], Settings(classifier=classifier))
    image, strokes = (
        np.tile(FIELD, (7, 6, 1)),
        np.tile(STROKES, (7, 6)) * (np.arange(6 * FIELD.shape[1]) < 400),
    )
    whole, steps = model.segment(image, strokes), []
    _ = whole.cells
    monkeypatch.setattr(tiled, "_SMALLEST_SIDE", 64)
    monkeypatch.setattr(tiled, "_FEWEST_TILES", 2)
    with watching(lambda step, fraction: steps.append((step, fraction))):
        in_tiles = model.segment(image, strokes, cache=StageCache())
    assert {step for step, _ in steps} >= {"Segmenting"} and steps[-1][1] > 0
    check_consistent(in_tiles, image.shape[:2])
    assert in_tiles.cells.max() == whole.cells.max() >= 6 * 42
    assert (in_tiles.cells == whole.cells).mean() > 0.999


@pytest.mark.parametrize("iterations", [0, 2])
def test_drawing_on_the_outputs_changes_no_later_result(iterations):
    chosen, cache = Settings(pde_iterations=iterations), StageCache()
    model, names = train([FIELD], [STROKES], chosen), [*MAPS, "probabilities", "simplified", "image"]

    def outputs(cache):
        result = model.segment(FIELD, cache=cache)
        return [getattr(result, name) for name in names]

    for array in outputs(cache):
        array[:] = 1
    assert all(map(np.array_equal, outputs(cache), outputs(StageCache())))
