import numpy as np
import pytest
import shapely
from scipy.ndimage import gaussian_filter

from napari_cytoseg.cells.outlines import outlines_of_result
from napari_cytoseg.cells.polygons import trace_mask

Y, X = np.indices((130, 140))


@pytest.mark.parametrize("blur", [0, 0.7, 1.5, 5])
def test_smooth_outlines_are_valid_and_hold_exactly_the_centres_of_their_pixels(blur):
    noise = gaussian_filter(np.random.default_rng(1).normal(size=(3, *Y.shape)), (0, blur, blur))
    cells = noise.argmax(axis=0).astype(np.int32)
    nuclei = (noise[0] > 0) * cells
    outlines = outlines_of_result(cells, nuclei, (70_000, 5))
    assert [outline.id for outline in outlines] == [1, 2]
    for outline in outlines:
        for area, labels in ((outline.cell, cells), (outline.nucleus, nuclei)):
            assert area.is_valid and shapely.box(5, 70_000, 145, 70_130).covers(area)
            assert np.array_equal(shapely.contains_xy(area, X + 5.5, Y + 70_000.5), labels == outline.id)
        assert outline.cell.buffer(0.02).covers(outline.nucleus)


@pytest.mark.parametrize(("radius", "most_corners"), [(5, 24), (9, 24), (20, 30), (60, 60)])
def test_a_disc_keeps_its_area_and_perimeter_with_few_corners(radius, most_corners):
    for x, y in 64 + np.random.default_rng(0).random((5, 2)):
        mask = np.hypot(X - x, Y - y) < radius
        disc = trace_mask(mask, smooth=True)
        assert disc.area == pytest.approx(mask.sum(), rel=0.02, abs=3.5)
        assert disc.length == pytest.approx(2 * np.sqrt(np.pi * mask.sum()), rel=0.03)
        assert shapely.get_num_coordinates(disc) <= most_corners
