import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from napari_cytoseg import Settings
from napari_cytoseg.segmentation.classifiers.base import Examples
from napari_cytoseg.segmentation.classifiers.bayes import VARIANCE_FLOOR, Bayes
from napari_cytoseg.segmentation.classifiers.knn import NearestNeighbors
from napari_cytoseg.segmentation.classifiers.network import Network
from napari_cytoseg.segmentation.classifiers.registry import CLASSIFIERS
from napari_cytoseg.segmentation.classifiers.subsets import choose_pixels, stroke_folds
from napari_cytoseg.segmentation.classifiers.svm import SHARPNESS, SupportVectors

POINTS = np.random.default_rng(9).normal(0, 1.5, (400, 3)).astype(np.float32)


def examples(features, labels):
    rows = np.arange(len(labels))
    return Examples(np.float32(features), np.array(labels), rows % 2, rows // 20)


def clouds(counts=(60, 120, 200)):
    labels = np.repeat(range(3), counts)
    return examples(
        np.random.default_rng(0).normal(0, 0.7, (len(labels), 3)) + 1.5 * np.eye(3)[labels], labels
    )


def chessboard(squares):
    features = np.random.default_rng(1).uniform(-1.5, 1.5, (900, 3)) * [1, 1, 0]
    return examples(features, (np.floor(features * squares / 3).sum(1) % 2).astype(int))


def accuracy(classifier, data):
    return (classifier.scores(data.features.T).argmax(0) == data.labels).mean()


def test_bayes_is_equation_4():
    data, expected = clouds(), []
    for label in range(3):
        own = data.features[data.labels == label]
        gaussian = multivariate_normal(own.mean(0), np.cov(own.T, bias=True) + VARIANCE_FLOOR * np.eye(3))
        expected.append(gaussian.logpdf(POINTS) + np.log(len(own) / len(data.labels)))
    scores = Bayes.fit(data, Settings()).scores(POINTS.T)
    assert np.allclose(scores - scores[0], np.array(expected) - expected[0], atol=1e-3)


def test_a_mixture_learns_a_class_of_two_colours():
    features = np.random.default_rng(0).normal(0, 0.1, (600, 3)) + np.repeat([-3, -1, 1, 3], 150)[:, None]
    data = examples(features, np.repeat([0, 1, 0, 1], 150))
    assert accuracy(Bayes.fit(data, Settings()), data) < 0.8
    assert accuracy(Bayes.fit(data, Settings(bayes_components=2)), data) == 1


def test_knn_counts_the_votes_of_the_k_nearest():
    data = clouds()
    theirs = KNeighborsClassifier(7).fit(data.features, data.labels).predict_proba(POINTS)
    votes = np.exp(NearestNeighbors.fit(data, Settings(knn_k=7)).scores(POINTS.T))
    assert np.array_equal(np.rint(votes.T), np.rint(7 * theirs))


def test_the_svm_is_one_against_the_rest():
    data = clouds()
    theirs = OneVsRestClassifier(SVC(C=3, gamma=1 / (2 * 0.8**2))).fit(data.features, data.labels)
    ours = SupportVectors.fit(data, Settings(svm_c=3, svm_sigma=0.8)).scores(POINTS.T)
    assert np.allclose(ours.T / SHARPNESS, theirs.decision_function(POINTS), atol=0.01)


def test_the_network_learns_what_no_plane_parts_and_is_its_equation():
    data = chessboard(2)
    network = Network.fit(data, Settings())
    assert accuracy(network, data) > 0.95
    hidden = np.maximum(POINTS @ network.first[:, :-1].T + network.first[:, -1], 0)
    expected = hidden @ network.second[:, :-1].T + network.second[:, -1]
    assert np.allclose(network.scores(POINTS.T).T, expected, atol=1e-4)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_flat_paint_and_a_single_dot_are_learned(name):
    labels = np.repeat([0, 1, 2], [3000, 300, 2])
    data = examples(2 * np.eye(3)[labels], labels)
    assert accuracy(CLASSIFIERS[name].fit(data, Settings(bayes_components=3)), data) == 1


def test_n_pixels_come_from_each_class_of_each_image():
    chosen = choose_pixels(clouds(), Settings(samples=40))
    assert np.bincount(2 * chosen.labels + chosen.images).tolist() == [30, 30, 40, 40, 40, 40]


def test_a_few_representatives_include_a_rare_colour():
    data = clouds((300, 300, 300))
    data.features[:4] = 9
    chosen = choose_pixels(data, Settings(samples=50, sampling="representative"))
    assert len(chosen.labels) == 60
    assert (chosen.features == 9).any()


def test_cross_validation_holds_out_whole_strokes_and_mends_bad_values():
    data = chessboard(4)
    folds = stroke_folds(data)
    assert all(len(set(folds[(data.strokes == s) & (data.labels == 0)])) == 1 for s in set(data.strokes))
    bad = Settings(svm_sigma=20, svm_c=0.01, knn_k=50, samples=60)
    for kind in (SupportVectors, NearestNeighbors):
        assert (
            accuracy(kind.fit(data, bad.replace(cross_validate=True)), data)
            > accuracy(kind.fit(data, bad), data) + 0.1
        )
