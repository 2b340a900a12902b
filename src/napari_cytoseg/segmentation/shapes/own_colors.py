"""The colours of one cell against those just around it, which no classifier for all cells can know."""

import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.segmentation.shapes.rings import RAYS

_BINS = 8
TABLE_SIZE, _LAST = _BINS**3, np.float32(_BINS - 1)
_NOISE_VARIANCE = 4
_STEPS_OUTSIDE = 16
_STRAY_SHARE = 1e-3


@kernel
def color_bins(
    red: np.ndarray, green: np.ndarray, blue: np.ndarray, frame: np.ndarray, bins: np.ndarray
) -> None:
    """Where each colour falls in the table. `frame` is an affine map from RGB to bins."""
    rows = (
        (frame[0, 0], frame[0, 1], frame[0, 2], frame[0, 3]),
        (frame[1, 0], frame[1, 1], frame[1, 2], frame[1, 3]),
        (frame[2, 0], frame[2, 1], frame[2, 2], frame[2, 3]),
    )
    for i in range(len(red)):
        index = np.float32(0)
        for axis in range(3):
            r, g, b, offset = rows[axis]
            position = np.floor(offset + r * red[i] + g * green[i] + b * blue[i])
            position = position if position > 0 else np.float32(0)
            index = index * np.float32(_BINS) + (position if position < _LAST else _LAST)
        bins[i] = np.int32(index)


@kernel
def _whiten(moments: np.ndarray, frame: np.ndarray) -> None:
    """Gram-Schmidt on the mean products of (1, R, G, B), so that a bin is one standard deviation wide."""
    for a in range(3):
        frame[a] = 0
        frame[a, a] = 1
        variance = moments[a + 1, a + 1] - moments[a + 1, 0] ** 2 + _NOISE_VARIANCE
        for b in range(a):
            shared = 0.0
            for c in range(b + 1):
                shared += frame[b, c] * (moments[a + 1, c + 1] - moments[a + 1, 0] * moments[c + 1, 0])
            for c in range(3):
                frame[a, c] -= shared * frame[b, c]
            variance -= shared**2
        frame[a, 3] = _BINS / 2
        for c in range(3):
            frame[a, c] /= np.sqrt(max(variance, 1))
            frame[a, 3] -= frame[a, c] * moments[c + 1, 0]


@kernel
def learn_own_colors(
    colors: tuple[np.ndarray, ...],
    counted: np.ndarray,
    ring: np.ndarray,
    frame: np.ndarray,
    table: np.ndarray,
) -> None:
    """Fill `frame`, and `table` with the log-odds that a colour lies inside the `ring`.

    `colors` are R, G and B on the rays, of which only those `counted` count.
    """
    red, green, blue = colors
    moments = np.zeros((4, 4))
    for ray in range(RAYS):
        for j in range(ray % 3, ring[ray], 3):
            if counted[j, ray]:
                point = (1.0, np.float64(red[j, ray]), np.float64(green[j, ray]), np.float64(blue[j, ray]))
                for a in range(4):
                    for b in range(4):
                        moments[a, b] += point[a] * point[b]
    moments /= max(moments[0, 0], 1)
    _whiten(moments, frame)
    bins = np.empty(counted.shape, np.uint32)
    color_bins(red.ravel(), green.ravel(), blue.ravel(), frame, bins.ravel())
    counts = np.zeros((2, TABLE_SIZE), np.int32)
    for j in range(min(ring.max() + _STEPS_OUTSIDE, len(bins))):
        for ray in range(RAYS):
            counts[np.uint32(j > ring[ray]), bins[j, ray]] += counted[j, ray] & (
                j < ring[ray] + _STEPS_OUTSIDE
            )
    inside, outside = counts[0].sum() + 1, counts[1].sum() + 1
    for i in range(TABLE_SIZE):
        ratio = (counts[0, i] / inside + _STRAY_SHARE) / (counts[1, i] / outside + _STRAY_SHARE)
        table[i] = np.log(np.float32(ratio)) if counts[0, i] or counts[1, i] else 0
