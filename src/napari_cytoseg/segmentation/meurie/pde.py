"""Edge-keeping simplification: equations 1 to 3 of Meurie et al.

    ∂I/∂t = g(√λ₊) I_ηη + I_ξξ + α_a (I₀ − I) − α_c (1 − g(√λ₊)) sign(I_ηη) ‖∇I‖,   g(s) = exp(−s² / 2r²)

η and λ₊ come from Di Zenzo's tensor, averaged over the channels so that r is in grey levels. The paper prints
the data term with the opposite sign, which diverges. The shock's ‖∇I‖ is the upwind (minmod) one. The mixed
derivative overshoots at slanted edges and the shock would feed on that, so diffusion and shock together may
not take a pixel past its four neighbours.
"""

import numpy as np

from napari_cytoseg.core.threads import in_bands, kernel, subkernel
from napari_cytoseg.imaging.fast_exp import decay

_BAND = 96
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


@subkernel
def _minmod(a: np.float32, b: np.float32) -> np.float32:
    return max(min(a, b), _ZERO) + min(max(a, b), _ZERO)


@subkernel
def _geometry(image: np.ndarray, y: int, edge_factor: np.float32, out: np.ndarray) -> None:
    """Row y's cos 2η, sin 2η and g."""
    cos, sin, smoothing = out[0], out[1], out[2]
    cos[:], sin[:], smoothing[:] = 0, 0, 0
    for c in range(3):
        up, row, down = image[c, y], image[c, y + 1], image[c, y + 2]
        for x in range(len(cos)):
            dx, dy = row[x + 2] - row[x], down[x + 1] - up[x + 1]
            cos[x] += dx * dx - dy * dy
            sin[x] += (dx + dx) * dy
            smoothing[x] += dx * dx + dy * dy
    for x in range(len(cos)):
        spread = np.sqrt(cos[x] * cos[x] + sin[x] * sin[x])
        inverse = _ONE / max(spread, np.float32(1e-6))
        cos[x] *= inverse
        sin[x] *= inverse
        smoothing[x] = decay((smoothing[x] + spread) * edge_factor)


@kernel
def _step(original: np.ndarray, image: np.ndarray, out: np.ndarray, weights: np.ndarray) -> None:
    """One explicit step on planar images that have a 1 px frame, which repeats their border."""
    edge_factor, attachment, shock, time_step = weights[0], weights[1], weights[2], weights[3]
    height, width = image.shape[1] - 2, image.shape[2] - 2
    geometry = np.empty((3, width), np.float32)
    cos, sin, smoothing = geometry[0], geometry[1], geometry[2]
    change = np.empty(width, np.float32)
    for y in range(height):
        _geometry(image, y, edge_factor, geometry)
        for c in range(3):
            up, row, down = image[c, y], image[c, y + 1], image[c, y + 2]
            for x in range(width):
                east, west = row[x + 2] - row[x + 1], row[x + 1] - row[x]
                south, north = down[x + 1] - row[x + 1], row[x + 1] - up[x + 1]
                xx, yy = east - west, south - north
                xy = (down[x + 2] - down[x] - up[x + 2] + up[x]) * np.float32(0.25)
                across = _HALF * (xx + yy + cos[x] * (xx - yy)) + sin[x] * xy
                dx, dy = _minmod(east, west), _minmod(south, north)
                slope = np.sqrt(dx * dx + dy * dy)
                push = slope if across > 0 else -slope if across < 0 else _ZERO
                step = time_step * (xx + yy - (_ONE - smoothing[x]) * (across + shock * push))
                lowest = min(min(min(east, -west), min(south, -north)), _ZERO)
                highest = max(max(max(east, -west), max(south, -north)), _ZERO)
                change[x] = min(max(step, lowest), highest)
            first, target = original[c, y + 1], out[c, y + 1]
            for x in range(width):
                target[x + 1] = row[x + 1] + change[x] + time_step * attachment * (first[x + 1] - row[x + 1])
            target[0], target[width + 1] = target[1], target[width]
    for c in range(3):
        for x in range(width + 2):
            out[c, 0, x], out[c, height + 1, x] = out[c, 1, x], out[c, height, x]


def simplify(image: np.ndarray, iterations: int, edge: float, attachment: float, shock: float) -> np.ndarray:
    """The simplified uint8 RGB image. A pixel depends on nothing further than `iterations` away."""
    if iterations == 0:
        return image
    time_step = 1 / (5 + attachment + 2 * shock)  # under the sum of the three terms' stability limits
    # The tensor is summed over 3 channels from differences over 2 px, and λ₊ is half of trace plus spread.
    weights = np.array([1 / (24 * 2 * edge**2), attachment, shock, time_step], np.float32)
    out = np.empty_like(image)

    def run_band(start: int, stop: int) -> None:
        top = max(start - iterations, 0)
        planar = np.moveaxis(image[top : stop + iterations], 2, 0)
        original = np.pad(planar, ((0, 0), (1, 1), (1, 1)), "edge").astype(np.float32, order="C")
        current, spare = original.copy(), np.empty_like(original)
        for _ in range(iterations):
            _step(original, current, spare, weights)
            current, spare = spare, current
        for c, plane in enumerate(current[:, 1 + start - top : 1 + stop - top, 1:-1]):
            out[start:stop, :, c] = np.rint(plane).clip(0, 255)

    in_bands(run_band, len(image), max(_BAND, 8 * iterations))
    return out
