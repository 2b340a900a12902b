import numpy as np
import pytest

from napari_cytoseg.imaging.scaling import enlarge, enlarged_at, shrink_strokes


@pytest.mark.parametrize("factor", [1, 2, 4, 8])
@pytest.mark.parametrize("shape", [(12, 7), (3, 1), (1, 2)])
def test_points_of_an_enlarged_image_are_those_of_the_whole(factor, shape):
    small = np.random.default_rng(0).random(shape, np.float32)
    whole = enlarge(small, factor, [side * factor - factor // 2 for side in shape])
    assert np.allclose(enlarged_at(small, factor, *np.nonzero(whole + 1)), whole.ravel(), atol=1e-5)


@pytest.mark.parametrize("factor", [1, 2, 3, 8])
def test_a_dot_survives_shrinking(factor):
    strokes = np.zeros((23, 29), np.uint8)
    strokes[22, 10] = 3
    assert np.argwhere(shrink_strokes(strokes, factor)).tolist() == [[22 // factor, 10 // factor]]
