"""The shipped networks, on exact shapes and on drawn slides that they were not trained on."""

import cv2
import drawn
import numpy as np
import pytest
import shapely
from scipy.optimize import linear_sum_assignment

from napari_cytoseg import Settings, read_image, train
from napari_cytoseg.samples.blood import BloodSlide
from napari_cytoseg.samples.papanicolaou import papanicolaou_field
from napari_cytoseg.samples.strokes import simulate_strokes
from napari_cytoseg.segmentation.shapes.networks import WEIGHTS

Y, X = np.indices(drawn.SHAPE)
GLASS, CYTOPLASM, NUCLEUS = np.array([(238, 236, 240), (150, 190, 200), (70, 50, 120)])


@pytest.fixture(scope="module")
def model():
    return train([drawn.field()], [drawn.strokes()])


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


def photograph(cytoplasms, nuclei):
    """Stains add where cells overlap."""
    image = GLASS * (CYTOPLASM / GLASS) ** np.sum(cytoplasms, axis=0)[..., None]
    image[np.any(nuclei, axis=0)] = NUCLEUS
    noise = np.random.default_rng(0).normal(0, 2, image.shape)
    return (cv2.GaussianBlur(image, (0, 0), 0.7) + noise).clip(0, 255).astype(np.uint8)


def ious(result, true_areas):
    """Of each true cell with the found one that it is paired with."""
    found, true = np.array([cell.extent for cell in result.outlines]), np.array(true_areas)[:, None]
    shared = shapely.area(shapely.intersection(found, true))
    table, best = shared / (shapely.area(found) + shapely.area(true) - shared), np.zeros(len(true))
    rows, columns = linear_sum_assignment(-table)
    best[rows] = table[rows, columns]
    return best


def circle(x, y, radius):
    return shapely.Point(x + 0.5, y + 0.5).buffer(radius)


def test_overlapping_cells_are_each_outlined_whole(model):
    result = model.segment(
        photograph([disc(70, 60, 26), disc(104, 60, 26)], [disc(66, 60, 8), disc(108, 60, 8)])
    )
    assert len(result.table) == 2
    assert ious(result, [circle(70, 60, 26), circle(104, 60, 26)]).min() > 0.9
    assert result.table.cell_area_px2.sum() > 1.08 * (result.cells > 0).sum()


def test_a_small_cell_takes_no_bite_out_of_the_one_it_lies_on(model):
    result = model.segment(
        photograph([disc(90, 60, 36), disc(110, 72, 12)], [disc(84, 56, 8), disc(110, 72, 7)])
    )
    large, small = ious(result, [circle(90, 60, 36), circle(110, 72, 12)])
    assert large > 0.92 and small > 0.6


def test_a_lone_cell_is_exact(model):
    assert ious(model.segment(drawn.field(3)), [circle(x, y, 22) for y, x in drawn.CENTRES]).min() > 0.95


def test_no_outline_runs_along_a_sheet_of_cytoplasm(model):
    result = model.segment(photograph([(abs(Y - 60) < 25) & (X > 5)], [disc(28, 60, 8)]))
    assert np.hypot(X - 28, Y - 60)[result.cells > 0].max() < model.tiling().halo < 120


def test_a_stroke_of_background_pushes_an_outline_back(model):
    image, strokes = photograph([disc(90, 60, 30)], [disc(80, 60, 8)]), np.zeros(drawn.SHAPE, np.uint8)
    strokes[45:76, 106:109] = 1
    assert model.segment(image).cells[60, 113] > 0 == model.segment(image, strokes).cells[60, 113]


def test_a_dab_on_a_false_nucleus_removes_all_of_it(model):
    image, strokes = (
        photograph([disc(90, 60, 32)], [disc(76, 60, 8), disc(106, 60, 7)]),
        np.zeros(drawn.SHAPE, np.uint8),
    )
    strokes[59:62, 103:109] = 2
    assert [model.segment(image, painted).nuclei.max() for painted in (None, strokes)] == [2, 1]


def test_lobes_are_cells_of_their_own_only_on_request(model):
    image = photograph([disc(90, 60, 20)], [disc(83, 56, 5.5), disc(96, 55, 5.5), disc(90, 68, 5.5)])
    assert model.segment(image).table.nuclei.tolist() == [3]
    assert model.with_settings(Settings(join_lobes=False)).segment(image).table.nuclei.max() == 1


def blood(seed):
    rng = np.random.default_rng(77)
    return BloodSlide.random(rng).draw(np.random.default_rng(seed), (400, 400))


@pytest.mark.parametrize("draw", [papanicolaou_field, blood])
def test_the_networks_beat_the_paths_on_a_drawn_slide(draw):
    painted, unseen = draw(5), draw(6)
    strokes, frame = simulate_strokes(painted.truth, 9), shapely.box(0, 0, *unseen.truth.shape[::-1])
    true = [shapely.Polygon(outline + 0.5).buffer(0) & frame for outline in unseen.outlines]
    ours, by_paths = (
        1
        - ious(train([painted.image], [strokes], Settings(shapes=shapes)).segment(unseen.image), true).mean()
        for shapes in (True, False)
    )
    assert ours < min(0.2, 0.7 * by_paths)


def test_whole_cells_of_real_clumps(shared_data):
    folder = shared_data / "pap-clumps"
    image, masks = read_image(folder / "images/000.png"), np.load(folder / "cells/000.npz")["masks"]
    strokes = cv2.imread(str(folder / "strokes/000.png"), cv2.IMREAD_UNCHANGED)
    contours = (max(cv2.findContours(mask.astype(np.uint8), 0, 1)[0], key=len) for mask in masks)
    true = [shapely.Polygon(contour[:, 0] + 0.5).buffer(0.5) for contour in contours]
    assert ious(train([image], [strokes]).segment(image, strokes), true).mean() > 0.7


def test_the_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 3_000_000


def test_a_cell_has_the_same_outline_wherever_it_lies_in_the_picture():
    field = papanicolaou_field()
    model = train([field.image], [simulate_strokes(field.truth)])
    light = model.normalization(field.image)._replace(backdrop=None)
    glass = np.full((64, *field.image.shape[1:]), light.glass).astype(np.uint8)
    near, far = (
        model.segment(np.vstack([*[glass] * count, field.image]), normalization=light).cells[-400:]
        for count in (3, 9)
    )
    assert near.max() > 10 and np.array_equal(near, far)
