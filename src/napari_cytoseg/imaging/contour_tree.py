"""Every closed contour of a relief, with its shape and edge: a max-tree (Salembier et al., 1998)."""

from typing import NamedTuple

import numpy as np

from napari_cytoseg.imaging.splitting import find_root
from napari_cytoseg.threads import kernel

_AREA, _Y, _X, _YY, _XX, _XY, _ODDS, _FOR, _AGAINST, _SIDES, _EDGE, _EDGE2, _SUMS = range(13)
_FRAME = -1


class Contours(NamedTuple):
    """One value for each contour. A contour comes after all those that it encloses."""

    parent: np.ndarray
    level: np.ndarray
    seed: np.ndarray
    area: np.ndarray
    odds: np.ndarray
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
    order: np.ndarray,
    odds: np.ndarray,
    edges: np.ndarray,
    votes: np.ndarray,
    owners: np.ndarray,
    width: int,
    least_area: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Adds pixels from the top down. After each level, every region that changed becomes a contour."""
    size = len(order) + 1
    roots, sums = np.empty(size, np.int32), np.empty((size, _SUMS))
    # A region's contours that have no parent yet form a ring, entered at `waiting`.
    waiting, ring, recorded = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int32)
    links, facts = np.empty((size, 3), np.int32), np.empty((size, _SUMS))
    regions = count = begin = 0
    for end, p in enumerate(order):
        own = 0
        sides = edge = edge2 = 0.0
        for q in (p - width, p - 1, p + 1, p + width):
            if owners[q] == _FRAME:
                continue
            sign, strength = (-1 if owners[q] else 1), (edges[p] + edges[q]) / 2
            sides += sign
            edge += sign * strength
            edge2 += sign * strength * strength
            other = find_root(roots, owners[q]) if owners[q] else own
            if own == 0:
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
        if own == 0:
            regions += 1
            own = roots[regions] = regions
            sums[own], waiting[own], recorded[own] = 0, -1, -1
        owners[p] = own
        y, x = float(p // width), float(p % width)
        inside, outside = 1.0 * (votes[p] > 0), 1.0 * (votes[p] < 0)
        terms = (1.0, y, x, y * y, x * x, x * y, np.float64(odds[p]), inside, outside, sides, edge, edge2)
        for k in range(_SUMS):
            sums[own, k] += terms[k]
        if end + 1 < len(order) and levels[order[end + 1]] == levels[p]:
            continue
        for added in order[begin : end + 1]:
            region = find_root(roots, owners[added])
            if recorded[region] == end or sums[region, _AREA] < least_area:
                continue
            child = waiting[region]
            while child >= 0 and links[child, 0] < 0:
                links[child, 0] = count
                child = ring[child]
            links[count, 0], links[count, 1], links[count, 2] = -1, levels[p], added
            for k in range(_SUMS):
                facts[count, k] = sums[region, k]
            recorded[region], waiting[region], ring[count] = end, count, count
            count += 1
        begin = end + 1
    return links[:count].copy(), facts[:count].copy()


def find_contours(
    levels: np.ndarray, odds: np.ndarray, edges: np.ndarray, votes: np.ndarray, least_area: float
) -> Contours:
    """The contours of uint8 `levels` above 0. `votes` is int8: 1 where painted inside, -1 outside."""
    owners = np.pad(np.zeros(levels.shape, np.int32), 1, constant_values=_FRAME)
    levels, odds, edges, votes = (np.pad(plane, 1).ravel() for plane in (levels, odds, edges, votes))
    above = np.flatnonzero(levels > 0).astype(np.int32)
    order = above[np.argsort(~levels[above], kind="stable")]
    links, sums = _grow(levels, order, odds, edges, votes, owners.ravel(), owners.shape[1], float(least_area))
    parent, level, seed = links.T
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
def _fill(levels: np.ndarray, width: int, seeds: np.ndarray, floors: np.ndarray) -> np.ndarray:
    labels, stack = np.zeros(len(levels), np.int32), np.empty(len(levels), np.int32)
    for i in range(len(seeds)):
        labels[seeds[i]], stack[0], depth = i + 1, seeds[i], 1
        while depth:
            depth -= 1
            p = stack[depth]
            for q in (p - width, p - 1, p + 1, p + width):
                if labels[q] == 0 and levels[q] >= floors[i]:
                    labels[q], stack[depth] = i + 1, q
                    depth += 1
    return labels


def fill_contours(levels: np.ndarray, contours: Contours, chosen: np.ndarray) -> np.ndarray:
    """A label image that numbers the chosen contours in their order."""
    framed = np.pad(levels, 1)
    labels = _fill(framed.ravel(), framed.shape[1], contours.seed[chosen], contours.level[chosen])
    return labels.reshape(framed.shape)[1:-1, 1:-1].copy()
