import json
import shutil
from pathlib import Path

import drawn
import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_cytoseg import CytosegError, Model, read_labels
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import Outlines, outlines_from_labels
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.annotations import CellFiles
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.project.approval import approved
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.exporting import WRITERS, Export
from napari_cytoseg.project.importing import Imported, pair_with_entries
from napari_cytoseg.project.learning import Learned, learn, training_images_of
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposing import least_certain
from napari_cytoseg.project.relinking import notice_missing, relink_file, relink_folder
from napari_cytoseg.segmentation.likeness import Likeness

WINDOW = Window.of(drawn.SHAPE)
NUMBERS = drawn.distances().argmin(axis=0) + 1
CELLS, NUCLEI = NUMBERS * (drawn.truth() > 1), NUMBERS * (drawn.truth() == 3)


def approve(entry, cells=CELLS, nuclei=NUCLEI):
    annotation = Annotation.standalone("Theirs", "", Outlines(outlines_from_labels(cells, nuclei)))
    entry.change(entry.work.with_annotation(approved(entry, compose(annotation, None, WINDOW), "")))


def test_one_model_learns_from_strokes_and_truth_but_not_from_the_test_sets_cases(project):
    painted, finished, locked = project.entries
    approve(finished)
    assert learn(project, StageCache()).entries == (painted, finished)
    locked.update(test=True, case="7")
    painted.update(case="7")
    learned = learn(project, StageCache())
    assert learned.entries == (finished,)
    assert (learned.model.segment(drawn.field(9)).classes == drawn.truth()).mean() > 0.97


def test_truth_of_nuclei_alone_does_not_teach_that_cytoplasm_is_background(project):
    approve(project.entries[1], cells=None)
    training_image = training_images_of(project)[1]
    assert np.array_equal(training_image.labels({1, 2, 3}), 3 * (NUCLEI > 0))
    assert np.array_equal(training_image.labels({1, 3}), 1 + 2 * (NUCLEI > 0))


def test_the_next_image_is_the_one_the_model_is_least_sure_of(project, monkeypatch):
    class Doubter:
        def segment(self, pixels, pixel_size):
            doubt = [np.array_equal(pixels, drawn.field(seed)) for seed in (0, 2, 1)].index(True)
            return type("Result", (), {"uncertainty": np.array([doubt]), "likeness": Likeness()})

    monkeypatch.setattr("napari_cytoseg.project.proposing.learn", lambda *_: Learned(Doubter()))
    assert least_certain(project, StageCache()) is project.entries[1]
    approve(project.entries[1])
    assert least_certain(project, StageCache()) is project.entries[2]
    project.entries[2].update(test=True)
    assert least_certain(project, StageCache(), other_than=project.entries[0]) is None


def test_a_moved_image_is_noticed_left_out_of_training_and_found_under_another_name(project, tmp_path):
    lost = project.entries[0]
    drawn.paint(project.entries[1], drawn.strokes())
    (tmp_path / "archive").mkdir()
    lost.record.path.rename(tmp_path / "archive" / "renamed.png")
    assert learn(project, StageCache()).skipped == (lost,)
    lost.set_problem("")
    notice_missing(project)
    assert "no longer at" in lost.problem
    assert relink_folder(project, tmp_path / "archive") == [lost]
    assert np.array_equal(lost.pixels(), drawn.field(0))


def test_a_changed_image_is_refused_until_the_user_takes_it(project, tmp_path):
    entry = project.entries[0]
    write_image(entry.record.path, drawn.field(7))
    with pytest.raises(CytosegError, match="has changed"):
        entry.pixels()
    write_image(tmp_path / "small.png", drawn.field()[:50])
    with pytest.raises(CytosegError, match="180×50"):
        relink_file(entry, tmp_path / "small.png")
    relink_file(entry, entry.record.path)
    assert np.array_equal(entry.pixels(), drawn.field(7))


def test_adding_reports_what_is_no_image_and_skips_doubles_and_our_own_files(project, tmp_path):
    project.saver.flush()
    (tmp_path / "notes.png").write_text("not a picture")
    _, problems = project.add_files(sorted(tmp_path.rglob("*.png")))
    assert len(project.entries) == 3
    assert len(problems) == 1 and "notes.png" in problems[0]


def test_the_chosen_focus_plane_is_kept(project, tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([drawn.field(seed) for seed in range(5)]))
    (entry,), _ = project.add_files([tmp_path / "stack.tif"])
    entry.update(plane=4)
    project.close()
    again = Project.open(project.path)
    assert np.array_equal(again.entries[3].pixels(), drawn.field(4))
    again.close()


