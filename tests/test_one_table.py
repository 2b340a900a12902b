"""The docks' cells, a project's exports, the commands and the API measure alike."""

import json
from pathlib import Path

import drawn
import numpy as np
import pandas as pd
import pytest

import napari_cytoseg as cytoseg
from napari_cytoseg.batch import large_fields
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.project.approval import approved
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.editor import Editor
from napari_cytoseg.project.exporting import Export
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposing import propose
from napari_cytoseg.project.reviewing import review_project

WHOLE = Window.of(drawn.SHAPE)


@pytest.fixture(scope="module")
def model():
    return cytoseg.train([drawn.field()], [drawn.strokes()])


@pytest.fixture
def clump():
    """Nuclei in an uneven sheet of cytoplasm, with no glass anywhere."""
    sheet = np.array((150, 190, 200)) * np.linspace(0.9, 1.04, drawn.SHAPE[1])[:, None]
    sheet = sheet + np.random.default_rng(0).normal(0, 14, (*drawn.SHAPE, 1))
    return np.where(drawn.truth()[..., None] == 3, drawn.field(), sheet.clip(0, 255)).astype(np.uint8)


@pytest.fixture
def project(tmp_path, monkeypatch, model, clump):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CYTOSEG_HOME", str(tmp_path / "home"))
    write_image("clump.png", clump)
    model.save("model.cytoseg")
    project = Project.create("project")
    project.add_files([Path("clump.png")])
    project.set_model(model)
    yield project
    project.close()


def assert_same(table, expected):
    pd.testing.assert_frame_equal(table[expected.columns], expected, check_dtype=False, rtol=1e-6, atol=1e-6)


def test_every_door_measures_a_field_without_glass_alike(project, model, clump, cytoseg_command):
    result, entry = model.segment(clump), project.entries[0]
    assert len(result.table) and result.normalization.glass[0] > np.quantile(clump[..., 0], 0.99) + 10

    def exported():
        Export(project, [entry]).to_table(Path("export.csv"))
        return pd.read_csv("export.csv")

    cytoseg_command("segment clump.png --model model.cytoseg -o field")
    cytoseg_command("slide clump.png --model model.cytoseg -o slide")
    proposal = propose(entry, model, clump, WHOLE, StageCache())[1]
    reviewed = review_project(project, StageCache()).images[0].table
    for table in (proposal.measure(clump, None), exported(), reviewed, pd.read_csv("field/cells.csv")):
        assert_same(table, result.table)
    of_slide, in_place = (
        table.drop(columns="cell").sort_values("x_px", ignore_index=True)
        for table in (pd.read_csv("slide/cells.csv"), reviewed[list(result.table)])
    )
    assert_same(of_slide, in_place)

    Editor(entry, proposal).set_verdict(1, "accepted")
    corrected = compose(entry.work.annotation, proposal, WHOLE)
    entry.change(entry.work.with_annotation(approved(entry, corrected, "")))
    for cells in (corrected, compose(entry.work.annotation, proposal, WHOLE)):
        assert_same(
            cells.measure(clump, None), result.table.drop(columns=["confidence", "flags"], errors="ignore")
        )
    assert_same(exported(), result.table.drop(columns=["confidence", "flags"], errors="ignore"))


def test_the_cells_of_a_window_are_placed_in_the_whole_image(project, model):
    window = Window(4096, 1024, *drawn.SHAPE)
    result, cells = propose(project.entries[0], model, drawn.field(), window, StageCache())
    shift = (
        cells.measure(drawn.field(), 0.5)[["x_um", "y_um"]].to_numpy() * 2 - result.table[["x_px", "y_px"]]
    )
    assert len(shift) == 6 and np.allclose(shift, (1024, 4096))


def test_a_field_in_tiles_has_the_numbers_of_the_whole(model, monkeypatch):
    image = np.block([[[drawn.field(3 * row + column)] for column in range(3)] for row in range(3)])
    monkeypatch.setattr(large_fields, "_MOST_WHOLE", 1000)
    monkeypatch.setattr(large_fields, "fitting_side", lambda _: 256)
    whole, tiled = model.segment(image), large_fields.segment_field(model, image, None)
    assert np.array_equal(tiled.nuclei, whole.nuclei) and np.array_equal(tiled.cells, whole.cells)
    # Confidence alone feels the far neighbours that a tile does not see.
    table = tiled.measure(image)
    assert_same(table, whole.table.drop(columns="confidence"))
    assert np.allclose(table.confidence, whole.table.confidence, atol=0.005)


def test_every_door_writes_nuclei_without_cytoplasm_as_detections(project, cytoseg_command):
    model = cytoseg.train([drawn.field()], [np.where(drawn.strokes() == 2, 1, drawn.strokes())])
    model.save("model.cytoseg")
    project.set_model(model)
    cytoseg_command("segment clump.png --model model.cytoseg -o field --also geojson")
    cytoseg_command("slide clump.png --model model.cytoseg -o slide")
    Export(project, project.entries).to_files("QuPath GeoJSON", Path("export"))
    for path in ("field/clump_cells.geojson", "slide/cells.geojson", "export/clump.geojson"):
        features = json.loads(Path(path).read_bytes())["features"]
        assert {feature["properties"]["objectType"] for feature in features} == {"detection"}
