"""What Windows and macOS do to files, acted out on any system."""

import errno
import os
import shutil
import unicodedata
from pathlib import Path

import drawn
import numpy as np
import psutil
import pytest
from scans import visible_files

import napari_cytoseg as cytoseg
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.formats import atomic
from napari_cytoseg.formats.checksums import checksum
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.formats.pairing import find_images, pair_by_name
from napari_cytoseg.project.exporting import file_stems
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.record import Record
from napari_cytoseg.project.unsaved import find_unsaved

FOLDER = "Präparate_細胞"
SEGMENT = f"segment {FOLDER} --model a.cytoseg -o out"
SLIDE = f"slide {FOLDER}/a.png --model a.cytoseg -o out"


@pytest.fixture(scope="module")
def model():
    return cytoseg.train([drawn.field()], [drawn.strokes()])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CYTOSEG_HOME", str(tmp_path / "home"))
    model.save("a.cytoseg")
    for seed, name in enumerate("ab"):
        write_image(f"{FOLDER}/{name}.png", drawn.field(seed))


@pytest.fixture
def windows(monkeypatch):
    """Nothing that is open can be replaced, moved or deleted. Gives the list of what was refused."""
    refused = []

    def guarded(act):
        def run(*paths, **options):
            # A lock's file is filelock's own affair, and it has other code for Windows.
            opened = [
                Path(file.path) for file in psutil.Process().open_files() if not file.path.endswith("lock")
            ]
            for path in paths:
                if any(file.is_relative_to(Path(path).resolve()) for file in opened):
                    refused.append(Path(path).name)
                    raise PermissionError(errno.EACCES, "Another process is using the file", str(paths[0]))
            return act(*paths, **options)

        return run

    for module, name in ((os, "replace"), (os, "rename"), (os, "unlink"), (shutil, "rmtree")):
        monkeypatch.setattr(module, name, guarded(getattr(module, name)))
    monkeypatch.setattr(atomic, "sleep", lambda seconds: None)
    return refused


def litter(folder):
    for path in list(folder.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")
    for name in (".DS_Store", "Thumbs.db", "desktop.ini"):
        (folder / name).write_bytes(b"looked at")


@pytest.mark.parametrize("command", [f"{SEGMENT} --also rois --also xlsx", SLIDE])
def test_a_command_closes_its_files_before_it_moves_them(windows, cytoseg_command, command):
    cytoseg_command(command)
    cytoseg_command(f"{command} --split-nuclei 0")
    assert windows == []


def test_a_project_closes_its_files_before_it_moves_them(windows):
    project = Project()
    entry, _ = project.add_files(sorted(Path(FOLDER).iterdir()))[0]
    for values in (drawn.strokes(), drawn.truth(), 0 * drawn.truth(), drawn.strokes()):
        drawn.paint(entry, values)
        assert project.saver.flush()
    project.save_as("kept")
    assert project.close() and find_unsaved() == [] and windows == []


def test_a_file_that_is_open_for_a_moment_is_waited_for(windows, monkeypatch):
    with Path(FOLDER, "a.png").open("rb") as scanner:
        with pytest.raises(cytoseg.CytosegError, match=r"a\.png: it is open in another program"):
            write_image(scanner.name, drawn.field(5))
        monkeypatch.setattr(atomic, "sleep", lambda seconds: scanner.close())
        write_image(scanner.name, drawn.field(5))
    assert np.array_equal(cytoseg.read_image(scanner.name), drawn.field(5))


def test_an_output_that_is_open_fails_only_its_own_image(windows, cytoseg_command):
    cytoseg_command(SEGMENT)
    with Path("out/a_cells.tif").open("rb"):
        said = cytoseg_command(f"{SEGMENT} --pixel-size 2", 1)
    assert "a_cells.tif" in said.err and "6 cells in 1 image" in said.out


def test_a_slides_results_stay_whole_while_one_of_them_is_open(windows, cytoseg_command):
    cytoseg_command(SLIDE)
    before, again = visible_files(Path("out")), f"{SLIDE} --pixel-size 2 --model-pixel-size 2"
    with Path("out/cells.geojson").open("rb"):
        assert "cells.geojson: it is open in another program" in cytoseg_command(again, 1).err
    assert visible_files(Path("out")) == before
    cytoseg_command(again)
    assert "x_um" in Path("out/cells.csv").read_text("utf-8")


def test_what_file_managers_leave_about_changes_nothing():
    Path("kept").mkdir()
    litter(Path("kept"))
    project = Project.create("kept")
    entry, _ = project.add_files(sorted(Path(FOLDER).iterdir()))[0]
    drawn.paint(entry, drawn.strokes())
    entry.change(entry.work.with_annotation(Annotation()))
    project.close()
    before = checksum([Path(FOLDER)])
    for folder in ("kept", FOLDER):
        litter(Path(folder))
    assert checksum([Path(FOLDER)]) == before

    write_image(f"{FOLDER}/$RECYCLE.BIN/deleted.png", drawn.field())
    assert [file.name for file in find_images(FOLDER)] == ["a", "b"]
    project = Project.open("kept")
    assert project.entries[0].work.strokes and project.take_problems() == []
    project.close()


def test_one_folder_under_two_spellings_does_not_make_images_their_own_masks():
    write_image(f"{FOLDER}/a_mask.png", drawn.strokes())
    pairs = pair_by_name(FOLDER, f"{FOLDER}/../{FOLDER}").pairs
    assert [(image.name, mask.name) for image, mask in pairs] == [("a", "a_mask.png")]


def test_exported_names_are_legal_and_apart_everywhere():
    names = ["nul", "COM1.scan", "é", unicodedata.normalize("NFD", "É"), "a:b? ", "細" * 99]
    entries = Project().add(*(Record(name=name) for name in names))
    assert file_stems(entries) == ["_nul", "_COM1.scan", "é", f"{names[3]}-2", "a_b_", "細" * 66]
