import csv
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from shapely import box

from napari_cytoseg import CytosegError, read_image, read_labels
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.drawing import draw_overlay
from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.core.classes import CLASS_COLORS
from napari_cytoseg.formats.masks import read_objects
from napari_cytoseg.formats.tables import write_table
from napari_cytoseg.formats.training_set import DatasetImage, split_by_case, write_training_set

NAMES = ["=1+1.png", "{=A1}", "007", 'é, "b".png', "-2.png"]
TABLE = pd.DataFrame({"image": NAMES, "area": [1.5, np.nan, -3, 4, 5], "edge": [True] + [False] * 4})


def test_csv_holds_no_formula(tmp_path):
    write_table(tmp_path / "a.csv", TABLE)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["image"] for row in rows] == ["'=1+1.png", *NAMES[1:4], "'-2.png"]
    assert [row["area"] for row in rows[:3]] == ["1.5", "", "-3"]


def test_xlsx_keeps_names_as_text(tmp_path):
    write_table(tmp_path / "a.XLSX", TABLE)
    names, areas, edges = openpyxl.load_workbook(tmp_path / "a.XLSX").active.iter_cols(min_row=2)
    assert [(cell.value, cell.data_type) for cell in names] == [(name, "s") for name in NAMES]
    assert [cell.value for cell in areas] == [1.5, None, -3, 4, 5] and edges[0].value is True


def test_overlay_draws_borders_only():
    image, cells = np.full((9, 9, 3), 200, np.uint8), np.zeros((9, 9), int)
    cells[1:6, 1:6] = 4
    drawn = (draw_overlay(image, Cells.from_labels(cells, 0 * cells)) == CLASS_COLORS[2]).all(axis=2)
    assert drawn.sum() == 16 and drawn[1, 1] and not drawn[3, 3] and (image == 200).all()


def test_a_case_stays_in_one_split():
    cases = [number // 3 for number in range(60)]
    splits = split_by_case(cases)
    assert len(set(zip(cases, splits, strict=True))) == 20
    assert [splits.count(split) for split in ("train", "validation", "test")] == [42, 9, 9]
    assert split_by_case(["only", "only"]) == ["train", "train"]


def test_an_ignored_area_never_passes_for_background(tmp_path):
    image = np.full((20, 30, 3), 230, np.uint8)
    image[12:18, 22:28] = 40
    cells = (CellOutline(7, box(1, 1, 9, 9), box(3, 3, 5, 5)), CellOutline(9, box(6, 6, 12, 12)))
    item = DatasetImage(
        image,
        Cells.from_outlines(Outlines(cells, (box(20, 10, 30, 20),), types={7: "basal"}), image.shape),
        "test",
    )
    assert write_training_set(tmp_path, [item]) == ["0001"]

    assert (read_image(tmp_path / "cellpose-cells/test/0001.png") == 230).all()
    assert np.unique(read_objects(tmp_path / "cellpose-cells/test/0001_masks.tif")).tolist() == [0, 1, 2]
    ignored = read_labels(tmp_path / "classes/test/0001.png") == 0
    assert ignored.sum() == 100 and ignored[10:, 20:].all()
    coco = json.loads((tmp_path / "coco/test.json").read_text())
    np.testing.assert_array_equal(read_image(tmp_path / coco["images"][0]["file_name"]), image)
    assert [a["area"] for a in coco["annotations"] if not a["iscrowd"]] == [64, 4, 36]
    crowds = [a for a in coco["annotations"] if a["iscrowd"]]
    assert [crowd["category_id"] for crowd in crowds] == [1, 2]
    counts = crowds[0]["segmentation"]["counts"]
    np.testing.assert_array_equal(np.repeat(np.arange(len(counts)) % 2, counts).reshape(30, 20).T, ignored)

    with pytest.raises(CytosegError, match="not empty"):
        write_training_set(tmp_path, [item])
