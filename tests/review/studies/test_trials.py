from dataclasses import replace
from itertools import islice

import drawn
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import napari_cytoseg as cytoseg
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.progress import CancelledError, watching
from napari_cytoseg.imaging.labels import connected
from napari_cytoseg.review.provenance import ScoreProvenance
from napari_cytoseg.review.studies import large_images
from napari_cytoseg.review.studies.compare import Candidate, candidates, compare
from napari_cytoseg.review.studies.specimens import Specimen, divide
from napari_cytoseg.review.studies.sweep import most_affected, sweep, values_of
from napari_cytoseg.review.studies.trials import CrossValidator, ImageScores, Trial
from napari_cytoseg.review.studies.tune import FinalCheck, Tuner
from napari_cytoseg.segmentation import painted

PAPER = cytoseg.Settings.preset("paper")


def specimen(seed, **changes):
    noise = np.random.default_rng(seed).normal(0, 25, (*drawn.SHAPE, 3))
    image = (drawn.field(seed) + noise).clip(0, 255).astype(np.uint8)
    return replace(
        Specimen(str(seed), lambda: image, drawn.truth, lambda: Cells.from_classes(drawn.truth())), **changes
    )


def specimens(count):
    return list(map(specimen, range(count)))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["", "", "a", "b", "c"]), *[st.booleans()] * 3), min_size=1, max_size=12
    ),
    st.booleans(),
)
def test_no_image_or_case_is_scored_by_a_model_that_learned_from_it(facts, for_search):
    given = [
        Specimen(
            str(n),
            drawn.field,
            drawn.truth if teaches else None,
            lambda: Cells.from_classes(drawn.truth()),
            None,
            case,
            case == "c",
            corrected,
        )
        for n, (case, teaches, corrected, _) in enumerate(facts)
    ]
    try:
        split = divide(given, for_search=for_search)
    except cytoseg.CytosegError:
        assert all(one.locked for one in given)
        return
    assert bool(split.check) == for_search
    for fold in split.folds:
        assert fold.train and fold.test and not any(one.locked for one in fold.train)
        if split.unit == "images":
            sides = [{one.group for one in side} for side in (fold.train, fold.test, split.check)]
            assert sum(map(len, sides)) == len(set().union(*sides))
        else:
            sides = [side[0].labels() > 0 for side in (fold.train, fold.test, split.check) if side]
            assert (np.sum(sides, axis=0) == 1).all()


def test_eight_images_are_divided_as_in_the_paper_and_flattering_truth_is_a_last_resort():
    (fold,) = divide(specimens(8)).folds
    assert len(fold.train) == len(fold.test) == 4
    corrected = [specimen(seed, from_proposal=True) for seed in range(4, 8)]
    assert divide(specimens(4) + corrected).provenance == ScoreProvenance.HELD_OUT
    assert divide(corrected).provenance == ScoreProvenance.FROM_PROPOSAL


def test_where_other_images_have_truth_every_trial_learns_from_all_the_painted_ones():
    painted = specimens(4)
    given = painted + [specimen(seed, labels=None) for seed in range(4, 10)]
    for for_search in (False, True):
        assert all(fold.train == painted for fold in divide(given, for_search=for_search).folds)


def test_without_truth_whole_strokes_are_held_out():
    strokes = drawn.strokes()
    with pytest.raises(cytoseg.CytosegError, match="2 or more separate strokes of background"):
        divide([specimen(0, truth=None, labels=lambda: strokes)])
    strokes[2:5, 10:60] = 1
    split = divide([specimen(0, truth=None, labels=lambda: strokes)])
    taught, scored = split.folds[0].train[0].labels(), split.folds[0].test[0].truth().classes
    assert (taught + scored == strokes).all() and set(np.unique(taught)) == set(np.unique(scored)) == {
        0,
        1,
        2,
        3,
    }
    assert str(split) == "held-out strokes of 1 image"
    assert CrossValidator(split).run(PAPER).error < 0.2


def test_a_trial_is_what_training_segmenting_and_evaluating_give():
    validator = CrossValidator(divide(specimens(2)))
    (fold,) = validator.split.folds
    tried = [
        c for c in candidates() if c.settings.color_space in ("HSL", "LAB") and c.settings.classifier != "knn"
    ]
    for found in compare(validator, tried):
        model = cytoseg.train([fold.train[0].image()], [drawn.truth()], found.candidate.settings)
        result = model.segment(fold.test[0].image())
        for scores, classes in (
            (found.trial.final, result.classes),
            (found.trial.classified, result.classified),
        ):
            assert scores["delta"] == cytoseg.evaluate(classes, drawn.truth()).delta


def test_the_study_has_33_trials_with_and_without_the_pde_and_the_default():
    grid = {
        (c.settings.classifier, c.settings.color_space, c.pde) for c in candidates() if c.scheme == "paper"
    }
    assert len(grid) == 66 and Candidate("default", cytoseg.Settings()) in candidates()


def test_cancelled_work_goes_on_from_where_it_stopped():
    validator, tried, kept = CrossValidator(divide(specimens(2))), candidates()[1:4], []

    def cancel(step, _):
        if step.startswith("Trial 3"):
            raise CancelledError

    with pytest.raises(CancelledError), watching(cancel):
        kept.extend(compare(validator, tried))
    again = list(compare(validator, tried))
    assert len(kept) == 2 and len(again) == 3 and again[1].trial.outcomes[0] is kept[1].trial.outcomes[0]


def test_every_setting_can_be_swept_and_includes_its_present_value():
    for name, present in PAPER:
        values = values_of(PAPER, name)
        assert (
            present in values and len({PAPER.replace(**{name: value}) for value in values}) == len(values) > 1
        )
    trials = list(sweep(CrossValidator(divide(specimens(2))), PAPER, "nucleus_erosions"))
    assert trials[-1].settings.nucleus_erosions == 20 and trials[-1].error > trials[1].error


