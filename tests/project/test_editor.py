import drawn
import numpy as np
import pytest
import shapely

from napari_cytoseg import CytosegError
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.window import Window
from napari_cytoseg.project.approval import approved, reopen
from napari_cytoseg.project.composing import compose
from napari_cytoseg.project.editor import Editor
from napari_cytoseg.project.gestures import lasso, loop
from napari_cytoseg.project.project import Project

WINDOW = Window.of(drawn.SHAPE)


class Editing:
    """An entry whose proposal is drawn, so that "retraining" can be any change of it."""

    def __init__(self, entry):
        self.entry = entry
        self.propose()

    def propose(self, centres=drawn.CENTRES, cell_radius=22, nucleus_radius=8):
        distances = drawn.distances(centres)
        nearest, distance = distances.argmin(axis=0).astype(np.int32) + 1, distances.min(axis=0)
        cells, nuclei = nearest * (distance < cell_radius), nearest * (distance < nucleus_radius)
        taken = frozenset(self.entry.work.annotation.cells)
        self.proposal = self.entry.numbering.number(Cells.from_labels(cells, nuclei), taken)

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
def editing(project):
    return Editing(project.entries[1])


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
def test_a_correction_is_one_undo_and_survives_retraining_and_reopening(editing, project, name):
    correction, count = CORRECTIONS[name]
    before = editing.cells
    correction(editing.edit)
    after = editing.cells
    assert len(after) == count == len(np.unique(after.cells)) - 1
    changed = (after.cells != before.cells) | (after.classes != before.classes)
    assert changed.any()
    assert not changed[:, 125:].any()

    editing.entry.undo()
    assert np.array_equal(editing.cells.cells, before.cells)
    assert not editing.entry.can_undo
    editing.entry.redo()

    project.close()
    again = Project.open(project.path)
    editing.entry = again.entries[1]
    editing.retrain()
    assert set(np.unique(editing.cells.cells)) == set(np.unique(after.cells))
    assert np.array_equal(editing.cells.cells[changed], after.cells[changed])
    assert np.array_equal(editing.cells.classes[changed], after.classes[changed])
    assert editing.at(150, 90).cell.area > before.outline(6).cell.area, "untouched cells follow the model"
    assert (editing.entry.work.annotation.author, editing.entry.record.state) == ("A. Reader", "corrected")
    again.close()


def test_numbers_outlast_retraining_and_a_cell_that_vanishes_for_a_while(editing):
    ids = [editing.at(x, y).id for y, x in drawn.CENTRES]
    editing.propose([*drawn.CENTRES[:1:-1], (60, 60)])
    assert editing.at(60, 60).id not in ids
    editing.retrain()
    assert [editing.at(x, y).id for y, x in drawn.CENTRES] == ids


def test_a_neighbour_fused_to_a_corrected_cell_by_retraining_is_not_lost(editing):
    editing.edit.set_type(1, "LSIL")
    editing.edit.set_verdict(1, "accepted")
    cells, nuclei = editing.proposal.cells.copy(), editing.proposal.nuclei
    cells[cells == 2] = 1
    editing.proposal = editing.entry.numbering.number(Cells.from_labels(cells, nuclei), frozenset([1]))
    assert (
        editing.cells.annotation.types[editing.at(30, 30).id],
        editing.at(90, 30).id,
        len(editing.cells),
    ) == ("LSIL", 2, 6)


def test_types_are_one_undo_freeze_nothing_and_outlast_retraining_and_reopening(editing, project):
    before = editing.at(30, 30).cell.area
    assert editing.edit.set_type(np.array([1, 2, 6]), "LSIL") == "3 cells are LSIL."
    editing.entry.undo()
    assert not editing.entry.can_undo and not editing.cells.annotation.types
    editing.entry.redo()
    project.close()
    again = Project.open(project.path)
    editing.entry = again.entries[1]
    editing.retrain()
    assert editing.at(30, 30).cell.area > before
    assert editing.cells.measure(drawn.field(), None).type.tolist() == ["LSIL", "LSIL", "", "", "", "LSIL"]
    editing.propose(drawn.CENTRES[1:])
    assert approved(editing.entry, editing.cells, "").types == {2: "LSIL", 6: "LSIL"}
    again.close()


