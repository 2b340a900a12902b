"""The best closed outline around each nucleus, by dynamic programming along rays.

Radii grow by a fixed share at each step, so an outline is as stiff around a large cell as around a small one.
"""

import numpy as np

from napari_cytoseg.threads import in_bands, kernel

_RAYS = 64
_STEP = 0.035
_JUMP = 4
_BINS = 8
_MARGIN = 1.35
_SINES, _COSINES = np.sin(np.arange(_RAYS) * 2 * np.pi / _RAYS), np.cos(np.arange(_RAYS) * 2 * np.pi / _RAYS)


@kernel
def _best_ring(gains: np.ndarray, stiffness: float) -> np.ndarray:
    """A step on each ray. The path runs half a turn more than it needs, so that its ends meet."""
    steps, laps = gains.shape[1], _RAYS + _RAYS // 2
    totals = np.full((laps + 1, steps + 2 * _JUMP), -1e9, np.float32)
    totals[0, _JUMP:-_JUMP] = 0
    for turn in range(laps):
        before, now = totals[turn], totals[turn + 1, _JUMP:-_JUMP]
        for jump in range(2 * _JUMP + 1):
            price, shifted = np.float32(stiffness * (jump - _JUMP) ** 2), before[jump:]
            for j in range(steps):
                now[j] = max(now[j], shifted[j] - price)
        for j in range(steps):
            now[j] += gains[turn % _RAYS, j]
    ring = np.empty(_RAYS, np.int64)
    at = totals[laps].argmax()
    for turn in range(laps - 1, _RAYS // 4 - 1, -1):
        ring[turn % _RAYS] = at - _JUMP
        best, came = -np.inf, at
        for jump in range(-_JUMP, _JUMP + 1):
            total = totals[turn, at + jump] - stiffness * jump**2
            if total > best:
                best, came = total, at + jump
        at = came
    return ring


@kernel
def _pixels_on_rays(shape: tuple[int, int], y: float, x: float, radii: np.ndarray) -> np.ndarray:
    """Flat indices, or -1 outside the image."""
    pixels = np.empty((_RAYS, len(radii)), np.int64)
    for ray in range(_RAYS):
        for j in range(len(radii)):
            row, column = (
                int(y + radii[j] * _SINES[ray] + 1.5) - 1,
                int(x + radii[j] * _COSINES[ray] + 1.5) - 1,
            )
            pixels[ray, j] = row * shape[1] + column if 0 <= row < shape[0] and 0 <= column < shape[1] else -1
    return pixels


@kernel
def _color_bin(colors: np.ndarray, p: int, frame: np.ndarray) -> int:
    index = 0
    for axis in range(3):
        position = frame[axis, 3]
        for c in range(3):
            position += frame[axis, c] * colors[p, c]
        index = index * _BINS + min(max(int(position), 0), _BINS - 1)
    return index


@kernel
def _own_colors(
    colors: np.ndarray,
    nuclei: np.ndarray,
    pixels: np.ndarray,
    ring: np.ndarray,
    frame: np.ndarray,
    table: np.ndarray,
) -> None:
    """The log-odds that a colour is this cell's and not its surroundings', in bins fitted to the cell's."""
    moments = np.zeros((4, 4))
    for ray in range(_RAYS):
        for p in pixels[ray, : ring[ray]]:
            if p >= 0 and not nuclei[p]:
                point = (1.0, np.float64(colors[p, 0]), np.float64(colors[p, 1]), np.float64(colors[p, 2]))
                for a in range(4):
                    for b in range(a + 1):
                        moments[a, b] += point[a] * point[b]
    moments /= max(moments[0, 0], 1)
    # Gram-Schmidt: each axis is a channel less what the earlier axes predict of it, with unit variance.
    for a in range(3):
        frame[a] = 0
        frame[a, a] = 1
        variance = moments[a + 1, a + 1] - moments[a + 1, 0] ** 2 + 4
        for b in range(a):
            shared = 0.0
            for c in range(b + 1):
                shared += frame[b, c] * (moments[a + 1, c + 1] - moments[a + 1, 0] * moments[c + 1, 0])
            for c in range(3):
                frame[a, c] -= shared * frame[b, c]
            variance -= shared**2
        for c in range(3):
            frame[a, c] /= np.sqrt(max(variance, 1))
    for a in range(3):
        frame[a, 3] = _BINS / 2
        for c in range(3):
            frame[a, 3] -= frame[a, c] * moments[c + 1, 0]
    counts, totals = np.zeros((2, _BINS**3)), np.ones(2)
    for ray in range(_RAYS):
        for j, p in enumerate(pixels[ray, : ring[ray] + 16]):
            if p >= 0 and not nuclei[p]:
                counts[int(j > ring[ray]), _color_bin(colors, p, frame)] += 1
                totals[int(j > ring[ray])] += 1
    for i in range(len(table)):
        table[i] = np.log((counts[0, i] / totals[0] + 1e-3) / (counts[1, i] / totals[1] + 1e-3))


@kernel
def _trace(
    odds: np.ndarray,
    edges: np.ndarray,
    colors: np.ndarray,
    nuclei: np.ndarray,
    shape: tuple[int, int],
    cell: np.ndarray,
    reach: float,
    outline: np.ndarray,
    frame: np.ndarray,
    table: np.ndarray,
    w: np.ndarray,
) -> None:
    """Three rounds: each starts from the middle and the colours of the one before. `cell` is y, x, radius."""
    y, x, radius = cell
    radii = (
        0.6 * radius * np.exp(_STEP * np.arange(int(np.log((radius + reach) / (0.6 * radius)) / _STEP) + 2))
    )
    gains = np.empty((_RAYS, len(radii)), np.float32)
    table[:], frame[:] = 0, 0
    for attempt in range(3):
        pixels = _pixels_on_rays(shape, y, x, radii)
        for ray in range(_RAYS):
            inside = 0.0
            for j, p in enumerate(pixels[ray]):
                edge = 0.0
                if p < 0:
                    inside -= 0.1 * _STEP
                elif nuclei[p]:
                    inside += w[6] * _STEP * (nuclei[p] == 1)
                    edge = edges[p] if nuclei[p] == 2 else 0
                else:
                    evidence = (
                        w[5] * odds[p] + w[3] + (w[4] * table[_color_bin(colors, p, frame)] if attempt else 0)
                    )
                    inside += _STEP * evidence / (abs(evidence) + w[2])
                    edge = edges[p]
                gains[ray, j] = inside + w[0] * edge
        ring = _best_ring(gains, w[1])
        _own_colors(colors, nuclei, pixels, ring, frame, table)
        outline[:] = radii[ring]
        cell[0], cell[1] = y, x
        weight = 1.5 * (outline**2).sum()
        y, x = y + (outline**3 * _SINES).sum() / weight, x + (outline**3 * _COSINES).sum() / weight


@kernel
def _draw(
    colors: np.ndarray,
    cells: np.ndarray,
    outlines: np.ndarray,
    frames: np.ndarray,
    tables: np.ndarray,
    support: np.ndarray,
    start: int,
    stop: int,
    w: np.ndarray,
) -> None:
    width = support.shape[1]
    for i in range(len(cells)):
        y, x, extent = cells[i, 0], cells[i, 1], outlines[i].max() * _MARGIN
        for row in range(max(int(y - extent), start), min(int(y + extent) + 1, stop)):
            for column in range(max(int(x - extent), 0), min(int(x + extent) + 1, width)):
                dy, dx = row - y, column - x
                distance = np.sqrt(dy * dy + dx * dx)
                if distance >= extent:
                    continue
                # An arctangent good to a twentieth of a ray.
                t = (abs(dy) - abs(dx)) / (abs(dy) + abs(dx) + 1e-9)
                turn = 0.125 + t * (0.15625 - 0.03125 * t * t)
                turn = 0.5 - turn if dx < 0 else turn
                position = (1 - turn if dy < 0 else turn) * _RAYS
                ray, part = int(position) % _RAYS, position - int(position)
                border = outlines[i, ray] * (1 - part) + outlines[i, (ray + 1) % _RAYS] * part
                if distance < border * _MARGIN:
                    depth = min(max((1 - distance / border) / w[2], -1), 1)
                    own = tables[i, _color_bin(colors, row * width + column, frames[i])]
                    support[row, column] = max(support[row, column], w[0] * depth + w[1] * own)


def outline_support(
    odds: np.ndarray,
    edges: np.ndarray,
    image: np.ndarray,
    nuclei: np.ndarray,
    cells: np.ndarray,
    reach: float,
) -> np.ndarray:
    """Log-odds to add to the cytoplasm's `odds`: positive inside the outline around a nucleus.

    `cells` has a row of y, x and radius for each nucleus. `nuclei` is 1 on them and 2 on their rims.
    """
    cells, colors = cells.astype(float), image.reshape(-1, 3)
    outlines, frames = np.empty((len(cells), _RAYS)), np.empty((len(cells), 3, 4), np.float32)
    tables = np.empty((len(cells), _BINS**3), np.float32)
    planes = odds.ravel(), edges.ravel(), colors, nuclei.ravel()
    w = np.array([0.0938, 0.01, 2.0, (-0.5), 1.0, 0.625, 1.0])

    def trace(start: int, stop: int) -> None:
        for i in range(start, stop):
            _trace(*planes, odds.shape, cells[i], float(reach), outlines[i], frames[i], tables[i], w)

    in_bands(trace, len(cells), 4)
    support = np.full(odds.shape, -2.0 - 0.8 * 2, np.float32)
    v = np.array([2.0, 0.8, 0.1])
    in_bands(lambda *rows: _draw(colors, cells, outlines, frames, tables, support, *rows, v), len(odds), 64)
    return support
