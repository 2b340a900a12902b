"""Whether an image is like the painted ones, and at what magnification."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from napari_cytoseg.segmentation.appearance import (
    DARK_HUE,
    EDGE_SIZE,
    EVEN_SIZE,
    GLASS_HUE,
    SIZES,
    TRAITS,
    Appearance,
    hue_of,
)
from napari_cytoseg.segmentation.stain import StainStatistics

OTHER_COLORS, OTHER_SIZE = "unlike colours", "unlike size"

# How much each trait differs between the fields of one laboratory: about its standard deviation within
# public sets. It counts as two painted images, and the painted images' own spread does the rest.
_SPREADS = np.array([5, 3, 6, 4, 5, 5, 4, 4, 10, 6, 10, 6, 7, 20, 40]) / 100
_SPREADS_WEIGHT = 2
# No trait is enough alone: another lamp, or a redder batch of stain, is allowed for in segmenting.
_MOST_A_TRAIT = 25
# In octaves, from a difference that any two fields may show to one that cannot be chance.
_TRACE, _HINT, _SIGN, _PROOF = 0.3, 0.45, 0.55, 1.5
# In standard deviations of the painted images: what the edges must show, and all signs together.
_EDGE_SPREADS, _ALL_SPREADS = 1.2, 2.4
# Where the size differs too, this share of the limit is enough to say that it is not only the size.
_WITH_OTHER_SIZE = 0.6
# Of the signs of size, beside 1 for the nuclei. Those that vary least within a set count most.
_WEIGHTS = np.array([0.5, 1, 1.5])
_WIDEST_OCTAVES, _LARGEST_VALUE = 3, 100


class Likeness(NamedTuple):
    """What a model makes of one whole image."""

    zoom: float = 1
    """How many times as large everything was found to be, and was allowed for."""
    other_colors: bool = False
    other_size: float = 1
    """How many times as large things look, where that was not allowed for."""

    @property
    def is_unlike(self) -> bool:
        return self.other_colors or self.other_size != 1

    @property
    def flags(self) -> tuple[str, ...]:
        """For tables."""
        raised = {
            OTHER_COLORS: self.other_colors,
            OTHER_SIZE: self.other_size != 1,
            f"adapted to size ×{self.zoom:g}": self.zoom != 1,
        }
        return tuple(flag for flag, is_raised in raised.items() if is_raised)

    def told(self, name: str = "This image") -> str:
        """Sentences for the user, or nothing if it is like the painted ones."""
        unlike = ["in its stain and colours"] * self.other_colors
        unlike += [f"in size (things look {_times(self.other_size)})"] * (self.other_size != 1)
        sentences = []
        if unlike:
            sentences.append(
                f"{name} is unlike the painted images {' and '.join(unlike)}, so its cells may be wrong: "
                f"{'paint' if self.other_colors else 'check its pixel size, or paint'} on an image like it."
            )
        if self.zoom != 1:
            sentences.append(
                f"{name} shows everything {_times(self.zoom)} as the painted images, "
                "so the model adapted to that size."
            )
        return " ".join(sentences)


def _times(zoom: float) -> str:
    words = {2: "twice as large", 0.5: "half as large"}
    return "about " + words.get(zoom, f"{zoom:g} times as large" if zoom > 1 else f"1/{1 / zoom:g} as large")


def _limit(known: int) -> float:
    """Of the unlikeness over this many traits. Few images of the painted set itself lie beyond it."""
    return 14 + 1.8 * known


def _unlikeness(first: np.ndarray, second: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """For each pair of rows of traits, the sum of their squared differences in standard deviations.

    The glass counts as one trait. One trait is taken at a time, since a project may have 100,000 pairs.
    """
    total, glass = np.zeros((2, len(first), len(second)), np.float32)
    ours, theirs = ((rows / np.sqrt(variances)).T.astype(np.float32, order="C") for rows in (first, second))
    for trait in np.flatnonzero(np.isfinite(np.hstack([ours, theirs])).all(axis=1)).tolist():
        squares = np.square(ours[trait, :, None] - theirs[trait])
        if GLASS_HUE.start <= trait < GLASS_HUE.stop:
            glass += squares
        else:
            total += squares.clip(max=_MOST_A_TRAIT)
    return total + glass.clip(max=_MOST_A_TRAIT)


class PaintedLooks(NamedTuple):
    rows: np.ndarray
    """The `Appearance` of each painted image, at the model's pixel size: its traits, and then its sizes."""

    @classmethod
    def of(cls, appearances: Sequence[Appearance]) -> Self:
        rows = np.reshape(list(map(np.concatenate, appearances)), (-1, TRAITS + len(SIZES)))
        return cls(np.unique(rows, axis=0))

    @classmethod
    def checked(cls, rows: np.ndarray) -> Self:
        """From a model file's array."""
        if rows.shape[1:] != (TRAITS + len(SIZES),) or len(rows) == 0 or np.abs(rows).max() > _LARGEST_VALUE:
            raise ValueError("These are not the looks of images.")
        return cls(rows.astype(float))

    @classmethod
    def guessed(cls, stain: StainStatistics, nucleus_radius: float) -> Self:
        """For a model that has kept no appearances, from what else it knows.

        Its glass is only a median, which says nothing of the lamps that it was painted under.
        """
        traits = np.full(TRAITS, np.nan)
        traits[DARK_HUE] = hue_of(stain.density)
        return cls.of([Appearance(traits, np.array([math.log2(nucleus_radius), np.nan, np.nan]))])

    def unlikeness(self, appearance: Appearance) -> float:
        """To the nearest painted image, where 1 is the limit. Traits that those differ in count less."""
        traits, count = self.rows[:, :TRAITS], len(self.rows)
        variances = (_SPREADS_WEIGHT * _SPREADS**2 + count * traits.var(axis=0)) / (
            _SPREADS_WEIGHT + count - 1
        )
        nearest = _unlikeness(traits, appearance.traits[None], variances * (1 + 1 / count)).min()
        return float(nearest / _limit(np.isfinite(traits[0]).sum()))

    def _signs(self, appearance: Appearance) -> np.ndarray:
        """The octaves by which each sign of size differs, if together they hint at another magnification.

        Those that do not count are NaN.
        """
        sizes = self.rows[:, TRAITS:]
        signs = appearance.sizes - np.median(sizes, axis=0)
        side, objects = np.sign(np.nanmean(signs)), np.nanmean(signs[:EDGE_SIZE])
        # Larger cells or nuclei have edges as sharp as ever, and blur leaves their size as it was.
        has_edges = side * signs[EDGE_SIZE] >= max(_HINT, _EDGE_SPREADS * sizes[:, EDGE_SIZE].std())
        least = max(_SIGN, _ALL_SPREADS * sizes.mean(axis=1).std())
        if has_edges and side * objects >= _TRACE and side * signs.mean() >= least:
            return signs
        signs[EDGE_SIZE] = np.nan
        # Without a second sign, small dark objects may be granules or clumps of chromatin.
        if objects < 0 and np.isnan(signs[EVEN_SIZE]):
            return signs * np.nan
        return (
            signs if abs(objects) >= _PROOF and np.nanmin(np.sign(objects) * signs) >= 1 else signs * np.nan
        )

    def judge(
        self, appearance: Appearance, nuclei_at: Callable[[float], float] | None, may_adapt: bool
    ) -> Likeness:
        """`nuclei_at` is called only if the pixels hint at another magnification.

        It segments the image at a zoom, and gives the octaves by which its nuclei are larger than the
        painted ones, or NaN if it finds none.
        """
        if np.isclose(self.rows, np.r_[appearance]).all(axis=1).any():
            return Likeness()
        unlikeness, signs = self.unlikeness(appearance), self._signs(appearance)
        if not (counts := np.isfinite(signs)).any():
            return Likeness(1, unlikeness > 1)
        other_colors = unlikeness > _WITH_OTHER_SIZE
        weight = _WEIGHTS[counts].sum()
        hint = signs[counts] @ _WEIGHTS[counts] / weight
        nuclei = nuclei_at(_zoom(hint)) if nuclei_at else math.nan
        if np.sign(hint) * nuclei >= (max(_HINT, abs(hint) / 2) if counts.all() else _PROOF):
            zoom = _zoom((hint * weight + nuclei) / (weight + 1))
            return Likeness(zoom, other_colors) if may_adapt else Likeness(1, other_colors, zoom)
        # Nuclei of the usual size overrule the other signs.
        if abs(hint) < _PROOF or abs(nuclei) < _HINT:
            return Likeness(1, unlikeness > 1)
        return Likeness(1, other_colors, _zoom(hint))


def _zoom(octaves: float) -> float:
    """The nearest power of 2 that is not 1. The networks allow for what is left."""
    return 2.0 ** math.copysign(min(max(round(abs(octaves)), 1), _WIDEST_OCTAVES), octaves)


def colors_apart(first: Sequence[Appearance], second: Sequence[Appearance]) -> np.ndarray:
    """How unlike each pair of single images is, where 1 is the limit."""
    traits, others = (np.array([appearance.traits for appearance in side]) for side in (first, second))
    return _unlikeness(traits, others, 2 * _SPREADS**2) / _limit(TRAITS)
