"""The corrections that the networks help with, on proposals that are wrong in known ways."""

from dataclasses import replace

import drawn
import numpy as np
import pytest
import shapely

import napari_cytoseg as cytoseg
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.editor import Editor
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposal import Proposal
from napari_cytoseg.segmentation.shapes.outliner import Outliner

PIXELS, WINDOW = drawn.field(), Window.of(drawn.SHAPE)
ROWS, COLUMNS = np.indices(drawn.SHAPE)
FIRST = shapely.Point(30.5, 30.5).buffer(drawn.CELL_RADIUS)


@pytest.fixture(scope="module")
def outliner():
    return cytoseg.train([PIXELS], [drawn.strokes()]).segment(PIXELS).outliner


class Mending:
    """Its proposal is the truth, until a test spoils `labels` and `nuclei`."""

    def __init__(self, entry, outliner):
        self.entry, self.outliner, self._proposal = entry, outliner, None
        nearest = drawn.distances().argmin(axis=0).astype(np.int32) + 1
        self.labels, self.nuclei = nearest * (drawn.truth() > 1), nearest * (drawn.truth() > 2)
        entry.numbering.new_ids(10)

    def propose(self):
        return Proposal.of(Cells.from_labels(self.labels, self.nuclei), self.outliner)

    @property
    def cells(self):
        self._proposal = self._proposal or self.propose()
        return compose(self.entry.work.annotation, self._proposal, WINDOW)

    @property
    def edit(self):
        return Editor(self.entry, self.cells, outliner=self.outliner)

    def drag(self, *points):
        return self.edit.move_border(points, 3, "cell")

    def area(self, cell=1):
        return self.cells.outline(cell).extent

    def add_false_cell(self):
        """It has the right-hand part of the first."""
        self.labels[(self.labels == 1) & (COLUMNS > 40)] = 7
        self.nuclei[28:33, 44:49] = 7


@pytest.fixture
def mending(project, outliner):
    return Mending(project.entries[1], outliner)


def iou(one, other):
    return (one & other).area / (one | other).area


def test_a_drag_onto_cytoplasm_takes_all_of_it_up_to_the_visible_edge(mending):
    mending.labels[(mending.labels == 1) & (COLUMNS > 40)] = 0
    assert iou(mending.area(), FIRST) < 0.82
    assert mending.drag((30, 30), (47, 30)).startswith("Cell 1 gained")
    assert iou(mending.area(), FIRST) > 0.93


@pytest.mark.parametrize("drag", [[(30, 30), (53, 30)], [(55, 30), (30, 30)], [(67, 30), (55, 30)]])
def test_each_opposite_gesture_gives_up_what_lies_beyond_the_visible_edge(mending, drag):
    mending.labels[12:49, 30:65] = 1
    assert iou(mending.area(), FIRST) < 0.78
    assert mending.drag(*drag).startswith("Cell 1 gave up")
    assert iou(mending.area(), FIRST) > 0.92


def test_a_drag_that_ends_on_the_rim_of_the_nucleus_brings_the_border_there(mending):
    assert mending.drag((30, 30), (37.5, 30)).startswith("Cell 1 gave up")
    assert not mending.area().contains(shapely.Point(44, 30)) and mending.area().contains(
        shapely.Point(12, 30)
    )


def test_a_later_drag_does_not_undo_an_earlier_one_even_after_reopening(mending, project):
    mending.drag((30, 30), (43, 30))
    given_up = shapely.Point(47, 30)
    assert not mending.area().contains(given_up)
    marks = mending.entry.work.annotation.marks
    project.close()
    again = Project.open(project.path)
    mending.entry = again.entries[1]
    assert mending.entry.work.annotation.marks == marks
    mending.drag((30, 30), (47, 52))
    assert mending.area().contains(shapely.Point(46, 51)) and not mending.area().contains(given_up)
    mending.drag((30, 30), (49, 30))
    assert mending.area().contains(given_up), "but a person may change their mind"
    again.close()