def test_a_typed_cell_keeps_its_number_when_fused_and_when_long_out_of_sight(editing, monkeypatch):
    monkeypatch.setattr("napari_cytoseg.cells.numbering._MOST_DORMANT", 0)
    numbering, cells, nuclei = editing.entry.numbering, editing.proposal.cells, editing.proposal.nuclei
    numbering.number(Cells.from_labels(cells, nuclei, corner=(5000, 0)), typed=[1, 2])
    assert numbering.number(Cells.from_labels(cells, nuclei), typed=[1, 2]).cells[30, [30, 90]].tolist() == [
        1,
        2,
    ]
    fused = Cells.from_labels(np.where(cells == 2, 1, cells), nuclei)
    assert numbering.number(fused, typed=[2]).cells[30, 30] == 2


def test_overlapping_cells_keep_their_outlines_and_are_measured_whole(editing):
    for cell in (1, 2):
        editing.edit.set_verdict(cell, "accepted")
    area = editing.at(30, 30).cell.area
    editing.edit.add_cell(circle(60, 30, 20))
    table = editing.cells.measure(drawn.field(), None).set_index("cell")
    assert (editing.cells.cells == 1).sum() < area
    assert table.cell_area_px2[[1, 2]].tolist() == pytest.approx([area, area], rel=0.01)
    assert table.cell_area_px2[7] == pytest.approx(np.pi * 400, rel=0.02)


def test_a_cell_whose_nucleus_is_ignored_leaves_no_cytoplasm_to_pass_for_background(editing):
    editing.edit.ignore(shapely.box(20, 20, 40, 40))
    assert np.array_equal(editing.cells.classes, drawn.truth() * (drawn.distances()[0] >= drawn.CELL_RADIUS))


def test_the_brush_takes_from_a_neighbour_all_but_its_nucleus(editing):
    neighbour = editing.at(90, 30)
    assert editing.edit.move_border([(45, 30), (85, 30)], 8, "cell").startswith("Cell 1 gained")
    assert editing.at(60, 30).id == 1 and editing.cells.outline(1).cell.contains(shapely.Point(75, 30))
    assert editing.at(90, 30).nucleus.equals(neighbour.nucleus)
    editing.edit.move_border([(30, 30), (42, 30)], 4, "nucleus")
    assert editing.cells.classes[30, 41] == 3


def test_with_no_network_a_deleted_cell_leaves_no_bite_and_its_neighbour_follows_the_model(editing):
    cells, nuclei = editing.proposal.cells.copy(), editing.proposal.nuclei.copy()
    (distance,) = drawn.distances([(30, 44)])
    cells[distance < 5.5], nuclei[distance < 3] = 7, 7
    editing.proposal = editing.entry.numbering.number(Cells.from_labels(cells, nuclei))
    editing.edit.delete((44, 30))
    assert np.array_equal(editing.cells.classes, drawn.truth()) and not editing.cells.annotation.cells


def test_with_no_network_a_nucleus_in_a_cell_is_its_second_or_takes_its_share(editing):
    editing.edit.add_nucleus(circle(45, 30, 4))
    assert editing.cells.measure(drawn.field(), None).nuclei.tolist() == [2, 1, 1, 1, 1, 1]
    editing.edit.add_at((45, 30), drawn.field())
    table = editing.cells.measure(drawn.field(), None).set_index("cell")
    assert table.nuclei.tolist() == [1] * 7 and table.nc_ratio.max() < 0.3
    assert table.cell_area_px2[[1, 7]].sum() == pytest.approx(table.cell_area_px2[2], rel=0.02)


def test_a_narrow_brush_fills_the_notch_of_a_nucleus(editing):
    editing.proposal.nuclei[28:32, 34:40] = 0
    editing.edit.move_border([(30, 30), (38, 30)], 2, "nucleus")
    assert (editing.cells.classes[28:32, 34:36] == 3).all()


