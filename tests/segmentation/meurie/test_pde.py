import numpy as np
import pytest

from napari_cytoseg.segmentation.meurie.gradient import color_gradient
from napari_cytoseg.segmentation.meurie.pde import simplify


def minmod(a, b):
    return np.where(a * b > 0, np.sign(a) * np.minimum(abs(a), abs(b)), 0)


def literal_pde(image, iterations, r, attachment, shock):
    original = image.astype(float)
    current, time_step = original.copy(), 1 / (5 + attachment + 2 * shock)
    for _ in range(iterations):
        framed, change = np.pad(current, ((1, 1), (1, 1), (0, 0)), "edge"), np.zeros_like(current)
        for y, x in np.ndindex(image.shape[:2]):
            n = framed[y : y + 3, x : x + 3]
            slopes = np.stack([n[1, 2] - n[1, 0], n[2, 1] - n[0, 1]]) / 2
            values, vectors = np.linalg.eigh(slopes @ slopes.T / 3)
            xi, eta = vectors.T
            xy = (n[2, 2] - n[2, 0] - n[0, 2] + n[0, 0]) / 4
            hessian = np.array([[n[1, 2] - 2 * n[1, 1] + n[1, 0], xy], [xy, n[2, 1] - 2 * n[1, 1] + n[0, 1]]])
            across, along = (np.einsum("i,ijc,j", v, hessian, v) for v in (eta, xi))
            g = np.exp(-values[1] / (2 * r**2))
            upwind = np.hypot(
                minmod(n[1, 2] - n[1, 1], n[1, 1] - n[1, 0]), minmod(n[2, 1] - n[1, 1], n[1, 1] - n[0, 1])
            )
            flow = time_step * (g * across + along - shock * (1 - g) * np.sign(across) * upwind)
            beside = n[[0, 1, 1, 1, 2], [1, 0, 1, 2, 1]] - n[1, 1]
            change[y, x] = flow.clip(beside.min(0), beside.max(0))
        current += change + time_step * attachment * (original - current)
    return current


def noisy_edge(shape, seed=0):
    step = np.where(np.indices(shape).sum(0) > sum(shape) / 2, 170, 70)[..., None] * [1, 0.8, 1.2]
    return (step + np.random.default_rng(seed).normal(0, 6, (*shape, 3))).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("values", [(4, 10, 0.1, 0.2), (3, 2, 2, 2), (3, 100, 0, 0)])
def test_the_kernel_is_the_equation(values):
    image = noisy_edge((13, 17))
    assert np.abs(simplify(image, *values) - literal_pde(image, *values)).max() < 0.52


def test_bands_leave_no_seam():
    image = noisy_edge((260, 20))
    assert np.array_equal(
        simplify(image, 6, 10, 0.1, 0.2)[56:-6], simplify(image[50:], 6, 10, 0.1, 0.2)[6:-6]
    )


@pytest.mark.parametrize("r", [0.5, 100])
@pytest.mark.parametrize("attachment", [0, 2])
@pytest.mark.parametrize("shock", [0, 2])
def test_the_most_extreme_settings_are_stable(r, attachment, shock):
    image = noisy_edge((30, 30))
    out = simplify(image, 100, r, attachment, shock).astype(int)
    assert image.min() <= out.min() <= out.max() <= image.max()


def test_noise_goes_and_the_edge_stays():
    image = noisy_edge((40, 40))
    out = simplify(image, 12, 10, 0.1, 0.2)[..., 0].astype(float)
    assert out[:12, :12].std() < image[:12, :12, 0].std() / 2
    assert out[21, 21] - out[19, 20] > 70


def test_the_gradient_is_the_root_of_the_tensors_largest_eigenvalue():
    colors = np.random.default_rng(1).random((9, 11, 3), np.float32)
    slopes = np.stack(np.gradient(colors, axis=(0, 1)), axis=2)
    largest = np.linalg.eigvalsh(slopes @ slopes.swapaxes(2, 3))[..., 1]
    assert np.allclose(
        color_gradient(colors.transpose(2, 0, 1).copy())[1:-1, 1:-1], np.sqrt(largest)[1:-1, 1:-1], atol=1e-5
    )
