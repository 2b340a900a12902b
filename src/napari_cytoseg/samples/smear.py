"""A glass slide to draw cells on, and the camera that photographs it.

Stains add as optical densities (Beer and Lambert), so overlapping and folded cells darken as real ones do.
Points are complex numbers, x + iy, so that a turn is a product.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS

RAYS = np.exp(2j * np.pi * np.arange(128) / 128)
_NOISE_SIDE = 1024
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class DrawnField:
    """A picture with its truth."""

    image: np.ndarray
    truth: np.ndarray
    """Class values."""
    nuclei: np.ndarray
    """Each nucleus and lobe bears its cell's number."""
    cells: np.ndarray
    """Flat labels, in which the smaller of two overlapping cells is on top."""
    outlines: list[np.ndarray]
    """The whole outline of cell n is at n - 1, as (x, y) rows with pixel centres at whole numbers."""


@dataclass(frozen=True)
class Patch:
    """The window of the slide around one shape."""

    window: tuple[slice, slice]
    cover: np.ndarray
    """The share of each pixel that the shape covers."""
    depth: np.ndarray
    """Each pixel's distance inside the shape."""
    place: np.ndarray
    """Each pixel's own position."""

    def near(self, point: complex, spread: float) -> np.ndarray:
        """A Gaussian bump of height 1."""
        return np.exp(-np.square(np.abs(self.place - np.complex64(point)) / np.float32(spread)))


@cache
def _noise(half_octaves: int) -> np.ndarray:
    coarse = round(_NOISE_SIDE / 2 ** (half_octaves / 2))
    values = np.random.default_rng(half_octaves).standard_normal((coarse, coarse), np.float32)
    return cv2.resize(values, (_NOISE_SIDE, _NOISE_SIDE), interpolation=cv2.INTER_CUBIC)


def _corners(outline: np.ndarray) -> np.ndarray:
    return np.stack([outline.real, outline.imag], axis=1)


