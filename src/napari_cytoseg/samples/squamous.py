"""Drawn smears of flat, see-through cells, as in cervical cytology."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from napari_cytoseg.samples.smear import RAYS, DrawnField, Patch, Smear, lobes, pressed

# The optical density of each stain in red, green and blue.
EOSIN = np.array([0.3, 1.7, 1.0], np.float32)
ORANGE_G = np.array([0.2, 1.2, 1.6], np.float32)
LIGHT_GREEN = np.array([1.7, 0.75, 0.55], np.float32)
HAEMATOXYLIN = np.array([1.1, 1.2, 0.7], np.float32)
_GREY = np.ones(3, np.float32)


@dataclass(frozen=True)
class SquamousSlide:
    """What the fields of one slide share. Sizes are in pixels, and shares are of the cells."""

    radius: float = 29
    nucleus_radius: float = 5
    size_spread: float = 0.12
    hues: tuple[np.ndarray, ...] = (EOSIN, LIGHT_GREEN, LIGHT_GREEN)
    nucleus_hue: np.ndarray = field(default_factory=HAEMATOXYLIN.copy)
    hue_spread: float = 0.08
    density: float = 0.3
    density_spread: float = 0.15
    nucleus_density: float = 1.15
    texture: float = 0.06
    folds: float = 0.45
    hiding: float = 0
    """How much of a cell no longer shows through the one above it."""
    abutting: float = 0
    """Cells that stop at their neighbours, as in a sheet."""
    gap: float = 1.55
    """The least distance between nuclei, in cell radii."""
    cover: float = 0.48
    """The area of the cells over that of the field."""
    small: float = 0.25
    enlarged: float = 0.08
    odd: float = 0
    """Cells that are rolled up, or have two nuclei, none, or no cytoplasm."""
    sheets: float = 0
    leukocytes: float = 0
    dirt: float = 0
    mucus: float = 0.1
    blur: float = 0.6
    grain: float = 1.2
    flare: float = 0
    glass: float = 242

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        draw = Smear(rng, (1, 1))
        is_grey, radius = draw.chance(0.35), draw.between(22, 62)
        stains = (EOSIN, LIGHT_GREEN, (ORANGE_G, LIGHT_GREEN, HAEMATOXYLIN)[rng.integers(3)])
        vivid = 0 if is_grey else rng.uniform(0.3, 1.2)
        return cls(
            radius=radius,
            nucleus_radius=max(
                radius / (draw.between(1.6, 3.4) if draw.chance(0.12) else draw.between(3.4, 11)), 2.7
            ),
            size_spread=rng.uniform(0.1, 0.26),
            hues=tuple(draw.tinted(stain, 0.2) ** vivid for stain in stains),
            nucleus_hue=_GREY if is_grey else draw.tinted(HAEMATOXYLIN, 0.15),
            hue_spread=0 if is_grey else rng.uniform(0.04, 0.2),
            density=draw.between(0.13, 0.4 if is_grey else 0.7),
            density_spread=rng.uniform(0.2, 0.5),
            nucleus_density=draw.between(0.35, 1.1 if is_grey else 1.9),
            texture=draw.between(0.04, 0.17),
            folds=rng.uniform(0.2, 1.5),
            hiding=rng.uniform(0, 0.8) * draw.chance(0.7),
            abutting=rng.uniform(0, 0.8) ** 2,
            gap=rng.uniform(0.3, 1.1),
            cover=draw.between(0.35, 1.15),
            small=rng.uniform(0, 0.8) ** 3,
            enlarged=rng.uniform(0.1, 0.55) ** 2,
            odd=rng.uniform(0.03, 0.25),
            sheets=draw.chance(0.2) * 1.0,
            leukocytes=draw.chance(0.45) * draw.between(0.1, 3),
            dirt=draw.between(0.05, 1.2),
            mucus=draw.chance(0.35) * draw.between(0.05, 0.4),
            blur=draw.between(0.45, 1.2),
            grain=draw.between(0.5, 4),
            flare=rng.uniform(0, 0.25) * rng.random(),
            glass=rng.uniform(255, 285) if draw.chance(0.15) else rng.uniform(170, 250),
        )

    def restained(self, rng: np.random.Generator) -> Self:
        """Another slide from the same laboratory."""
        draw = Smear(rng, (1, 1))
        return replace(
            self,
            hues=tuple(draw.tinted(hue, self.hue_spread) for hue in self.hues),
            density=self.density * draw.about(0.25),
            nucleus_density=self.nucleus_density * draw.about(0.15),
            mucus=self.mucus * draw.about(0.5),
        )

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> DrawnField:
        smear = Smear(rng, shape)
        if self.mucus:
            self._add_mucus(smear)
        places = self._scatter(smear)
        middles, radii = map(np.array, zip(*places, strict=True))
        for at, radius in places:
            walls = (middles - at) * radius / (radius + radii) * rng.uniform(1.02, 1.3)
            are_walls = (np.abs(walls) > 0.55 * radius) & (np.abs(walls) < 1.4 * radius)
            self._add_cell(smear, at, radius, walls[are_walls & smear.chance(self.abutting)])
        for _ in range(rng.poisson(self.sheets)):
            self._add_sheet(smear)
        for _ in range(rng.poisson(self.leukocytes * len(places))):
            self._add_leukocyte(smear, smear.anywhere())
        for _ in range(rng.poisson(self.dirt * len(places))):
            self._add_dirt(smear, places[rng.integers(len(places))][0] + self.radius * smear.offset())
        return smear.photograph(np.full(3, self.glass), self.blur, self.grain, self.flare)

    def _scatter(self, smear: Smear) -> list[tuple[complex, float]]:
        """Clumps and single cells, with bare glass between them."""
        places: list[tuple[complex, float]] = []
        area, clumping = self.cover * np.prod(smear.shape) / np.pi, smear.rng.uniform(0.55, 0.9)
        for _ in range(2000):
            radius = self.radius * smear.about(self.size_spread)
            radius *= smear.rng.uniform(0.38, 0.7) if smear.chance(self.small) else 1
            at = smear.anywhere(0.3 * radius)
            if places and smear.chance(clumping):
                beside, its_radius = places[smear.rng.integers(len(places))]
                at = beside + smear.direction() * (radius + its_radius) * smear.rng.uniform(0.15, 1)
            gap = self.gap * smear.about(0.25) / 2
            if smear.holds(at, 0.35 * radius) and all(
                abs(at - other) > gap * (radius + size) for other, size in places
            ):
                places.append((at, radius))
                if (area := area - radius**2) < 0:
                    break
        return places

    def _outline(self, smear: Smear, radius: float, is_rolled: bool) -> np.ndarray:
        """A polygon with rounded corners and wavy, at times ragged or notched, sides."""
        rng, is_small = smear.rng, radius < 0.65 * self.radius
        sides = rng.integers(6, 12) if is_small else rng.integers(4, 9)
        walls = np.exp(2j * np.pi * (np.arange(sides) + rng.uniform(-0.35, 0.35, sides)) / sides)
        outline = pressed(1.6 * RAYS, walls * np.exp(rng.normal(0, 0.13, sides)), smear.between(0.03, 0.2))
        outline *= np.exp(
            rng.uniform(0, 0.07) * smear.ripple(3, 8) + smear.between(0.006, 0.035) * smear.ripple(9, 40)
        )
        for _ in range(rng.poisson(0.7)):
            outline = smear.dented(outline, rng.uniform(-0.35, 0.3))
        stretch = rng.uniform(2, 4.5) if is_rolled else np.exp(abs(rng.normal(0.1, 0.3)))
        outline = outline.real * stretch**0.5 + 1j * outline.imag / stretch**0.5
        outline += 1j * rng.normal(0, 0.08) * outline.real**2
        area = (outline.conj() * np.roll(outline, -1)).imag.sum() / 2
        return outline * smear.direction() * radius * np.sqrt(np.pi / area) * (0.72 if is_rolled else 1)

    def _thickness(self, smear: Smear, cell: Patch, nucleus: complex, radius: float) -> np.ndarray:
        """Thicker around the nucleus, mottled, with a rim, turned-over edges, creases and granules."""
        rng, texture = smear.rng, self.texture * smear.about(0.4)
        mottle, cloud = smear.noise(cell, radius * smear.between(0.08, 0.2)), smear.noise(cell, radius * 0.6)
        thickness = rng.uniform(-0.25, 0.9) * (cell.near(nucleus, radius * rng.uniform(0.4, 1)) - 0.4)
        thickness += texture * (rng.uniform(0.2, 1) * smear.noise(cell, 1.6) + 0.8 * mottle + 1.7 * cloud)
        thickness -= rng.uniform(0, 0.95) ** 2 * np.exp(
            -cell.depth / np.float32(smear.between(0.06, 0.3) * radius)
        )
        if smear.chance(0.3):  # A thin skirt on one side, around a dense body.
            thickness += rng.uniform(0.2, 0.7) * (
                np.clip(8 * (cell.depth / radius - 0.1 - 0.15 * cloud), 0, 1) - 0.7
            )
        if smear.chance(0.15):  # A halo around the nucleus.
            thickness -= rng.uniform(0.3, 0.9) * cell.near(nucleus, 2 * self.nucleus_radius)
        thickness = np.exp(thickness)
        rim = np.exp(-cell.depth / np.float32(smear.between(0.8, 2.5)))
        thickness += rim * np.maximum(rng.normal(0.1, 0.3) + 0.35 * smear.noise(cell, radius * 0.5), 0)
        offsets = (cell.place - np.complex64(nucleus)) / np.float32(radius)
        for _ in range(rng.poisson(self.folds)):
            across = (offsets * np.complex64(smear.direction())).real + 0.06 * cloud - rng.uniform(0.35, 0.95)
            thickness *= 1 + smear.between(0.2, 1.3) * np.clip(across * radius / smear.between(1, 6), 0, 1)
        for _ in range(rng.poisson(2.5 * self.folds)):
            turned = (offsets - np.complex64(0.55 * smear.offset())) * np.complex64(smear.direction())
            across = (turned.imag + rng.normal(0, 0.3) * turned.real**2 + 0.03 * cloud) * radius
            crease = np.exp(
                -np.square(across / smear.between(0.7, 3)) - np.square(turned.real / rng.uniform(0.2, 0.8))
            )
            thickness *= (
                1 + (smear.between(0.6, 2.5) if smear.chance(0.1) else rng.uniform(-0.15, 0.55)) * crease
            )
        if smear.chance(0.35):
            thickness += smear.between(0.2, 1.2) * smear.dots(
                cell, smear.between(1.4, 3), smear.between(0.01, 0.25)
            )
        return thickness

    def _add_cell(self, smear: Smear, at: complex, radius: float, walls: np.ndarray) -> None:
        rng = smear.rng
        oddity = (
            rng.choice(["rolled", "rolled", "empty", "empty", "bare", "double"])
            if smear.chance(self.odd)
            else ""
        )
        size = (
            self.nucleus_radius
            * smear.about(0.18)
            * (smear.between(1.3, 3.3) if smear.chance(self.enlarged) else 1)
        )
        size = min(size, 0.8 * radius)
        oval = smear.oval(size, np.exp(abs(rng.normal(0.15, 0.25))), smear.between(0.015, 0.07))
        oval = smear.dented(oval, rng.uniform(-0.2, 0.4)) if smear.chance(0.15) else oval
        outline = pressed(self._outline(smear, radius, oddity == "rolled"), walls, 0.06)
        outline = 1.03 * oval if oddity == "bare" else outline
        room = outline[rng.integers(len(outline))]
        middle = at + room * max(1 - 1.2 * size / abs(room), 0) * min(abs(rng.normal(0.12, 0.27)), 0.9)
        ovals = [middle + oval]
        if oddity == "double":
            apart = smear.direction() * size * rng.uniform(0.8, 1.2)
            ovals = [middle + apart + oval, middle - apart + oval * smear.direction()]
        cell = smear.patch(at + outline, softness=smear.between(0.5, 2.5) if smear.chance(0.25) else 0)
        if cell is None:
            return
        density = self.density * smear.about(self.density_spread) * (self.radius / radius) ** 0.6
        density *= 1.6 if oddity == "rolled" else 1
        hue = smear.tinted(self.hues[rng.integers(len(self.hues))], self.hue_spread)
        smear.stain(
            cell, density * self._thickness(smear, cell, middle, radius), hue, self.hiding * rng.random()
        )
        smear.record(at + outline, cell, None if oddity == "empty" else self._add_nucleus(smear, ovals, size))

    def _add_nucleus(
        self, smear: Smear, parts: list[np.ndarray], size: float, darker: float = 1
    ) -> Patch | None:
        nucleus = smear.patch(*parts, softness=size * smear.between(0.03, 0.2) if smear.chance(0.3) else 0)
        if nucleus is not None:
            density = darker * self.nucleus_density * smear.about(0.3)
            density *= (self.nucleus_radius / size) ** smear.rng.uniform(0.2, 1.2)
            chromatin = smear.chromatin(nucleus, size, smear.between(0.04, 0.35))
            hue = smear.tinted(self.nucleus_hue, self.hue_spread / 2)
            smear.stain(
                nucleus, density * chromatin, hue, 0.45 * smear.rng.random() * min(density / self.density, 1)
            )
        return nucleus

    def _add_sheet(self, smear: Smear) -> None:
        """Small cells that fit together like paving."""
        rng, size = smear.rng, self.nucleus_radius * smear.rng.uniform(0.9, 1.4)
        step, hue = size * rng.uniform(2.8, 6), self.hues[rng.integers(len(self.hues))]
        lattice = (np.arange(-2, 3)[:, None] + np.arange(-2, 3) * np.exp(1j * np.pi / 3)).ravel()
        lattice = lattice[np.abs(lattice + 0.7 * smear.offset()) < rng.uniform(1.1, 2.2)]
        middles = smear.anywhere() + step * smear.direction() * (
            lattice + [0.15 * smear.offset() for _ in lattice]
        )
        for at in middles:
            outline = at + pressed(
                smear.oval(0.7 * step, 1.2, 0.05), (middles[middles != at] - at) * 0.54, 0.05
            )
            if cell := smear.patch(outline):
                thickness = self._thickness(smear, cell, at, step / 2)
                smear.stain(cell, 1.4 * self.density * smear.about(0.2) * thickness, hue, 0.5)
                oval = (
                    at
                    + 0.2 * (step / 2 - size) * smear.offset()
                    + smear.oval(size, smear.between(1, 1.4), 0.03)
                )
                smear.record(outline, cell, self._add_nucleus(smear, [oval], size))

    def _add_leukocyte(self, smear: Smear, at: complex) -> None:
        radius = np.sqrt(self.nucleus_radius * self.radius) * smear.between(0.33, 0.62)
        outline = at + smear.oval(radius, smear.between(1, 1.3), 0.05)
        if cell := smear.patch(outline, softness=0.7):
            smear.stain(cell, self.density * smear.between(0.15, 1.3), self.hues[1])
            parts = lobes(smear, radius) if smear.chance(0.8) else [smear.oval(0.65 * radius, 1.1, 0.03)]
            smear.record(
                outline, cell, self._add_nucleus(smear, [at + part for part in parts], radius / 2, 1.35)
            )

    def _add_dirt(self, smear: Smear, at: complex) -> None:
        """Dark specks and crumbs, which are no cell."""
        size = min(self.nucleus_radius, 0.25 * self.radius) * smear.between(0.15, 0.55)
        middles = [at + 1.6 * size * smear.offset() for _ in range(1 + smear.rng.poisson(0.9))]
        parts = [
            middle + smear.oval(size * smear.about(0.3), smear.between(1, 2.2), 0.12) for middle in middles
        ]
        if dirt := smear.patch(*parts, softness=smear.between(0.2, 1.2)):
            smear.stain(dirt, self.nucleus_density * smear.between(0.6, 1.8), self.nucleus_hue)

    def _add_mucus(self, smear: Smear) -> None:
        """Wisps in the cells' own colour, and fine debris. Both are background."""
        slide, radius = smear.whole, self.radius
        drift = (slide.place * np.complex64(smear.direction())).real + 0.5 * radius * smear.noise(
            slide, 5 * radius
        )
        fibres = np.interp(drift, np.arange(-2000, 2000, 3.0), smear.rng.standard_normal(1334)).astype(
            np.float32
        )
        amount = np.clip(smear.noise(slide, 4 * radius) - 0.5, 0, 1)
        amount *= 1 + 0.35 * fibres + 0.3 * smear.noise(slide, 4)
        smear.stain(slide, self.mucus * (amount + smear.dots(slide, 2, 0.003)), self.hues[1])
