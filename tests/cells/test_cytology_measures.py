import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist
from skimage import draw
from skimage.color import rgb2hed, rgb2hsv, rgb_from_hed
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.nucleus_table import measure_nuclei
from napari_cytoseg.cells.outlines import CellOutline, Outlines
from napari_cytoseg.cells.relative_area import relative_nucleus_area
from napari_cytoseg.cells.stains import stain_grades, stain_score
from napari_cytoseg.core.errors import CytosegError

Y, X = np.indices((140, 140))
RADIUS, ANGLE = np.hypot(Y - 70, X - 70), np.arctan2(Y - 70, X - 70)
GREY = np.full((140, 140, 3), 100, np.uint8)


def ellipse(*axes_and_turn, centre=(70, 70)):
    mask = np.zeros(Y.shape, bool)
    mask[draw.ellipse(*centre, *axes_and_turn[:2], Y.shape, axes_and_turn[2])] = True
    return mask


def row(nucleus, image=GREY, cell=None, pixel_size=None):
    cells = (nucleus > 0 if cell is None else cell).astype(np.int32)
    found = Cells.from_labels(cells, nucleus.astype(np.int32), glass=(255, 255, 255))
    return found.measure(image, pixel_size).iloc[0]


def pixels(density):
    return np.rint(255 * 10.0**-density).astype(np.uint8)


@pytest.mark.parametrize("turn", [0, 0.3, 0.8, 2])
def test_diameters_of_ellipses(turn):
    cell = row(ellipse(10, 20, -turn), cell=ellipse(30, 60, turn), pixel_size=0.5)
    assert cell.filter(like="diameter").tolist() == pytest.approx([60, 30, 20, 10], abs=0.5)


@pytest.mark.parametrize("seed", range(6))
def test_ragged_shapes_agree_with_scikit_image_and_shapely(seed):
    mask = gaussian_filter(np.random.default_rng(seed).normal(size=Y.shape), 6) * 200 + 35 > RADIUS
    ours, theirs = row(mask), regionprops(mask.astype(int))[0]
    assert ours.cell_max_diameter_px == pytest.approx(theirs.feret_diameter_max, abs=0.75)
    middles = [theirs.coords + step for step in ((0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5))]
    hull = shapely.get_coordinates(shapely.multipoints(np.concatenate(middles)).convex_hull)
    assert ours.cell_max_diameter_px == pytest.approx(pdist(hull).max(), abs=0.05)
    normals = np.diff(hull, axis=0)[:, ::-1] * (1, -1)
    narrowest = np.ptp(hull @ normals.T / np.hypot(*normals.T), axis=0).min()
    assert ours.cell_min_diameter_px == pytest.approx(narrowest, rel=0.01)
    axes = np.array([theirs.axis_major_length, theirs.axis_minor_length])
    fitted = ellipse(
        *axes * np.sqrt(theirs.area / np.pi / axes.prod()), theirs.orientation, centre=theirs.centroid
    )
    assert ours.nucleus_irregularity == pytest.approx((mask & ~fitted).sum() / mask.sum(), abs=0.005)


def test_waves_make_a_membrane_irregular_and_elongation_does_not():
    assert row(ellipse(15, 50, 0.5)).nucleus_irregularity < 0.01
    for depth in (0.1, 0.2):  # The crests of a sine hold 2 / π of its height, over half of the border.
        wavy = 40 * (1 + depth * np.sin(7 * ANGLE)) > RADIUS
        assert row(wavy).nucleus_irregularity == pytest.approx(2 * depth / np.pi, rel=0.06)


@pytest.mark.parametrize(("width", "turn"), [(4, 0), (4, 1), (9, 0.4)])
def test_coarseness_is_the_width_of_stripes(width, turn):
    density = 0.5 + 0.2 * np.sin(np.pi * (X * np.cos(turn) + Y * np.sin(turn)) / width)
    cell = row(RADIUS < 60, pixels(np.dstack([density] * 3)), pixel_size=0.5)
    assert cell.chromatin_coarseness_um == pytest.approx(width / 2, rel=0.04)
    assert row(RADIUS < 60).chromatin_coarseness_px == 0


def test_coarseness_agrees_with_the_cooccurrence_matrix():
    noise = gaussian_filter(np.random.default_rng(0).normal(size=Y.shape), 2)
    levels = np.rint(50 + 10 * noise / noise.std()).astype(np.uint8)
    contrast = graycoprops(graycomatrix(levels, [1], [0, np.pi / 2], 256), "contrast").sum()
    cell = row(RADIUS >= 0, pixels(np.dstack([levels / 100] * 3)))
    assert cell.chromatin_coarseness_px == pytest.approx(np.pi * levels.std() / contrast**0.5, rel=0.02)


