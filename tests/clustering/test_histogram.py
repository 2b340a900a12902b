import numpy as np

from napari_cytoseg.clustering.histogram import BINS, count_colors, find_peaks, smooth_counts


def blobs(*specs):
    rng = np.random.default_rng(0)
    return np.vstack([rng.normal(at, spread, (n, 2)) for at, spread, n in specs]).T.astype(np.float32)


def peaks_of(samples, closing=21, opening=10, blur=2.0, share=0.005):
    histogram = count_colors(samples)
    return find_peaks(histogram, smooth_counts(histogram.counts, closing, opening, blur), share)


def test_bins_keep_every_sample_and_their_mean():
    samples = blobs(((0, 0), 40, 5000))
    histogram = count_colors(samples)
    assert max(histogram.counts.shape) == BINS
    assert histogram.counts.sum() == histogram.weights.sum() == 5000
    assert np.allclose(histogram.points @ histogram.weights / 5000, samples.mean(axis=1), atol=1e-3)


def test_peaks_come_largest_first():
    peaks = peaks_of(blobs(((0, 0), 6, 10_000), ((100, 40), 6, 30_000), ((200, -30), 6, 5000)))
    assert np.allclose(peaks, [(100, 40), (0, 0), (200, -30)], atol=2)


def test_a_wider_closing_merges_near_peaks():
    samples = blobs(((0, 0), 5, 50_000), ((22, 0), 5, 50_000), ((200, 90), 5, 50_000))
    assert [len(peaks_of(samples, closing, opening=3)) for closing in (3, 61)] == [3, 2]


def test_a_wider_opening_levels_a_narrow_peak_on_a_broad_one():
    samples = blobs(((0, 0), 30, 400_000), ((45, 0), 1, 5000))
    assert [len(peaks_of(samples, opening=opening, blur=1)) for opening in (1, 21)] == [2, 1]


def test_a_flat_colour_survives_the_opening_but_a_speck_does_not():
    samples = blobs(((0, 0), 8, 20_000), ((150, 0), 0, 5000), ((200, 60), 0, 20))
    assert np.allclose(peaks_of(samples, blur=0), [(0, 0), (150, 0)], atol=2)