def test_a_drag_onto_a_corrected_neighbour_overlaps_it(mending):
    mending.edit.set_verdict(2, "accepted")
    neighbour = mending.cells.outline(2)
    mending.drag((30, 30), (97, 30))
    assert mending.cells.outline(2) is neighbour and (mending.area() & neighbour.cell).area > 50


def test_a_drag_over_a_neighbours_nucleus_leaves_it_a_cell_and_both_are_measured_whole(mending):
    mending.drag((30, 30), (102, 30))
    cells = mending.cells
    table = cells.measure(PIXELS).set_index("cell")
    assert table.nuclei.tolist() == [1] * 6 and cells.cells[30, 90] == 2
    assert table.cell_area_px2[1] == pytest.approx(mending.area().area, rel=0.03)


@pytest.mark.parametrize("click", [(30, 30), (34, 27), (30, 46)])
def test_a_click_on_a_missed_cell_outlines_nucleus_and_cytoplasm(mending, click):
    mending.nuclei[mending.labels == 1] = mending.labels[mending.labels == 1] = 0
    mending.edit.add_at(click, PIXELS)
    (cell,) = mending.cells.annotation.cells.values()
    assert iou(cell.cell, FIRST) > 0.85 and iou(cell.nucleus, FIRST.centroid.buffer(8)) > 0.75


@pytest.mark.parametrize("has_nucleus", [False, True])
def test_a_click_in_a_cell_that_swallowed_another_parts_the_two(mending, has_nucleus):
    mending.nuclei[mending.labels == 1] *= has_nucleus
    mending.labels[mending.labels == 1] = mending.labels[24:37, 45:75] = 2
    mending.edit.add_at((30, 30), PIXELS)
    table = mending.cells.measure(PIXELS).set_index("cell")
    assert table.nuclei.tolist() == [1] * 6 and table.nc_ratio.max() < 0.2
    assert iou(mending.area(11), FIRST) > 0.8 and (mending.area(2) & FIRST).area < 0.2 * FIRST.area


def test_the_neighbour_of_a_deleted_cell_takes_its_cytoplasm_back_and_stays_the_models(mending):
    mending.add_false_cell()
    before = mending.cells.cells
    mending.edit.delete((46, 30))
    assert iou(mending.area(), FIRST) > 0.92 and not mending.cells.annotation.cells
    assert (mending.cells.cells[28:33, 30:49] == 1).all() and not mending.cells.nuclei[30, 46]
    assert np.array_equal(mending.cells.cells[before != 7], before[before != 7])
    mending.entry.undo()
    assert np.array_equal(mending.cells.cells, before) and not mending.entry.can_undo


def test_a_corrected_neighbour_does_not_settle(mending):
    mending.add_false_cell()
    mending.edit.set_verdict(1, "accepted")
    before = mending.area()
    mending.edit.delete((46, 30))
    assert mending.area() is before


def test_the_neighbour_of_a_redrawn_cell_lets_go_of_what_that_took(mending):
    mending.labels[(mending.labels == 1) & (COLUMNS > 40)] = mending.labels[22:39, 45:75] = 2
    mending.edit.add_cell(FIRST)
    assert (mending.area(2) & FIRST).area < 0.03 * FIRST.area
    assert list(mending.cells.annotation.cells) == [1] and (mending.cells.cells[drawn.truth() > 1] > 0).all()


def test_only_cells_near_a_new_correction_are_outlined_again(mending, monkeypatch):
    asked, settled = [], Outliner.settled
    monkeypatch.setattr(
        Outliner, "settled", lambda o, cells, others: asked.extend(cells) or settled(o, cells, others)
    )
    mending.add_false_cell()
    mending.edit.delete((46, 30))
    mending.edit.delete((150, 90))
    assert len(mending.cells) == 5 and [cell.id for cell in asked] == [1]