def test_a_cell_may_have_two_nuclei_and_lose_one(editing):
    editing.edit.give_nucleus((30, 30), (90, 40))
    assert editing.cells.measure(drawn.field(), None).nuclei.tolist() == [0, 2, 1, 1, 1, 1]
    editing.edit.delete((90, 30))
    assert editing.cells.measure(drawn.field(), None).nuclei.tolist() == [0, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("offset", [(0, 0), (4, -3)])
def test_a_click_finds_a_missed_nucleus_and_its_spare_cytoplasm(editing, offset):
    editing.propose(drawn.CENTRES[1:])
    editing.edit.add_at((30.5 + offset[0], 30.5 + offset[1]), drawn.field(), drawn.truth() == 2)
    assert (editing.cells.classes != drawn.truth()).sum() < 40
    assert len(editing.cells) == 6


def test_truth_can_be_drawn_from_nothing_blind_to_the_proposal(editing):
    editing.entry.change(editing.entry.work.with_annotation(Annotation.standalone("Second", "B")))
    assert len(editing.cells) == 0
    editing.edit.add_at((30, 30), drawn.field())
    editing.edit.add_cell(circle(30.5, 30.5, 22))
    editing.edit.add_cell(circle(90.5, 30.5, 22))
    editing.edit.add_at((90, 30), drawn.field())
    assert [(cell.cell is None, cell.nucleus is None) for cell in editing.cells.outlines.cells] == [
        (0, 0)
    ] * 2
    assert (editing.cells.classes != drawn.truth(drawn.CENTRES[:2])).sum() < 100


def test_approving_freezes_all_cells_but_the_rejected(editing):
    editing.edit.set_verdict(2, "rejected")
    editing.edit.set_verdict(3, "flagged")
    assert editing.cells.measure(drawn.field(), None).verdict.tolist() == [
        "",
        "rejected",
        "flagged",
        "",
        "",
        "",
    ]
    editing.entry.change(editing.entry.work.with_annotation(approved(editing.entry, editing.cells, "")))
    frozen = editing.cells.cells
    editing.retrain()
    assert np.array_equal(editing.cells.cells, frozen)
    assert np.unique(frozen).tolist() == [0, 1, 3, 4, 5, 6]
    with pytest.raises(CytosegError, match="approved"):
        editing.edit.delete((30, 30))
    reopen(editing.entry)
    editing.edit.delete((30, 30))
    assert (len(editing.cells), editing.entry.record.state) == (4, "corrected")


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
        lambda e: e.move_border([(15, 30), (16, 36)], 3, "cell"),
        lambda e: e.move_border([(29, 30), (32, 30)], 3, "nucleus"),
        lambda e: e.add_at((30, 30), drawn.field()),
        lambda e: e.stop_ignoring((5, 5)),
        lambda e: e.set_type(99, "a"),
    ],
)
def test_a_gesture_that_misses_says_so_and_changes_nothing(editing, miss):
    with pytest.raises(CytosegError):
        miss(editing.edit)
    assert not editing.entry.can_undo


def test_random_gestures_leave_valid_cells_that_hold_their_nuclei(editing):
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
            gestures[step % len(gestures)](editing.edit, list(map(tuple, points)))
        except CytosegError:
            continue
        done += 1
        for cell in editing.entry.work.annotation.cells.values():
            assert cell.extent.is_valid and cell.extent.area >= 0.5
            assert cell.nucleus is None or cell.nucleus.difference(cell.extent).area < 0.1
    assert done > 70


@pytest.mark.parametrize("radius", [15, 28])
def test_a_loop_with_the_border_tool_is_the_cells_new_outline(editing, radius):
    before, trail = editing.at(30, 30), list(circle(30, 30, radius).exterior.coords)[:-4]
    assert editing.edit.move_border(trail, 3, "cell") == f"Outlined cell {before.id} again."
    after = editing.at(30, 30)
    assert after.cell.area == pytest.approx(np.pi * radius**2, rel=0.03) and len(editing.cells) == 6
    assert (after.id, after.nucleus.area) == (before.id, pytest.approx(before.nucleus.area, rel=0.02))


def test_a_drag_that_retraces_itself_or_stays_open_is_no_loop():
    assert loop([(0, 0), (20, 0), (40, 1), (20, 2), (0, 2)]) is None
    assert loop([(0, 0), (40, 0), (40, 40), (0, 40)]) is None