@pytest.mark.parametrize("kind", ["QuPath GeoJSON", "ImageJ ROI sets", "Label images"])
def test_cells_survive_the_round_trip_through_a_folder(project, tmp_path, kind):
    approve(project.entries[1])
    Export(project, project.entries[1:2]).to_files(kind, tmp_path / "out")
    parts = ["cells", "nuclei"] if kind == "Label images" else ["outlines"]
    files = {part: pair_with_entries(project.entries, tmp_path / "out", part)[0] for part in parts}
    entry = project.entries[1]
    assert all(list(pairs) == [entry] for pairs in files.values())
    Imported.read(entry, CellFiles(**{part: pairs[entry] for part, pairs in files.items()})).apply("")
    assert len(entry.work.annotations) == 2
    assert entry.work.annotation.origin == "imported"
    back = compose(entry.work.annotation, None, WINDOW)
    assert np.array_equal(back.cells, CELLS)
    assert np.array_equal(back.classes, drawn.truth())


def test_approved_cells_are_exported_even_where_no_model_can_be_trained(project, tmp_path):
    painted, finished, _ = project.entries
    approve(finished)
    painted.update(pixel_size=0.1)
    finished.update(pixel_size=10)
    with pytest.raises(CytosegError, match="check the pixel sizes"):
        learn(project, StageCache())
    Export(project, [finished]).to_table(tmp_path / "cells.csv")
    assert len(pd.read_csv(tmp_path / "cells.csv")) == 6


def test_a_scanners_file_is_relinked_by_its_folder_too(project, tmp_path):
    entry = project.entries[0]
    moved = entry.record.path.rename(tmp_path / "moved.ndpi")
    assert relink_folder(project, tmp_path) == [entry] and entry.record.path == moved


def test_exports_hold_no_path_stay_in_their_folder_and_go_on_past_a_lost_image(project, tmp_path):
    first, second, lost = project.entries
    first.update(name="../../Same.png")
    second.update(name="../../same.tif")
    lost.record.path.unlink()
    out = tmp_path / "a" / "b" / "out"
    for kind in WRITERS:
        export = Export(project, project.entries, StageCache())
        export.to_files(kind, out)
        assert (export.count, len(export.problems)) == (2, 1)
    Export(project, project.entries).to_table(out / "cells.csv")
    files = [path for path in (tmp_path / "a").rglob("*") if path.is_file()]
    assert {path.parent for path in files} == {out}
    assert len({path.name.casefold() for path in files}) == 2 * 6 + 1
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in files)
    assert pd.read_csv(out / "cells.csv").groupby("state").size().to_dict() == {"new": 6, "painted": 6}


def test_the_training_set_has_approved_images_only_and_the_locked_ones_as_its_test(project, tmp_path):
    with pytest.raises(CytosegError, match="none is approved"):
        Export(project, project.entries).to_training_set(tmp_path / "set")
    for entry in project.entries[1:]:
        approve(entry)
    project.entries[1].update(test=True)
    Export(project, project.entries).to_training_set(tmp_path / "set")
    assert json.loads((tmp_path / "set" / "splits.json").read_text()) == {"test": ["0001"], "train": ["0002"]}
    assert np.array_equal(read_labels(tmp_path / "set/classes/test/0001.png"), drawn.truth())


def test_the_first_releases_model_opens_whole_and_still_finds_the_cells():
    """Never regenerate this fixture either. It was trained on `drawn.field(0)`, with pixels of 0.5 µm."""
    model = Model.load(Path(__file__).parent / "version-1" / "model.cytoseg")
    assert (model.classes, model.pixel_size, model.settings.classifier) == ((1, 2, 3), 0.5, "network")
    assert (model.settings.seed, len(model.trained_on)) == (7, 1)
    result = model.segment(drawn.field(1), pixel_size=0.5)
    assert len(result.table) == 6 and (result.classes == drawn.truth()).mean() > 0.97


def test_the_first_releases_project_opens_whole(tmp_path):
    """Never regenerate this fixture: it stands for the projects on users' disks."""
    shutil.copytree(Path(__file__).parent / "version-1", tmp_path / "old")
    project = Project.open(tmp_path / "old" / "project")
    finished, begun, pasted = project.entries
    assert [entry.record.state for entry in project.entries] == ["approved", "corrected", "painted"]
    assert (project.types, project.settings.classifier) == (["NILM", "LSIL"], "knn")
    assert (finished.record.pixel_size, finished.record.case, project.held_out()) == (0.5, "case 1", [pasted])
    assert [entry.pixels().shape for entry in project.entries] == [(*drawn.SHAPE, 3)] * 3
    assert np.array_equal(pasted.work.strokes.read(), drawn.strokes())

    truth, second = finished.work.truth, finished.work.annotations["Second reading"]
    assert np.array_equal(compose(truth, None, WINDOW).classes, drawn.truth())
    assert (truth.types[2], truth.verdicts, truth.author) == ("LSIL", {3: "flagged"}, "synthetic")
    assert (second.origin, len(second.cells), len(second.ignored)) == ("drawn", 1, 1)

    proposal = begun.numbering.number(Cells.from_labels((7 - CELLS) * (CELLS > 0), NUCLEI))
    assert np.array_equal(compose(begun.work.annotation, proposal, WINDOW).cells, CELLS * (CELLS != 4))
    assert project.take_problems() == []
    project.close()