def _fill(canvas: np.ndarray, outline: np.ndarray, value: int) -> None:
    corners = np.rint(_corners(outline) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(canvas, [corners], value, cv2.LINE_8, _SUBPIXEL_BITS)


class Smear:
    """The stain that has been put on a slide so far, and whose it is."""

    def __init__(self, rng: np.random.Generator, shape: tuple[int, int]) -> None:
        self.rng, self.shape = rng, shape
        self.density = np.zeros((*shape, 3), np.float32)
        self._nuclei = np.zeros(shape, np.int32)
        self._cells: list[tuple[np.ndarray, Patch]] = []
        self._strays = np.zeros(shape, bool)
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        self._places = (columns + 1j * rows).astype(np.complex64)
        self.whole = Patch(np.s_[:, :], np.ones(shape, np.float32), np.ones(shape, np.float32), self._places)

    def between(self, low: float, high: float) -> float:
        """A draw that is uniform in its logarithm."""
        return float(low * (high / low) ** self.rng.random())

    def about(self, spread: float) -> float:
        """A log-normal factor around 1."""
        return float(np.exp(self.rng.normal(0, spread)))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def direction(self) -> complex:
        return complex(np.exp(2j * np.pi * self.rng.random()))

    def anywhere(self, margin: float = 0) -> complex:
        return complex(*self.rng.uniform(-margin, np.array(self.shape[::-1]) + margin))

    def holds(self, point: complex, margin: float = 0) -> bool:
        height, width = self.shape
        return -margin < point.real < width + margin and -margin < point.imag < height + margin

    def offset(self) -> complex:
        """A normal draw in the plane, about 1 from 0."""
        return complex(*self.rng.normal(0, 0.7, 2))

    def tinted(self, stain: np.ndarray, spread: float) -> np.ndarray:
        """Another hue near this one, with a mean density of 1."""
        hue = stain * np.exp(self.rng.normal(0, spread, 3))
        return (hue / hue.mean()).astype(np.float32)

    def noise(self, patch: Patch, size: float) -> np.ndarray:
        """Smooth noise of about unit spread, with features of about this many pixels."""
        height, width = patch.cover.shape
        top, left = self.rng.integers(_NOISE_SIDE - height + 1), self.rng.integers(_NOISE_SIDE - width + 1)
        return _noise(min(max(round(2 * np.log2(size)), 0), 15))[top : top + height, left : left + width]

    def ripple(self, lowest: int, highest: int) -> np.ndarray:
        """Noise of unit spread along `RAYS`, with this many waves a turn."""
        spectrum, waves = np.zeros(len(RAYS), complex), np.arange(lowest, highest + 1)
        spectrum[waves] = self.rng.normal(size=len(waves)) * np.exp(7j * self.rng.random(len(waves))) / waves
        return np.fft.fft(spectrum).real / np.sqrt((1 / waves**2).sum() / 2)

    def oval(self, radius: float, stretch: float, roughness: float) -> np.ndarray:
        """An outline around 0."""
        return self.stretched(radius * np.exp(roughness * self.ripple(3, 9)) * RAYS, stretch)

    def stretched(self, outline: np.ndarray, stretch: float) -> np.ndarray:
        """Made `stretch` times as long as wide, with the same area, and turned at random."""
        return (outline.real * stretch**0.5 + 1j * outline.imag / stretch**0.5) * self.direction()

    def dented(self, outline: np.ndarray, depth: float) -> np.ndarray:
        """With a dent somewhere or, for a negative depth, a point."""
        return outline * (1 - depth * np.exp(-np.abs(RAYS - self.direction()) / self.between(0.12, 0.5)))

    def patch(self, *outlines: np.ndarray, softness: float = 0) -> Patch | None:
        """Of the union of outlines, with an edge blurred by `softness` pixels. None if out of the picture."""
        corners, margin = _corners(np.concatenate(outlines)), 2 + 2 * softness
        left, top = np.maximum(corners.min(0) - margin, 0).astype(int)
        right, bottom = np.minimum(corners.max(0) + margin + 1, self.shape[::-1]).astype(int)
        if right - left < 3 or bottom - top < 3:
            return None
        fine = np.zeros((2 * (bottom - top), 2 * (right - left)), np.uint8)
        for outline in outlines:
            _fill(fine, 2 * (outline - complex(left, top)) + 0.5 + 0.5j, 255)
        coarse = cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        cover = coarse / np.float32(255)
        depth = cv2.distanceTransform((coarse > 127).view(np.uint8), cv2.DIST_L2, 3).clip(max=max(self.shape))
        window = np.s_[top:bottom, left:right]
        cover = cv2.GaussianBlur(cover, (0, 0), softness) if softness > 0.3 else cover
        return Patch(window, cover, depth, self._places[window])

    def stain(self, patch: Patch, amount: np.ndarray | float, hue: np.ndarray, hiding: float = 0) -> None:
        """Add stain within a patch. `hiding` is the share of what lies beneath that no longer shows."""
        beneath = self.density[patch.window]
        if hiding:
            beneath *= (1 - np.float32(hiding) * patch.cover)[..., None]
        beneath += (patch.cover * np.maximum(amount, 0, dtype=np.float32))[..., None] * hue

    def dots(self, patch: Patch, size: float, share: float) -> np.ndarray:
        """From 0 to 1: granules or vacuoles that cover about this share."""
        return np.clip(2.5 * (self.noise(patch, size) + 0.42 * np.log(share) - 0.1), 0, 1)

    def chromatin(self, patch: Patch, radius: float, coarseness: float) -> np.ndarray:
        """The thickness of a nucleus, around 1: grain, clumps, a membrane and at times nucleoli."""
        thickness = 1 + coarseness * self.noise(patch, max(radius * self.between(0.1, 0.3), 1.3))
        thickness += 0.6 * coarseness * self.noise(patch, radius * 0.7)
        membrane = self.rng.uniform(-0.3, 0.3) + 2 * coarseness * self.rng.random()
        thickness += membrane * np.exp(-patch.depth / np.float32(0.12 * radius + 0.7))
        if self.chance(0.35):
            nucleoli = self.rng.uniform(-0.6, 0.8) + 4 * coarseness * self.rng.random()
            thickness += nucleoli * self.dots(patch, radius * self.between(0.2, 0.5), 0.05)
        return thickness

    def record(self, outline: np.ndarray, cell: Patch, nucleus: Patch | None) -> None:
        """Enter a cell in the truth. Without a nucleus in the picture, it is cytoplasm and no cell."""
        if nucleus is None or not nucleus.depth.any():
            self._strays[cell.window] |= cell.depth > 0
            return
        self._cells.append((outline, cell))
        self._nuclei[nucleus.window][nucleus.depth > 0] = len(self._cells)

    def photograph(self, glass: np.ndarray, blur: float, grain: float, flare: float = 0) -> DrawnField:
        """Through a soft lens onto a noisy sensor. `flare` is the share of light that strays."""
        light = cv2.GaussianBlur(np.exp(-self.density), (0, 0), blur) * np.float32(1 - flare) + flare
        noise = grain * self.noise(self.whole, 1)[..., None]
        image = np.clip(light * glass.astype(np.float32) + noise + 0.5, 0, 255).astype(np.uint8)
        cells = np.zeros(self.shape, np.int32)
        for index in np.argsort([-cell.cover.sum() for _, cell in self._cells]):
            cell = self._cells[index][1]
            cells[cell.window][cell.depth > 0] = index + 1
        cells = np.where(self._nuclei > 0, self._nuclei, cells)
        truth = np.select([self._nuclei > 0, (cells > 0) | self._strays], [NUCLEUS, CYTOPLASM], BACKGROUND)
        outlines = [_corners(outline) for outline, _ in self._cells]
        return DrawnField(image, truth.astype(np.uint8), self._nuclei, cells, outlines)


def pressed(outline: np.ndarray, walls: np.ndarray, softness: float) -> np.ndarray:
    """An outline around 0, flattened against straight walls. Each is given by its point nearest to 0."""
    if len(walls) == 0:
        return outline
    beyond = np.maximum((outline[:, None] / walls).real, 0)
    return outline / (1 + (beyond ** (1 / softness)).sum(axis=1)) ** softness


def lobes(smear: Smear, radius: float) -> list[np.ndarray]:
    """The nucleus of a granulocyte of this radius: lobes along an arc, often with a band through them."""
    rng, count = smear.rng, smear.rng.integers(2, 6)
    size = radius * rng.uniform(0.5, 0.66) / count**0.5
    arc = smear.direction() * np.exp(1j * np.linspace(0, rng.uniform(0.85, 1.25) * count**0.9, count))
    middles = arc * (0.9 * radius - size) * rng.uniform(0.6, 1, count)
    parts = [at + smear.oval(size * smear.about(0.2), smear.between(1, 1.7), 0.07) for at in middles]
    width = size * rng.choice([0.08, 0.3, 0.75])
    for start, end in pairwise(middles):
        if smear.chance(0.75):
            side = 1j * width * (end - start) / abs(end - start)
            parts.append(np.array([start + side, end + side, end - side, start - side]))
    return parts
