"""A synthetic Papanicolaou smear with its truth.

Stains add as optical densities (Beer and Lambert), so overlapping and folded cells darken as real ones do.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM, NUCLEUS
from napari_cytoseg.samples.strokes import simulate_strokes

SHAPE = (574, 752)
PIXEL_SIZE = 0.8

# The optical density of each stain in red, green and blue.
_EOSIN = np.array([0.08, 0.49, 0.30], np.float32)
_ORANGE_G = np.array([0.05, 0.42, 0.50], np.float32)
_LIGHT_GREEN = np.array([0.58, 0.21, 0.16], np.float32)
_HAEMATOXYLIN = np.array([0.80, 0.98, 0.50], np.float32)
_GLASS = np.array([243, 243, 246], np.float32)


@dataclass(frozen=True)
class Sample:
    image: np.ndarray
    truth: np.ndarray
    nuclei: np.ndarray
    cells: np.ndarray
    strokes: np.ndarray
    pixel_size: float = PIXEL_SIZE


@dataclass(frozen=True)
class _Kind:
    count: int
    radius: float
    nucleus_radius: float
    sides: tuple[int, int]
    stain: np.ndarray
    second_stain: np.ndarray
    chromatin: float


_KINDS = (
    # Superficial, intermediate and parabasal squamous cells, then metaplastic ones with large nuclei.
    _Kind(24, 33, 4.2, (5, 8), _EOSIN, _ORANGE_G, 1.45),
    _Kind(40, 29, 5.4, (5, 8), _LIGHT_GREEN * 0.85, _EOSIN * 0.5 + _LIGHT_GREEN * 0.5, 1.05),
    _Kind(24, 16, 6.0, (9, 13), _LIGHT_GREEN * 1.25, _LIGHT_GREEN + _HAEMATOXYLIN * 0.25, 1.0),
    _Kind(12, 14, 7.0, (7, 10), _LIGHT_GREEN * 1.4, _LIGHT_GREEN + _HAEMATOXYLIN * 0.3, 1.05),
)


def papanicolaou_field(seed: int = 0) -> Sample:
    """A 752×574 field of about 100 cells. Nuclei and cells carry the same numbers."""
    smear = _Smear(np.random.default_rng(seed))
    for number, (kind, centre) in enumerate(_scatter(smear.rng), start=1):
        smear.add_cell(number, kind, centre)
    smear.add_mucus()
    cells = np.where(smear.nuclei > 0, smear.nuclei, smear.cells)
    truth = np.select([smear.nuclei > 0, cells > 0], [NUCLEUS, CYTOPLASM], BACKGROUND).astype(np.uint8)
    image = smear.photograph()
    strokes = simulate_strokes(truth, 9, seed=seed, length=60, image=image)
    return Sample(image, truth, smear.nuclei, cells, strokes)


def _scatter(rng: np.random.Generator) -> list[tuple[_Kind, np.ndarray]]:
    """Loose groups of cells that overlap at their edges, with bare glass between the groups."""
    groups = rng.uniform((0, 0), SHAPE, (14, 2))
    placed: list[tuple[_Kind, np.ndarray]] = []
    for kind in _KINDS:
        for _ in range(kind.count):
            tries = groups[rng.integers(len(groups), size=60)] + rng.normal(0, 70, (60, 2))
            tries = np.abs(tries) % (np.array(SHAPE) - 20) + 10
            if placed:
                centres, radii = np.array([c for _, c in placed]), np.array([k.radius for k, _ in placed])
                room = (np.linalg.norm(tries[:, None] - centres, axis=2) / (radii + kind.radius)).min(axis=1)
                tries = tries[[np.minimum(room, rng.uniform(0.68, 1.1)).argmax()]]
            placed.append((kind, tries[0]))
    return placed


class _Smear:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.density = np.zeros((*SHAPE, 3), np.float32)
        self.cells, self.nuclei = np.zeros(SHAPE, np.int32), np.zeros(SHAPE, np.int32)
        self.depth = np.zeros(SHAPE, np.float32)
        self.grain, self.mottle, self.cloud = (self._noise(scale) for scale in (1.6, 5, 22))

    def _noise(self, rows: float, columns: float | None = None) -> np.ndarray:
        """Smooth noise of unit spread, with features of about this many pixels."""
        coarse = (round(SHAPE[0] / rows) + 2, round(SHAPE[1] / (columns or rows)) + 2)
        return cv2.resize(
            self.rng.standard_normal(coarse, np.float32), SHAPE[::-1], interpolation=cv2.INTER_CUBIC
        )

    def add_cell(self, number: int, kind: _Kind, centre: np.ndarray) -> None:
        rng = self.rng
        radius = kind.radius * rng.uniform(0.82, 1.15)
        reach = round(radius * 2)
        window = tuple(
            slice(max(int(c) - reach, 0), min(int(c) + reach, n)) for c, n in zip(centre, SHAPE, strict=True)
        )
        rows, columns = np.ogrid[window]
        offsets = ((columns - centre[1]) + 1j * (rows - centre[0])).astype(np.complex64)
        grain, mottle, cloud = self.grain[window], self.mottle[window], self.cloud[window]

        # Each place is a complex number, so that a turn is a product.
        place = _squeeze(offsets, rng.uniform(0, np.pi), rng.uniform(1, 1.25))
        sides = rng.integers(*kind.sides)
        normals = np.exp(2j * np.pi * (np.arange(sides) + rng.uniform(-0.28, 0.28, sides)) / sides)
        to_side = radius * rng.uniform(0.8, 1.02, (sides, 1, 1)) - (place * normals[:, None, None]).real
        inside = 1 - 2.4 * np.log(np.exp(-to_side / 2.4).sum(axis=0))
        inside += radius * (0.014 * mottle + 0.045 * cloud)

        thickness = 0.72 + 0.4 * np.exp(-((np.abs(place) / (0.7 * radius)) ** 2))
        thickness += 0.045 * grain + 0.05 * mottle + 0.09 * cloud + 0.16 * np.exp(-np.abs(inside) / 1.2)
        if radius > 20:
            thickness += self._folds(place, to_side + 0.8 * cloud, radius, cloud)
            thickness += rng.uniform(0, 0.6) * np.maximum(grain - 1.5, 0) * (np.abs(place) < 0.6 * radius)
        mix = np.clip(rng.uniform(-0.3, 0.7) + 0.12 * cloud, 0, 1)[..., None]
        stain = kind.stain * (1 - mix) + kind.second_stain * mix
        coverage = np.clip(inside / rng.uniform(1, 2) + 0.5, 0, 1)

        size = kind.nucleus_radius * rng.uniform(0.88, 1.15)
        shift = complex(*rng.uniform(-0.2, 0.2, 2)) * (radius - size)
        oval = _squeeze(offsets - shift, rng.uniform(0, np.pi), rng.uniform(1, 1.2))
        in_nucleus = size - np.abs(oval) + 0.15 * mottle
        chromatin = kind.chromatin * rng.uniform(0.85, 1.15) * np.clip(in_nucleus + 0.5, 0, 1)
        chromatin *= 0.9 + 0.16 * grain + 0.06 * mottle + 0.3 * np.exp(-np.abs(in_nucleus - 0.7))

        self.density[window] += (thickness * coverage * rng.uniform(0.7, 1.2))[..., None] * stain
        self.density[window] += chromatin[..., None] * _HAEMATOXYLIN
        # Where cells overlap, a pixel goes to the one that it lies deepest in.
        self.cells[window][inside / radius > self.depth[window]] = number
        self.depth[window] = np.maximum(self.depth[window], inside / radius)
        self.nuclei[window][in_nucleus > 0] = number

    def _folds(self, place: np.ndarray, to_side: np.ndarray, radius: float, cloud: np.ndarray) -> np.ndarray:
        """A flat cell's turned-over edges and creases, as extra thickness."""
        rng = self.rng
        extra = np.zeros(place.shape)
        for side in to_side[rng.random(len(to_side)) < 0.2]:
            extra += rng.uniform(0.3, 0.7) * np.clip(rng.uniform(2, 7) - side, 0, 1)
        for _ in range(rng.integers(1, 6)):
            turned = place * np.exp(2j * np.pi * rng.random()) - radius * complex(*rng.uniform(-0.7, 0.7, 2))
            across = turned.imag + rng.normal(0, 0.015) * turned.real**2 + 0.8 * cloud
            extra += rng.uniform(0.12, 0.42) * np.exp(
                -((across / rng.uniform(0.7, 1.6)) ** 2) - (turned.real / (0.5 * radius)) ** 2
            )
        return extra

    def add_mucus(self) -> None:
        """Wisps in the cells' own green, and specks of debris. Both are background."""
        rows, columns = np.indices(SHAPE, np.float32)
        drift = rows + 0.45 * columns + 22 * self._noise(150) + 1.5 * self.cloud
        fibres = cv2.remap(
            self._noise(3, 60), columns, drift, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
        middles = self.rng.uniform((200, 520), (380, 720)).astype(np.float32)
        bands = sum(np.exp(-(((drift - middle) / 20) ** 2)) for middle in middles)
        amount = bands * np.clip(0.6 + 0.4 * self._noise(110), 0, 1)
        mucus = amount * np.maximum(0.36 + 0.13 * fibres + 0.04 * self.grain + 0.04 * self.mottle, 0)
        self.density += mucus[..., None] * (0.9 * _LIGHT_GREEN + 0.08 * _HAEMATOXYLIN)
        specks = np.maximum(self._noise(2.4) + 0.3 * self.cloud - 2.9, 0)
        self.density += (0.5 * specks)[..., None] * (_LIGHT_GREEN + 0.4 * _HAEMATOXYLIN)

    def photograph(self) -> np.ndarray:
        """Through a slightly soft lens, with uneven light and a noisy sensor."""
        light = cv2.GaussianBlur(np.exp(-self.density), (0, 0), 0.6)
        rows, columns = np.ogrid[-1 : 1 : SHAPE[0] * 1j, -1 : 1 : SHAPE[1] * 1j]
        light *= (1 - 0.018 * (rows**2 + columns**2) + 0.002 * self.cloud)[..., None]
        noise = 1.2 * self.rng.standard_normal(light.shape, np.float32)
        return np.clip(light * _GLASS + noise, 0, 255).round().astype(np.uint8)


def _squeeze(place: np.ndarray, angle: float, stretch: float) -> np.ndarray:
    """Turn the plane and squeeze it, so that round shapes come out oval with the same area."""
    turned = place * complex(np.exp(1j * angle))
    return turned.real / stretch + 1j * turned.imag * stretch
