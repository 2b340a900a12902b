import heapq
import itertools

import numpy as np
import pytest

from napari_cytoseg.segmentation.geodesic import nearest_seeds, nearness


def literal_paths(seeds, costs):
    """Dijkstra's algorithm. Of equally cheap seeds, the lowest number wins."""
    owners, totals = np.zeros_like(seeds), np.full(seeds.shape, np.inf)
    queue = [(0, seeds[y, x], y, x) for y, x in np.argwhere(seeds)]
    heapq.heapify(queue)
    while queue:
        total, owner, y, x = heapq.heappop(queue)
        if not owners[y, x]:
            owners[y, x], totals[y, x] = owner, total / 5
            for v, u in itertools.product((y - 1, y, y + 1), (x - 1, x, x + 1)):
                if 0 <= v < len(seeds) and 0 <= u < seeds.shape[1] and costs[v, u]:
                    length = 5 if v == y or u == x else 7
                    heapq.heappush(queue, (total + length * int(costs[v, u]), owner, v, u))
    return owners, totals


@pytest.mark.parametrize("shape", [(40, 50), (1, 70), (33, 1), (20, 16), (9, 17), (25, 32)])
@pytest.mark.parametrize("walls", [0, 0.45])
def test_the_sweeps_find_the_cheapest_paths_through_a_maze(shape, walls):
    rng, seeds = np.random.default_rng(0), np.zeros(shape, np.int32)
    costs = (rng.choice([1, 2, 30, 255], shape) * (rng.random(shape) >= walls)).astype(np.uint8)
    seeds.flat[rng.choice(seeds.size, 4, replace=False)] = 1, 2, 3, 3
    owners, totals = literal_paths(seeds, costs)
    assert np.array_equal(nearest_seeds(seeds, costs), owners)
    assert np.allclose(nearness(seeds > 0, costs, 50.0), np.exp(-np.minimum(totals / 50, 4)), atol=1e-4)
