"""Sorting painted images into kinds, such as marrow and cervical smears, that should not teach each other."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CYTOPLASM
from napari_cytoseg.core.inputs import magnification
from napari_cytoseg.segmentation.appearance import DARK_SIZE, Appearance
from napari_cytoseg.segmentation.likeness import colors_apart

# Strokes on another stain cost an image little, and those on nuclei of another size cost it much. So colours
# count for at most a part of what sets two images apart, while these octaves are enough by themselves.
_COLORS_WEIGHT, _MOST_FOR_COLORS = 0.45, 0.62
_NUCLEUS_OCTAVES, _MAGNIFICATION_OCTAVES = 1.2, 1.8


@dataclass(frozen=True)
class PaintedImage:
    index: int
    appearance: Appearance | None
    nucleus_size: float
    """log₂ of the painted nuclei's radius, or NaN."""
    classes: frozenset[int]


@dataclass(frozen=True)
class Kinds:
    groups: list[list[PaintedImage]]
    """The largest first. Each has strokes enough for a model, if all together have."""
    empty: list[PaintedImage]
    """Fields of bare glass, which suit every kind."""
    pixel_size: float | None
    """That at which the images' sizes are given."""

    @classmethod
    def of(cls, images: Sequence[PaintedImage], pixel_size: float | None) -> Self:
        seen = [image for image in images if image.appearance is not None]
        groups = [seen]
        if len(seen) > 1:
            taught = frozenset().union(*(image.classes for image in images))
            groups = [[seen[nth] for nth in group] for group in _grouped(seen, taught)]
        empty = [image for image in images if image.appearance is None]
        return cls(sorted(groups, key=len, reverse=True), empty, pixel_size)

    def members(self, kind: int) -> list[int]:
        """The indices of its images, in order."""
        return sorted(image.index for image in self.groups[kind] + self.empty)

    def kind_of(self, indices: Set[int]) -> int | None:
        """The largest that holds any of these images."""
        return next((k for k, group in enumerate(self.groups) if indices & {i.index for i in group}), None)

    def nearest(self, appearance: Appearance, pixel_size: float | None) -> int:
        """The kind for an image that has no strokes."""
        appearance = appearance.at(magnification(self.pixel_size, pixel_size))

        def distance(group: list[PaintedImage]) -> float:
            looks = [image.appearance for image in group if image.appearance is not None]
            octaves = np.array([look.sizes[DARK_SIZE] - appearance.sizes[DARK_SIZE] for look in looks])
            return float((colors_apart([appearance], looks) + (octaves / _NUCLEUS_OCTAVES) ** 2).min())

        return int(np.argmin([distance(group) for group in self.groups])) if len(self.groups) > 1 else 0


def _grouped(images: Sequence[PaintedImage], taught: frozenset[int]) -> list[list[int]]:
    """The places of each kind's images, by average linkage."""
    from scipy.cluster.hierarchy import fcluster, linkage

    distances = _distances(images)
    kinds = fcluster(linkage(distances[np.triu_indices(len(images), 1)], "average"), 1, "distance")
    groups = [np.flatnonzero(kinds == kind).tolist() for kind in dict.fromkeys(kinds.tolist())]
    # A correction or two are no lesson by themselves.
    for group in list(groups):
        if len(groups) > 1 and not _suffices([images[nth] for nth in group], taught):
            groups.remove(group)
            min(groups, key=lambda other: distances[np.ix_(group, other)].mean()).extend(group)
    return groups


def _distances(images: Sequence[PaintedImage]) -> np.ndarray:
    """Between all pairs. Over 1, they are of two kinds."""
    looks = [image.appearance for image in images if image.appearance is not None]
    # Dark cytoplasm makes painted nuclei seem large, and the darkest objects need not be nuclei.
    guesses = [[image.nucleus_size for image in images], [look.sizes[DARK_SIZE] for look in looks]]
    nuclei = np.mean(guesses, axis=0) / _NUCLEUS_OCTAVES
    sizes = np.array([look.sizes.mean() for look in looks]) / _MAGNIFICATION_OCTAVES
    by_size = np.fmax((nuclei[:, None] - nuclei) ** 2, (sizes[:, None] - sizes) ** 2)
    # What is cytoplasm in a smear is background in a section where only nuclei were painted.
    has_cytoplasm = np.array([CYTOPLASM in image.classes for image in images])
    colors, agree = colors_apart(looks, looks), has_cytoplasm[:, None] == has_cytoplasm
    return by_size + np.where(agree, np.minimum(_COLORS_WEIGHT * colors, _MOST_FOR_COLORS), colors)


def _suffices(group: Sequence[PaintedImage], taught: frozenset[int]) -> bool:
    classes = frozenset().union(*(image.classes for image in group))
    return classes == taught or (BACKGROUND in classes and len(classes) > 1)
