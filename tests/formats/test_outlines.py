import json
import zipfile

import numpy as np
import pytest
import shapely
from roifile import ImagejRoi, roiwrite
from shapely import box

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import (
    CellOutline,
    Outlines,
    outlines_from_labels,
)
from napari_cytoseg.cells.polygons import area_mask, paint_areas, trace_labels, trace_mask
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats import geojson_reading, imagej
from napari_cytoseg.formats.annotations import read_outlines
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.formats.geojson_reading import from_geojson, read_geojson
from napari_cytoseg.formats.imagej import read_rois, write_rois
from napari_cytoseg.formats.layout import Layout
from napari_cytoseg.formats.reading import AmbiguousError

OUTLINES = Outlines(
    (
        CellOutline(2, box(1, 1, 12, 12), box(2, 2, 4, 4) | box(5, 5, 7, 7)),
        CellOutline(5, box(8, 8, 18, 18) - box(15, 15, 17, 17), box(9, 9, 11, 11)),
        CellOutline(6, None, shapely.Polygon([(20.25, 1), (25, 1.5), (22, 6)])),
        CellOutline(90_000, box(20, 10, 24, 14)),
    ),
    (box(0, 16, 5, 20),),
    types={2: "=lobé: 1", 5: "Nucleus", 6: "cell", 90_000: "007"},
)
FILES = [("a.geojson", write_geojson, read_geojson), ("a.zip", write_rois, read_rois)]


def speckled(seed):
    rng = np.random.default_rng(seed)
    return (rng.random(rng.integers(1, 14, 2)) ** rng.uniform(0.2, 2) * rng.integers(2, 5)).astype(np.int32)


def feature(area, **properties):
    return {"type": "Feature", "geometry": shapely.geometry.mapping(area), "properties": properties}


def test_any_label_image_is_traced_into_valid_outlines_and_back():
    for labels in map(speckled, range(200)):
        areas = trace_labels(labels, (3, 5))
        assert all(area.is_valid and area.area == (labels == number).sum() for number, area in areas.items())
        painted = paint_areas(np.zeros_like(labels), list(areas.values()), list(areas), (3, 5))
        np.testing.assert_array_equal(painted, labels)


def test_each_hole_goes_to_its_own_part_where_parts_lie_within_each_other():
    y, x = np.abs(np.mgrid[-6:7, -6:7])
    (area,) = trace_labels(np.maximum(y, x) % 2 * 2**40).values()
    assert area.is_valid and [part.area for part in area.geoms] == [40, 24, 8]


def test_a_pixel_belongs_to_the_area_that_holds_its_centre():
    rng, (y, x) = np.random.default_rng(0), np.indices((20, 30)) + 0.5
    for _ in range(50):
        area = shapely.MultiPoint(rng.uniform(-15, 45, (4, 2))).convex_hull
        window, mask = area_mask(area, Window.of(x.shape))
        whole = np.zeros(x.shape, bool)
        whole[window.slices] = mask
        np.testing.assert_array_equal(whole, shapely.contains_xy(area, x, y))


def test_coordinates_are_x_and_y_on_pixel_corners():
    assert trace_mask(np.ones((1, 2), bool), (10, 20)).equals(box(20, 10, 22, 11))
    assert trace_mask(np.zeros((2, 2), bool)) is None


def test_nuclei_go_to_their_cells_or_stand_alone():
    cells, nuclei = np.array([[7, 7, 7, 7, 7, 4, 4, 0, 0]]), np.array([[1, 0, 0, 2, 2, 2, 0, 0, 4]])
    found = {
        o.id: (o.cell and o.cell.area, o.nucleus and o.nucleus.area)
        for o in outlines_from_labels(cells, nuclei)
    }
    assert found == {4: (2, None), 7: (5, 4), 8: (None, 1)}
    assert [outline.id for outline in outlines_from_labels(None, nuclei)] == [1, 2, 4]


def test_overlapping_cells_are_flattened_without_losing_a_nucleus():
    large, small = CellOutline(1, box(0, 0, 9, 9), box(1, 1, 3, 3)), CellOutline(2, box(0, 0, 5, 5))
    flat = Cells.from_outlines(Outlines((small, large)), (9, 9))
    cells, nuclei = flat.cells, flat.nuclei
    assert (cells[2, 2], cells[4, 4], cells[8, 8], (nuclei == 1).sum()) == (1, 2, 1, 4)
    classes = Cells.from_outlines(OUTLINES, (20, 30)).classes
    assert [classes[at] for at in [(18, 2), (0, 0), (1, 1), (2, 2)]] == [0, 1, 2, 3]


