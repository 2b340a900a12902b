import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.stats import binomtest

from napari_cytoseg.cell_types.counts import ALL_TYPES, ExaminedImage, summarize, wilson_interval
from napari_cytoseg.cell_types.filters import CellFilter, only_cells, reasons_left_out
from napari_cytoseg.cell_types.regions import examined_areas, in_regions, named_regions, region_of_boxes
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.type_colors import NOT_A_CELL
from napari_cytoseg.core.window import Window


def examined(name, types, case="", pixel_size=0.5, areas=None, **columns):
    table = pd.DataFrame({"type": types, "cell_area_um2": 10.0 * np.arange(1, len(types) + 1), **columns})
    return ExaminedImage(name, table, areas or {"": 1e6}, pixel_size, case)


@pytest.mark.parametrize(("count", "total"), [(0, 10), (3, 10), (10, 10), (1, 2000)])
def test_the_interval_is_wilsons(count, total):
    assert wilson_interval(count, total) == pytest.approx(
        binomtest(count, total).proportion_ci(method="wilson")
    )


def test_images_cases_and_the_whole_are_counted_without_what_is_not_a_cell():
    images = [
        examined("a", ["x", "x", "y", NOT_A_CELL], "one"),
        examined("bare", [], "one"),
        examined("c", ["y"], "two", pixel_size=None),
    ]
    rows = (
        summarize(images, types=["z", NOT_A_CELL]).set_index(["level", "case", "image", "type"]).sort_index()
    )
    a, bare, one = (
        rows.loc["image", "one", "a"],
        rows.loc["image", "one", "bare"],
        rows.loc["case", "one", ""],
    )
    assert a["cells"].to_dict() == {ALL_TYPES: 3, "z": 0, "x": 2, "y": 1}
    assert a.loc["x", ["share", "cells_per_mm2", "median_cell_area_um2"]].tolist() == [2 / 3, 8, 15]
    assert a.loc[ALL_TYPES, ["left_out_type", "filters"]].tolist() == [1, NOT_A_CELL]
    assert bare.loc[ALL_TYPES, ["cells", "area_mm2", "cells_per_mm2"]].tolist() == [0, 0.25, 0]
    assert one.loc["x", "cells_per_mm2"] == 4
    whole = rows.loc["all", "", "", "y"]
    assert whole["share"] == 0.5
    assert np.isnan(whole["cells_per_mm2"])


def test_a_region_with_no_cells_has_a_row():
    image = examined("a", ["", ""], areas={"in": 4e6, "out": 8e6}, region=["in", "in"])
    rows = summarize([image])[["region", "type", "cells", "area_mm2"]]
    assert rows.to_numpy().tolist() == [
        ["", ALL_TYPES, 2, 3],
        ["in", ALL_TYPES, 2, 1],
        ["out", ALL_TYPES, 0, 2],
    ]


def test_each_filter_names_its_reason_and_none_is_on_by_default():
    table = pd.DataFrame(
        {
            "type": ["x", "y", "x", "x", "x", "x", "x", "x"],
            "cell_area_px2": [50, 50, np.nan, 500, 50, 50, 50, 50],
            "nucleus_area_px2": 5,
            "touches_edge": np.arange(8) == 4,
            "overlapped": 0.6 * (np.arange(8) == 5),
            "confidence": [np.nan, 1, 1, 1, 1, 1, 0.5, 1],
            "type_probability": [1, 1, 1, 1, 1, 1, 1, 0.5],
        }
    )
    limits = {"max_overlap": 0.5, "min_confidence": 0.6, "min_type_probability": 0.6}
    strict = CellFilter(leave_out=["y"], min_area=10, max_area=100, edge_cells=False, **limits)
    expected = ["", "type", "size", "size", "edge", "overlap", "confidence", "confidence"]
    assert reasons_left_out(table, strict).tolist() == expected
    assert set(reasons_left_out(table, CellFilter())) == {""}


def test_a_region_inside_another_takes_its_cells_and_its_area():
    regions = named_regions(
        [
            ("big", shapely.box(0, 0, 60, 200)),
            ("", shapely.box(0, 0, 20, 20)),
            ("big", shapely.box(90, 0, 95, 2)),
        ]
    )
    labels = np.zeros((100, 100), np.int32)
    labels[2:8, 2:8], labels[50:56, 54:62], labels[70:76, 58:68] = 1, 2, 3
    found = Cells.from_labels(labels, labels)
    table = in_regions(pd.DataFrame({"cell": [1, 2, 3]}), found, regions)
    assert table.to_numpy().tolist() == [[1, "Region 1"], [2, "big"]]
    assert examined_areas(found.window, regions) == {"big": 5610, "Region 1": 400}
    excluded = np.zeros((100, 100), bool)
    excluded[:10] = True
    assert examined_areas(found.window, regions, excluded) == {"big": 5200, "Region 1": 200}
    assert examined_areas(Window(0, 0, 100, 100), None, excluded, [shapely.box(0, 0, 50, 100)]) == {"": 4500}


def test_a_cell_shows_whole_once_the_one_on_top_of_it_is_left_out():
    below = CellOutline(1, shapely.box(0, 0, 20, 20), shapely.box(2, 2, 6, 6))
    above = CellOutline(2, shapely.box(15, 15, 30, 30), shapely.box(16, 16, 24, 24))
    rest = only_cells(Cells.from_outlines(Outlines((below, above)), (40, 40)), [1])
    alone = Cells.from_outlines(Outlines((below,)), (40, 40))
    for part in ("cells", "classes"):
        assert np.array_equal(getattr(rest, part), getattr(alone, part))
    assert np.array_equal(rest.nuclei > 0, alone.nuclei > 0)
    assert rest.outlines.cells == (below,)


def test_a_cell_on_the_border_of_an_inner_region_is_the_inner_ones():
    regions = named_regions([("outer", shapely.box(0, 0, 100, 100)), ("inner", shapely.box(20, 20, 50, 50))])
    boxes = np.array([(45, 30, 55, 40), (46, 30, 56, 40), (95, 30, 105, 40)])
    assert region_of_boxes(boxes, regions).tolist() == ["inner", "outer", "outer"]
