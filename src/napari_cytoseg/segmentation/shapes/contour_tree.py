"""Every closed contour of a relief, with its shape and edge: a max-tree (Salembier et al., 1998)."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.core.threads import kernel
from napari_cytoseg.imaging.flooding import find_root, highest_first, sole_label

_AREA, _Y, _X, _YY, _XX, _XY, _LOGITS, _FOR, _AGAINST, _SIDES, _EDGE, _EDGE2, _SUMS = range(13)


class Contours(NamedTuple):
    """One value for each contour. A contour comes after all those that it encloses."""

    parent: np.ndarray
    level: np.ndarray
    seed: np.ndarray
    area: np.ndarray
    logits: np.ndarray
    """The mean inside."""
    painted_in: np.ndarray
    painted_out: np.ndarray
    edge: np.ndarray
    """The mean along the contour."""
    evenness: np.ndarray
    """1 where the edge is equally strong all round."""
    misfit: np.ndarray
    """0 for an ellipse."""
    elongation: np.ndarray
    """The logarithm of length over width."""


@kernel
def _grow(
    levels: np.ndarray,
    logits: np.ndarray,
    edges: np.ndarray,
    votes: np.ndarray,
    width: int,
    least_area: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Adds pixels from the top down. After each level, every region that changed becomes a contour."""
    order, owners = highest_first(levels), np.zeros(len(levels), np.int32)
    size = len(order) + 1
    roots, sums = np.empty(size, np.int32), np.empty((size, _SUMS))
    # A region's contours that have no parent yet form a ring, entered at `waiting`.
    waiting, ring = np.empty(size, np.int32), np.empty(size, np.int32)
    # The last level that each region grew at, and a pixel of each that grew at this one.
    grew, notifier = np.empty(size, np.int32), np.empty(size, np.uint32)
    links, facts = np.empty((size, 3), np.int32), np.empty((size, _SUMS))
    regions = count = changed = 0
    for end in range(len(order)):
        p = order[end]
        level, (row, column) = levels[p], divmod(p, np.uint32(width))
        # Past the frame, a pixel is its own neighbour.
        around = (
            np.uint32(p - width * (row > 0)),
            np.uint32(p - (column > 0)),
            np.uint32(p + (column + 1 < width)),
            np.uint32(p + width * (p + width < len(levels))),
        )
        own = sole_label(owners, around)
        if own > 0:
            own = find_root(roots, own)
        elif own == 0:
            regions += 1
            own = roots[regions] = regions
            sums[own], waiting[own], grew[own] = 0, -1, 0
        else:
            for q in around:
                other = find_root(roots, owners[q]) if owners[q] else own
                if own < 0:
                    own = other
                elif other != own:
                    if sums[other, _AREA] > sums[own, _AREA]:
                        own, other = other, own
                    roots[other] = own
                    for k in range(_SUMS):
                        sums[own, k] += sums[other, k]
                    a, b = waiting[own], waiting[other]
                    if a >= 0 and b >= 0:
                        ring[a], ring[b] = ring[b], ring[a]
                    waiting[own] = max(a, b)
        sides = edge = edge2 = 0.0
        for k in range(4):
            q = around[k]
            sign, strength = np.float64((q != p) - 2 * (owners[q] > 0)), np.float64(edges[p] + edges[q]) / 2
            sides += sign
            edge += sign * strength
            edge2 += sign * strength * strength
        region, y, x = np.uint32(own), np.float64(row), np.float64(column)
        inside, outside = 1.0 * (votes[p] > 0), 1.0 * (votes[p] < 0)
        terms = (1.0, y, x, y * y, x * x, x * y, np.float64(logits[p]), inside, outside, sides, edge, edge2)
        for k in range(_SUMS):
            sums[region, k] += terms[k]
        owners[p], notifier[changed] = own, p
        changed += grew[region] != level
        grew[region] = level
        if end + 1 < len(order) and levels[order[end + 1]] == level:
            continue
        for added in notifier[:changed]:
            own = find_root(roots, owners[added])
            if grew[own] < 0 or sums[own, _AREA] < least_area:
                continue
            child = waiting[own]
            while child >= 0 and links[child, 0] < 0:
                links[child, 0] = count
                child = ring[child]
            links[count, 0], links[count, 1], links[count, 2] = -1, level, added
            for k in range(_SUMS):
                facts[count, k] = sums[own, k]
            grew[own], waiting[own], ring[count] = -1, count, count
            count += 1
        changed = 0
    return links[:count].copy(), facts[:count].copy()


