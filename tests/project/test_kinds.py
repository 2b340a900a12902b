"""An image is segmented by what it and the images like it teach."""

import drawn
import numpy as np
import pytest
from slides_of import field, model, resized, strokes

from napari_cytoseg.core.cache import StageCache
from napari_cytoseg.core.window import Window
from napari_cytoseg.formats.images import write_image
from napari_cytoseg.project.learning import learn
from napari_cytoseg.project.project import Project
from napari_cytoseg.project.proposing import least_certain, propose
from napari_cytoseg.project.reviewing import review_project
from napari_cytoseg.segmentation import training


@pytest.fixture
def mixed(tmp_path):
    """A painted field of blood and of a smear, and an unpainted one of each."""
    pictures = [field(kind, seed).image for seed in (0, 1) for kind in ("blood", "smear")]
    paths = [tmp_path / f"{number}.png" for number in range(5)]
    for path, picture in zip(paths, [*pictures, resized(pictures[3], 4)], strict=True):
        write_image(path, picture)
    project = Project.create(tmp_path / "mixed")
    project.add_files(paths)
    for entry, kind in zip(project.entries, ("blood", "smear"), strict=False):
        drawn.paint(entry, strokes(kind))
    yield project
    project.close()


def test_strokes_on_an_unlike_image_change_nothing(mixed):
    blood, smear, more_blood, more_smear, _ = mixed.entries
    cache = StageCache()
    for entry, teacher, other in [
        (smear, smear, blood),
        (more_smear, smear, blood),
        (more_blood, blood, smear),
    ]:
        learned = learn(mixed, cache, entry)
        assert (learned.entries, learned.unlike) == ((teacher,), (other,))
    assert learn(mixed, cache, smear).model.checksum == model("smear").checksum


def test_like_images_teach_together_and_a_lone_correction_is_no_kind(mixed):
    blood, smear, more_blood, more_smear, _ = mixed.entries
    drawn.paint(more_smear, strokes("smear", 1))
    assert (
        learn(mixed, StageCache(), smear).entries == learn(mixed, StageCache()).entries == (smear, more_smear)
    )
    blood.undo()
    drawn.paint(more_blood, strokes("blood", 1) * (strokes("blood", 1) == 1))
    assert learn(mixed, StageCache(), more_blood).entries == (smear, more_blood, more_smear)


def test_the_same_stain_at_four_times_the_size_is_adapted_to_until_it_is_painted(mixed):
    large, cache = mixed.entries[4], StageCache()
    drawn.paint(mixed.entries[0], np.zeros_like(strokes("blood")))
    _, cells = propose(large, learn(mixed, cache, large).model, large.pixels(), Window.of(large.shape), cache)
    assert cells.flags == ("adapted to size ×4",)
    drawn.paint(large, resized(strokes("smear", 1), 4))
    assert learn(mixed, cache, large).entries == (large,)


def test_a_review_gives_each_image_its_own_kinds_model(mixed):
    mixed.remove(mixed.entries[4])
    assert [image.flags for image in review_project(mixed, StageCache(), shown=mixed.entries[0]).images] == [
        ()
    ] * 4


def test_an_image_of_a_kind_that_nobody_painted_is_the_one_to_paint_next(mixed):
    blood, smear, more_blood, *_ = mixed.entries
    mixed.remove(blood)
    assert least_certain(mixed, StageCache(), smear) is more_blood


def test_a_stroke_among_many_masks_measures_no_shapes_again_and_gives_the_model_of_a_fresh_start(monkeypatch):
    calls, calibrate = [], training.calibrate
    monkeypatch.setattr(training, "calibrate", lambda *given: calls.append(1) or calibrate(*given))
    images, cache = [drawn.field(seed) for seed in range(18)], StageCache()
    labels = [drawn.strokes(), *[drawn.truth()] * 17]
    before = training.train(images, labels, cache=cache)
    labels[0][100:104, 50:70] = 1
    after = training.train(images, labels, cache=cache)
    assert len(calls) == 1 and after.classifier.key != before.classifier.key
    assert after.checksum == training.train(images, labels).checksum
    assert (after.segment(drawn.field(20)).classes == drawn.truth()).mean() > 0.97


def test_cytoplasm_that_only_strokes_teach_keeps_its_reach_among_many_masks_of_nuclei():
    nuclei = np.where(drawn.truth() == 2, 0, drawn.truth())
    model = training.train([drawn.field(seed) for seed in range(12)], [drawn.strokes(), *[nuclei] * 11])
    assert (model.segment(drawn.field(20)).classes == drawn.truth()).mean() > 0.97
