import json
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import drawn
import killing
import numpy as np
import pytest

from napari_cytoseg import CytosegError, read_labels
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.formats.masks import write_classes
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.record import Record
from napari_cytoseg.project.source import ArraySource
from napari_cytoseg.project.unsaved import find_unsaved

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX limits and permissions")


def within(seconds, condition):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def strokes_on_disk(project, index=0):
    path = project.path / "images" / project.entries[index].record.id / "strokes" / "0_0.png"
    return read_labels(path, "classes") if path.exists() else None


def reopened(project):
    assert project.close()
    return Project.open(project.path)


def test_a_change_reaches_the_disk_unasked(project):
    assert within(10, lambda: np.array_equal(strokes_on_disk(project), drawn.strokes()))


def test_the_last_good_state_opens_after_a_kill(project):
    """CYTOSEG_KILLS=200 runs the full trial; with -s it prints the tally."""
    kills, folder = int(os.environ.get("CYTOSEG_KILLS", 4)), project.path
    project.close()
    methods = multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if "forkserver" in methods else "spawn")
    context.set_forkserver_preload(["napari_cytoseg.project.project"])
    moments, step, during_a_write = random.Random(0), 0, 0
    for _ in range(kills):
        saved = context.RawValue("q", 0)
        painter = context.Process(target=killing.work_until_killed, args=(folder, step + 1, saved))
        painter.start()
        try:
            assert within(120, lambda saved=saved: saved.value > 0)
            time.sleep(moments.uniform(0, 0.1))
            assert painter.is_alive()
        finally:
            painter.kill()
            painter.join()
        during_a_write += any(folder.glob("**/*.partial"))

        survivor, step = Project.open(folder), saved.value
        for entry in survivor.entries:
            strokes, cells = entry.work.strokes.read(), entry.work.annotation.cells
            assert any(
                np.array_equal(strokes, killing.strokes_after(n, entry.shape)) for n in (step, step + 1)
            )
            assert max(cells) in (step, step + 1) and cells == killing.cells_after(max(cells))
            assert entry.work.annotation.types == killing.types_after(max(cells))
            assert entry.record.regions in map(killing.regions_after, (step, step + 1))
        assert len(survivor.entries) == 3
        assert survivor.types in ([f"type {step}"], [f"type {step + 1}"])
        assert survivor.counting.reference in (f"type {step}", f"type {step + 1}")
        assert survivor.take_problems() == []
        assert not any(folder.glob("**/*.partial"))
        survivor.close()
    print(f"{kills} kills, {during_a_write} of them in the middle of writing a file, none lost a saved step")


@contextmanager
def full_disk():
    """The kernel refuses to grow any file past a few bytes."""
    import resource

    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@posix_only
def test_a_full_disk_is_shown_spoils_nothing_and_is_retried(project):
    project.saver.flush()
    told = []
    project.saver.changed = lambda: told.append(project.save_error)
    with full_disk():
        drawn.paint(project.entries[0], drawn.truth())
        failed, closed = within(10, lambda: bool(told)), project.close()
        meanwhile = strokes_on_disk(project)
    assert failed and "Cannot write" in told[0]
    assert not closed, "with nowhere to put the work, the project must stay open"
    assert np.array_equal(meanwhile, drawn.strokes())
    assert within(10, lambda: told[-1] is None)
    assert np.array_equal(strokes_on_disk(project), drawn.truth())


@contextmanager
def read_only(folder):
    """Permissions do not bind root, who therefore acts as nobody meanwhile."""
    paths, is_root = [folder, *folder.rglob("*")], os.geteuid() == 0
    for path in paths:
        path.chmod(0o555 if path.is_dir() else 0o444)
    if is_root:
        os.seteuid(65534)
    try:
        yield
    finally:
        if is_root:
            os.seteuid(0)
        for path in paths:
            path.chmod(0o755 if path.is_dir() else 0o644)


