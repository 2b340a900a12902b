"""Di Zenzo's colour gradient (Computer Vision, Graphics and Image Processing 33, 1986)."""

import numpy as np

from napari_cytoseg.threads import in_bands, kernel


@kernel
def _gradient_rows(colors: np.ndarray, out: np.ndarray, start: int, stop: int) -> None:
    height, width, channels = colors.shape
    for y in range(start, stop):
        up, down = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            left, right = max(x - 1, 0), min(x + 1, width - 1)
            xx = yy = xy = np.float32(0)
            for c in range(channels):
                dx = colors[y, right, c] - colors[y, left, c]
                dy = colors[down, x, c] - colors[up, x, c]
                xx += dx * dx
                yy += dy * dy
                xy += dx * dy
            spread = np.sqrt((xx - yy) * (xx - yy) + np.float32(4) * xy * xy)
            out[y, x] = np.sqrt((xx + yy + spread) * np.float32(1 / 8))


def color_gradient(colors: np.ndarray) -> np.ndarray:
    """√λ₊ of the tensor Σ ∇Iᶜ ∇Iᶜᵀ of a float32 (H, W, C) image: colour distance for each pixel moved."""
    out = np.empty(colors.shape[:2], np.float32)
    in_bands(lambda start, stop: _gradient_rows(colors, out, start, stop), len(out), 128)
    return out
