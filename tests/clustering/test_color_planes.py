import numpy as np
import pytest
from skimage import color

from napari_cytoseg.clustering.color_planes import color_plane

IMAGE = (
    np.random.default_rng(0).normal((180, 120, 90), (25, 12, 5), (20, 30, 3)).clip(0, 255).astype(np.uint8)
)


def components(samples):
    centred = samples - samples.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False)[2]
    return np.array([centred @ (axis * np.sign(axis[np.abs(axis).argmax()])) for axis in axes])


def test_karhunen_loeve_puts_the_largest_variance_first():
    expected = components(IMAGE.reshape(-1, 3).astype(float))[:2]
    assert np.allclose(color_plane(IMAGE, "KL").reshape(2, -1), expected, atol=1e-3)


@pytest.mark.parametrize(("name", "convert"), [("LAB", color.rgb2lab), ("LUV", color.rgb2luv)])
def test_uniform_spaces_give_lightness_and_the_first_chroma_component(name, convert):
    colors = convert(IMAGE).reshape(-1, 3)
    expected = 2.55 * np.array([colors[:, 0], components(colors[:, 1:])[0]])
    assert np.allclose(color_plane(IMAGE, name).reshape(2, -1), expected, atol=0.3)


def test_intensity_and_saturation():
    image = np.array([[(0, 0, 0), (90, 90, 90), (255, 0, 0), (150, 100, 50)]], np.uint8)
    assert np.allclose(color_plane(image, "IS")[:, 0], [[0, 90, 85, 100], [0, 0, 255, 127.5]])


def test_axes_can_come_from_a_part_or_from_another_image():
    inside = np.zeros(IMAGE.shape[:2], bool)
    inside[:8] = True
    expected = color_plane(IMAGE[:8], "KL")
    assert np.allclose(color_plane(IMAGE, "KL", inside)[:, :8], expected, atol=1e-3)
    assert np.allclose(color_plane(IMAGE[:2], "KL", like=IMAGE[:8]), expected[:, :2], atol=1e-3)
