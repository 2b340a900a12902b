import heapq
import itertools

import cv2
import numpy as np
import pytest
from napari_cytoseg.segmentation.shapes.contour_tree import best_disjoint, fill_contours, find_contours
from napari_cytoseg.segmentation.shapes.membranes import insideness, trace_membranes
from napari_cytoseg.segmentation.shapes.rings import RAYS, best_ring
from scipy import ndimage

from napari_cytoseg.imaging.scaling import enlarge, enlarge_rows, enlarged_at, shrink_strokes
from napari_cytoseg.segmentation.geodesic import nearest_seeds, nearness
from napari_cytoseg.segmentation.shapes.cell_outlines import outline_support
from napari_cytoseg.segmentation.splitting import split_nuclei
from napari_cytoseg.segmentation.tiled import in_tiles

Y, X = np.indices((70, 90))


def test_the_tree_holds_every_connected_part_of_every_threshold():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 6, (15, 18)).astype(np.uint8)
    logits, votes = rng.random(levels.shape, np.float32), np.zeros(levels.shape, np.int8)
    contours = find_contours(levels, logits, logits, votes, 2)
    expected = set()
    for level in range(1, 6):
        parts, count = ndimage.label(levels >= level)
        expected |= {(parts == i).tobytes() for i in range(1, count + 1) if (parts == i).sum() >= 2}
    masks = [fill_contours(levels, contours, one) > 0 for one in np.eye(len(contours.area), dtype=bool)]
    assert sorted(mask.tobytes() for mask in masks) == sorted(expected)
    assert contours.area.tolist() == [mask.sum() for mask in masks]
    assert np.allclose(contours.logits, [logits[mask].mean() for mask in masks])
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


def literal_paths(seeds, costs):
    """Dijkstra's algorithm. Of equally cheap seeds, the lowest number wins."""
    owners, totals = np.zeros_like(seeds), np.full(seeds.shape, np.inf)
    queue = [(0, seeds[y, x], y, x) for y, x in np.argwhere(seeds)]
    heapq.heapify(queue)
    while queue:
        total, owner, y, x = heapq.heappop(queue)
        if not owners[y, x]:
            owners[y, x], totals[y, x] = owner, total / 5
            for v, u in itertools.product((y - 1, y, y + 1), (x - 1, x, x + 1)):
                if 0 <= v < len(seeds) and 0 <= u < seeds.shape[1] and costs[v, u]:
                    length = 5 if v == y or u == x else 7
                    heapq.heappush(queue, (total + length * int(costs[v, u]), owner, v, u))
    return owners, totals


@pytest.mark.parametrize("shape", [(40, 50), (1, 70), (33, 1), (20, 16), (9, 17), (25, 32)])
@pytest.mark.parametrize("walls", [0, 0.45])
def test_the_sweeps_find_the_cheapest_paths_through_a_maze(shape, walls):
    rng, seeds = np.random.default_rng(0), np.zeros(shape, np.int32)
    costs = (rng.choice([1, 2, 30, 255], shape) * (rng.random(shape) >= walls)).astype(np.uint8)
    seeds.flat[rng.choice(seeds.size, 4, replace=False)] = 1, 2, 3, 3
    owners, totals = literal_paths(seeds, costs)
    assert np.array_equal(nearest_seeds(seeds, costs), owners)
    assert np.allclose(nearness(seeds > 0, costs, 50.0), np.exp(-np.minimum(totals / 50, 4)), atol=1e-4)


def test_a_ring_follows_the_gains_and_does_not_jump_to_a_speck():
    wanted = np.rint(20 + 8 * np.sin(np.arange(RAYS) * 2 * np.pi / RAYS)).astype(int)
    gains = np.zeros((37, RAYS), np.float32)
    gains[wanted, np.arange(RAYS)], gains[36, 48] = 1, 3
    assert best_ring(gains, 0.01).tolist() == wanted.tolist()


@pytest.mark.parametrize("center", [(35.3, 44.6), (2.0, 88.5), (-9.0, -4.0)])
def test_an_outline_is_filled_as_its_equation_says(center):
    outline = (20 + 9 * np.sin(5 * np.arange(RAYS) * 2 * np.pi / RAYS)).astype(np.float32)
    dy, dx = Y - center[0], X - center[1]
    border = np.interp(np.arctan2(dy, dx) / (2 * np.pi) * RAYS, np.arange(RAYS), outline, period=RAYS)
    expected = ((border - np.hypot(dy, dx)) / 1.5).clip(-1, 1)
    # Angles are good to an eighth of a ray, over which this outline moves by up to 0.55 px.
    assert np.abs(insideness(np.array([center]), outline[None], Y.shape) - expected).max() < 0.55 / 1.5


@pytest.mark.parametrize("factor", [1, 2, 4, 8])
@pytest.mark.parametrize("shape", [(12, 7), (3, 1), (1, 2)])
def test_rows_and_points_of_an_enlarged_image_are_those_of_the_whole(factor, shape):
    small = np.random.default_rng(0).random(shape, np.float32)
    whole = enlarge(small, factor, [side * factor - factor // 2 for side in shape])
    rows = np.empty_like(whole[len(whole) // 3 :])
    enlarge_rows(small, factor, len(whole) // 3, rows)
    assert np.allclose(rows, whole[len(whole) // 3 :], atol=1e-5)
    assert np.allclose(enlarged_at(small, factor, *np.nonzero(whole + 1)), whole.ravel(), atol=1e-5)


@pytest.mark.parametrize("factor", [1, 2, 3, 8])
def test_a_dot_survives_shrinking(factor):
    strokes = np.zeros((23, 29), np.uint8)
    strokes[22, 10] = 3
    assert np.argwhere(shrink_strokes(strokes, factor)).tolist() == [[22 // factor, 10 // factor]]


def test_tiles_give_what_the_whole_gives_where_nothing_reaches_past_their_halo():
    picture = np.random.default_rng(0).integers(0, 256, (1500, 2300), np.uint8)
    windows = []

    def work(window):
        windows.append(window)
        return [cv2.blur(picture[window], (21, 21)), picture[window] > 9]

    blurred, bright = in_tiles(work, picture.shape, 10)
    assert len(windows) == 6
    assert np.array_equal(blurred, cv2.blur(picture, (21, 21))) and np.array_equal(bright, picture > 9)


def test_a_cells_outline_stays_within_reach_of_its_nucleus():
    y, x = np.indices((150, 300))
    logits = np.where((abs(y - 75) < 45) & (x > 40), 6, -6).astype(np.float32)
    nucleus, flat = (np.hypot(y - 75, x - 50) < 5).astype(np.int32), np.zeros((3, *y.shape), np.float32)
    inside = outline_support(logits, flat[0], flat, nucleus, 5, 60) > 0
    assert 60 < np.hypot(y - 75, x - 50)[inside].max() < 72