def test_a_window_of_a_slide_is_outlined_in_the_slides_coordinates(outliner):
    moved = replace(outliner, corner=(4096, 1024))
    assert moved.nucleus_at((1054, 4126)).centroid.distance(shapely.Point(1054.5, 4126.5)) < 1


def test_a_reading_from_nothing_gets_no_help_from_the_model(mending):
    mending.entry.change(mending.entry.work.with_annotation(Annotation.standalone("Second", "B")))
    mending.edit.add_at((30, 30), PIXELS)
    assert mending.cells.outline(1).cell is None


def test_random_gestures_keep_labels_outlines_and_table_in_agreement(mending):
    rng, done = np.random.default_rng(0), 0
    mending.labels[24:37, 45:75], mending.labels[45:75, 84:97] = 2, 5
    gestures = [
        *[lambda e, p: e.move_border(p[:2], 4, "cell")] * 3,
        lambda e, p: e.move_border(p, 4, "cell"),
        lambda e, p: e.add_at(p[1], PIXELS),
        lambda e, p: e.add_nucleus_at(p[1], PIXELS),
        lambda e, p: e.delete(p[1]),
    ]
    for step in range(60):
        start = np.array(drawn.CENTRES[rng.integers(6)][::-1])
        points = start + np.cumsum(rng.normal(0, [[6], [18], [9]], (3, 2)), axis=0)
        if step % 10 == 0:
            mending.entry.change(mending.entry.work.with_annotation(Annotation()))
        before = mending.entry.work.annotation
        try:
            gestures[step % len(gestures)](mending.edit, list(map(tuple, points)))
        except cytoseg.CytosegError:
            assert mending.entry.work.annotation is before
            continue
        done, cells = done + 1, mending.cells
        assert np.array_equal(cells.cells, compose(cells.annotation, mending.propose(), WINDOW).cells)
        outlines, table = cells.outlines.cells, cells.measure(PIXELS)
        assert [cell.id for cell in outlines] == table.cell.tolist() and len(outlines) == len(cells)
        inside = [shapely.contains_xy(cell.extent, COLUMNS + 0.5, ROWS + 0.5) for cell in outlines]
        assert np.array_equal(np.any(inside, axis=0), cells.cells > 0)
        assert np.sum(inside, axis=(1, 2)).tolist() == table.cell_area_px2.tolist()
    assert done > 35


def test_a_large_nucleus_at_the_border_leaves_no_crumb_in_the_next_cell():
    """Crumbs would count as second nuclei, and be frozen into a corrected cell."""
    field = drawn.field(
        centres=[(60, 60 + 17 * n) for n in range(3)] + [(75, 69), (46, 86), (30, 30), (30, 90)]
    )
    image, strokes = (np.kron(a, np.ones((5, 5, 1)[: a.ndim], np.uint8)) for a in (field, drawn.strokes()))
    result = cytoseg.train([np.kron(PIXELS, np.ones((5, 5, 1), np.uint8))], [strokes]).segment(image)
    pairs = np.unique([result.nuclei[result.nuclei > 0], result.cells[result.nuclei > 0]], axis=1)
    assert result.outliner.factor > 1 and len(np.unique(pairs[0])) == pairs.shape[1] > 4


def test_a_sketch_is_the_outline_to_within_half_a_pixel_also_of_parts_and_at_the_edge(mending):
    mending.labels[0, 0] = mending.labels[-3:, -1] = mending.nuclei[-1, -1] = 1
    mending.nuclei[mending.labels == 2] = 0
    proposal = Proposal.of(Cells.from_labels(mending.labels, mending.nuclei, corner=(512, 1024)))
    assert proposal.sketch(2).nucleus is None
    for cell, part in ((1, "cell"), (1, "nucleus"), (2, "cell"), (6, "nucleus")):
        sketch, outline = (getattr(made(cell), part) for made in (proposal.sketch, proposal.outline))
        assert sketch.bounds == pytest.approx(outline.bounds, abs=0.51)
        assert sketch.hausdorff_distance(outline) < 1.01 and sketch.covers(outline.buffer(-0.51))
