"""Drawn smears of round cells that press on each other, as in blood, marrow and fluids."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from napari_cytoseg.samples.smear import RAYS, DrawnField, Patch, Smear, lobes, pressed

# The optical density in red, green and blue of what a Romanowsky stain colours.
_CHROMATIN = np.array([0.95, 1.55, 0.5], np.float32)
_BLUE_CYTOPLASM = np.array([1.45, 1.2, 0.35], np.float32)
_PINK_CYTOPLASM = np.array([0.6, 1.6, 0.8], np.float32)
_RED_CELL = np.array([0.55, 1.3, 1.15], np.float32)
_CLEAR = np.zeros(3, np.float32)
# For each kind: the least and most radius of the cell and of its nucleus, in usual nucleus radii.
_KINDS = {
    "plasma": (1.15, 1.95, 0.85, 1.1),
    "lymphocyte": (0.75, 1.2, 0.65, 0.95),
    "bare": (0.6, 1.2, 0.6, 1.2),
    "granulocyte": (1.2, 1.7, 1, 1),
    "monocyte": (1.4, 2.1, 1, 1.45),
    "macrophage": (1.8, 2.9, 0.8, 1.3),
}


@dataclass(frozen=True)
class BloodSlide:
    """What the fields of one slide share. Sizes are in pixels."""

    nucleus_radius: float
    shares: np.ndarray
    """Of each kind of cell."""
    hues: np.ndarray
    """Of nuclei, of blue and of pink cytoplasm, and of red cells."""
    density: float
    nucleus_density: float
    red_density: float
    cover: float
    """The area of the nucleated cells over that of the field."""
    red_cover: float
    protein: float
    """The density of the stained film between the cells."""
    blur: float
    grain: float
    flare: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        draw = Smear(rng, (1, 1))
        cast, vivid = np.exp(rng.normal(0, draw.between(0.05, 0.4), 3)), rng.uniform(0.5, 1.1)
        stains = _CHROMATIN, _BLUE_CYTOPLASM, _PINK_CYTOPLASM, _RED_CELL ** rng.uniform(0, 1.3)
        return cls(
            nucleus_radius=draw.between(10, 20),
            shares=rng.dirichlet([1.6, 0.9, 0.5, 1, 0.6, 0.2]),
            hues=np.array([draw.tinted(stain**vivid * cast, 0.12) for stain in stains]),
            density=draw.between(0.14, 0.55),
            nucleus_density=draw.between(0.55, 1.7),
            red_density=draw.between(0.08, 0.6),
            cover=draw.between(0.15, 0.6),
            red_cover=draw.chance(0.8) * draw.between(0.15, 1.1),
            protein=draw.chance(0.6) * draw.between(0.02, 0.2),
            blur=draw.between(0.45, 1.4),
            grain=draw.between(0.5, 3),
            flare=rng.uniform(0, 0.12),
        )

    def restained(self, rng: np.random.Generator) -> Self:
        """Another slide from the same laboratory."""
        draw = Smear(rng, (1, 1))
        return replace(
            self,
            hues=np.array([draw.tinted(hue, 0.13) for hue in self.hues]),
            density=self.density * draw.about(0.35),
            nucleus_density=self.nucleus_density * draw.about(0.15),
            red_density=self.red_density * draw.about(0.4),
            protein=self.protein * draw.about(0.5),
        )

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> DrawnField:
        smear, usual = Smear(rng, shape), self.nucleus_radius
        self._add_film(smear)
        kinds, middles, radii = self._scatter(smear)
        self._add_red_cells(smear, middles, radii)
        for _ in range(rng.poisson(2)):
            size = usual * smear.between(0.12, 0.5)
            if crumb := smear.patch(
                smear.anywhere() + smear.oval(size, smear.between(1, 3), 0.15), softness=0.8
            ):
                amount = smear.between(0.3, 1.1) * (1 + 0.3 * smear.noise(crumb, 2))
                smear.stain(crumb, self.nucleus_density * amount, self.hues[0])
        for kind, at, radius in zip(kinds, middles, radii, strict=True):
            others = middles != at
            apart = middles[others] - at
            walls = apart * np.clip(
                0.5 + (radius**2 - radii[others] ** 2) / np.abs(apart) ** 2 / 2, 0.25, 0.8
            )
            self._add_cell(
                smear, kind, at, radius, walls[np.abs(walls) < 1.5 * radius] * rng.uniform(1, 1.15)
            )
        return smear.photograph(rng.uniform(205, 245, 3), self.blur, self.grain, self.flare)

    def _scatter(self, smear: Smear) -> tuple[list[str], np.ndarray, np.ndarray]:
        kinds, middles, radii = list[str](), np.empty(0, complex), np.empty(0)
        clumping = smear.rng.uniform(0.2, 0.8)
        for _ in range(400):
            kind = str(smear.rng.choice(list(_KINDS), p=self.shares))
            radius, at = self.nucleus_radius * smear.rng.uniform(*_KINDS[kind][:2]), smear.anywhere()
            if kinds and smear.chance(clumping):
                beside = smear.rng.integers(len(kinds))
                at = middles[beside] + smear.direction() * (radius + radii[beside]) * smear.rng.uniform(
                    0.72, 1.05
                )
            if smear.holds(at) and (np.abs(middles - at) > 0.72 * (radius + radii)).all():
                kinds, middles, radii = [*kinds, kind], np.append(middles, at), np.append(radii, radius)
                if np.pi * (radii**2).sum() > self.cover * np.prod(smear.shape):
                    break
        return kinds, middles, radii

    def _add_film(self, smear: Smear) -> None:
        """Stained plasma with dust in it, and the holes that fat leaves."""
        slide, usual = smear.whole, self.nucleus_radius
        film = np.exp(smear.rng.uniform(0.2, 0.7) * smear.noise(slide, usual * smear.between(2, 8)))
        film *= 1 + smear.between(0.05, 0.4) * smear.noise(slide, smear.between(1.5, 5))
        dust = smear.between(0.05, 0.6) * smear.dots(slide, 2, smear.between(0.001, 0.02))
        smear.stain(slide, self.protein * film + dust, smear.tinted(self.hues[1], 0.15))
        for _ in range(smear.rng.poisson(1)):
            if hole := smear.patch(
                smear.anywhere() + smear.oval(usual * smear.between(0.4, 2), 1.1, 0.01), softness=1
            ):
                smear.stain(hole, 0, _CLEAR, 1)

    def _add_red_cells(self, smear: Smear, middles: np.ndarray, radii: np.ndarray) -> None:
        rng, size = smear.rng, self.nucleus_radius * smear.rng.uniform(0.65, 1.05)
        pallor, rim, hiding = rng.uniform(0, 0.9), rng.uniform(-0.2, 0.6), rng.uniform(0.5, 1)
        at = smear.anywhere()
        for _ in range(int(self.red_cover * np.prod(smear.shape) / (np.pi * size**2))):
            at = at + smear.direction() * size * rng.uniform(1, 2) if smear.chance(0.5) else smear.anywhere()
            outline = at + smear.oval(size * smear.about(0.1), smear.between(1, 1.4), 0.03)
            if (np.abs(middles - at) > radii + 0.2 * size).all() and (cell := smear.patch(outline)):
                thickness = (
                    1
                    - pallor * rng.random() ** 0.5 * cell.near(at, 0.5 * size)
                    + 0.07 * smear.noise(cell, size / 2)
                )
                thickness += rim * np.exp(-cell.depth / 1.5)
                smear.stain(cell, self.red_density * smear.about(0.12) * thickness, self.hues[3], hiding)

    def _add_cell(self, smear: Smear, kind: str, at: complex, radius: float, walls: np.ndarray) -> None:
        rng = smear.rng
        is_soft = kind in ("plasma", "monocyte", "macrophage")
        free = smear.oval(
            radius,
            np.exp(abs(rng.normal(0.05, 0.27 if is_soft else 0.13))),
            smear.between(0.01, 0.09 if is_soft else 0.04),
        )
        free *= 1 + smear.between(0.003, 0.025) * smear.ripple(10, 40)
        if is_soft and smear.chance(0.25):
            free = smear.dented(free, -rng.uniform(0.1, 0.45))
        outline = pressed(free, walls, smear.between(0.03, 0.12))
        parts = self._nucleus(smear, kind, outline, radius)
        cell = smear.patch(at + outline, softness=smear.between(0.5, 1.8) if smear.chance(0.4) else 0)
        nucleus = smear.patch(*(at + part for part in parts), softness=smear.between(0.15, 1))
        if cell is None or nucleus is None:
            return
        self._add_cytoplasm(smear, kind, cell, at + parts[0].mean(), at, radius)
        density = self.nucleus_density * smear.about(0.18) * (self.nucleus_radius / radius) ** 0.25
        chromatin = smear.chromatin(nucleus, self.nucleus_radius, smear.between(0.04, 0.25))
        smear.stain(nucleus, density * chromatin, smear.tinted(self.hues[0], 0.09), 0.7)
        smear.record(at + outline, cell, nucleus)

    def _nucleus(self, smear: Smear, kind: str, outline: np.ndarray, radius: float) -> list[np.ndarray]:
        """Its parts, each kept within the cell's outline."""
        rng, size = smear.rng, min(self.nucleus_radius * smear.rng.uniform(*_KINDS[kind][2:]), 0.92 * radius)
        room = outline[np.abs(outline).argmax() if smear.chance(0.5) else rng.integers(len(outline))]
        aside = room * max(1 - size / abs(room), 0)
        oval = smear.oval(size, np.exp(abs(rng.normal(0.05, 0.15))), smear.between(0.01, 0.04))
        if kind == "bare":
            return [outline]
        if kind == "granulocyte":
            parts = [part + 0.15 * rng.random() * room for part in lobes(smear, radius)]
        elif kind == "monocyte":
            dent = rng.uniform(0, 0.75) * np.exp(
                -np.square(np.abs(RAYS - smear.direction()) / rng.uniform(0.2, 0.6))
            )
            parts = [aside * rng.random() + oval * (1 - dent) * np.exp(0.05 * smear.ripple(3, 8))]
        elif radius > 1.7 * size and smear.chance(0.12):
            parts = [aside + 0.9 * oval, aside - 0.9 * oval - room / abs(room) * size * rng.uniform(1.7, 2.1)]
        else:
            parts = [aside * min(rng.uniform(0.2, 1.4), 1) + oval]
        angles, inset = np.angle(outline), rng.uniform(0.93, 1)
        limits = (
            inset * np.interp(np.angle(part), angles, np.abs(outline), period=2 * np.pi) for part in parts
        )
        return [
            part * np.minimum(limit / (np.abs(part) + 1e-6), 1)
            for part, limit in zip(parts, limits, strict=True)
        ]

    def _add_cytoplasm(
        self, smear: Smear, kind: str, cell: Patch, nucleus: complex, at: complex, radius: float
    ) -> None:
        rng, usual = smear.rng, self.nucleus_radius
        pinkness = rng.uniform(0.3, 1) if kind == "granulocyte" else rng.uniform(0, 0.6) ** 2
        hue = smear.tinted(self.hues[1] + pinkness * (self.hues[2] - self.hues[1]), 0.08)
        thickness = smear.between(0.03, 0.2) * smear.noise(cell, smear.between(1.4, 4))
        thickness += smear.between(0.04, 0.22) * smear.noise(cell, usual * smear.between(0.4, 1.2))
        thickness += rng.normal(0.1, 0.35) * np.exp(
            -cell.depth / np.float32(usual * smear.between(0.08, 0.5))
        )
        # The Golgi zone is a pale patch beside the nucleus.
        thickness -= rng.uniform(-0.2, 0.7) * cell.near(at + 0.6 * (at - nucleus), 0.5 * radius)
        thickness = np.exp(thickness)
        if smear.chance(0.3):
            thickness *= 1 - rng.uniform(0.4, 1) * smear.dots(
                cell, usual * smear.between(0.15, 0.4), smear.between(0.01, 0.2)
            )
        smear.stain(
            cell,
            (self.density * smear.about(0.4) + self.protein * rng.random()) * thickness,
            hue,
            rng.uniform(0.75, 1),
        )
        if smear.chance(0.75 if kind == "granulocyte" else 0.2):
            granules = smear.dots(cell, usual * smear.between(0.08, 0.28), smear.between(0.03, 0.7))
            smear.stain(
                cell, smear.between(0.12, 1.2) * granules, smear.tinted(self.hues[rng.choice([0, 2])], 0.2)
            )