@pytest.fixture
def public_project(project, tmp_path):
    """A closed project that any user can reach, which pytest's own folders are not."""
    project.close()
    with tempfile.TemporaryDirectory() as name:
        shutil.copytree(tmp_path, name, dirs_exist_ok=True)
        Path(name).chmod(0o755)
        yield Path(name) / "project"


@posix_only
def test_a_read_only_project_opens_and_saves_once_it_can(public_project):
    with read_only(public_project):
        project = Project.open(public_project)
        assert np.array_equal(project.entries[0].work.strokes.read(), drawn.strokes())
        drawn.paint(project.entries[0], drawn.truth())
        assert within(10, lambda: project.save_error)
        assert "denied" in project.save_error
    assert within(10, lambda: project.save_error is None)
    assert np.array_equal(strokes_on_disk(project), drawn.truth())
    project.close()


@posix_only
def test_a_window_that_could_not_lock_never_overwrites_a_later_one(public_project):
    with read_only(public_project):
        first = Project.open(public_project)
        first.entries[0].load()
    second = Project.open(public_project)
    drawn.paint(second.entries[0], drawn.truth())
    second.close()
    drawn.paint(first.entries[0], np.ones(drawn.SHAPE, np.uint8))
    assert not first.saver.flush()
    assert "Another window" in first.save_error
    assert first.close()
    assert np.array_equal(strokes_on_disk(second), drawn.truth())
    (rescued,) = find_unsaved()
    assert (Project.open(rescued.path).entries[0].work.strokes.read() == 1).all()


def test_a_second_window_is_refused(project):
    with pytest.raises(CytosegError, match="open in another window"):
        Project.open(project.path)
    code = "import sys; from napari_cytoseg.project.folder import *; Folder(Path(sys.argv[1])).claim()"
    other = subprocess.run([sys.executable, "-c", code, project.path], capture_output=True)
    assert b"open in another window" in other.stderr
    reopened(project).close()


@posix_only
def test_a_folder_moved_while_open_is_not_made_anew(project):
    project.saver.flush()
    moved = project.path.rename(project.path.with_name("moved"))
    drawn.paint(project.entries[0], drawn.truth())
    assert not project.saver.flush()
    assert "moved" in project.save_error
    assert not project.path.exists()
    with pytest.raises(CytosegError, match="moved"):
        project.entries[1].load()
    moved.rename(project.path)
    assert project.saver.flush()
    assert np.array_equal(strokes_on_disk(project), drawn.truth())


def test_a_project_moves_with_its_images_and_holds_no_absolute_path(project, tmp_path):
    project.close()
    assert not any(str(tmp_path).encode() in f.read_bytes() for f in project.path.rglob("*") if f.is_file())
    for name in ("project", "images"):
        shutil.move(tmp_path / name, tmp_path / "elsewhere" / name)
    moved = Project.open(tmp_path / "elsewhere" / "project" / "project.json")
    assert np.array_equal(moved.entries[2].pixels(), drawn.field(2))
    moved.close()


@pytest.mark.parametrize("victim", ["project.json", "settings.toml", "image.json", "0_0.png", "*.geojson"])
@pytest.mark.parametrize("damage", [b"", b'{"form', b"\x89PNG\xff\x00"])
def test_a_damaged_file_costs_only_itself_and_is_kept(project, victim, damage):
    def work_on(project):
        for entry in project.entries:
            drawn.paint(entry, drawn.strokes())
            entry.change(entry.work.with_annotation(Annotation(cells=killing.cells_after(3))))
            entry.update(case=entry.record.case + "x")
        project.set_types(["a"])
        project.set_settings(project.settings)

    work_on(project)
    project.close()
    path = sorted(project.path.rglob(victim))[0]
    damage = damage or (b"=" if victim == "settings.toml" else b"")
    path.write_bytes(damage)

    opened = Project.open(project.path)
    assert len(opened.entries) == 3
    assert sum(bool(entry.work.strokes) for entry in opened.entries) == 3 - (victim == "0_0.png")
    assert sum(bool(entry.work.annotations) for entry in opened.entries) == 3 - (victim == "*.geojson")
    (problem,) = opened.take_problems()
    assert path.name in problem
    work_on(opened)
    opened.close()
    assert [kept.read_bytes() for kept in project.path.rglob("*.damaged")] == [damage]