def find_contours(
    levels: np.ndarray, logits: np.ndarray, edges: np.ndarray, votes: np.ndarray, least_area: float
) -> Contours:
    """The contours of uint8 `levels` above 0. `votes` is int8: 1 where painted inside, -1 outside."""
    flat = levels.ravel(), logits.ravel(), edges.ravel(), votes.ravel()
    links, sums = _grow(*flat, levels.shape[1], float(least_area))
    parent, level, seed = links.T.copy()
    area, y, x, yy, xx, xy, total, painted_in, painted_out, sides, edge, edge2 = sums.T
    # A pixel is a square, with a variance of its own.
    yy, xx = (yy - y * y / area) / area + 1 / 12, (xx - x * x / area) / area + 1 / 12
    determinant = yy * xx - ((xy - x * y / area) / area) ** 2
    longest = (yy + xx) / 2 + np.sqrt(np.maximum((yy + xx) ** 2 / 4 - determinant, 0))
    edge, edge2 = (np.maximum(value, 0) / np.maximum(sides, 1) for value in (edge, edge2))
    return Contours(
        parent,
        level,
        seed,
        area,
        total / area,
        painted_in,
        painted_out,
        edge,
        evenness=(edge**2 + 1e-8) / (edge2 + 1e-8),
        misfit=np.maximum(1 - area / (4 * np.pi * np.sqrt(determinant)), 0),
        elongation=np.log(longest**2 / determinant) / 2,
    )


@kernel
def best_disjoint(parent: np.ndarray, worth: np.ndarray) -> np.ndarray:
    """Which contours to keep, none inside another, for the greatest total worth."""
    within = np.zeros(len(parent))
    for i in range(len(parent)):
        if parent[i] >= 0:
            within[parent[i]] += max(within[i], worth[i])
    chosen, covered = np.zeros(len(parent), np.bool_), np.zeros(len(parent), np.bool_)
    for i in range(len(parent) - 1, -1, -1):
        covered[i] = parent[i] >= 0 and (covered[parent[i]] or chosen[parent[i]])
        chosen[i] = not covered[i] and worth[i] > within[i]
    return chosen


@kernel
def _fill(levels: np.ndarray, seeds: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """A run of a row at a time."""
    (height, width), labels = levels.shape, np.zeros(levels.shape, np.int32)
    for i in range(len(seeds)):
        stack, floor = [divmod(np.int64(seeds[i]), width)], floors[i]
        while stack:
            y, left = stack.pop()
            right = left + 1
            if labels[y, left]:
                continue
            while left > 0 and levels[y, left - 1] >= floor:
                left -= 1
            while right < width and levels[y, right] >= floor:
                right += 1
            labels[y, left:right] = i + 1
            for near in (y - 1, y + 1):
                was_open = False
                for x in range(left, right if 0 <= near < height else left):
                    is_open = levels[near, x] >= floor and labels[near, x] == 0
                    if is_open and not was_open:
                        stack.append((near, x))
                    was_open = is_open
    return labels


def fill_contours(levels: np.ndarray, contours: Contours, chosen: np.ndarray) -> np.ndarray:
    """A label image that numbers the chosen contours in their order."""
    return _fill(levels, contours.seed[chosen], contours.level[chosen])
