import drawn
import numpy as np
import pandas as pd
import pytest
import shapely

from napari_cytoseg import evaluate, train
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.drawing import draw_outlines, draw_overlay
from napari_cytoseg.cells.numbering import Numbering
from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.polygons import area_mask, covered, trace_mask
from napari_cytoseg.core.classes import CLASS_COLORS, CYTOPLASM
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.composing import compose
from napari_cytoseg.review.reports.pictures import TRUTH_COLOR, scored_cell_picture
from napari_cytoseg.review.scoring.cells import score_cells

SHAPE = 90, 140
WHOLE = Window.of(SHAPE)
IMAGE = np.random.default_rng(0).integers(40, 250, (*SHAPE, 3), np.uint8)


def disc(x, y, radius):
    window, mask = area_mask(shapely.Point(x, y).buffer(radius), WHOLE)
    return trace_mask(mask, window[:2])


# A large cell with two lobes lies under a small one, and under one that the frame cuts. The last is alone.
OUTLINES = (
    CellOutline(2, disc(50, 45, 35), disc(35, 45, 6) | disc(50, 30, 4)),
    CellOutline(5, disc(70, 50, 9), disc(70, 50, 4)),
    CellOutline(7, disc(12, 70, 20), disc(10, 75, 5)),
    CellOutline(9, disc(120, 20, 12), disc(120, 20, 5)),
)


def as_polygons():
    return Cells.from_outlines(Outlines(OUTLINES), SHAPE)


def as_masks(asked=None, **fields):
    def masks():
        if asked is not None:
            asked.append(True)
        return {cell.id: area_mask(cell.cell, WHOLE) for cell in OUTLINES[:3]}

    return Cells.from_labels(as_polygons().cells, as_polygons().nuclei, masks, **fields)


@pytest.mark.parametrize("make", [as_polygons, as_masks])
def test_each_cell_is_measured_as_if_it_were_alone(make):
    alone = [Cells.from_outlines(Outlines((cell,)), SHAPE).measure(IMAGE, 0.5) for cell in OUTLINES]
    table = make().measure(IMAGE, 0.5)
    same = table.columns.drop(table.filter(regex="overlapped|^cytoplasm_(?!area)").columns)
    pd.testing.assert_frame_equal(table[same], pd.concat(alone, ignore_index=True)[same], atol=1e-6)
    assert table.nuclei.tolist() == [2, 1, 1, 1] and table.touches_edge.tolist() == [
        False,
        False,
        True,
        False,
    ]