def tuned(start, method="segment", trials=60):
    tuner = Tuner(CrossValidator(divide(specimens(6), for_search=True), method), start)
    for step in islice(tuner.search(3600), trials):
        if step.best_error < tuner.steps[0].error / 3:
            break
    return tuner


def test_tuning_mends_bad_settings_and_stays_within_the_papers_stages():
    bad = PAPER.replace(classifier="bayes", pde_iterations=0, markers="erosion", nucleus_erosions=12)
    tuner = tuned(bad)
    verdict = tuner.conclude()
    assert verdict.is_better and verdict.after.error < verdict.before.error / 2
    assert {step.settings.classifier for step in tuner.steps} <= {"bayes", "svm", "knn"}
    assert {outcome.specimen for outcome in verdict.after.outcomes} == set(tuner.validator.split.check)


def test_tuning_searches_the_clustering_settings_too():
    verdict = tuned(cytoseg.Settings(clusters=12, filter="none"), "cluster", 30).conclude()
    assert verdict.is_better and verdict.after.error < verdict.before.error / 2


@pytest.mark.parametrize(
    ("after", "is_offered"),
    [
        ((0.1, 0.2, 0.3), True),
        ((0.0, 0.45, 0.35), False),
        ((0.199, 0.299, 0.399), False),
        ((0.3, 0.4, 0.5), False),
    ],
)
def test_only_a_clear_gain_is_offered(after, is_offered):
    three, other = specimens(3), PAPER.replace(svm_c=77)

    def trial(used, errors):
        return Trial(
            used, [ImageScores(one, 0, {"error": error}) for one, error in zip(three, errors, strict=True)]
        )

    assert FinalCheck(trial(PAPER, (0.2, 0.3, 0.4)), trial(other, after)).settings == (
        other if is_offered else PAPER
    )


@pytest.mark.parametrize("for_search", [False, True])
def test_every_strip_has_something_to_learn_from_wherever_the_cell_lies(for_search):
    truth = np.pad(drawn.truth(drawn.CENTRES[:1]), ((0, 0), (0, 600)), constant_values=1)
    split = divide([specimen(0, truth=lambda: Cells.from_classes(truth))], for_search=for_search)
    strips = [*split.folds[0].train, *split.folds[0].test, *split.check]
    assert all({1, 2, 3} <= set(np.unique(strip.labels())) for strip in strips)
    assert (sum(strip.labels() for strip in strips) == truth).all()


def test_a_sweep_is_pictured_on_the_image_that_it_changes_most():
    three = specimens(3)
    trials = [
        Trial(
            PAPER, [ImageScores(one, 0, {"error": error}) for one, error in zip(three, errors, strict=True)]
        )
        for errors in ([0.9, 0.1, np.nan], [0.9, 0.4, np.nan])
    ]
    assert most_affected(trials) is three[1]


def test_held_out_strokes_on_a_large_image_are_scored_from_the_parts_around_them(monkeypatch):
    image, strokes = np.tile(drawn.field(), (1, 20, 1)), np.tile(drawn.strokes(), (1, 20))
    strokes[:, drawn.SHAPE[1] : -drawn.SHAPE[1]] = 0
    split, segment, widths = (
        divide([Specimen("wide", lambda: image, lambda: strokes)]),
        cytoseg.Model.segment,
        [],
    )
    fold = split.folds[0]
    whole = cytoseg.train([image], [fold.train[0].labels()]).segment(image)
    expected = cytoseg.evaluate(whole.classes, fold.test[0].truth().classes)

    def watched(model, pixels, **options):
        widths.append(pixels.shape[1])
        return segment(model, pixels, **options)

    monkeypatch.setattr(cytoseg.Model, "segment", watched)
    trial = CrossValidator(split).run(cytoseg.Settings(), thorough=True)
    assert len(widths) == 2 and sum(widths) < image.shape[1] / 3
    assert [trial.final[name] for name in ("com_cyt", "com_nuc")] == [
        expected["com_cyt"],
        expected["com_nuc"],
    ]


@pytest.mark.parametrize("chosen", [cytoseg.Settings(), PAPER.replace(classifier="bayes")])
def test_a_large_image_scores_in_tiles_as_it_does_whole(chosen, monkeypatch):
    """Tiles of 240 pixels cut through a column of cells."""
    classes = np.roll(np.tile(drawn.truth(), (3, 3)), 30, axis=1)
    truth = Cells.from_classes(np.where(classes == 2, 1, classes).astype(np.uint8), connected(classes == 3))
    images = [np.roll(np.tile(drawn.field(seed), (3, 3, 1)), 30, axis=1) for seed in (0, 1)]
    split = divide([Specimen("", lambda i=i: i, lambda: classes, lambda: truth) for i in images])
    whole = CrossValidator(split).run(chosen, thorough=True)
    for module in (painted, large_images):
        monkeypatch.setattr(module, "LARGEST_WINDOW", 100_000)
        monkeypatch.setattr(module, "TILE_SIDE", 240)
    tiled = CrossValidator(split).run(chosen, thorough=True)
    assert tiled.final["nucleus_f1"] == whole.final["nucleus_f1"] > 0.9
    for stage in ("final", "classified"):
        assert getattr(tiled, stage)["error"] == pytest.approx(getattr(whole, stage)["error"], abs=0.01)

    windows, pasted = list(painted.painted_windows(classes, 32, 16)), np.zeros_like(classes)
    for window, own in windows:
        pasted[window] += own
    assert len(windows) > 1 and np.array_equal(pasted, classes)
