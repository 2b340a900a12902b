import drawn
import numpy as np
import pytest
import shapely

from napari_cytoseg import CytosegError
from napari_cytoseg.project.annotation import Annotation
from napari_cytoseg.project.approval import approved, reopen
from napari_cytoseg.project.cell_map import compose
from napari_cytoseg.project.editor import Editor
from napari_cytoseg.project.gestures import lasso
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.window import Window

WINDOW = Window(0, 0, *drawn.SHAPE)


class Bench:
    """An entry whose proposal is drawn, so that "retraining" can be any change of it."""

    def __init__(self, entry):
        self.entry = entry
        self.propose()

    def propose(self, centres=drawn.CENTRES, cell_radius=22, nucleus_radius=8):
        distances = drawn.distances(centres)
        nearest, distance = distances.argmin(axis=0).astype(np.int32) + 1, distances.min(axis=0)
        cells, nuclei = nearest * (distance < cell_radius), nearest * (distance < nucleus_radius)
        taken = frozenset(self.entry.work.annotation.cells)
        self.proposal = self.entry.numbering.number(cells, nuclei, WINDOW, taken)

    def retrain(self):
        """The same cells, larger and in another order."""
        self.propose([(row + 1, column) for row, column in drawn.CENTRES[::-1]], 25, 9)

    @property
    def cells(self):
        return compose(self.entry.work.annotation, self.proposal, WINDOW)

    @property
    def edit(self):
        return Editor(self.entry, self.cells, "A. Reader")

    def at(self, x, y):
        return self.edit.cell_at((x, y))


@pytest.fixture
def bench(project):
    return Bench(project.entries[1])


def circle(x, y, radius):
    return shapely.Point(x, y).buffer(radius)


CORRECTIONS = {
    "delete": (lambda e: e.delete((30, 45)), 5),
    "delete a region": (lambda e: e.delete_region(shapely.box(0, 0, 120, 60)), 4),
    "ignore": (lambda e: e.ignore(shapely.box(0, 0, 120, 60)), 4),
    "add a nucleus": (lambda e: e.add_nucleus(circle(60, 60, 5)), 7),
    "add a cell": (lambda e: e.add_cell(circle(60, 60, 12)), 7),
    "redraw a cell": (lambda e: e.add_cell(circle(30, 30, 17)), 6),
    "redraw a nucleus": (lambda e: e.add_nucleus(circle(30, 30, 12)), 6),
    "split": (lambda e: e.split([(30, 24), (31, 30), (30, 36)]), 7),
    "merge": (lambda e: e.merge([(30, 30), (90, 30)]), 5),
    "give a nucleus": (lambda e: e.give_nucleus((30, 30), (90, 40)), 6),
    "push a border out": (lambda e: e.move_border([(30, 45), (30, 58)], 6, "cell"), 6),
    "push a border in": (lambda e: e.move_border([(30, 58), (30, 45)], 6, "cell"), 6),
}


@pytest.mark.parametrize("name", CORRECTIONS)
def test_a_correction_is_one_undo_and_survives_retraining_and_reopening(bench, project, name):
    correction, count = CORRECTIONS[name]
    before = bench.cells
    correction(bench.edit)
    after = bench.cells
    assert len(after) == count == len(np.unique(after.cells)) - 1
    changed = (after.cells != before.cells) | (after.classes != before.classes)
    assert changed.any()
    assert not changed[:, 125:].any()

    bench.entry.undo()
    assert np.array_equal(bench.cells.cells, before.cells)
    assert not bench.entry.can_undo
    bench.entry.redo()

    project.close()
    again = Project.open(project.path)
    bench.entry = again.entries[1]
    bench.retrain()
    assert set(np.unique(bench.cells.cells)) == set(np.unique(after.cells))
    assert np.array_equal(bench.cells.cells[changed], after.cells[changed])
    assert np.array_equal(bench.cells.classes[changed], after.classes[changed])
    assert bench.at(150, 90).cell.area > before.outline(6).cell.area, "untouched cells follow the model"
    assert (bench.entry.work.annotation.author, bench.entry.record.state) == ("A. Reader", "corrected")
    again.close()


def test_numbers_outlast_retraining_and_a_cell_that_vanishes_for_a_while(bench):
    ids = [bench.at(x, y).id for y, x in drawn.CENTRES]
    bench.propose([*drawn.CENTRES[:1:-1], (60, 60)])
    assert bench.at(60, 60).id not in ids
    bench.retrain()
    assert [bench.at(x, y).id for y, x in drawn.CENTRES] == ids


def test_a_neighbour_fused_to_a_corrected_cell_by_retraining_is_not_lost(bench):
    bench.edit.set_type(1, "LSIL")
    cells, nuclei = bench.proposal.cells.copy(), bench.proposal.nuclei
    cells[cells == 2] = 1
    bench.proposal = bench.entry.numbering.number(cells, nuclei, WINDOW, frozenset([1]))
    assert (bench.at(30, 30).type, bench.at(90, 30).id, len(bench.cells)) == ("LSIL", 2, 6)


def test_overlapping_cells_keep_their_outlines_and_are_measured_whole(bench):
    area = bench.at(30, 30).cell.area
    bench.edit.add_cell(circle(60, 30, 20))
    table = bench.cells.measure(drawn.field(), None).set_index("cell")
    assert (bench.cells.cells == 1).sum() < area
    assert table.cell_area_px2[[1, 2]].tolist() == [area, area]
    assert table.cell_area_px2[7] == pytest.approx(np.pi * 400, rel=0.02)