@pytest.mark.parametrize("make", [as_polygons, as_masks])
def test_cytoplasm_is_as_dense_as_the_part_that_no_other_cell_shares(make):
    masks = np.array([covered([cell.cell], WHOLE) for cell in OUTLINES])
    image = np.repeat(200 // 2 ** masks.sum(axis=0)[..., None], 3, axis=2).astype(np.uint8)
    table = make().measure(image)
    shares = [(masks.sum(axis=0)[mask] > 1).mean() for mask in masks]
    assert table.overlapped.tolist() == pytest.approx(shares) and shares[1] == 1 and shares[3] == 0
    density = np.log10(2) * np.array([1, np.nan, 1, 1])
    np.testing.assert_allclose(table.cytoplasm_mean_od, density, rtol=1e-5)
    np.testing.assert_allclose(
        table.cytoplasm_integrated_od_px2, density * table.cytoplasm_area_px2, rtol=1e-5
    )


def test_a_bare_nucleus_among_whole_cells_has_no_nc_ratio():
    bare = CellOutline(11, None, disc(120, 70, 6))
    table = Cells.from_outlines(Outlines((*OUTLINES, bare)), SHAPE).measure(IMAGE)
    assert table.nc_ratio.isna().tolist() == [False] * 4 + [True]


def test_whole_masks_are_traced_and_measured_where_they_lie_in_the_image():
    cells = as_masks(corner=(100, 1000))
    for found, true in zip(cells.outlines.cells, OUTLINES, strict=True):
        assert found.cell.equals(cells.outline(true.id).cell)
        for part, true_part in ((found.cell, true.cell), (found.nucleus, true.nucleus)):
            assert np.array_equal(covered([part], cells.window), covered([true_part], WHOLE))
    np.testing.assert_allclose(cells.measure(IMAGE).loc[0, ["x_px", "y_px"]].astype(float), (1049.5, 144.5))


@pytest.mark.parametrize("make", [as_polygons, as_masks])
def test_a_border_that_lies_under_another_cell_is_drawn(make):
    cells = make()
    flat = Cells.from_labels(cells.cells, cells.nuclei)
    hidden = np.s_[60:66, 16:26]  # Where the large cell's border runs under the one that the frame cuts.
    assert (cells.cells[59:67, 15:27] == 7).all()
    assert draw_outlines(cells, ())[hidden].any() and not draw_outlines(flat, ())[hidden].any()
    for one, is_drawn in ((cells, True), (flat, False)):
        lines = (draw_overlay(0 * IMAGE, one) == CLASS_COLORS[CYTOPLASM]).all(axis=2)
        assert lines[hidden].any() == is_drawn
        assert draw_overlay(np.zeros((12, 20, 3), np.uint8), one, Window.around(hidden)).any() == is_drawn


def test_the_nuclei_of_one_cell_are_joined_by_a_line():
    cells, between, apart = as_polygons(), np.s_[36:38, 42:44], np.s_[46:50, 50:58]
    for marks in (draw_outlines(cells, ()) > 0, draw_overlay(0 * IMAGE, cells).any(axis=2)):
        assert marks[between].any() and marks[45, 35] and marks[30, 50]
        assert not marks[apart].any() and not marks[50, 70] and not marks[20, 120]


@pytest.mark.parametrize("make", [as_polygons, as_masks])
def test_scores_boxes_and_thumbnails_take_whole_cells(make):
    truth = make()
    flat = Cells.from_labels(truth.cells, truth.nuclei)
    assert score_cells(as_masks(), truth).iou.tolist() == [1] * 4 and evaluate(as_masks(), truth).cell_pq == 1
    assert evaluate(as_masks(), truth).cell_merged == evaluate(as_masks(), truth).cell_split == 0
    shown = (truth.cells == 2).sum() / OUTLINES[0].cell.area
    assert (
        score_cells(flat, truth).iou[0] == score_cells(truth, flat).iou[0] == pytest.approx(shown)
        and shown < 0.9
    )

    row = {"cell": 2, "top": 0, "bottom": 90, "left": 0, "right": 140}
    for found, color, other in ((truth, CLASS_COLORS[CYTOPLASM], None), (flat, TRUTH_COLOR, truth)):
        lines = (scored_cell_picture(0 * IMAGE + 128, found, other, row, 140) == color).all(axis=2)
        assert lines[60:66, 16:26].any() and not lines[44:56, 58:82].any()


def test_two_cells_on_one_true_cell_are_one_match_and_one_false():
    twice = (CellOutline(1, disc(50, 45, 30)), CellOutline(2, disc(52, 45, 28)))
    scores = evaluate(*(Cells.from_outlines(Outlines(cells), SHAPE) for cells in (twice, twice[:1])))
    assert (scores.cell_precision, scores.cell_recall, scores.cell_false) == (0.5, 1, 1)


def test_numbering_keeps_whole_masks_and_attributes_and_asks_for_no_mask():
    asked = []
    cells = Numbering(next_id=101).number(as_masks(asked, attributes={"confidence": {5: 0.25}}))
    shown = compose(Annotation(), cells, WHOLE)
    assert len(shown) == 4 and shown.classes.max() == 3 and not asked
    table = cells.measure(IMAGE).set_index("cell")
    assert table.cell_area_px2.to_dict() == {101 + i: cell.cell.area for i, cell in enumerate(OUTLINES)}
    assert np.array_equal(covered([shown.outline(101).cell], WHOLE), covered([OUTLINES[0].cell], WHOLE))
    assert table.confidence[102] == 0.25 and len(asked) == 1


def test_a_cell_under_a_corrected_one_stays_whole():
    shown = compose(Annotation(cells={5: CellOutline(5, disc(72, 50, 11))}), as_masks(), WHOLE)
    assert shown.proposed_under(disc(70, 50, 3)) == [2]
    assert shown.measure(IMAGE).cell_area_px2.tolist()[:2] == [OUTLINES[0].cell.area, disc(72, 50, 11).area]


def test_a_result_has_an_outline_for_each_row():
    result = train([drawn.field()], [drawn.truth()]).segment(drawn.field())
    rows = result.table[["cell", "cell_area_px2", "nucleus_area_px2"]].to_numpy().tolist()
    whole = Window.of(drawn.SHAPE)
    counts = [
        [o.id, *(covered([part], whole).sum() for part in (o.cell, o.nucleus))] for o in result.outlines
    ]
    assert len(rows) == 6 and counts == rows