@pytest.mark.parametrize(("name", "write", "read"), FILES)
def test_outlines_survive_the_round_trip(tmp_path, name, write, read):
    traced = [
        Outlines(outlines_from_labels(labels, labels * (labels > 1))) for labels in map(speckled, range(12))
    ]
    for outlines in (OUTLINES, Outlines(), *traced):
        write(tmp_path / name, outlines)
        again = read(tmp_path / name)
        assert again.types == outlines.types
        for a, b in zip(outlines.cells, again.cells, strict=True):
            assert a.id == b.id
            assert all(p is q or p.equals(q) for p, q in [(a.cell, b.cell), (a.nucleus, b.nucleus)])
        assert all(a.equals(b) for a, b in zip(outlines.ignored, again.ignored, strict=True))


def test_a_cell_is_written_as_qupath_wants_it(tmp_path):
    write_geojson(
        tmp_path / "a.geojson", OUTLINES, {2: {"area": np.float32(4), "od": np.nan, "type": "text"}}
    )
    document = json.loads((tmp_path / "a.geojson").read_text("utf-8"))
    cell = json.loads(json.dumps(document, allow_nan=False))["features"][0]
    assert cell["nucleusGeometry"]["type"] == "MultiPolygon"
    color = cell["properties"]["classification"].pop("color")
    assert len(color) == 3 and all(value in range(256) for value in color)
    assert document["features"][-1]["properties"]["classification"] == {"name": "Ignore*", "color": [180] * 3}
    assert cell["properties"] == {
        "objectType": "cell",
        "classification": {"name": "=lobé: 1"},
        "measurements": {"area": 4, "cell": 2},
    }


def test_drawn_annotations_are_tied_by_their_class_and_mended():
    bow_tie = shapely.Polygon([(20, 0), (24, 4), (24, 0), (20, 4)])
    drawn = [(box(1, 1, 3, 3), "Nucleus"), (box(0, 0, 9, 9), "Cytoplasm"), (bow_tie, "Nucleus")]
    tied, alone = from_geojson([feature(area, classification={"name": name}) for area, name in drawn]).cells
    assert (tied.cell.area, tied.nucleus.area, alone.cell, alone.nucleus.area) == (81, 4, None, 8)


def test_every_form_that_qupath_reads_is_read():
    derived = {"name": "Positive", "colorRGB": -1, "parentClass": {"name": "Tumor"}}
    cells = [
        feature(
            box(0, 0, 4, 4),
            type="cell",
            classification=derived,
            measurements=[{"name": "cell", "value": 7.0}],
        ),
        feature(box(5, 0, 9, 4), objectType="cell", classification={"names": ["Tumor", "Positive"]}),
        feature(box(6, 1, 8, 3), objectType="annotation", name="Nucleus", classification="LSIL"),
    ]
    searched = feature(box(0, 0, 20, 20), objectType="annotation", childObjects=cells)
    root = {"type": "Feature", "geometry": {}, "properties": {"objectType": "root", "children": [searched]}}
    found = from_geojson(root)
    assert [cell.id for cell in found.cells] == [1, 7] and found.types == dict.fromkeys(
        (1, 7), "Tumor: Positive"
    )
    assert (found.cells[0].nucleus.area, found.skipped) == (4, 2)


@pytest.mark.parametrize(
    "rings",
    [
        "[[[0,0],[4,0],[4,4.5],[0,0]]]",
        "[[[0,0],[4,0],[4,4]]]",
        "[[[0,0],[4,4],[4,0],[0,4],[0,0]]]",
        "[[[0,0,1],[4,0,1],[4,4,1],[0,0,1]]]",
        "[[[-1,0],[4e0,0],[4,4],[-1,0]]]",
        "[[[0,0],[900000000,0],[4,4],[0,0]]]",
        "[[0,0],[4,0]]",
        "[]",
    ],
)
@pytest.mark.parametrize("around", ["%s", "[%s]", '{"type":"Feature","geometry":%s}'])
def test_the_quick_parser_gives_what_plain_json_does(tmp_path, rings, around):
    def outcome(read, source):
        try:
            return [cell.cell.normalize().wkt for cell in read(source, "cells").cells]
        except CytosegError as error:
            return str(error).removeprefix(f"{source}: ")

    text = around % f'{{"type":"Polygon","coordinates":{rings}}}'
    (tmp_path / "a.geojson").write_text(text, "utf-8-sig")
    assert outcome(read_geojson, tmp_path / "a.geojson") == outcome(from_geojson, json.loads(text))


