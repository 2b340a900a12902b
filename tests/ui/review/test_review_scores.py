from dataclasses import replace

import drawn
import numpy as np
import pytest
from driving import add_strokes, answer_dialogs, settle_dock
from PIL import Image

import napari_cytoseg as cytoseg
from napari_cytoseg.cells.annotation import Annotation
from napari_cytoseg.project.comparing import MODEL, NOTHING, Reading
from napari_cytoseg.project.project import Project
from napari_cytoseg.review.provenance import ScoreProvenance
from napari_cytoseg.review.reports.assessment import assess
from napari_cytoseg.review.scoring.error_map import FALSE_NUCLEUS, MISSED_NUCLEUS
from napari_cytoseg.review.scoring.scores import as_cells
from napari_cytoseg.ui.segment.dock import SegmentDock


def provenance(dock):
    settle_dock(dock)
    return dock.scorer.scored.comparison.provenance


def test_scores_layers_and_the_headline_follow_a_stroke_and_show_the_change_from_the_pin(
    dock, entries, give_reading
):
    viewer, page = dock.session.viewer, dock.scores
    assert "Confidence" in viewer.canvas.overlays.text.text and "Mistakes" not in viewer.layers
    give_reading(entries[1], centres=drawn.CENTRES[1:])
    assert provenance(dock) == ScoreProvenance.HELD_OUT
    before = cytoseg.evaluate(dock.session.live.result, drawn.truth(drawn.CENTRES[1:]))
    assert f"{before.error:.1%}" in page.figures[2].text() and "Classified" in page.tables.text()
    assert ">1<" in page.figures[0].text() and "0 missed, 1 false" in page.mistakes.text()
    assert (
        viewer.layers["Mistakes"].data[30, 30] == FALSE_NUCLEUS
        and "False&nbsp;nucleus" in page.layers.legend.text()
    )
    beside_cells = np.argwhere((viewer.layers["Mistakes"].data == FALSE_NUCLEUS) & (drawn.truth() == 1))
    assert np.abs(np.hypot(*(beside_cells - drawn.CENTRES[0]).T) - 30).max() < 4  # One ring, round that cell.
    assert viewer.layers["Scored outlines"].data[:60, :60].any() and not viewer.layers["Outlines"].visible

    page.pin.click()
    for name in ("Changes", "Cell IoU", "Confidence", "Liu's share"):
        page.layers.buttons[name].click()
    settle_dock(dock)
    assert viewer.layers["Cell IoU"].data[[30, 90, 60], [30, 90, 60]].tolist() == [1, 5, 0]
    assert viewer.layers["Confidence"].data[90, 90] > 3 and viewer.layers["Liu's share"].data[60, 60] == 1
    strokes = np.zeros(drawn.SHAPE, np.uint8)
    strokes[27:33, 27:33] = 1
    add_strokes(dock.session, strokes)
    assert provenance(dock) == ScoreProvenance.TRAINED_ON
    change = dock.scorer.scored.assessment.scores["error"] - before.error
    assert f"({change * 100:+.1f})".replace("-", "−") in viewer.canvas.overlays.text.text
    assert viewer.layers["Changes"].data[30, 30] == 1 and viewer.layers["Mistakes"].data[30, 30] == 0

    viewer.layers.remove("Mistakes")
    dock.session.undo()
    settle_dock(dock)
    assert "Mistakes" not in viewer.layers and not page.layers.buttons["Mistakes"].isChecked()


def test_a_score_never_flatters_unmarked(dock, entries, give_reading):
    session = dock.session
    entries[1].update(test=True)
    settle_dock(dock)
    session.tools.approve()
    assert provenance(dock) == ScoreProvenance.FROM_PROPOSAL and "flatter" in dock.scores.provenance.text()
    entries[1].update(test=False)
    assert provenance(dock) == ScoreProvenance.TRAINED_ON

    session.use_model(cytoseg.train([drawn.field(2)], [drawn.strokes()]))
    for entry, expected in ((entries[2], ScoreProvenance.TRAINED_ON), (entries[3], ScoreProvenance.HELD_OUT)):
        session.show(entry)
        assert provenance(dock) == expected
    session.tools.edit(lambda editor: editor.delete((30, 30)))
    give_reading(entries[3])
    settle_dock(dock)
    dock.scores.found.pick(Reading("annotation", "Proposal"))
    assert provenance(dock) == ScoreProvenance.CORRECTED


def test_two_annotations_agree_with_no_model_and_a_blind_reading_is_told_nothing(dock, entries, give_reading):
    dock.session.project.remove(entries[0])
    give_reading(entries[1], "first")
    give_reading(entries[1], "<b>second", drawn.CENTRES[2:])
    assert provenance(dock) == ScoreProvenance.AGREEMENT
    assert dock.scorer.scored.assessment.scores["cell_missed"] == 2
    entries[1].change(entries[1].work.with_annotation(Annotation.standalone("blind", "")))
    settle_dock(dock)
    assert dock.scorer.pair[1] == NOTHING and not dock.session.viewer.layers["Mistakes"].data.any()
    dock.scores.found.pick(Reading("annotation", "<b>second"))
    dock.scores.found.pick(Reading("annotation", "first"))
    settle_dock(dock)
    assert dock.scorer.scored.assessment.scores["cell_false"] == 2


