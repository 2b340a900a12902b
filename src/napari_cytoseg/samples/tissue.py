"""Drawn sections of tissue, in which only the nuclei have outlines."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, NUCLEUS
from napari_cytoseg.samples.smear import DrawnField, Smear, pressed
from napari_cytoseg.samples.squamous import EOSIN, HAEMATOXYLIN

_DAB = np.array([0.6, 1, 1.4], np.float32)


@dataclass(frozen=True)
class TissueSlide:
    """What the fields of one slide share. Sizes are in pixels."""

    nucleus_radius: float
    hue: np.ndarray
    nucleus_hue: np.ndarray
    other_hue: np.ndarray
    """Of round things that are not to be outlined, such as red cells or the nuclei of another stain."""
    density: float
    nucleus_density: float
    texture: float
    coarseness: float
    stretch: float
    cover: float
    others: float
    ghosts: float
    """The share of nuclei that the section only grazes. They are too faint to outline."""
    blur: float
    grain: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> Self:
        draw = Smear(rng, (1, 1))
        stains = [EOSIN + rng.uniform(0, 1.5) * HAEMATOXYLIN, HAEMATOXYLIN, EOSIN]
        if draw.chance(0.2):
            stains = [HAEMATOXYLIN + rng.random() * _DAB, *rng.permutation([HAEMATOXYLIN, _DAB])]
        hue, nucleus_hue, other_hue = (draw.tinted(stain, 0.15) for stain in stains)
        return cls(
            draw.between(4.5, 15),
            hue,
            nucleus_hue,
            other_hue,
            density=draw.between(0.15, 0.9),
            nucleus_density=draw.between(0.4, 1.3),
            texture=draw.between(0.06, 0.25),
            coarseness=draw.between(0.05, 0.4),
            stretch=rng.uniform(0.2, 0.7),
            cover=draw.between(0.1, 0.45),
            others=draw.chance(0.3) * rng.uniform(0.1, 0.5),
            ghosts=rng.uniform(0, 0.45),
            blur=draw.between(0.5, 1.4),
            grain=draw.between(0.5, 4),
        )

    def restained(self, rng: np.random.Generator) -> Self:
        """Another slide from the same laboratory."""
        draw = Smear(rng, (1, 1))
        return replace(
            self,
            hue=draw.tinted(self.hue, 0.1),
            density=self.density * draw.about(0.2),
            nucleus_density=self.nucleus_density * draw.about(0.15),
        )

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> DrawnField:
        smear = Smear(rng, shape)
        self._add_stroma(smear)
        middles, radii = self._scatter(smear)
        for at, radius in zip(middles, radii, strict=True):
            walls = (middles - at) * radius / (radius + radii) * rng.uniform(0.97, 1.1)
            self._add_nucleus(smear, at, radius, walls[(walls != 0) & (np.abs(walls) < 2.5 * radius)])
        field = smear.photograph(np.full(3, 240), self.blur, self.grain, 0.1 * rng.random())
        return replace(field, truth=np.where(field.nuclei > 0, NUCLEUS, BACKGROUND).astype(np.uint8))

    def _add_stroma(self, smear: Smear) -> None:
        """Mottled, with fibres, clefts, and the shadows of nuclei that lie outside the section."""
        slide, usual = smear.whole, self.nucleus_radius
        along = smear.direction() * usual * smear.between(0.3, 2)
        streak = np.zeros((31, 31), np.float32)
        cv2.line(
            streak, *((round(15 + end.real), round(15 + end.imag)) for end in (along / 2, -along / 2)), 1
        )
        fibres = cv2.filter2D(smear.noise(slide, usual * 0.35), -1, streak)
        thickness = fibres / fibres.std() + smear.noise(slide, usual * 1.5) + smear.noise(slide, usual * 6)
        clefts = np.clip(thickness - smear.rng.uniform(1.5, 4.5), 0, 1)
        thickness = np.exp(-self.texture * (thickness + 0.5 * smear.noise(slide, 2))) * (1 - 0.85 * clefts)
        thickness *= 1 - smear.dots(slide, usual * 8, smear.between(0.001, 0.2))
        smear.stain(slide, self.density * thickness, self.hue)
        shadows = np.maximum(smear.noise(slide, usual * smear.between(0.6, 1.5)) - 0.5, 0) * thickness
        smear.stain(slide, self.nucleus_density * smear.between(0.03, 0.22) * shadows, self.nucleus_hue)

    def _scatter(self, smear: Smear) -> tuple[np.ndarray, np.ndarray]:
        middles, radii, clumping = np.empty(0, complex), np.empty(0), smear.rng.uniform(0.05, 0.45)
        for _ in range(1500):
            radius, at = self.nucleus_radius * smear.about(0.28), smear.anywhere(self.nucleus_radius / 2)
            if len(radii) and smear.chance(clumping):
                beside = smear.rng.integers(len(radii))
                at = middles[beside] + smear.direction() * (radius + radii[beside]) * smear.rng.uniform(
                    0.8, 1.3
                )
            if smear.holds(at, radius / 2) and (np.abs(middles - at) > 0.8 * (radius + radii)).all():
                middles, radii = np.append(middles, at), np.append(radii, radius)
                if np.pi * (radii**2).sum() > self.cover * np.prod(smear.shape):
                    break
        return middles, radii

    def _add_nucleus(self, smear: Smear, at: complex, radius: float, walls: np.ndarray) -> None:
        rng = smear.rng
        oval = smear.oval(radius, np.exp(abs(rng.normal(0.35, self.stretch))), smear.between(0.02, 0.13))
        outline = pressed(smear.dented(oval, rng.normal(0, 0.2)), walls, 0.08)
        is_ghost = smear.chance(self.ghosts)
        softness = radius * (smear.between(0.08, 0.3) if is_ghost else smear.between(0.02, 0.16))
        nucleus = smear.patch(at + outline, softness=softness)
        if nucleus is None:
            return
        if smear.chance(0.15) and (
            gap := smear.patch(at + 0.2 * radius * smear.offset() + 1.2 * outline, softness=1)
        ):
            smear.stain(gap, 0, self.hue, 0.6 * rng.random())  # Shrinkage leaves a pale rim.
        is_other = smear.chance(self.others)
        density = self.nucleus_density * (smear.between(0.1, 0.4) if is_ghost else smear.about(0.27))
        chromatin = smear.chromatin(nucleus, radius, self.coarseness * smear.about(0.3))
        chromatin *= np.exp(smear.between(0.05, 0.3) * smear.noise(nucleus, 1.3 * radius))
        hue = smear.tinted(self.other_hue if is_other else self.nucleus_hue, 0.05)
        smear.stain(nucleus, density * chromatin, hue, 0.4 * rng.random() * min(density, 1))
        if not (is_other or is_ghost):
            smear.record(at + outline, nucleus, nucleus)
