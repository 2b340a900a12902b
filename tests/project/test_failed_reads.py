"""A file that could not be read once costs nothing for good."""

import errno
import json
from contextlib import contextmanager
from pathlib import Path

import drawn
import numpy as np
import pytest

from napari_cytoseg import CytosegError, Settings
from napari_cytoseg.cells.annotation import Annotation, now
from napari_cytoseg.project.exporting import Export
from napari_cytoseg.project.learning import training_images_of
from napari_cytoseg.project.project import Project


@contextmanager
def cut_short(path):
    """As while another program is still copying it."""
    content = path.read_bytes()
    path.write_bytes(content[:20])
    yield
    path.write_bytes(content)


@contextmanager
def failing(method, name, times=1000):
    """The disk gives an error for this file."""
    real, left = getattr(Path, method), [times]

    def fail(path, *arguments, **options):
        if path.name == name and left[0]:
            left[0] -= 1
            raise OSError(errno.EIO, "Input/output error", str(path))
        return real(path, *arguments, **options)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Path, method, fail)
        yield


@pytest.fixture
def folder(project):
    project.close()
    return project.path


def teaches_its_strokes(folder):
    project = Project.read(folder)
    assert project.entries[0].record.state == "painted"
    return [
        np.array_equal(training_image.strokes.read(), drawn.strokes())
        for training_image in training_images_of(project)
    ] == [True]


def test_unread_strokes_keep_their_image_painted_and_are_tried_again(folder):
    with cut_short(next(folder.rglob("0_0.png"))):
        project = Project.open(folder)
        entry = project.entries[0]
        assert not entry.work.strokes and entry.record.state == "painted"
        entry.update(case="a")
        assert project.saver.flush()
    assert teaches_its_strokes(folder)
    entry.load_afresh()
    assert np.array_equal(entry.work.strokes.read(), drawn.strokes())
    project.close()
    assert not any(folder.rglob("*.damaged"))


def test_unread_strokes_do_not_keep_an_image_approved(folder):
    with cut_short(next(folder.rglob("0_0.png"))):
        entry = Project.read(folder).entries[0]
        entry.change(entry.work.with_annotation(Annotation(follows_model=False, approved_on=now())))
    assert entry.record.state == "approved"
    entry.undo()
    assert entry.record.state == "painted"


def test_a_folder_that_cannot_be_listed_is_not_empty(folder):
    project = Project.open(folder)
    with failing("iterdir", "strokes"), pytest.raises(CytosegError, match="input/output error"):
        project.entries[0].load()
    assert project.entries[0].work.strokes
    project.close()


def test_an_image_that_was_wrongly_saved_as_new_teaches_again(folder):
    record = next(folder.rglob("0_0.png")).parents[1] / "image.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"state": "new"}))
    assert teaches_its_strokes(folder)


def test_saving_elsewhere_takes_unread_strokes_along(folder, tmp_path):
    project = Project.open(folder)
    with failing("stat", "0_0.png"):
        assert not project.entries[0].work.strokes
    project.save_as(tmp_path / "copy")
    project.close()
    assert teaches_its_strokes(tmp_path / "copy")


def test_the_models_cells_never_stand_in_for_unread_truth(project, tmp_path):
    entry = project.entries[0]
    entry.change(entry.work.with_annotation(Annotation(follows_model=False, approved_on=now())))
    project.close()
    with cut_short(next(project.path.rglob("*.geojson"))):
        again = Project.read(project.path)
        export = Export(again, again.entries[:1])
        export.to_table(tmp_path / "cells.csv")
    assert again.entries[0].record.state == "approved"
    assert export.count == 0 and "cannot be read" in export.problems[0]


@pytest.mark.parametrize("name", ["project.json", "settings.toml", "image.json"])
def test_no_default_takes_the_place_of_a_file_that_is_out_of_reach(project, name):
    project.set_settings(Settings(classifier="svm"))
    project.set_types(["LSIL"])
    project.entries[0].update(test=True)
    project.close()
    with failing("open", name), pytest.raises(CytosegError, match=name):
        Project.open(project.path)
    with failing("open", name, times=1):
        again = Project.open(project.path)
    assert (again.settings.classifier, again.types, again.entries[0].record.test) == ("svm", ["LSIL"], True)
    again.close()
