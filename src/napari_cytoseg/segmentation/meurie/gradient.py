"""Di Zenzo's colour gradient (Computer Vision, Graphics and Image Processing 33, 1986)."""

import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.planes import Planes


@kernel
def _gradient(
    planes: tuple[np.ndarray, ...], scale: np.float32, row: np.ndarray, tensor: np.ndarray, out: np.ndarray
) -> None:
    height, width = out.shape
    xx, yy, xy = tensor[0], tensor[1], tensor[2]
    for y in range(height):
        for plane in planes:
            up, down = plane[max(y - 1, 0)], plane[min(y + 1, height - 1)]
            for x in range(width):
                row[x + 1] = plane[y, x]
            row[0], row[width + 1] = row[1], row[width]
            for x in range(width):
                dx, dy = row[x + 2] - row[x], down[x] - up[x]
                xx[x] += dx * dx
                yy[x] += dy * dy
                xy[x] += dx * dy
        for x in range(width):
            spread = np.sqrt((xx[x] - yy[x]) * (xx[x] - yy[x]) + np.float32(4) * xy[x] * xy[x])
            out[y, x] = scale * np.sqrt((xx[x] + yy[x] + spread) * np.float32(1 / 8))
            xx[x] = yy[x] = xy[x] = 0


def color_gradient(planes: Planes, scale: float = 1) -> np.ndarray:
    """√λ₊ of the tensor Σ ∇Iᶜ ∇Iᶜᵀ, times `scale`: the colour distance for each pixel moved."""
    out = np.empty(planes[0].shape, np.float32)
    row, tensor = np.empty(out.shape[1] + 2, np.float32), np.zeros((3, out.shape[1]), np.float32)
    _gradient(tuple(planes), np.float32(scale), row, tensor, out)
    return out
