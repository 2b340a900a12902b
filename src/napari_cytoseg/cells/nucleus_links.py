"""Lines that join the nuclei of one cell, which show that it has several."""

from itertools import groupby

import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.labels import consecutive


@kernel
def _sums(cells: np.ndarray, nuclei: np.ndarray, highest: int) -> np.ndarray:
    """For each nucleus: its area, and the sums of x, of y and of its cell's number."""
    sums = np.zeros((highest + 1, 4))
    for y in range(nuclei.shape[0]):
        for x in range(nuclei.shape[1]):
            nucleus = nuclei[y, x]
            if nucleus > 0:
                sums[nucleus, 0] += 1
                sums[nucleus, 1] += x
                sums[nucleus, 2] += y
                sums[nucleus, 3] += cells[y, x]
    return sums


def nucleus_links(cells: np.ndarray, nuclei: np.ndarray) -> np.ndarray:
    """(N, 2, 2): the (x, y) of two nuclei's centres. Each goes to the nearest earlier one in its cell."""
    if nuclei.max() > nuclei.size:
        nuclei = consecutive(nuclei)[0]
    sums = _sums(cells, nuclei, int(nuclei.max()))
    sums = sums[sums[:, 0] > 0]
    centers, owners = sums[:, 1:3] / sums[:, :1], np.rint(sums[:, 3] / sums[:, 0]).tolist()
    links = []
    for cell, members in groupby(sorted(range(len(owners)), key=owners.__getitem__), owners.__getitem__):
        own = list(members)
        for count in range(1, len(own) if cell else 0):
            earlier, center = centers[own[:count]], centers[own[count]]
            links.append((center, earlier[np.hypot(*(earlier - center).T).argmin()]))
    return np.reshape(links, (-1, 2, 2))