def test_files_past_the_limits_are_refused_before_they_are_decoded(project):
    project.close()
    home = project.path / "images" / project.entries[0].record.id
    tile = home / "strokes" / "0_0.png"
    write_classes(tile, np.ones((2000, 2000), np.uint8))
    tile.write_bytes(tile.read_bytes()[:-100])
    (home / "annotations").mkdir()
    (home / "annotations" / "a.geojson").write_bytes(b'"geometry"' * 1_001_000)
    opened = Project.open(project.path)
    opened.entries[0].load()
    strokes, cells = opened.take_problems()
    assert "do not fit" in strokes and "the limit is 1,000,000" in cells
    opened.close()


def test_what_is_no_project_or_a_newer_one_is_refused_untouched(project, tmp_path):
    with pytest.raises(CytosegError, match="not a project"):
        Project.open(tmp_path / "images")
    with pytest.raises(CytosegError, match="not empty"):
        Project.create(tmp_path / "images")
    project.close()
    index = project.path / "project.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"version": 99}))
    with pytest.raises(CytosegError, match="newer release"):
        Project.open(project.path)
    index.write_text('{"name": "another program"}')
    with pytest.raises(CytosegError, match="not a Cytoseg project"):
        Project.open(project.path)


@posix_only
def test_a_project_from_someone_else_writes_nothing_outside_its_folder(project, tmp_path):
    project.close()
    outside = tmp_path / "outside"
    outside.mkdir()
    (project.path / "images" / project.entries[1].record.id).symlink_to(outside)
    index = json.loads((project.path / "project.json").read_text())
    opened = Project.open(project.path)
    drawn.paint(opened.entries[1], drawn.strokes())
    assert not opened.saver.flush()
    assert "leads out" in opened.save_error
    opened.close()
    assert not any(outside.iterdir())

    index["images"][2]["id"] = "../../outside"
    (project.path / "project.json").write_text(json.dumps(index))
    opened = Project.open(project.path)
    assert "project.json" in opened.take_problems()[0]
    assert all(entry.record.id.isalnum() for entry in opened.entries)
    opened.close()


def test_work_without_a_project_is_offered_back_and_can_become_one(tmp_path):
    scratch = Project()
    (entry,) = scratch.add(Record(name="from the camera", shape=drawn.SHAPE))
    entry.source = ArraySource(drawn.field(), channels_last=True)
    scratch.saver.flush()
    assert not scratch.path.exists(), "nothing is written before there is work"
    drawn.paint(entry, drawn.strokes())
    scratch.saver.flush()
    assert find_unsaved() == [], "it is still open"
    scratch.close()

    (found,) = find_unsaved()
    assert found.names == ["from the camera"]
    restored = Project.open(found.path)
    restored.save_as(tmp_path / "kept")
    assert find_unsaved() == []
    kept = reopened(restored)
    assert np.array_equal(kept.entries[0].pixels(), drawn.field())
    assert np.array_equal(kept.entries[0].work.strokes.read(), drawn.strokes())
    kept.close()


def test_undoing_everything_is_saved_too(project):
    project.saver.flush()
    project.entries[0].undo()
    again = reopened(project)
    assert not again.entries[0].work.strokes
    assert again.entries[0].record.state == "new"
    again.close()


def test_a_removed_image_gets_its_work_back(project):
    path = project.entries[0].record.path
    project.remove(project.entries[0])
    again = reopened(project)
    assert len(again.entries) == 2
    (entry,), _ = again.add_files([path])
    assert np.array_equal(entry.work.strokes.read(), drawn.strokes())
    again.close()
