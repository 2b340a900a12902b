"""The sums over each view's pixels from which its cell's features are worked out.

Zones are soft weights made by blurring the outlines in proportion to the nucleus, so that a border that is
a pixel or two off changes little.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from napari_cytoseg.cell_types.views import Views

ZONES = ("nucleus", "cytoplasm", "inner cytoplasm", "cell", "surroundings", "nuclear hull", "membrane")
NUCLEUS, INNER_CYTOPLASM = ZONES.index("nucleus"), ZONES.index("inner cytoplasm")
COLORS = ("density", "red to blue", "green")
BANDS = ("fine", "medium", "coarse")
PAIRS = ((0, 1), (0, 2), (1, 2))
PARTS = ("nucleus", "cell", "dark part", "darkest part")
"""The last two are thresholded afresh, which finds lobes and clumps that the outline ran across."""
_DARK = np.array([0.5, 0.85], np.float32)[:, None]
_BAND_SIGMAS = 0.85, 1.7, 3.4
_SIGMAS = 2 ** (np.arange(-4, 21) / 4)
_BETWEEN_SIGMAS = np.sqrt(_SIGMAS[:-1] * _SIGMAS[1:])
PALE = 0.15
"""Added to a density that divides, since what is nearly glass has no colour to speak of."""


class ShapeSums(NamedTuple):
    """Arrays are (parts, cells), in a view's pixels."""

    area: np.ndarray
    y: np.ndarray
    x: np.ndarray
    yy: np.ndarray
    xx: np.ndarray
    xy: np.ndarray
    border: np.ndarray
    kept: np.ndarray
    """How much of the part stays inside it when blurred, which is less if it is thin."""
    spilt: np.ndarray
    """The square of what does not, which is more in bays and between lobes."""
    depth: np.ndarray


class ZoneMeans(NamedTuple):
    """The last two axes are (zones, cells)."""

    powers: np.ndarray
    """The first three, of the `COLORS` and then of the absolute value of each of the `BANDS`.

    A band's third power keeps its sign.
    """
    products: np.ndarray
    """Of the `PAIRS` of colours."""
    color_grain: np.ndarray
    gradient: np.ndarray
    """And its square."""

    @classmethod
    def of(cls, means: np.ndarray) -> "ZoneMeans":
        return cls(means[:18].reshape(3, 6, *means.shape[1:]), means[18:21], means[21:23], means[23:25])


MAPS = 25


