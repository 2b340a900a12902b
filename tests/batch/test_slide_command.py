import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
import tifffile
from scans import agreement, read_outputs, visible_files, write_pyramid

from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.formats.geojson import write_geojson

SLIDE = "slide a.tif --model a.cytoseg"
STALLING = """
import threading
from napari_cytoseg.batch.tile_store import TileStore
from napari_cytoseg.cli.main import main

put, stored, one_at_a_time = TileStore.put, [], threading.Lock()

def put_three(*arguments):
    with one_at_a_time:
        stored.append(put(*arguments))
        if len(stored) == 3:
            print("stalled", flush=True)
            threading.Event().wait()

TileStore.put = put_three
main()
"""


@pytest.mark.parametrize("tile", [256, 608])
def test_tiles_give_the_cells_of_the_whole_image(command, model, mosaic, field, tile):
    write_pyramid("a.tif", mosaic, field.pixel_size)
    said, whole = command(f"{SLIDE} -o out --tile {tile}"), model.segment(mosaic, pixel_size=field.pixel_size)
    found = read_outputs(Path("out"))
    assert f"{len(found.table):,} cells in 1,500×1,000 pixels" in said and len(found.table) > 200
    pixels, cells = agreement(found, whole)
    assert pixels >= 0.999 and cells >= 0.995
    assert set(whole.table) <= set(found.table)


def test_a_killed_run_shows_nothing_and_ends_as_an_undisturbed_one(command, mosaic, field):
    write_pyramid("a.tif", mosaic, field.pixel_size)
    command(f"{SLIDE} -o calm --tile 256")
    words = f"{SLIDE} -o out --tile 256"
    with subprocess.Popen([sys.executable, "-c", STALLING, *words.split()], stdout=subprocess.PIPE) as run:
        said = run.stdout.readline()
        run.kill()
    assert said.strip() == b"stalled"
    assert len(list(Path("out").glob(".cytoseg/slide/*/tiles/*.npz"))) == 3
    assert not visible_files(Path("out"))
    command(words)
    assert visible_files(Path("out")) == visible_files(Path("calm"))


def test_a_missing_pixel_size_is_asked_for(command, model, field, monkeypatch):
    write_pyramid("a.tif", field.image[:200, :200])
    assert f"--pixel-size, which is {field.pixel_size:g}" in command(f"{SLIDE} -o out", 1)
    replace(model, pixel_size=None).save("a.cytoseg")
    assert "--model-pixel-size, which is 0.5" in command(f"{SLIDE} -o out --pixel-size 0.5", 1)
    command(f"{SLIDE} -o given --pixel-size 0.5 --model-pixel-size 0.6")
    for stream in ("stdin", "stdout"):
        monkeypatch.setattr(getattr(sys, stream), "isatty", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda *_, **__: 0.6)
    command(f"{SLIDE} -o out --pixel-size 0.5")
    assert visible_files(Path("out")) == visible_files(Path("given"))


def test_regions_come_from_a_file_and_fields_keep_out_of_a_slides_folder(command, field):
    write_pyramid("a.tif", field.image, field.pixel_size)
    write_geojson("r.geojson", Outlines((CellOutline(1, shapely.box(400, 0, 752, 300)),)))
    command(f"{SLIDE} -o out --regions r.geojson")
    table = read_outputs(Path("out")).table
    assert (
        len(table) > 5 and (table.left + table.right >= 800).all() and (table.top + table.bottom <= 600).all()
    )
    assert "replace" in command(f"{SLIDE} -o out --regions out/cells.geojson", 1)
    assert "results of a slide" in command("segment a.tif --model a.cytoseg -o out", 1)


def test_segment_sends_a_slide_that_is_too_large_to_the_slide_command(command, field, monkeypatch):
    write_pyramid("a.tif", field.image)
    monkeypatch.setattr("napari_cytoseg.formats.tiffs.MAX_PIXELS", 1000)
    assert "`cytoseg slide`" in command("segment a.tif --model a.cytoseg -o out", 1)


def test_the_label_picture_and_the_description_are_never_read_or_copied(command, field):
    header = f"Aperio Image Library v12\n752x574|MPP = {field.pixel_size}|Filename = PATIENTNAME"
    with tifffile.TiffWriter("a.svs") as tiff:
        tiff.write(field.image, tile=(256, 256), description=header, metadata=None)
        for name, kind in (("", 0), ("label", 1), ("macro", 9)):
            picture, text = np.zeros((40, 40, 3), np.uint8), f"Aperio Image Library v12\n{name} 40x40"
            tiff.write(picture, description=text, subfiletype=kind, compression="zlib", metadata=None)
    with tifffile.TiffFile("a.svs") as tiff, Path("a.svs").open("r+b") as file:
        assert [series.name for series in tiff.series][2:] == ["Label", "Macro"]
        for page in tiff.pages[2:]:  # Decoding either would now fail.
            file.seek(page.dataoffsets[0])
            file.write(bytes(page.databytecounts[0]))
    command("slide a.svs --model a.cytoseg -o out")
    written = visible_files(Path("out"))
    assert {path.parts[0] for path in written} == {
        "cells.csv",
        "cells.geojson",
        "labels.ome.zarr",
        "slide.json",
        "summary.csv",
    }
    assert not any(b"PATIENT" in content for content in written.values())
