import numpy as np
import pytest
import shapely

from napari_cytoseg.segmentation.shapes.stars import RAYS, Stars, paint_stars, star_masks

SHAPE = (70, 90)
Y, X = np.indices(SHAPE)
ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
WAVY = 20 + 6 * np.sin(3 * ANGLES)


def stars(*cells):
    centers, radii = zip(*cells, strict=True)
    return Stars(
        np.array(centers, np.float32), np.array([np.broadcast_to(r, RAYS) for r in radii], np.float32)
    )


@pytest.mark.parametrize("center", [(44.6, 35.3), (88.5, 2.0), (-4.0, -9.0)])
def test_an_outline_is_filled_as_its_equation_says(center):
    dx, dy, one = X - center[0], Y - center[1], stars((center, WAVY))
    expected = np.hypot(dx, dy) / np.interp(np.arctan2(dy, dx), ANGLES, WAVY, period=2 * np.pi)
    distances, owners = paint_stars(one, SHAPE, 1.3)
    assert np.abs(distances - np.minimum(expected, 1.3)).max() < 0.01
    assert np.array_equal(owners, distances < np.float32(1.3))
    assert np.array_equal(next(star_masks(one, np.array([[5, 70, 9, 90]]))), distances[5:, 9:] < 1)


def test_the_smaller_cell_is_on_top_and_the_margin_goes_to_the_nearer():
    owners = paint_stars(stars(((52, 35), 8), ((30, 35), 25)), SHAPE, 1.3)[1]
    assert owners[35, [10, 42, 46, 58, 61, 70]].tolist() == [2, 2, 1, 1, 1, 0]


def test_an_outline_seen_from_its_centroid_covers_the_same_area():
    lopsided = stars(((40, 30), 20 + 12 * np.cos(ANGLES - 1)))
    before, after = (shapely.Polygon(each.corners()[0]) for each in (lopsided, lopsided.recentered()))
    assert lopsided.recentered().centers[0] == pytest.approx(before.centroid.coords[0], abs=0.1)
    assert before.symmetric_difference(after).area < 0.01 * before.area
    assert np.pi * lopsided.sizes()[0] ** 2 == pytest.approx(before.area, rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_an_outline_obeys_any_point_and_keeps_its_far_side(seed):
    rng, one = np.random.default_rng(seed), stars(((0, 0), WAVY))
    angle, distance, is_inside = rng.uniform(0, 2 * np.pi), rng.uniform(8, 45), rng.random() < 0.5
    point = distance * np.array([np.cos(angle), np.sin(angle)])
    moved = one.obeying([0], [point], [is_inside])
    assert shapely.Polygon(moved.corners()[0]).contains(shapely.Point(point)) == is_inside
    far = np.cos(ANGLES - angle) < 0
    assert np.array_equal(moved.radii[0, far], one.radii[0, far])
