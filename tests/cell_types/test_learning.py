import numpy as np
import pytest

from napari_cytoseg.cell_types.classifier import MOST_EXAMPLES, TypeClassifier, what_is_missing
from napari_cytoseg.cell_types.features import FAMILIES, CellFeatures
from napari_cytoseg.cell_types.held_out import held_out_confusion
from napari_cytoseg.cell_types.lists import STARTING_LISTS
from napari_cytoseg.cell_types.ranking import most_instructive, unusualness
from napari_cytoseg.cells.type_colors import NOT_A_CELL, type_colors
from napari_cytoseg.core.errors import CytosegError

SIZE, COLOR = FAMILIES == "size", FAMILIES == "color"
MEANS = {"plain": 0, "twin": 0, "large": 3 * SIZE, "brown": 3 * COLOR, "larger": 0.7 * SIZE}


def cells(seed=0, **counts):
    types = [name for name, count in counts.items() for _ in range(count)]
    rng = np.random.default_rng(seed)
    return np.array([rng.normal(MEANS[name], 1, len(FAMILIES)) for name in types], np.float32), types


def test_types_keep_their_order_and_those_without_examples_are_never_given():
    classifier = TypeClassifier.fit(*cells(plain=5, large=5, brown=5), names=["brown", "unseen"])
    values, types = cells(1, plain=30, large=30, brown=30)
    predicted = classifier.predict(values)
    assert classifier.names == ("brown", "unseen", "plain", "large", NOT_A_CELL)
    assert np.mean(np.array(predicted.types) == types) > 0.97
    assert not predicted.probabilities[:, [1, 4]].any()
    np.testing.assert_allclose(predicted.probabilities.sum(1), 1)


def test_one_example_of_each_type_is_enough_to_begin():
    values, types = cells(plain=1, brown=1)
    assert TypeClassifier.fit(values, types).predict(values).types == types
    assert "only 1 example" in what_is_missing(types)
    assert what_is_missing(types * 3) == ""


def test_hundreds_of_idle_features_do_not_drown_a_difference_in_size():
    values, types = cells(1, plain=500, larger=500)
    predicted = TypeClassifier.fit(*cells(plain=20, larger=20)).predict(values)
    right = np.mean(np.array(predicted.types) == types)
    assert right > 0.7  # One discriminant on all features would have 0.64, and the best possible is 0.84.
    assert 0.55 < predicted.probability.mean() < right + 0.05  # It is never much surer than it is right.


def test_a_given_type_is_never_changed():
    values, types = cells(plain=5, brown=5)
    attributes = TypeClassifier.fit(values, types).attributes(
        CellFeatures(np.arange(10), values), {0: "brown"}
    )
    assert list(attributes["type"].values()) == ["brown", *types[1:]]
    assert attributes["type_probability"][0] == 1 > attributes["type_probability"][1]


def test_common_types_give_way_when_there_are_too_many_examples():
    counts = TypeClassifier.fit(*cells(plain=2000, brown=7)).example_counts
    assert counts == {"plain": MOST_EXAMPLES - 7, "brown": 7, NOT_A_CELL: 0}


@pytest.mark.parametrize("names", STARTING_LISTS.values())
def test_each_type_has_a_colour_of_its_own_which_a_new_type_leaves_alone(names):
    colors = type_colors(names)
    assert len(set(colors.values())) == len(names) + 1
    assert colors.items() <= type_colors([*names, NOT_A_CELL, "new"]).items()


def test_the_confusion_is_of_examples_that_did_not_teach():
    confusion = held_out_confusion(*cells(plain=20, twin=20, brown=20))
    assert confusion.held_out_by == "cell" and confusion.counts.sum(1).tolist() == [20] * 3
    assert confusion.recalls[2] == 1 and confusion.recalls[:2].mean() < 0.75
    assert confusion.needs_more in ("plain", "twin")
    assert "plain" in confusion.advice and "twin" in confusion.advice
    with pytest.raises(CytosegError, match="brown has only 1 example"):
        held_out_confusion(*cells(plain=5, brown=1))


def test_whole_images_are_held_out_where_each_type_is_in_several():
    values, types = cells(plain=30, twin=30)
    images = np.arange(60) // 5
    values += np.random.default_rng(1).normal(0, 2, (12, len(FAMILIES)))[images]
    by_image = held_out_confusion(values, types, {"case": types, "image": images.tolist()})
    assert by_image.held_out_by == "image"
    assert by_image.recalls.mean() < 0.8 < 0.95 < held_out_confusion(values, types).recalls.mean()


def test_suggestions_find_a_kind_of_cell_that_has_no_example():
    values, types = cells(1, plain=100, large=100, brown=12)
    classifiers = [None, *(TypeClassifier.fit(*cells(seed, plain=5, large=5)) for seed in range(2, 10))]
    waits = [[types[row] for row in most_instructive(c, values, 40)].index("brown") for c in classifiers]
    assert waits[0] < 5 and np.median(waits) < 5  # At random, the median is 11.
    for classifier in classifiers[:2]:
        assert sorted(most_instructive(classifier, values[:3], 6)) == [0, 1, 2]
        assert len(most_instructive(classifier, values[:0], 6)) == 0


def test_specks_and_doubtful_outlines_come_after_abnormal_cells():
    normal, _ = cells(1, plain=20)
    abnormal, speck = np.median(normal, 0) + 4 * SIZE, np.median(normal, 0) - 4 * SIZE + 5 * COLOR
    clump = abnormal + 4 * COLOR
    scores = unusualness(
        normal, np.array([abnormal, abnormal, speck, clump]), np.array([np.nan, 0.8, 0.8, 0.2])
    )
    assert scores[0] > scores[1] > scores[2:].max()


def test_cells_unlike_the_normal_ones_come_first():
    values, types = cells(1, plain=200, large=5, brown=5)
    spread = np.where(SIZE, 0.4, 1)  # Sizes are logarithms, and real nuclei vary by about so much.
    order = np.argsort(-unusualness(spread * cells(plain=15)[0], spread * values))
    assert "plain" not in {types[row] for row in order[:10]}
    with pytest.raises(CytosegError, match="at least 3 normal cells"):
        unusualness(values[:2], values)