def test_stains_are_unmixed_and_colours_named():
    vectors = rgb_from_hed / np.linalg.norm(rgb_from_hed, axis=1, keepdims=True)
    amounts = {"nucleus": (0.6, 0, 0.4), "cytoplasm": (0.1, 0.3, 0)}
    image = pixels(np.where(RADIUS[..., None] < 20, *(np.array(each) @ vectors for each in amounts.values())))
    cell = row(RADIUS < 20, image, RADIUS < 50)
    for part, color in (("nucleus", image[70, 70]), ("cytoplasm", image[70, 100])):
        ours = [cell[f"{part}_{stain}_od"] for stain in ("haematoxylin", "eosin", "dab")]
        assert ours == pytest.approx(amounts[part], abs=0.015)
        # scikit-image divides densities by 6, and leaves its vectors a little off unit length.
        assert ours == pytest.approx(6 * rgb2hed(color) * np.linalg.norm(rgb_from_hed, axis=1), abs=1e-3)
        hue, saturation, _ = rgb2hsv(color)
        assert (cell[f"{part}_hue"], cell[f"{part}_saturation"]) == pytest.approx(
            (360 * hue, saturation), 1e-3
        )
    assert row(RADIUS < 20, image).filter(regex="^cytoplasm_(hue|sat|dab)").isna().tolist() == [True] * 3


def test_percent_positive_and_h_score():
    densities = [0, 0.1, 0.2, 0.3, 0.5, 0.6, 2, 0.19, np.nan]
    assert stain_score(densities) == ((3, 2, 1, 2), 62.5, 125)
    assert stain_grades(densities, [0.5])[:-1].tolist() == [0, 0, 0, 0, 1, 1, 1, 0]
    assert np.isnan([stain_score(densities, [0.5]).h_score, stain_score([]).percent_positive]).all()
    for thresholds in ([], [0.4, 0.2], [np.nan], [1, 2, 3, 4]):
        with pytest.raises(CytosegError, match="rising thresholds"):
            stain_score(densities, thresholds)


def test_each_nucleus_has_a_row_and_the_largest_is_in_its_cells():
    nuclei = 5 * ellipse(6, 9, 0, centre=(50, 70)) + 2 * ellipse(10, 16, 1, centre=(85, 70))
    cells = Cells.from_labels(3 * (RADIUS < 50), nuclei, corner=(100, 0), attributes={"type": {3: "LSIL"}})
    table, cell = measure_nuclei(cells, GREY), cells.measure(GREY).iloc[0]
    large, small = regionprops(nuclei)
    assert table[["cell", "nucleus", "type"]].to_numpy().tolist() == [[3, 1, "LSIL"], [3, 2, "LSIL"]]
    assert table.nucleus_area_px2.tolist() == [small.area, large.area]
    assert table.y_px.tolist() == pytest.approx([150, 185])
    assert table.nucleus_eccentricity.tolist() == pytest.approx([small.eccentricity, large.eccentricity])
    assert (cell.nuclei, cell.largest_nucleus_area_px2) == (2, large.area)
    assert cell.nucleus_max_diameter_px == pytest.approx(large.feret_diameter_max, abs=0.75)
    none = measure_nuclei(Cells.from_labels(cells.cells, 0 * nuclei, attributes=cells.attributes), GREY)
    assert none.empty and list(none) == list(table)


def test_overlapping_cells_and_nuclei_are_measured_as_if_alone():
    image = np.random.default_rng(0).integers(30, 250, GREY.shape, np.uint8)
    centres = {1: shapely.Point(55, 70), 2: shapely.Point(75, 70)}
    drawn = [CellOutline(n, at.buffer(30 + 5 * n), at.buffer(10 + 4 * n)) for n, at in centres.items()]
    for measure in (Cells.measure, measure_nuclei):
        both, *alone = (
            measure(Cells.from_outlines(Outlines(tuple(some)), Y.shape), image)
            for some in (drawn, drawn[:1], drawn[1:])
        )
        own = both.filter(regex="nucleus|chromatin|diameter").columns
        pd.testing.assert_frame_equal(
            both[own], pd.concat(alone, ignore_index=True)[own], check_dtype=False, atol=1e-6
        )


def test_nuclear_area_against_a_reference_type():
    table = pd.DataFrame(
        {
            "image": list("aaaaabb"),
            "type": ["ref", "ref", "ref", "ref", "odd", "odd", "odd"],
            "largest_nucleus_area_um2": [30, 40, 5, 0, 105, 70, 35],
            "touches_edge": [False, False, True, *[False] * 4],
        }
    )
    assert relative_nucleus_area(table, "ref")[4:].tolist() == [3, 2, 1]
    by_image = relative_nucleus_area(table, "ref", ["image"])
    assert by_image[4] == 3 and by_image.isna().tolist() == [False] * 3 + [True, False, True, True]
    with pytest.raises(CytosegError, match="teach types first"):
        relative_nucleus_area(table.drop(columns="type"), "ref")