def test_a_cell_duplicated_in_qupath_gets_its_own_id():
    copies = [feature(box(x, 0, x + 2, 2), objectType="cell", measurements={"cell": 1}) for x in (0, 5)]
    assert [cell.id for cell in from_geojson(copies).cells] == [1, 2]


def test_numbers_as_text_are_read_and_a_bad_feature_is_named():
    cell = feature(box(0, 0, 2, 2), objectType="cell", measurements={"cell": "12"})
    cell["geometry"]["coordinates"] = [[["0", "0"], ["2", "0"], ["2", "2"]]]
    assert [(o.id, o.cell.area) for o in from_geojson(cell).cells] == [(12, 2)]
    for bad in ("NA", None, float("nan")):
        broken = {"type": "Polygon", "coordinates": [[[bad, 0], [2, 0], [2, 2]]]}
        with pytest.raises(CytosegError, match="Feature 2 "):
            from_geojson([cell, broken])


def test_unnamed_shapes_need_the_users_word(tmp_path):
    roiwrite(path := tmp_path / "RoiSet.zip", [ImagejRoi.frompoints([[0, 0], [4, 0], [4, 4], [0, 4]])])
    with pytest.raises(AmbiguousError, match=r"RoiSet\.zip.*--outlines-are"):
        read_rois(path)
    assert read_rois(path, "nuclei").cells[0].nucleus.area == 16


def test_outlines_of_another_image_are_refused(tmp_path):
    write_geojson(tmp_path / "a.geojson", OUTLINES)
    with pytest.raises(CytosegError, match="another image"):
        read_outlines(tmp_path / "a.geojson", Layout((15, 15)))


@pytest.mark.parametrize(("name", "write", "read"), FILES)
def test_damaged_files_are_refused_by_name(tmp_path, name, write, read):
    write(path := tmp_path / name, OUTLINES)
    for content in (path.read_bytes()[:300], b"", b"[1]", b'{"a": 1}', b"null", b"[" * 100_000):
        path.write_bytes(content)
        with pytest.raises(CytosegError, match=name):
            read(path)


@pytest.mark.parametrize(("name", "write", "read"), FILES)
def test_the_limit_on_shapes(tmp_path, monkeypatch, name, write, read):
    write(tmp_path / name, OUTLINES)
    for module in (geojson_reading, imagej):
        monkeypatch.setattr(module, "MAX_POLYGONS", 3)
    with pytest.raises(CytosegError, match="the limit is 3"):
        read(tmp_path / name)


def test_the_limit_on_unpacked_size(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.roi", bytes(100_000))
    monkeypatch.setattr(imagej, "MAX_ARCHIVE_BYTES", 10_000)
    with pytest.raises(CytosegError, match="100,000 bytes unpacked"):
        read_rois(tmp_path / "a.zip")


def test_real_rois(shared_data):
    for path in (shared_data / "formats/imagej_roi/read_roi").glob("*.roi"):
        if "line" in path.name or "point" in path.name:
            with pytest.raises(CytosegError, match="no area"):
                read_rois(path, "cells")
            continue
        (outline,), roi = read_rois(path, "cells").cells, ImagejRoi.fromfile(path)
        assert outline.cell.is_valid
        np.testing.assert_allclose(outline.cell.bounds, (roi.left, roi.top, roi.right, roi.bottom), atol=1.5)
        if "-in-" in path.name or "donut" in path.name:
            assert len(outline.cell.interiors) == 1
    for path in (shared_data / "formats/imagej_roi/spheroid").glob("*.zip"):
        assert len(read_rois(path, "cells").cells) == 4


def test_real_qupath_files(shared_data):
    folder = shared_data / "formats/qupath"
    found = read_geojson(folder / "Single_cells.geojson")
    assert (len(found.cells), found.skipped, found.types[found.cells[0].id]) == (121, 10, "single_cells_demo")
    for name, count in {"TD_01_verysmall_mIF.geojson": 6, "annotated_regions_Qupath.geojson": 2}.items():
        with pytest.raises(AmbiguousError):
            read_geojson(folder / name)
        assert len(read_geojson(folder / name, "cells").cells) == count
