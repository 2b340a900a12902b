"""What it takes to flood a relief from the top down, joining regions as they meet."""

import numpy as np

from napari_cytoseg.core.threads import kernel


@kernel
def find_root(parents: np.ndarray, item: int) -> int:
    """The representative of `item` in a union-find forest."""
    while parents[np.uint32(item)] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@kernel
def highest_first(levels: np.ndarray) -> np.ndarray:
    """The places of the whole numbers above 0 in a flat array, by counting sort."""
    places, count, top = np.empty(len(levels), np.uint32), np.uint32(0), 0
    for p in range(len(levels)):
        places[count] = p
        count = np.uint32(count + (levels[p] > 0))
        top = max(top, levels[p])
    starts, order = np.zeros(top + 1, np.uint32), np.empty(count, np.uint32)
    for i in range(count):
        starts[np.uint32(levels[places[i]] - 1)] += 1
    for level in range(top - 1, -1, -1):
        starts[level] += starts[level + 1]
    for i in range(count):
        own = np.uint32(levels[places[i]])
        order[starts[own]] = places[i]
        starts[own] += 1
    return order


@kernel
def sole_label(labels: np.ndarray, places: tuple[np.uint32, ...]) -> int:
    """The one label above 0 at these four places: 0 if there is none, and -1 if there are several.

    Nearly every pixel joins a single region, and this tells so without a branch to mispredict.
    """
    a, b, c, d = labels[places[0]], labels[places[1]], labels[places[2]], labels[places[3]]
    highest = max(a, b, c, d)
    # Unsigned, 0 less 1 is the largest number.
    lowest = min(np.uint32(a - 1), np.uint32(b - 1), np.uint32(c - 1), np.uint32(d - 1))
    return highest if lowest == np.uint32(highest - 1) else -1
