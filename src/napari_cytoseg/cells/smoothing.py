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
    if len(corners) == 0:
        return np.empty((0, 2)), np.empty(0, np.int64)
    points, before = corners[:, :2].astype(np.int64), np.arange(len(corners)) - 1
    before[starts[:-1]] = starts[1:] - 1
    sides = points - points[before]
    boxes = np.hstack([extreme.reduceat(points, starts[:-1]) for extreme in (np.minimum, np.maximum)])
    steps = np.add.reduceat(np.abs(sides).sum(axis=1), starts[:-1])
    gates, found = np.empty((steps.max() + 1, 5), np.int64), np.empty((steps.sum(), 3), np.int64)
    count = _smooth_rings(points, sides, starts, boxes, gates, np.empty((2, len(gates)), np.int64), found)
    return found[:count, :2] / _FINE, found[:count, 2].copy()


@subkernel
def _fill_gates(ends: np.ndarray, sides: np.ndarray, box: np.ndarray, gates: np.ndarray) -> int:
    """For each step its middle, its outward direction and its outer limit. Then the first step again."""
    gate = 0
    for i in range(len(ends)):
        length = abs(sides[i, 0] + sides[i, 1])
        x, y = ends[i, 0] - sides[i, 0], ends[i, 1] - sides[i, 1]
        dx, dy = np.sign(sides[i, 0]), np.sign(sides[i, 1])
        # A ring stays within its pixels' box, and so within the image.
        is_outermost = y == box[1] or y == box[3] if dx else x == box[0] or x == box[2]
        for step in range(length):
            gates[gate, 0] = _FINE * (x + step * dx) + _HALF * dx
            gates[gate, 1] = _FINE * (y + step * dy) + _HALF * dy
            gates[gate, 2], gates[gate, 3], gates[gate, 4] = dy, -dx, 0 if is_outermost else _HALF - 1
            gate += 1
    for column in range(5):
        gates[gate, column] = gates[0, column]
    return gate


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
def _smooth_rings(
    ends: np.ndarray,
    sides: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
    room: np.ndarray,
    choices: np.ndarray,
    found: np.ndarray,
) -> int:
    """Returns how many rows of `found` it has filled. `room` and `choices` suffice for the longest ring."""
    chosen, outs, total = choices[0], choices[1], 0
    for ring in range(len(boxes)):
        first, stop = starts[ring], starts[ring + 1]
        end = _fill_gates(ends[first:stop], sides[first:stop], boxes[ring], room)
        gates, longest = room[: end + 1], min((end - 1) // _FEWEST_CORNERS + 1, _LONGEST_SIDE)
        chosen[0], count, reach = 0, 0, min(longest // 2, 3)
        outs[0] = _first_out(gates, chosen[0], reach)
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
            for axis in range(2):
                found[total, axis] = gates[chosen[i], axis] + outs[i] * gates[chosen[i], 2 + axis]
            found[total, 2] = ring
            total += 1
    return total
