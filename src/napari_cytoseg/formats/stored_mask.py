"""A mask's stored values, and the classes or objects that they stand for."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from napari_cytoseg.core.classes import BACKGROUND, CLASS_COLORS, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats import mask_looks
from napari_cytoseg.formats.mask_meaning import CLASS_VALUES, NUMBERED_NUCLEI, Level, MaskMeaning
from napari_cytoseg.formats.reading import AmbiguousError

PALETTE = {UNPAINTED: (0, 0, 0), **CLASS_COLORS}
_CLASS_BY_COLOR = {"#" + bytes(color).hex(): value for value, color in PALETTE.items()}
_MIDDLE_GREYS = {127: 255, 128: 255, 32767: 65535, 32768: 65535, 32896: 65535}

Appearance = Literal["", "objects", "inverted", "blurred"]


@dataclass(frozen=True)
class Mask:
    """A mask as it is stored. Show `levels`, `colors` and `counts` beside `guess` to have it confirmed."""

    path: Path
    indices: np.ndarray
    """(H, W) positions in `levels`. Transparent and negative pixels, never labelled, point past its end."""
    levels: list[Level]
    colors: list[str | None]
    """The colour that each level shows, where the file has colours."""
    counts: list[int]
    numbered: bool = False
    """Whether the file itself says that it numbers objects."""
    appearance: Appearance = ""
    """What its shapes suggest: a few numbered objects, dark ones on a light ground, or smeared values."""

    @property
    def has_our_colors(self) -> bool:
        return all(color in _CLASS_BY_COLOR for color in self.colors)

    @cached_property
    def guess(self) -> MaskMeaning:
        """The likeliest meaning. It must not be used unconfirmed if it has a `doubt`."""
        levels = self.levels
        if self.numbered:
            return replace(NUMBERED_NUCLEI, doubt="it numbers objects, which may be nuclei or cells")
        if self.has_our_colors:
            shown = zip(levels, self.colors, strict=True)
            ours = {level: _CLASS_BY_COLOR[str(color)] for level, color in shown}
            return CLASS_VALUES if all(level == value for level, value in ours.items()) else MaskMeaning(ours)
        if self.appearance == "objects":
            return replace(NUMBERED_NUCLEI, doubt="its values may be classes, but look like numbered objects")
        if self.appearance == "inverted":
            doubt = f"it does not say what {levels[0]} and {levels[1]} stand for, and looks inverted"
            return MaskMeaning({levels[0]: NUCLEUS, levels[1]: BACKGROUND}, doubt=doubt)
        if levels[-1] == NUCLEUS or levels == [UNPAINTED]:
            return CLASS_VALUES
        for middle, white in _MIDDLE_GREYS.items():
            if middle in levels and set(levels) <= {0, middle, white}:
                return MaskMeaning({0: BACKGROUND, middle: CYTOPLASM, white: NUCLEUS})
        if len(levels) > 4 or (len(levels) == 4 and levels[-1] not in (255, 65535) and not self.colors[0]):
            return replace(NUMBERED_NUCLEI, doubt=f"its {len(levels):,} values look like numbered objects")
        if levels[0] == BACKGROUND and levels[-1] in (BACKGROUND, CYTOPLASM):
            return replace(CLASS_VALUES, doubt="its 1 may or may not be background")
        # Colours have no order, but background is the commonest and nuclei the rarest.
        by_count = [levels[i] for i in np.argsort(self.counts)[::-1]]
        ordered = by_count if isinstance(levels[0], str) else levels
        classes = (BACKGROUND, NUCLEUS) if len(levels) < 3 else (BACKGROUND, CYTOPLASM, NUCLEUS, UNPAINTED)
        doubt = f"it does not say what {', '.join(map(str, levels))} stand for"
        return MaskMeaning(dict(zip(ordered, classes, strict=False)), doubt=doubt)

    def meaning(self, given: MaskMeaning | str | None = None) -> MaskMeaning:
        """The meaning that was given or, if the file leaves no doubt, its own."""
        if given is not None:
            return MaskMeaning.parse(given) if isinstance(given, str) else given
        if self.guess.doubt:
            raise AmbiguousError(
                f"The mask {self.path} is ambiguous, as {self.guess.doubt}: give its meaning, such as "
                f'--mask-meaning "{self.guess}"'
                + (", or --mask-meaning classes if 0 is unpainted." if self.levels[-1] in (1, 2, 3) else ".")
            )
        return self.guess

    def classes(self, given: MaskMeaning | str | None = None) -> np.ndarray:
        """(H, W) uint8 class values."""
        meaning = self.meaning(given)
        if meaning.other in (CYTOPLASM, NUCLEUS):
            self._refuse_blur()
            if (
                self.appearance == "inverted"
                and meaning.class_of(self.levels[1], self.colors[1]) != BACKGROUND
            ):
                raise CytosegError(
                    f"The mask {self.path} looks inverted, with dark objects on a light ground: name both "
                    f'of its values, such as --mask-meaning "{self.guess}".'
                )
        table = [meaning.class_of(*shown) for shown in zip(self.levels, self.colors, strict=True)]
        if None in table:
            level = self.levels[table.index(None)]
            raise CytosegError(f"The mask {self.path} holds {level}, which the meaning {meaning} leaves out.")
        return np.array([*table, UNPAINTED], np.uint8)[self.indices]

    def objects(self, kind: str = "nuclei") -> np.ndarray:
        """(H, W) int32 numbers of nuclei or cells. A mask of two tones is split into its connected parts."""
        # 0/1/2/3 may be three objects, but the other certain guesses are surely classes.
        could_be_few = self.levels[:1] == [0] and self.guess is CLASS_VALUES and not any(self.colors)
        if not (self.guess.doubt or could_be_few):
            raise CytosegError(f"The mask {self.path} holds classes, not numbered objects.")
        self._refuse_blur()
        if self.appearance == "inverted" and kind == "cells":
            raise CytosegError(
                f"The mask {self.path} may show dark cells on a light ground, or a light sheet of cells with "
                "holes: invert it if the cells are dark, and otherwise give them as outlines."
            )
        numbers = self._numbers()
        objects = np.array([*numbers, 0], np.int32)[self.indices]
        if self.numbered or not any(numbers):
            return objects
        if np.count_nonzero(numbers) == 1:
            parts = _parts(objects)
            return parts if parts.max() > 1 else objects
        if mask_looks.are_scattered(objects):
            raise CytosegError(
                f"The mask {self.path} holds classes or blurred values, not numbered objects: give each "
                "object a number of its own, or make the mask black and white."
            )
        return objects

    def objects_among(self, classes: np.ndarray) -> np.ndarray | None:
        """The objects that its values keep apart within the one class that they were read as, if any."""
        inside = classes > BACKGROUND
        if (classes == CYTOPLASM).any() == (classes == NUCLEUS).any():
            return None
        if not self.numbered and np.ptp(self.indices[inside]) == 0:
            return None
        objects = np.where(inside, self.indices.astype(np.int32) + 1, 0)
        if not self.numbered and mask_looks.are_scattered(objects):
            return _parts(objects)
        numbers = np.array([0, *self._numbers(), 0], np.int32)[objects]
        return numbers if numbers[inside].all() else objects

    def _numbers(self) -> list[int]:
        """An object's number for each level, and 0 for the ground."""
        levels = self.levels
        if self.appearance == "inverted":
            return [1, 0]
        numbers = [level if isinstance(level, int) else i + 1 for i, level in enumerate(levels)]
        if levels and isinstance(levels[0], str):
            numbers[0 if levels[0] == "#000000" else int(np.argmax(self.counts))] = 0
        elif len(levels) == 2 and not self.numbered:  # ilastik's two tones are 1 and 2.
            numbers[0] = 0
        if max(numbers, default=0) >= 2**31:
            numbers = [i + 1 if number else 0 for i, number in enumerate(numbers)]
        return numbers

    def _refuse_blur(self) -> None:
        if self.appearance == "blurred":
            raise CytosegError(
                f"The mask {self.path} is blurred, as by JPEG or by resizing, so its {len(self.levels):,} "
                "values are neither classes nor objects: export it again, at full size, as PNG or TIFF."
            )


def _parts(objects: np.ndarray) -> np.ndarray:
    from skimage.measure import label

    return label(objects).astype(np.int32)
