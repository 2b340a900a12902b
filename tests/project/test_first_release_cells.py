"""What people outlined in a project of format version 1 is never traced, smoothed or settled again."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import shapely

from napari_cytoseg import Model
from napari_cytoseg.core.cache import NO_CACHE
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.project.approval import approved
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposing import propose


def corners_in(path):
    """The corners of each cell and its nucleus, just as a file has them."""
    features = json.loads(path.read_bytes())["features"]
    return {
        tuple(shapely.geometry.shape(f[key]).wkb for key in ("geometry", "nucleusGeometry") if key in f)
        for f in features
        if f["properties"]["objectType"] != "annotation"
    }


def test_approved_and_corrected_cells_are_shown_and_exported_corner_for_corner(tmp_path):
    old = shutil.copytree(Path(__file__).with_name("version-1"), tmp_path / "old")
    stored = set().union(*map(corners_in, old.rglob("annotations/*.geojson")))
    project, model, exported = Project.open(old / "project"), Model.load(old / "model.cytoseg"), set()
    for entry in project.entries[:2]:
        window = Window.of(entry.shape)
        proposal = propose(entry, model, entry.pixels(), window, NO_CACHE)[1]
        for annotation in entry.work.annotations.values():
            shown = compose(annotation, proposal, window)
            as_corrections = replace(annotation, follows_model=True, approved_on="")
            for reading in (annotation, as_corrections, approved(entry, shown, "")):
                cells = compose(reading, proposal, window)
                write_geojson(tmp_path / "out.geojson", cells.outlines)
                kept = corners_in(tmp_path / "out.geojson") & stored
                assert len(kept) == len(annotation.cells)
                exported |= kept
    assert exported == stored and len(stored) == 7
    project.close()
