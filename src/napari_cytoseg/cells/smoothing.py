"""From staircases of pixels to smooth rings that hold the very same pixel centres.

Each step of a staircase is a gate, between the centre of a pixel inside and that of one outside. Any ring
that passes through all the gates in turn holds the same centres, and cannot cross itself or another ring.
So a few gates are chosen for corners, and each corner slides along its gate to where its sides fit best.
"""

import numpy as np

from napari_cytoseg.core.threads import kernel, subkernel

# Corners lie on a grid of this many points to a pixel, so that moving them and writing them is exact.
_FINE = 16
_HALF = _FINE // 2
_FEWEST_CORNERS, _LONGEST_SIDE = 16, 24
_SLIDES = 3, 2, 2, 1
# From within this of their middles, a side between neighbouring gates always fits.
_FURTHEST_AT_FIRST = 5


def smoothed(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corners as (x, y) and the ring of each, from rows of x, y and ring with the inside to the right."""
    starts = np.flatnonzero(np.diff(corners[:, 2], prepend=-1, append=-1))
    fine = _smooth_rings(corners, starts)
    return fine[:, :2] / _FINE, fine[:, 2]


@subkernel
def _gates(corners: np.ndarray) -> np.ndarray:
    """For each step its middle, its outward direction and its outer limit. Then the first step again."""
    count = 0
    for i in range(len(corners)):
        count += abs(corners[i, 0] - corners[i - 1, 0]) + abs(corners[i, 1] - corners[i - 1, 1])
    left, right, top, bottom = (
        corners[:, 0].min(),
        corners[:, 0].max(),
        corners[:, 1].min(),
        corners[:, 1].max(),
    )
    gates, gate = np.empty((count + 1, 5), np.int64), 0
    for i in range(len(corners)):
        x, y = corners[i - 1, 0], corners[i - 1, 1]
        dx, dy = np.sign(corners[i, 0] - x), np.sign(corners[i, 1] - y)
        # A ring stays within its pixels' box, and so within the image.
        is_outermost = y in (top, bottom) if dx else x in (left, right)
        for step in range(abs(corners[i, 0] - x) + abs(corners[i, 1] - y)):
            gates[gate, 0] = _FINE * (x + step * dx) + _HALF * dx
            gates[gate, 1] = _FINE * (y + step * dy) + _HALF * dy
            gates[gate, 2], gates[gate, 3], gates[gate, 4] = dy, -dx, 0 if is_outermost else _HALF - 1
            gate += 1
    for column in range(5):
        gates[count, column] = gates[0, column]
    return gates


@subkernel
def _first_out(gates: np.ndarray, gate: int, reach: int) -> int:
    """How far out along a gate the mean of the middles around it lies."""
    total, count = 0, len(gates) - 1
    for near in range(gate - reach, gate + reach + 1):
        other = near + count if near < 0 else near - count if near > count else near
        for axis in range(2):
            total += (gates[other, axis] - gates[gate, axis]) * gates[gate, 2 + axis]
    return min(max(round(total / (2 * reach + 1)), -_FURTHEST_AT_FIRST), _FURTHEST_AT_FIRST, gates[gate, 4])


@subkernel
def _misfit(gates: np.ndarray, first: int, last: int, first_out: int, last_out: int) -> float:
    """How far a side passes from the middles of its gates, as a sum of squares. Infinite if it misses one."""
    x, y = gates[first, 0] + first_out * gates[first, 2], gates[first, 1] + first_out * gates[first, 3]
    dx, dy = gates[last, 0] + last_out * gates[last, 2] - x, gates[last, 1] + last_out * gates[last, 3] - y
    # Centres stay clear of the side, so that every program rounds them the same way.
    clearance, total = max(abs(dx), abs(dy)), 0
    for index in range(first, last + 1):
        gate = np.uint64(index)
        aside = (gates[gate, 0] - x) * dy - (gates[gate, 1] - y) * dx
        if 2 * abs(aside) + clearance > _FINE * (gates[gate, 2] * dy - gates[gate, 3] * dx):
            return np.inf
        total += aside * aside * (2 if first < index < last else 1)
    return total / (dx * dx + dy * dy)


@kernel
def _smooth_rings(corners: np.ndarray, starts: np.ndarray) -> np.ndarray:
    found = [np.int64(0) for _ in range(0)]
    for ring in range(len(starts) - 1):
        gates = _gates(corners[starts[ring] : starts[ring + 1]])
        end = len(gates) - 1
        longest = min((end - 1) // _FEWEST_CORNERS + 1, _LONGEST_SIDE)
        chosen, outs, count = np.zeros(end + 1, np.int64), np.zeros(end + 1, np.int64), 0
        reach = min(longest // 2, 3)
        outs[0] = _first_out(gates, 0, reach)
        while chosen[count] < end:
            for last in range(min(chosen[count] + longest, end), chosen[count], -1):
                chosen[count + 1], outs[count + 1] = last, _first_out(gates, last, reach)
                if _misfit(gates, chosen[count], last, outs[count], outs[count + 1]) < np.inf:
                    break
            count += 1
        for slide in _SLIDES:
            for i in range(1, count + 1):
                after, gate, least = i % count + 1, chosen[i], np.inf
                for out in (outs[i], outs[i] + slide, outs[i] - slide):
                    if -_HALF < out <= gates[gate, 4]:
                        misfit = _misfit(gates, chosen[i - 1], gate, outs[i - 1], out)
                        misfit += _misfit(gates, gate % end, chosen[after], out, outs[after])
                        if misfit < least:
                            least, outs[i] = misfit, out
            outs[0] = outs[count]
        for i in range(count):
            x, y, right, down, _ = gates[chosen[i]]
            found.extend((x + outs[i] * right, y + outs[i] * down, np.int64(ring)))
    return np.array(found, np.int64).reshape(-1, 3)
