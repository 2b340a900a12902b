import json

import drawn
import numpy as np
import pytest
import xxhash

from napari_cytoseg import Model, train
from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.settings.segmentation import SEGMENTATION_STAGES
from napari_cytoseg.project.dependencies import model_key
from napari_cytoseg.project.learning import learn
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.reviewing import review_key
from napari_cytoseg.project.specimens import specimens_key
from napari_cytoseg.project.spot_checks import SpotCheck
from napari_cytoseg.review.spot_check import Tally

TALLY = Tally(10, 2, 1)


def check_a_field(project):
    check = SpotCheck.of(project, None, 100)
    check.record(*check.draw(np.random.default_rng(0)), TALLY)


def tallies(project):
    return SpotCheck.of(project, None, 100).tallies


def test_tallies_do_not_carry_over_to_other_strokes_of_as_many_pixels(project):
    check_a_field(project)
    painted = project.entries[0]
    counts = painted.work.strokes.counts
    drawn.paint(painted, np.roll(drawn.strokes(), 1, axis=1))
    assert painted.work.strokes.counts == counts and tallies(project) == []
    painted.undo()
    assert tallies(project) == [TALLY]
    painted.update(pixel_size=0.3)
    assert tallies(project) == []


def test_tallies_do_not_carry_over_to_another_model_of_the_same_images(project):
    first, second = (train([drawn.field(0)], [np.roll(drawn.strokes(), by, axis=1)]) for by in (0, 1))
    project.set_model(first)
    check_a_field(project)
    project.set_model(second)
    assert tallies(project) == []
    project.set_model(first)
    assert project.saver.flush()
    assert Model.load(project.store.model_path).checksum == first.checksum
    assert tallies(Project.read(project.path)) == [TALLY]


def test_the_key_outlasts_a_session_and_reads_no_work(project):
    check_a_field(project)
    assert project.saver.flush()
    again = Project.read(project.path)
    assert model_key(again, None) == model_key(project, None)
    assert not any(entry.is_loaded for entry in again.entries)
    assert tallies(again) == [TALLY]


@pytest.mark.parametrize("key", [model_key, review_key, specimens_key])
def test_a_case_that_takes_an_image_out_of_training_changes_every_key(project, key):
    painted, other, locked = project.entries
    drawn.paint(other, drawn.strokes())
    locked.update(test=True, case="7")
    before = key(project, None)
    assert learn(project, StageCache()).entries == (painted, other) and key(project, None) == before
    painted.update(case="7")
    assert learn(project, StageCache()).entries == (other,) and key(project, None) != before


def test_the_first_releases_notes_are_kept_and_a_damaged_one_costs_nothing_else(project):
    painted, checked, damaged = project.entries
    taught = [(painted.record.id, painted.work.strokes.counts, None)]
    basis = xxhash.xxh64_hexdigest(
        repr((project.settings.key(*SEGMENTATION_STAGES), taught, None, "model")).encode()
    )
    spot_checks = {"basis": basis, "side": 96, "fields": [[0, 0, 96, 90, *TALLY]]}
    notes = {painted: {}, checked: {"spot_checks": spot_checks, "slide_results": "out"}}
    notes[damaged] = {"spot_checks": 7, "tuned_on": True}
    for entry in notes:
        entry.update(cell_count=1)  # Which gives each a file of its own.
    assert project.saver.flush()
    for entry, review in notes.items():
        path = project.path / "images" / entry.record.id / "image.json"
        record = json.loads(path.read_text()) | {"review": review}
        del record["labels_checksum"]
        path.write_text(json.dumps(record))
    old = Project.read(project.path)
    assert tallies(old) == [TALLY] and not old.take_problems()
    assert old.entries[1].record.review.slide_results == "out" and old.entries[2].record.review.tuned_on
    drawn.paint(old.entries[0], np.roll(drawn.strokes(), 1, axis=1))
    assert tallies(old) == []