def test_a_cell_whose_nucleus_is_ignored_leaves_no_cytoplasm_to_pass_for_background(bench):
    bench.edit.ignore(shapely.box(20, 20, 40, 40))
    assert np.array_equal(bench.cells.classes, drawn.truth() * (drawn.distances()[0] >= drawn.CELL_RADIUS))


def test_the_border_brush_spares_neighbours(bench):
    neighbour = bench.at(90, 30)
    bench.edit.move_border([(45, 30), (85, 30)], 8, "cell")
    assert bench.at(60, 30).id == 1
    assert bench.at(75, 30).cell.equals(neighbour.cell)
    bench.edit.move_border([(30, 30), (42, 30)], 4, "nucleus")
    assert bench.cells.classes[30, 41] == 3


def test_a_cell_may_have_two_nuclei_and_lose_one(bench):
    bench.edit.give_nucleus((30, 30), (90, 40))
    assert bench.cells.measure(drawn.field(), None).nuclei.tolist() == [0, 2, 1, 1, 1, 1]
    bench.edit.delete((90, 30))
    assert bench.cells.measure(drawn.field(), None).nuclei.tolist() == [0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("offset", [(0, 0), (4, -3)])
def test_a_click_finds_a_missed_nucleus_and_its_spare_cytoplasm(bench, offset):
    bench.propose(drawn.CENTRES[1:])
    bench.edit.add_at((30.5 + offset[0], 30.5 + offset[1]), drawn.field(), drawn.truth() == 2)
    assert (bench.cells.classes != drawn.truth()).sum() < 40
    assert len(bench.cells) == 6


def test_truth_can_be_drawn_from_nothing_blind_to_the_proposal(bench):
    bench.entry.change(bench.entry.work.with_annotation(Annotation.standalone("Second", "B")))
    assert len(bench.cells) == 0
    bench.edit.add_at((30, 30), drawn.field())
    bench.edit.add_cell(circle(30.5, 30.5, 22))
    bench.edit.add_cell(circle(90.5, 30.5, 22))
    bench.edit.add_at((90, 30), drawn.field())
    assert [(cell.cell is None, cell.nucleus is None) for cell in bench.cells.outlines().cells] == [
        (0, 0)
    ] * 2
    assert (bench.cells.classes != drawn.truth(drawn.CENTRES[:2])).sum() < 100


def test_approving_freezes_all_cells_but_the_rejected(bench):
    bench.edit.set_verdict(2, "rejected")
    bench.edit.set_verdict(3, "flagged")
    assert bench.cells.measure(drawn.field(), None).verdict.tolist() == [
        "",
        "rejected",
        "flagged",
        "",
        "",
        "",
    ]
    bench.entry.change(bench.entry.work.with_annotation(approved(bench.entry, bench.cells, "")))
    frozen = bench.cells.cells
    bench.retrain()
    assert np.array_equal(bench.cells.cells, frozen)
    assert np.unique(frozen).tolist() == [0, 1, 3, 4, 5, 6]
    with pytest.raises(CytosegError, match="approved"):
        bench.edit.delete((30, 30))
    reopen(bench.entry)
    bench.edit.delete((30, 30))
    assert (len(bench.cells), bench.entry.record.state) == (4, "corrected")


@pytest.mark.parametrize(
    "miss",
    [
        lambda e: e.delete((60, 60)),
        lambda e: e.split([(58, 55), (62, 65)]),
        lambda e: e.split([(30, 30)]),
        lambda e: e.merge([(30, 30), (32, 32)]),
        lambda e: e.add_cell(circle(-50, -50, 9)),
        lambda e: e.add_cell(lasso([(1, 1), (9, 9), (5, 5)])),
        lambda e: e.add_at((-3, 500), drawn.field()),
        lambda e: e.move_border([(60, 60)], 3, "nucleus"),
        lambda e: e.stop_ignoring((5, 5)),
        lambda e: e.set_type(99, "a"),
    ],
)
def test_a_gesture_that_misses_says_so_and_changes_nothing(bench, miss):
    with pytest.raises(CytosegError):
        miss(bench.edit)
    assert not bench.entry.can_undo


def test_random_gestures_leave_valid_cells_that_hold_their_nuclei(bench):
    rng, pixels = np.random.default_rng(0), drawn.field()
    gestures = [
        lambda e, p: e.add_at(p[0], pixels),
        lambda e, p: e.add_cell(lasso(p)),
        lambda e, p: e.add_nucleus(lasso(p)),
        lambda e, p: e.split(p),
        lambda e, p: e.merge(p),
        lambda e, p: e.delete(p[0]),
        lambda e, p: e.give_nucleus(p[0], p[-1]),
        lambda e, p: e.move_border(p, 5, "cell"),
        lambda e, p: e.move_border(p, 5, "nucleus"),
    ]
    done = 0
    for step in range(150):
        points = rng.uniform((0, 0), (180, 120)) + np.cumsum(rng.normal(0, 12, (5, 2)), axis=0)
        try:
            gestures[step % len(gestures)](bench.edit, list(map(tuple, points)))
        except CytosegError:
            continue
        done += 1
        for cell in bench.entry.work.annotation.cells.values():
            assert cell.extent.is_valid and cell.extent.area >= 1
            assert cell.nucleus is None or cell.nucleus.difference(cell.extent).area == 0
    assert done > 70
