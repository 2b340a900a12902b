import numpy as np
import pytest
from scipy import ndimage
from skimage.graph import MCP_Geometric

from napari_cytoseg.imaging.contour_tree import best_disjoint, fill_contours, find_contours
from napari_cytoseg.imaging.geodesic import nearest_seeds
from napari_cytoseg.imaging.membranes import insideness, trace_membranes
from napari_cytoseg.imaging.scaling import enlarge, enlarge_rows, shrink_strokes
from napari_cytoseg.imaging.splitting import split_nuclei

Y, X = np.indices((70, 90))


def test_the_tree_holds_every_connected_part_of_every_threshold():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 6, (15, 18)).astype(np.uint8)
    odds, votes = rng.random(levels.shape, np.float32), np.zeros(levels.shape, np.int8)
    contours = find_contours(levels, odds, odds, votes, 2)
    expected = set()
    for level in range(1, 6):
        parts, count = ndimage.label(levels >= level)
        expected |= {(parts == i).tobytes() for i in range(1, count + 1) if (parts == i).sum() >= 2}
    masks = [fill_contours(levels, contours, one) > 0 for one in np.eye(len(contours.area), dtype=bool)]
    assert sorted(mask.tobytes() for mask in masks) == sorted(expected)
    assert contours.area.tolist() == [mask.sum() for mask in masks]
    assert np.allclose(contours.odds, [odds[mask].mean() for mask in masks])
    for mask, parent in zip(masks, contours.parent, strict=True):
        around = [other.sum() for other in masks if other[mask].all() and other is not mask]
        assert (masks[parent].sum() if parent >= 0 else None) == min(around, default=None)


def test_an_ellipse_fits_and_a_cross_does_not():
    ellipse, cross = np.hypot((Y - 35) / 2, X - 20) < 12, (abs((Y - 35) * (X - 65)) < 30) & (X > 45)
    flat = np.ones(Y.shape, np.float32)
    found = find_contours((ellipse | cross).astype(np.uint8), flat, flat, np.zeros(Y.shape, np.int8), 2)
    smooth = found.misfit.argmin()
    assert found.misfit[smooth] < 0.01 and found.misfit[1 - smooth] > 0.5
    assert found.elongation[smooth] == pytest.approx(np.log(2), abs=0.03)


@pytest.mark.parametrize(("outer", "chosen"), [(2.9, [True, True, False]), (3.1, [False, False, True])])
def test_a_contour_replaces_those_within_only_if_it_is_worth_more(outer, chosen):
    assert best_disjoint(np.array([2, 2, -1]), np.array([1, 2, outer])).tolist() == chosen


def test_a_membrane_completes_a_contour_that_is_too_small():
    oval = np.hypot((Y - 35) / 1.3, X - 45) < 14
    grey = ndimage.gaussian_filter(np.where(oval, 0.3, 0.7), 1).astype(np.float32)
    core = (np.hypot(Y - 37, X - 43) < 10).astype(np.int32)
    found = trace_membranes(grey, np.where(oval, 1, -3).astype(np.float32), core, 0.05)
    assert (
        ((insideness(found.centers, found.outlines, oval.shape) > 0) != oval).sum()
        < 0.12 * oval.sum()
        < (oval > core).sum() / 4
    )
    assert found.clarity[0] > 0.5


def test_touching_nuclei_part_and_a_long_one_stays_whole():
    pair = (np.hypot(Y - 35, X - 30) < 12) | (np.hypot(Y - 35, X - 49) < 12)
    assert [split_nuclei(pair, 12, eagerness).max() for eagerness in (0, 0.5)] == [1, 2]
    assert split_nuclei(np.hypot(Y - 35, (X - 45) / 3) < 10, 12).max() == 1


def test_cheapest_paths_agree_with_scikit_image():
    costs = np.where(abs(X - 45) + abs(Y - 30) < 15, 9, 2).astype(np.uint8)
    seeds = np.zeros(Y.shape, np.int32)
    seeds[5:9, 5:9], seeds[60, 80] = 1, 2
    theirs = np.array([MCP_Geometric(costs).find_costs(np.argwhere(seeds == i))[0] for i in (1, 2)])
    owners, distances = nearest_seeds(seeds, costs, 1e4)
    assert np.abs(distances - theirs.min(0)).max() < 8
    assert (owners == theirs.argmin(0) + 1).mean() > 0.99


@pytest.mark.parametrize("factor", [1, 2, 3, 8])
def test_rows_of_an_enlarged_image_and_dots_on_a_shrunk_one(factor):
    small = np.random.default_rng(0).random((12, 7), np.float32)
    whole = enlarge(small, factor, (12 * factor - 1, 7 * factor))
    assert np.allclose(enlarge_rows(small, factor, 5, len(whole), 7 * factor), whole[5:], atol=1e-5)
    strokes = np.zeros((23, 29), np.uint8)
    strokes[22, 10] = 3
    assert np.argwhere(shrink_strokes(strokes, factor)).tolist() == [[22 // factor, 10 // factor]]
