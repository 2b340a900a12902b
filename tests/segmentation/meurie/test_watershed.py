import heapq
import itertools

import numpy as np
import pytest
from scipy.special import softmax

from napari_cytoseg.segmentation.logits import CERTAIN, Logits
from napari_cytoseg.segmentation.meurie.gradient import color_gradient
from napari_cytoseg.segmentation.meurie.markers import (
    confident_markers,
    eroded_markers,
    number_markers,
    number_patches,
)
from napari_cytoseg.segmentation.meurie.watershed import LEVELS_PER_UNIT, color_watershed


def literal_watershed(colors, gradient, seeds, alpha):
    regions, queue, arrival = seeds.copy(), [], itertools.count()

    def offer(y, x):
        mean = colors[regions == regions[y, x]].astype(float).mean(0)
        for v, u in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
            if 0 <= v < len(regions) and 0 <= u < regions.shape[1] and regions[v, u] == 0:
                cost = (1 - alpha) * np.linalg.norm(mean - colors[v, u]) + alpha * float(gradient[v, u])
                heapq.heappush(queue, (int(cost * LEVELS_PER_UNIT), next(arrival), v, u, regions[y, x]))

    for y, x in np.argwhere(seeds > 0):
        offer(y, x)
    while queue:
        *_, y, x, region = heapq.heappop(queue)
        if regions[y, x] == 0:
            regions[y, x] = region
            offer(y, x)
    return regions


@pytest.mark.parametrize("alpha", [0, 0.3, 1])
@pytest.mark.parametrize("shape", [(14, 19), (1, 25), (25, 1), (2, 12)])
def test_the_kernel_is_equation_7(shape, alpha):
    rng = np.random.default_rng(3)
    colors, seeds = rng.random((*shape, 3), np.float32), np.zeros(shape, np.int32)
    seeds.flat[rng.choice(seeds.size, 6, replace=False)] = [1, 1, 2, 3, 4, 4]
    planes = colors.transpose(2, 0, 1).copy()
    gradient = color_gradient(planes)
    assert np.array_equal(
        color_watershed(planes, gradient, seeds, alpha), literal_watershed(colors, gradient, seeds, alpha)
    )


def test_each_class_has_its_own_erosions():
    classified = np.repeat([1, 2, 3], 6)[None].repeat(5, 0).astype(np.uint8)
    assert "".join(map(str, eroded_markers(classified, {1: 0, 2: 1, 3: 3})[2])) == "111111022220000333"


def test_adaptive_markers_shrink_only_where_there_is_doubt():
    lead = np.log(np.array([[99, 4, 1.5]], np.float32))
    assert confident_markers(np.array([[1, 2, 3]], np.uint8), lead, 0.7).tolist() == [[1, 2, 0]]


def test_numbered_markers_keep_their_class():
    markers = np.random.default_rng(0).integers(0, 4, (19, 21)).astype(np.uint8)
    for seeds, classes in (number_markers(markers), number_patches(markers, 8)):
        assert np.array_equal(classes[seeds], markers)
        assert np.array_equal(seeds > 0, markers > 0)


def test_probabilities_are_the_softmax_of_the_odds_and_zero_for_what_cannot_be():
    nucleus, cytoplasm = np.random.default_rng(0).normal(0, 8, (2, 9, 30)).astype(np.float32)
    nucleus[0] = -CERTAIN
    expected = softmax(np.dstack([np.minimum(-cytoplasm, 0), np.minimum(cytoplasm, 0), nucleus]), axis=2)
    probabilities = Logits(nucleus, cytoplasm).probabilities()
    assert np.allclose(probabilities, expected, atol=1e-5) and not probabilities[0, :, 2].any()
