import drawn
import numpy as np
import pytest
from scipy.spatial import ConvexHull
from skimage.measure import regionprops

from napari_cytoseg import Settings, train
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.imaging.shape import measure_shapes

Y, X = np.indices((80, 120))


def test_a_cell_worked_by_hand():
    cells = np.where(np.hypot(Y - 40, (X - 50) / 1.5) < 24, 7, np.where((Y < 9) & (X > 105), 9, 0))
    nuclei = (np.hypot(Y - 40, X - 40) < 8) + 2 * (np.hypot(Y - 40, X - 62) < 8)
    image = np.select([nuclei > 0, cells > 0], [20, 100], 200).astype(np.uint8)[..., None].repeat(3, 2)
    table = Cells.from_labels(cells, nuclei).measure(image, 0.5).set_index("cell")
    cell, theirs = table.loc[7], regionprops(cells)[0]
    assert (cell.x_um, cell.y_um, cell.nuclei) == (25, 20, 2)
    assert cell.cell_area_um2 == theirs.area / 4 == cell.nucleus_area_um2 + cell.cytoplasm_area_um2
    assert cell.nc_ratio == (nuclei > 0).sum() / theirs.area
    assert cell.cell_perimeter_um == pytest.approx(theirs.perimeter_crofton / 2)
    assert cell.cell_eccentricity == pytest.approx(theirs.eccentricity)
    assert cell.cell_solidity == pytest.approx(theirs.solidity, abs=0.03)
    assert cell.cell_circularity == pytest.approx(0.94, abs=0.02)
    assert (cell.nucleus_mean_od, cell.cytoplasm_mean_od) == pytest.approx((1, np.log10(2)))
    assert cell.nucleus_integrated_od_um2 == pytest.approx(cell.nucleus_area_um2)
    assert (cell.chromatin_od_sd, cell.chromatin_contrast) == pytest.approx((0, 0), abs=1e-3)
    assert table.touches_edge.tolist() == [False, True]
    assert table.nc_ratio[9] == 0 and np.isnan(table.nucleus_mean_od[9])


def test_texture_is_measured_on_the_original_pixels_and_columns_name_their_unit():
    plain, smoothed = (
        train([drawn.field()], [drawn.strokes()], Settings(pde_iterations=n)).segment(drawn.field()).table
        for n in (0, 30)
    )
    assert smoothed.chromatin_contrast.mean() == pytest.approx(plain.chromatin_contrast.mean(), rel=0.3)
    assert plain.nucleus_area_px2.tolist() == pytest.approx([np.pi * drawn.NUCLEUS_RADIUS**2] * 6, rel=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_solidity_counts_the_pixel_centres_in_the_hull(seed):
    rng, labels = np.random.default_rng(seed), np.zeros(Y.shape, np.int32)
    labels.flat[rng.choice(labels.size, 40, replace=False)] = rng.choice([1, 2, 4], 40)
    solidity = measure_shapes(labels, 5).solidity
    for label in (1, 2, 4):
        sides = ConvexHull(np.argwhere(labels == label)).equations
        within = (np.dstack([Y, X, np.ones(Y.shape)]) @ sides.T < 1e-9).all(axis=2)
        assert solidity[label] == (labels == label).sum() / within.sum()
    assert np.isnan(solidity[3])
