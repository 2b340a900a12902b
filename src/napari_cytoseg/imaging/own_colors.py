"""The colours of one cell against those just around it, which no classifier for all cells can know."""

import numpy as np

from napari_cytoseg.threads import inlined, kernel

_BINS = 8
TABLE_SIZE = _BINS**3
_NOISE_VARIANCE = 4
_STEPS_OUTSIDE = 16
_STRAY_SHARE = 1e-3


@inlined
def color_bin(colors: np.ndarray, p: int, frame: np.ndarray) -> int:
    """Where pixel `p` falls in the table. `frame` is an affine map from RGB to bins."""
    index = 0
    for axis in range(3):
        position = frame[axis, 3]
        for c in range(3):
            position += frame[axis, c] * colors[p, c]
        index = index * _BINS + min(max(int(position), 0), _BINS - 1)
    return index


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
    colors: np.ndarray,
    skipped: np.ndarray,
    pixels: np.ndarray,
    ring: np.ndarray,
    frame: np.ndarray,
    table: np.ndarray,
) -> None:
    """Fill `frame`, and `table` with the log-odds that a colour on the rays lies inside the `ring`."""
    moments = np.zeros((4, 4))
    for ray in range(len(ring)):
        for p in pixels[ray, ray % 3 : ring[ray] : 3]:
            if p >= 0 and not skipped[p]:
                point = (1.0, np.float64(colors[p, 0]), np.float64(colors[p, 1]), np.float64(colors[p, 2]))
                for a in range(4):
                    for b in range(a + 1):
                        moments[a, b] += point[a] * point[b]
    moments /= max(moments[0, 0], 1)
    _whiten(moments, frame)
    counts, totals = np.zeros((2, TABLE_SIZE)), np.ones(2)
    for ray in range(len(ring)):
        for j, p in enumerate(pixels[ray, : ring[ray] + _STEPS_OUTSIDE]):
            if p >= 0 and not skipped[p]:
                counts[int(j > ring[ray]), color_bin(colors, p, frame)] += 1
                totals[int(j > ring[ray])] += 1
    for i in range(TABLE_SIZE):
        table[i] = np.log(
            (counts[0, i] / totals[0] + _STRAY_SHARE) / (counts[1, i] / totals[1] + _STRAY_SHARE)
        )
