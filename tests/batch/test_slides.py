import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest
import scans
import shapely
import zarr
from scans import GLASS, Discs, Thresholds, read_outputs, same_objects, smear, visible_files, write_pyramid

from napari_cytoseg.batch import tile_outputs, tile_store
from napari_cytoseg.batch.slide_cells import SlideCells
from napari_cytoseg.batch.slides import SlideResult, segment_slide
from napari_cytoseg.batch.tasks import working_in
from napari_cytoseg.cell_types.classifier import TypeClassifier
from napari_cytoseg.cell_types.features import cell_features
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import Outlines
from napari_cytoseg.cells.polygons import covered
from napari_cytoseg.core.classes import CLASS_COLORS, CYTOPLASM
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.progress import CancelledError, watching
from napari_cytoseg.formats.geojson_reading import read_geojson
from napari_cytoseg.project.strokes import Strokes


@pytest.fixture
def run(tmp_path):
    def run(image, model=None, size=None, output="out", tile=128, **arguments):
        path = tmp_path / "slide.ome.tif"
        if image is not None:
            write_pyramid(path, image, size)
        segment_slide(path, model or Thresholds(size), tmp_path / output, tile=tile, **arguments)
        return read_outputs(tmp_path / output)

    return run


def stopping_at(wanted, reports=3):
    seen = []

    def watch(step, fraction):
        seen.extend([step] * (step == wanted))
        if len(seen) == reports:
            raise CancelledError

    return watching(watch)


@pytest.mark.parametrize(
    ("tile", "size", "seed"), [(64, None, 0), (96, 0.5, 1), (256, 0.25, 2), (2048, None, 3)]
)
def test_labels_rows_and_outlines_are_those_of_the_whole_image(run, tmp_path, tile, size, seed):
    image = smear(count=110, seed=seed)
    whole, found = Thresholds().segment(image), run(image, size=size, tile=tile)
    assert same_objects(found.cells, whole.cells) and same_objects(found.nuclei, whole.nuclei)
    assert found.table["cell"].tolist() == list(range(1, whole.cells.max() + 1))
    expected = Cells.from_labels(found.cells, found.nuclei, glass=np.float32(scans.GLASS)).measure(
        image, size
    )
    pd.testing.assert_frame_equal(found.table[expected.columns], expected, check_dtype=False, atol=1e-4)
    assert found.table["confidence"].eq(0.75).all()
    for cell, top, left, bottom, right in found.table[["cell", "top", "left", "bottom", "right"]].to_numpy():
        y, x = np.nonzero(found.cells == cell)
        assert (y.min(), x.min(), y.max() + 1, x.max() + 1) == (top, left, bottom, right)
    outlines = read_geojson(tmp_path / "out/cells.geojson").cells
    flat = Cells.from_outlines(Outlines(tuple(outlines)), image.shape)
    cells, nuclei = flat.cells, flat.nuclei
    assert len(outlines) == len(expected)
    assert np.array_equal(cells, found.cells) and np.array_equal(nuclei > 0, found.nuclei > 0)


def nuclei_at(centres, shape=(256, 320)):
    """On a pale, uneven sheet, so that no part is skipped as glass."""
    image = np.random.default_rng(0).integers(150, 230, (*shape, 3), np.uint8)
    for centre in centres:
        cv2.circle(image, centre, 4, scans.NUCLEUS, -1)
    return image


@pytest.mark.parametrize("tile", [64, 160])
def test_overlapping_cells_are_measured_and_outlined_whole_across_seams(run, tmp_path, tile):
    image = nuclei_at(
        [(64, 64), (100, 70), (60, 110), (128, 128), (150, 161), (163, 130), (300, 9), (250, 200)]
    )
    whole, found = Discs().segment(image).untyped, run(image, Discs(), tile=tile)
    expected, table = (t.sort_values("x_px") for t in (whole.measure(image), found.table))
    assert (expected.overlapped > 0.2).sum() == 6 and same_objects(found.cells, whole.cells)
    columns = expected.columns.drop("cell")
    np.testing.assert_allclose(table[columns].astype(float), expected[columns].astype(float), atol=1e-4)
    outlines = {outline.id: outline.cell for outline in read_geojson(tmp_path / "out/cells.geojson").cells}
    for ours, theirs in zip(table.cell, expected.cell, strict=True):
        assert np.array_equal(covered([outlines[ours]], whole.window), whole.masks[theirs][1])


def test_a_thumbnail_shows_the_whole_of_a_cell_that_lies_under_another(run, tmp_path):
    image = nuclei_at([(100, 100), (130, 100)])
    table = run(image, Discs()).table
    entry = SimpleNamespace(shape=image.shape[:2], slide=lambda: SimpleNamespace(levels=[image]))
    cells = SlideCells(entry, tmp_path / "out")
    for row in range(2):
        y, x = np.nonzero((cells.thumbnail(row, 100) == CLASS_COLORS[CYTOPLASM]).all(axis=2))
        assert table.overlapped[row] > 0.4 and np.ptp(np.hypot(y - y.mean(), x - x.mean())) < 4


