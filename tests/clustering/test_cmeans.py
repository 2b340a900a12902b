import numpy as np
import pytest

from napari_cytoseg.clustering.cmeans import Partition, fuzzy_cmeans, norm_matrix, with_more_centres
from napari_cytoseg.clustering.histogram import count_colors

STARTS = np.array([(5.0, 5), (50, 10), (30, 50)])


def cloud(count):
    rng = np.random.default_rng(1)
    centres = np.array([(0, 0), (60, 25), (25, 45)])[rng.integers(3, size=count)]
    return np.ascontiguousarray((centres + rng.normal(0, (12, 7), (count, 2))).T, np.float32)


def equation_1(x, v, a, m):
    def norm(d):
        return np.sqrt(d @ a @ d)

    def membership(i, k):
        others = [j for j in range(len(v)) if j != i]
        return 1 / (1 + sum((norm(x[k] - v[i]) / norm(x[k] - v[j])) ** (2 / (m - 1)) for j in others))

    return np.array([[membership(i, k) for k in range(len(x))] for i in range(len(v))])


def equation_2(x, u, m):
    return np.array([sum(row[k] ** m * x[k] for k in range(len(x))) / sum(row**m) for row in u])


@pytest.mark.parametrize("m", [1.1, 2, 3.5])
@pytest.mark.parametrize("norm", ["euclidean", "diagonal", "mahalanobis"])
def test_against_the_printed_equations(norm, m):
    samples, weights = cloud(40), np.arange(40) % 3 + 1
    x = np.repeat(samples.T, weights, axis=0).astype(float)
    covariance = np.cov(x.T, bias=True)
    inverted = {"euclidean": np.eye(2), "diagonal": np.diag(np.diag(covariance)), "mahalanobis": covariance}
    a, v = np.linalg.inv(inverted[norm]), STARTS
    for _ in range(3):
        v = equation_2(x, equation_1(x, v, a, m), m)

    found = fuzzy_cmeans(samples, weights, STARTS, norm_matrix(norm, samples, weights), m, 0, 3)
    expected = equation_1(samples.T, v, a, m)
    assert np.allclose(found.centres, v, atol=0.02)
    assert np.allclose(found.memberships(samples), expected, atol=5e-3)
    assert np.array_equal(found.labels(samples), expected.argmax(axis=0) + 1)
    assert (found.converged, found.iterations) == (False, 3)


@pytest.mark.parametrize("m", [1.5, 2])
def test_on_bins_it_matches_scikit_fuzzy_on_pixels(m):
    skfuzzy = pytest.importorskip("skfuzzy")
    samples = cloud(20_000)
    histogram = count_colors(samples)
    first = Partition(STARTS, np.eye(2), m).memberships(samples)
    centres, memberships, *_ = skfuzzy.cmeans(samples, 3, m, 1e-3, 300, init=first)
    found = fuzzy_cmeans(histogram.points, histogram.weights, STARTS, np.eye(2), m, 1e-3, 300)
    assert found.converged
    assert np.allclose(found.centres, centres, atol=0.02)
    assert np.mean(found.labels(samples) == memberships.argmax(axis=0) + 1) > 0.999


@pytest.mark.parametrize("m", [1.1, 2, 5])
def test_a_sample_on_a_centre_belongs_to_it_alone(m):
    memberships = Partition(STARTS, np.eye(2), m).memberships(np.ascontiguousarray(STARTS.T, np.float32))
    assert np.allclose(memberships, np.eye(3), atol=1e-5)


def test_a_centre_with_no_members_stays_finite():
    samples = np.array([[0, 10], [0, 0]], np.float32)
    starts = np.array([(0.0, 0), (10, 0), (900, 900)])
    assert np.array_equal(fuzzy_cmeans(samples, np.ones(2), starts, np.eye(2), 1.1, 0.01, 9).centres, starts)


def test_added_centres_stop_at_the_number_of_colours():
    samples = np.array([[0.0, 50, 90], [0, 0, 20]])
    centres = with_more_centres(samples, np.array([5.0, 1, 9]), samples.T[:1], 8)
    assert centres.tolist() == [[0, 0], [90, 20], [50, 0]]
