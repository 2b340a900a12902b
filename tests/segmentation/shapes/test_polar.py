import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from napari_cytoseg.segmentation.shapes.cell_outlines import CellShapes
from napari_cytoseg.segmentation.shapes.evidence import (
    CODES_A_UNIT,
    CYTOPLASM,
    EDGE,
    NUCLEUS,
    ZERO_CODE,
    Pyramid,
    bytes_of,
)
from napari_cytoseg.segmentation.shapes.polar import PolarGrid, PolarViews, Scene
from napari_cytoseg.segmentation.shapes.polar_planes import OUTSIDE, OWN_OUTLINE
from napari_cytoseg.segmentation.shapes.stars import directions

Y, X = np.indices((61, 83))
BYTES = ((2 * X + Y)[..., None] + 4 * (np.arange(8) - EDGE) + 12).astype(np.uint8)
CODES = BYTES.view(np.uint64)[..., 0]


def test_each_level_holds_the_means_of_the_one_before():
    pyramid = Pyramid.of(CODES)
    assert [pyramid.level(level).shape for level in range(4)] == [(61, 83), (31, 42), (16, 21), (8, 11)]
    means = BYTES[:56, :80].reshape(7, 8, 10, 8, -1).mean(axis=(1, 3))
    assert np.abs(bytes_of(pyramid.level(3))[:7, :10] - means).max() <= 1.5


def test_a_view_shows_what_lies_at_each_of_its_points():
    nuclei = ((np.hypot(X - 30, Y - 30) < 5) + 2 * (np.hypot(X - 55, Y - 35) < 6)).astype(np.int32)
    shapes, grid = CellShapes.first_guess(nuclei, 60), PolarGrid(32, 24, 0.05, 1)
    rays, radii = directions(grid.rays), grid.radii(np.array([45]))
    views = PolarViews(
        Scene(Pyramid.of(CODES), nuclei, 5.0), shapes.cell_of, shapes.stars, shapes.beliefs,
        np.array([0]), shapes.stars.centers[:1], rays, radii,
    )  # fmt: skip
    (planes,), (owners,) = views.planes(0, 1)
    x, y = (30 + rays[:, axis, None] * radii[0] for axis in (0, 1))
    expected = map_coordinates(nuclei, [y, x], order=0, mode="grid-constant", cval=OUTSIDE)
    assert np.array_equal(owners, expected) and set(owners.ravel()) == {OUTSIDE, 0, 1, 2}
    # A slope is the same at every level, away from the frame.
    inner = (np.abs(x - 41) < 33) & (np.abs(y - 30) < 22)
    for plane in (EDGE, CYTOPLASM, NUCLEUS):
        slope = 2 * x + y + 4 * (plane - EDGE) + 12
        assert (planes[plane] * CODES_A_UNIT + ZERO_CODE)[inner] == pytest.approx(slope[inner], abs=1.5)
    assert np.array_equal(planes[OWN_OUTLINE] > 0.5, np.broadcast_to(radii < 15, x.shape))
