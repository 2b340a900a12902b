import os
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scans import agreement, visible_files

import napari_cytoseg as cytoseg
from napari_cytoseg.batch import cell_jobs, large_fields
from napari_cytoseg.cli import folders
from napari_cytoseg.formats.masks import read_objects

SEGMENT = "segment in --model a.cytoseg -o out"


@pytest.fixture(autouse=True)
def images(command, field):
    for index in range(8):
        Path(f"in/{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(field.image[50 * index :, 300:][:120, :140]).save(f"in/{index % 2}/{index // 2}.png")


def test_ctrl_c_keeps_the_rows_and_the_next_run_goes_on(command, monkeypatch):
    command(SEGMENT.replace("out", "calm"))

    def interrupt(_, fraction):
        if fraction >= 3 / 8:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(folders, "report", interrupt)
        command(f"{SEGMENT} --pixel-size 9", 130)
        assert "Stopped after 3 of 8" in command(SEGMENT, 130)
    assert pd.read_csv("out/cells.unfinished.csv")["image"].nunique() == 3
    assert not Path("out/cells.csv").exists()
    assert "from an earlier run" in command(SEGMENT)
    assert visible_files(Path("out")) == visible_files(Path("calm"))


def test_only_what_changed_is_done_again(command):
    command(SEGMENT)
    assert "Kept 8" in command(SEGMENT)
    times = Path("in/0/0.png").stat()
    Path("in/0/0.png").write_bytes(Path("in/1/3.png").read_bytes())
    os.utime("in/0/0.png", ns=(times.st_atime_ns, times.st_mtime_ns))
    Path("out/0/1_cells.tif").unlink()
    assert "Kept 6" in command(SEGMENT)
    command(SEGMENT.replace("out", "fresh"))
    assert visible_files(Path("out")) == visible_files(Path("fresh"))


def test_no_output_of_another_model_is_left(command, model):
    command(f"{SEGMENT} --also overlay --also xlsx")
    Path("out/1/1_overlay.png").write_bytes(b"drawn on by hand")
    model.with_settings(model.settings.replace(watershed_alpha=0.123)).save("a.cytoseg")
    assert "Kept" not in command(SEGMENT)
    command(SEGMENT.replace("out", "fresh"))
    edited = {Path("1/1_overlay.png"): b"drawn on by hand"}
    assert visible_files(Path("out")) == visible_files(Path("fresh")) | edited


def test_a_run_that_fails_wholly_leaves_the_earlier_table(command):
    command(SEGMENT)
    before = visible_files(Path("out"))
    Path("typo.png").touch()
    command("segment typo.png --model a.cytoseg -o out", 1)
    assert visible_files(Path("out")) == before


def test_cluster_goes_on_too_and_repeats_its_warnings(command):
    first, second = (command("cluster in/0 -o out --cmeans-iterations 1") for _ in range(2))
    assert "Kept 4" in second and second.count("converged") == first.count("converged") > 0
    assert "Kept" not in command("cluster in/0 -o out --cmeans-iterations 2")


def test_a_large_field_goes_through_tiles_and_keeps_its_cells(command, model, mosaic, monkeypatch):
    monkeypatch.setattr(large_fields, "_MOST_WHOLE", 1000)
    Image.fromarray(mosaic).save("large.png")
    assert command("segment large.png --model a.cytoseg -o out").count("--pixel-size gives it") == 1
    whole = model.segment(mosaic)
    found = SimpleNamespace(**{kind: read_objects(f"out/large_{kind}.tif") for kind in ("cells", "nuclei")})
    pixels, cells = agreement(found, whole)
    assert pixels >= 0.999 and cells >= 0.995
    assert (cytoseg.read_labels("out/large_classes.png") == whole.classes).mean() >= 0.999
    table, shown = pd.read_csv("out/cells.csv"), np.bincount(found.cells.ravel())[1:]
    assert (table.cell_area_px2 >= shown).all() and (table.overlapped > 0).any()
    assert (table.cell_area_px2 == shown)[table.overlapped == 0].all()
    assert table.cell_area_px2.sum() == pytest.approx(whole.table.cell_area_px2.sum(), rel=0.002)


@pytest.mark.parametrize(("large_pixels", "at_once"), [(10**9, 8), (100, 2)])
def test_fields_are_worked_on_side_by_side_but_only_two_large_ones(
    command, monkeypatch, large_pixels, at_once
):
    inside, crowds, segment = [], [], cell_jobs.segment_field
    together = threading.Barrier(at_once, timeout=60)

    def crowded(*arguments):
        inside.append(None)
        together.wait()  # Breaks unless so many run at once.
        found = segment(*arguments)
        crowds.append(len(inside))
        inside.pop()
        return found

    monkeypatch.setattr("napari_cytoseg.batch.tasks.THREADS", 8)
    monkeypatch.setattr("napari_cytoseg.batch.folders._LARGE_PIXELS", large_pixels)
    monkeypatch.setattr(cell_jobs, "segment_field", crowded)
    command(SEGMENT)
    assert len(crowds) == 8 and max(crowds) == at_once