def test_tiles_that_disagree_neither_double_nor_lose_a_cell_on_their_seam(run):
    on_seams = [(x, y) for x in (64, 128, 192) for y in (64, 128)]
    grazing = [(59, 30), (123, 28), (196, 30), (260, 32), (30, 187), (28, 132), (68, 230)]
    lobes = [(120, 215), (134, 215), (250, 185), (250, 199), (185, 170), (199, 170)]
    found = run(nuclei_at(on_seams + grazing + lobes), Discs(joins=8, is_unsteady=True), tile=64)
    numbers = [found.nuclei[y, x] for x, y in on_seams + grazing + lobes]
    assert sorted(numbers) == list(range(1, len(numbers) + 1)) and found.table.nuclei.sum() == len(numbers)
    assert found.table.nuclei.min() == 1 and found.table.nuclei.max() == 2
    inner = found.table[~found.table.touches_edge & (found.table.nuclei == 1)]
    np.testing.assert_allclose(inner.cell_area_px2, np.pi * 39.3**2, rtol=0.05)


def winding_clump():
    """A spiral through every tile, which most tiles see as several separate arcs, and a diagonal hair."""
    image = scans.glass((400, 520))
    turn = np.linspace(0, 8 * np.pi, 600)
    line = (200 + 7.5 * turn[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])).astype(np.int32)
    cv2.polylines(image, [line], False, scans.CYTOPLASM, 11)
    cv2.polylines(image, [line], False, scans.NUCLEUS, 3)
    image[range(20, 100), range(404, 484)] = scans.NUCLEUS  # Through the very corner of four tiles.
    return image


def test_a_clump_far_larger_than_the_overlap_is_one_whole_cell(run):
    image = winding_clump()
    found = run(image, tile=64)
    assert same_objects(found.cells, Thresholds().segment(image).cells)
    assert found.table["nuclei"].tolist() == [1, 1]
    assert found.table["cell_area_px2"].sum() == np.count_nonzero(found.cells)


def test_a_cell_too_large_for_memory_is_measured_more_coarsely(run, tmp_path, monkeypatch):
    exact = run(winding_clump(), output="exact")
    monkeypatch.setattr(tile_outputs, "_LONGEST_SHARING", 50)
    monkeypatch.setattr(tile_outputs, "_MOST_PIXELS_MEASURED", 40_000)
    coarse = run(None)
    assert np.array_equal(coarse.cells, exact.cells)
    ratio = coarse.table["cell_area_px2"] / exact.table["cell_area_px2"]
    assert ratio.min() == 1 and 1 < ratio.max() < 1.2
    np.testing.assert_allclose(coarse.table[["x_px", "y_px"]], exact.table[["x_px", "y_px"]], atol=2)
    bounds = [cell.extent.bounds for cell in read_geojson(tmp_path / "out/cells.geojson").cells]
    np.testing.assert_allclose(bounds, exact.table[["left", "top", "right", "bottom"]], atol=2)


@pytest.mark.parametrize("centre", [(700, 300), (512, 512), (1, 1022)])
def test_glass_is_skipped_but_not_one_tiny_cell_on_it(run, centre):
    image, model = scans.glass((1024, 1536)), Thresholds()
    cv2.circle(image, centre, 1, scans.NUCLEUS, -1)
    found = run(image, model, tile=512)
    assert len(found.table) == 1 and np.array_equal(found.cells > 0, image[..., 1] < 100)
    assert sum(model.seen) < 0.05 * found.cells.size


def test_an_even_tile_inside_a_cell_is_not_taken_for_glass(run):
    image = scans.glass((512, 512))
    image[40:480, 30:490] = scans.CYTOPLASM
    assert run(image, tile=64).table["cell_area_px2"].tolist() == [440 * 460]


def test_a_blank_slide_gives_empty_but_valid_outputs(run, tmp_path):
    found = run(scans.glass((130, 3)), size=0.5)
    assert len(found.table) == 0 and "cell_area_um2" in found.table and not found.cells.any()
    assert json.loads((tmp_path / "out/cells.geojson").read_text())["features"] == []


def test_strokes_are_obeyed_even_on_bare_glass(run):
    strokes = Strokes((512, 512)).written(np.full((6, 20), 3, np.uint8), 300, 250)
    found = run(scans.glass((512, 512)), strokes=strokes, tile=256)
    assert found.table["nucleus_area_px2"].tolist() == [120]


def test_regions_keep_the_cells_centred_in_them_and_keep_them_whole(run):
    region, model = shapely.Point(120, 130).buffer(70), Thresholds()
    every = run(smear((600, 700), 130), output="all", tile=64)
    found = run(None, model, regions=region, tile=64)
    boxes = every.table
    inside = shapely.contains_xy(region, (boxes.left + boxes.right) / 2, (boxes.top + boxes.bottom) / 2)
    assert inside.sum() > 2 and same_objects(
        found.cells, every.cells * np.isin(every.cells, boxes.cell[inside])
    )
    assert np.array_equal(found.nuclei > 0, (every.nuclei > 0) & (found.cells > 0))
    assert len(model.seen) < 40  # Of 110 tiles.
    with pytest.raises(CytosegError, match="No region"):
        run(None, regions=shapely.box(900, 0, 999, 9))


