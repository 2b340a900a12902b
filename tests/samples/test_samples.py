import numpy as np
import pytest
from skimage.measure import label

from napari_cytoseg.samples.papanicolaou import papanicolaou_field
from napari_cytoseg.samples.strokes import simulate_strokes


@pytest.fixture(scope="module")
def field():
    return papanicolaou_field()


def test_the_truth_describes_the_picture(field):
    assert field.image.shape == (574, 752, 3) and field.image.dtype == np.uint8
    assert len(np.unique(field.nuclei)) == len(np.unique(field.cells)) == len(field.outlines) + 1 > 90
    # Cells whose nuclei lie beyond the frame are cytoplasm with no number.
    known = (field.cells > 0) | (field.truth != 2)
    np.testing.assert_array_equal(field.truth[known], (1 + (field.cells > 0) + (field.nuclei > 0))[known])
    np.testing.assert_array_equal(field.cells[field.nuclei > 0], field.nuclei[field.nuclei > 0])
    glass, cytoplasm, nucleus = (field.image[field.truth == value].mean() for value in (1, 2, 3))
    assert glass > cytoplasm + 40 > nucleus + 80


def test_it_has_overlaps_and_mucus_as_dark_as_cytoplasm(field):
    assert label(field.cells > 0).max() < 80
    red = field.image[..., 0]
    assert np.percentile(red[field.truth == 1], 1) < np.percentile(red[field.truth == 2], 70)


def test_the_seed_decides_everything(field):
    again = papanicolaou_field(0)
    assert np.array_equal(again.image, field.image) and np.array_equal(again.strokes, field.strokes)
    assert not np.array_equal(papanicolaou_field(1).truth, field.truth)


@pytest.mark.parametrize("seed", range(3))
def test_strokes_are_few_and_right(field, seed):
    strokes = simulate_strokes(field.truth, 4, seed=seed)
    assert (strokes == field.truth)[strokes > 0].all() and (strokes > 0).mean() < 0.01
    assert all(2 <= label(strokes == value).max() <= 4 for value in (1, 2, 3))


def test_a_tiny_class_is_painted_and_a_missing_one_is_not():
    assert simulate_strokes(np.array([[1, 0, 3]])).tolist() == [[1, 0, 3]]