@cache
def _gaussians(side: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of `_SIGMAS`, the matrices that blur down and across."""
    distances = np.arange(side)[:, None] - np.arange(side)
    weights = np.exp(-0.5 * (distances / _SIGMAS[:, None, None]) ** 2)
    weights[weights < 1e-6] = 0  # Products of tiny numbers are very slow.
    down = (weights / weights.sum(2, keepdims=True)).astype(np.float32)
    return down, down.swapaxes(1, 2).copy()


def _blurred(planes: np.ndarray, sigma: float | np.ndarray) -> np.ndarray:
    """As matrix products, so that each view has its own `sigma` and none runs into the next."""
    (down, across), nearest = _gaussians(planes.shape[-1]), _BETWEEN_SIGMAS.searchsorted(sigma)
    return down[nearest] @ planes @ across[nearest]


def _shape_sums(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fields of `ShapeSums` along a first axis, and the blurred masks."""
    side = masks.shape[-1]
    powers = (np.arange(side, dtype=np.float32) - side // 2) ** np.arange(3, dtype=np.float32)[:, None]
    moments = powers @ masks @ powers.T
    area, flat = moments[..., 0, 0], masks.reshape(*masks.shape[:-2], -1)
    neighbours = sum(np.vecdot(flat[..., shift:], flat[..., :-shift]) for shift in (1, side))
    soft = _blurred(masks, 0.3 * np.sqrt(area / np.pi))
    blurred = soft.reshape(flat.shape)
    inside = blurred * flat
    sums = [moments[..., y, x] for y, x in ((0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1))]
    sums += [4 * area - 2 * neighbours, np.vecdot(blurred, flat), np.vecdot(blurred, blurred - inside)]
    return np.array([*sums, blurred.max(-1)]), soft


def _maps(density: np.ndarray) -> np.ndarray:
    """What `ZoneMeans` averages, along a first axis."""
    maps = np.empty((MAPS, *density.shape[1:]), np.float32)
    (first, second, third), products, grain, gradient = ZoneMeans.of(maps)
    sharp, (red, green, blue) = density.sum(0) / 3, _blurred(density, _BAND_SIGMAS[0])
    mean = np.divide(red + green + blue, 3, out=first[0])
    share = 1 / (np.abs(mean) + PALE)
    np.multiply(red - blue, share, out=first[1])
    np.multiply(green - mean, 1.5 * share, out=first[2])
    levels = [sharp, mean, *(_blurred(sharp, sigma) for sigma in _BAND_SIGMAS[1:])]
    for band in range(len(BANDS)):
        np.subtract(levels[band], levels[band + 1], out=first[3 + band])
    np.multiply(first, first, out=second)
    np.multiply(first, second, out=third)
    np.abs(first[3:], out=first[3:])
    for product, (one, other) in zip(products, PAIRS, strict=True):
        np.multiply(first[one], first[other], out=product)
    np.abs(first[1:3] - _blurred(first[1:3], 2), out=grain)
    gradient[1] = 0
    down, across = mean[:, 2:, 1:-1] - mean[:, :-2, 1:-1], mean[:, 1:-1, 2:] - mean[:, 1:-1, :-2]
    gradient[1, :, 1:-1, 1:-1] = down * down + across * across
    np.sqrt(gradient[1], out=gradient[0])
    return maps


def _zones(views: Views, masks: np.ndarray, soft: np.ndarray, radius: np.ndarray) -> np.ndarray:
    (nucleus, cell), (near, deep) = masks, soft
    zones, edge = np.empty((len(ZONES), *cell.shape), np.float32), _blurred(nucleus, 1)
    clear = (edge < 0.1) & views.on_image
    # A trace of what lies around the nucleus stands in for cytoplasm where there is none.
    ring, cytoplasm = near * clear, deep * deep * (clear & views.cell & ~views.other_nuclei)
    np.multiply(nucleus, np.abs(near - 0.5), out=zones[0])
    np.add(cytoplasm, 0.01 * ring, out=zones[1])
    np.add(cytoplasm * near, 0.001 * ring, out=zones[2])
    zones[3] = cell
    np.multiply(_blurred(nucleus, radius), (near < 0.1) & views.on_image, out=zones[4])
    np.multiply(near - 0.3, (near > 0.3) & views.on_image, out=zones[5])
    np.multiply(edge * (1 - edge), views.on_image, out=zones[6])
    return zones


def view_sums(views: Views) -> tuple[np.ndarray, np.ndarray]:
    """`ShapeSums` and `ZoneMeans`, each as one array whose last axis is the cells."""
    masks = np.array([views.nucleus, views.cell], np.float32)
    outlined, soft = _shape_sums(masks)
    maps, zones = _maps(views.density), _zones(views, masks, soft, np.sqrt(outlined[0, 0] / np.pi))
    weights, values = (planes.reshape(*planes.shape[:2], -1).swapaxes(0, 1) for planes in (zones, maps))
    means = (weights @ values.swapaxes(1, 2) / (weights.sum(2, keepdims=True) + 1e-6)).T
    outer, inner = means[0, INNER_CYTOPLASM], means[0, NUCLEUS]
    dark = (maps[0] > (outer + _DARK * (inner - outer))[..., None, None]) & (views.cell & (soft[0] > 0.05))
    return np.concatenate([outlined, _shape_sums(dark.astype(np.float32))[0]], axis=1), means