def test_each_level_of_the_pyramid_has_every_second_pixel_of_the_last(run, tmp_path):
    found = run(smear((150, 2300), 150), size=0.25, tile=96)
    root = zarr.open_group(tmp_path / "out/labels.ome.zarr", mode="r")
    assert root["labels"].attrs["labels"] == ["nuclei"]
    for group, labels in ((root, found.cells), (root["labels/nuclei"], found.nuclei)):
        (pyramid,) = group.attrs["multiscales"]
        assert [axis["unit"] for axis in pyramid["axes"]] == ["micrometer"] * 2
        assert len(pyramid["datasets"]) == 4 and "image-label" in group.attrs
        for level, dataset in enumerate(pyramid["datasets"]):
            assert dataset["coordinateTransformations"] == [{"type": "scale", "scale": [0.25 * 2**level] * 2}]
            assert np.array_equal(group[dataset["path"]][:], labels[:: 2**level, :: 2**level])


@pytest.mark.parametrize("step", ["Segmenting", "Matching seams", "Measuring", "Labelling", "Writing"])
def test_a_stopped_run_shows_nothing_and_then_ends_as_an_undisturbed_one(run, tmp_path, step):
    undisturbed, resumed = Thresholds(), Thresholds()
    run(smear(), undisturbed, output="calm")
    with pytest.raises(CancelledError), stopping_at(step):
        run(None)
    assert not visible_files(tmp_path / "out") and SlideResult.read(tmp_path / "out") is None
    run(None, resumed)
    assert visible_files(tmp_path / "out") == visible_files(tmp_path / "calm")
    assert len(resumed.seen) <= (len(undisturbed.seen) - 2 if step == "Segmenting" else 0)
    assert not (tmp_path / "out/.cytoseg/slide").exists()


def test_nothing_is_taken_over_from_another_model_or_another_slide(run, tmp_path):
    for image, model in ((None, Thresholds(darkest_glass=100)), (smear(seed=5), Thresholds())):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        with pytest.raises(CancelledError), stopping_at("Measuring"):
            run(smear())
        expected = model.segment(smear() if image is None else image)
        assert same_objects(run(image, model).cells, expected.cells)


def test_finished_outputs_stay_until_new_ones_are_whole(run, tmp_path):
    run(smear())
    before, again = visible_files(tmp_path / "out"), Thresholds()
    with pytest.raises(CancelledError), stopping_at("Measuring"):
        run(None, Thresholds(darkest_glass=100))
    run(None, again)
    assert visible_files(tmp_path / "out") == before and not again.seen
    assert run(None, Thresholds(darkest_glass=100)).table["cytoplasm_area_px2"].eq(0).all()


def test_a_damaged_tile_is_made_again(run, tmp_path):
    with pytest.raises(CancelledError), stopping_at("Matching seams"):
        run(smear())
    next(tmp_path.rglob("tiles/1_1-*.npz")).write_bytes(b"PK\x03\x04")
    with pytest.raises(CytosegError, match="run again"):
        run(None)
    assert same_objects(run(None).cells, Thresholds().segment(smear()).cells)


def test_refusals(run, tmp_path):
    with pytest.raises(CytosegError, match="model does not know"):
        run(smear(), Thresholds(), size=0.25)
    with pytest.raises(CytosegError, match="slide does not say"):
        run(smear(), Thresholds(0.5))
    with pytest.raises(CytosegError, match="multiple of 32"):
        run(None, tile=100)
    with working_in(tmp_path / "out/.cytoseg"), pytest.raises(CytosegError, match="Another run"):
        run(None)


@pytest.mark.parametrize("name", ["tiles", "shares"])
def test_a_file_that_the_disk_does_not_show_is_never_taken_for_empty(run, tmp_path, monkeypatch, name):
    calm = run(smear(), output="calm")
    monkeypatch.setattr(tile_store, "sleep", lambda _: None)

    def hide(step, _):
        if step == ("Measuring" if name == "tiles" else "Writing"):
            for path in list(tmp_path.rglob(f"{name}/1_1-*")):
                path.unlink()

    with watching(hide), pytest.raises(CytosegError, match="does not show it yet"):
        run(None)
    pd.testing.assert_frame_equal(run(None).table, calm.table)


def test_a_cell_is_typed_from_the_same_features_in_any_tile(run):
    image, seen = smear(), []
    whole = replace(Thresholds().segment(image).untyped, glass=GLASS)
    expected = cell_features(whole, image).values

    class Typing(Thresholds):
        def cell_features(self, cells, image, pixel_size):
            features = cell_features(cells, image)
            seen.extend(features.values)
            return features

    run(image, Typing(types=TypeClassifier.fit(expected[:4], ["a", "b"] * 2)))
    nearest = np.abs(np.array(seen)[:, None] - expected).max(axis=2).min(axis=1)
    assert len(seen) == len(expected) > 10 and nearest.max() < 1e-3
