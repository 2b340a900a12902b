"""An image's distinct colours, so that a colour classifier sees each once."""

import numpy as np

from napari_cytoseg.core.threads import kernel


@kernel
def _distinct(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # A two-level table: a 4×4×4 cube of colours gets a block of slots only when the image has a colour in it.
    blocks = np.full(1 << 18, -1, np.int32)
    slots = np.empty((min(len(pixels), 1 << 18), 64), np.int32)
    colors = np.empty((min(len(pixels), 1 << 24), 3), np.uint8)
    index = np.empty(len(pixels), np.int32)
    used = count = 0
    for i in range(len(pixels)):
        r, g, b = np.int64(pixels[i, 0]), np.int64(pixels[i, 1]), np.int64(pixels[i, 2])
        cube, corner = (r >> 2) << 12 | (g >> 2) << 6 | b >> 2, (r & 3) << 4 | (g & 3) << 2 | b & 3
        if blocks[cube] < 0:
            blocks[cube] = used
            slots[used] = -1
            used += 1
        if slots[blocks[cube], corner] < 0:
            slots[blocks[cube], corner] = count
            colors[count, 0], colors[count, 1], colors[count, 2] = r, g, b
            count += 1
        index[i] = slots[blocks[cube], corner]
    return colors[:count].copy(), index


def distinct_colors(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 3) colours of a uint8 image, and for each pixel its row among them."""
    colors, index = _distinct(np.ascontiguousarray(image).reshape(-1, 3))
    return colors, index.reshape(image.shape[:2])