def test_any_two_label_layers_are_compared_and_followed(dock, entries):
    viewer = dock.session.viewer
    theirs = viewer.add_labels((drawn.truth() == 3).astype(np.int32) * 2_000_000_000, name="theirs")
    viewer.add_labels(drawn.truth(), name="mine")
    viewer.add_labels(drawn.truth()[:9], name="small")
    settle_dock(dock)
    dock.scores.found.pick(Reading("nuclei", "theirs"))
    dock.scores.truth.pick(Reading("classes", "mine"))
    assert (
        provenance(dock) == ScoreProvenance.AGREEMENT
        and dock.scorer.scored.assessment.scores["nucleus_f1"] == 1
    )
    theirs.fill((30, 30), 0)
    settle_dock(dock)
    assert viewer.layers["Mistakes"].data[30, 30] == MISSED_NUCLEUS
    theirs.undo()
    settle_dock(dock)
    assert dock.scorer.scored.assessment.scores["nucleus_f1"] == 1

    for reading, cause in (
        (Reading("classes", "small"), "180×9 pixels"),
        (Reading("classes", "theirs"), "values other"),
    ):
        dock.scores.truth.pick(reading)
        settle_dock(dock)
        assert dock.scorer.scored is None and dock.status.is_error and cause in dock.status.text
    viewer.layers.remove(theirs)
    settle_dock(dock)
    assert dock.scorer.pair == (MODEL, NOTHING) and not dock.status.is_error


@pytest.mark.parametrize("page", ["Scores", "Cells", "Images", "Spot check", "Improve"])
def test_every_page_fits_and_survives_having_no_cells_and_no_image(dock, entries, give_reading, page):
    give_reading(entries[1])
    dock.tabs.bar.choose(page)
    settle_dock(dock)
    assert dock.body.minimumSizeHint().width() <= 340
    entries[0].change(replace(entries[0].work, strokes=entries[2].work.strokes))
    for entry in (entries[2], None):
        dock.session.show(entry)
        settle_dock(dock)
        assert dock.scorer.scored is None and not dock.session.viewer.canvas.overlays.text.visible
        assert not dock.status.is_error


def test_a_small_false_cell_ranks_below_loose_outlines_of_the_right_cells():
    truth = np.ones((60, 60), np.uint8)
    truth[10:40, 10:40], truth[20:30, 20:30] = 2, 3
    loose, speckled = truth.copy(), truth.copy()
    loose[40:46, 10:40], speckled[50:53, 50:53], speckled[51, 51] = 2, 2, 3
    loose, speckled = (assess(as_cells(found), as_cells(truth), None) for found in (loose, speckled))
    assert speckled.scores["error"] < loose.scores["error"] and speckled.badness > loose.badness
    assert (str(speckled), str(loose)) == ("Wrong cells 1", "Wrong cells 0")
    nuclei = as_cells(np.where(truth == 3, 3, 1))
    assert assess(nuclei, as_cells(truth), None).scores["wrong_cells"] == 0


def test_hints_stay_off_other_docks_and_truth_out_of_a_spot_check(dock, entries, give_reading):
    viewer = dock.session.viewer
    line = viewer.canvas.overlays.text
    dock.is_in_front = False
    dock.raised_or_lowered.emit()
    assert not line.visible
    give_reading(entries[1])
    settle_dock(dock)
    assert line.visible and set(np.unique(viewer.layers["Truth"].data)) == {0, 1, 2}
    dock.is_in_front = True
    dock.tabs.bar.choose("Spot check")
    settle_dock(dock)
    assert not line.visible and not viewer.layers["Truth"].data.any()


def test_approved_truth_is_called_that_and_another_project_lists_this_image(dock):
    dock.session.tools.approve()
    dock.cells.scope.pick("All images")
    settle_dock(dock)
    assert dock.scores.truth.currentText() == "Approved truth"
    dock.session.set_project(Project())
    assert dock.cells.scope.value == "This image"


def test_truth_leaves_the_models_cells_on_show_or_gives_way_to_a_slider(
    dock, entries, give_reading, tmp_path, monkeypatch
):
    session, segment = dock.session, SegmentDock(dock.session.viewer)
    Image.fromarray(drawn.truth()).save(tmp_path / "mask.png")
    answer_dialogs(monkeypatch, tmp_path / "mask.png")
    dock.scores.imports.menu()["For this image"]["Mask of classes…"]()
    settle_dock(dock)
    dock.scores.imports.preview.accept()
    settle_dock(dock)
    assert session.live.cells.annotation.follows_model and dock.scorer.pair[1].name == "mask.png"
    give_reading(entries[1])
    settle_dock(dock)
    assert segment.imported.isVisibleTo(segment) and not session.live.cells.annotation.follows_model
    session.change_settings(nucleus_strictness=1)
    settle_dock(dock)
    assert not segment.imported.isVisibleTo(segment) and session.live.cells.annotation.follows_model
    assert "truth" in entries[1].work.annotations
