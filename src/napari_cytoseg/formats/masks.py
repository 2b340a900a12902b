"""Masks in and out: strokes, truth and numbered objects, ours or another program's."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from napari_cytoseg.classes import BACKGROUND, CLASS_COLORS, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.errors import CytosegError
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.decoding import read_raster
from napari_cytoseg.formats.mask_meaning import CLASS_VALUES, NUMBERED_NUCLEI, Level, MaskMeaning
from napari_cytoseg.formats.raster import Raster
from napari_cytoseg.formats.reading import AmbiguousError

_PALETTE = {UNPAINTED: (0, 0, 0), **CLASS_COLORS}
_CLASS_BY_COLOR = {"#" + bytes(color).hex(): value for value, color in _PALETTE.items()}
_OBJECTS_WRITER = "napari-cytoseg numbered objects"
_MIDDLE_GREYS = {127: 255, 128: 255, 32767: 65535, 32768: 65535, 32896: 65535}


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

    @cached_property
    def guess(self) -> MaskMeaning:
        """The likeliest meaning. It must not be used unconfirmed if it has a `doubt`."""
        levels = self.levels
        if self.numbered:
            return replace(NUMBERED_NUCLEI, doubt="it numbers objects, which may be nuclei or cells")
        if all(color in _CLASS_BY_COLOR for color in self.colors):
            shown = zip(levels, self.colors, strict=True)
            ours = {level: _CLASS_BY_COLOR[str(color)] for level, color in shown}
            return CLASS_VALUES if all(level == value for level, value in ours.items()) else MaskMeaning(ours)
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
                + (", or --mask-meaning classes if 0 is unpainted." if self.levels[-1] in (1, 2) else ".")
            )
        return self.guess

    def classes(self, given: MaskMeaning | str | None = None) -> np.ndarray:
        """(H, W) uint8 class values."""
        meaning = self.meaning(given)
        table = [meaning.class_of(*shown) for shown in zip(self.levels, self.colors, strict=True)]
        if None in table:
            level = self.levels[table.index(None)]
            raise CytosegError(f"The mask {self.path} holds {level}, which the meaning {meaning} leaves out.")
        return np.array([*table, UNPAINTED], np.uint8)[self.indices]

    def objects(self) -> np.ndarray:
        """(H, W) int32 object numbers. A black and white mask is split into its connected parts."""
        # 0/1/2/3 may be three objects, but the other certain guesses are surely classes.
        could_be_few = self.levels[:1] == [0] and self.guess is CLASS_VALUES and not any(self.colors)
        if not (self.guess.doubt or could_be_few):
            raise CytosegError(f"The mask {self.path} holds classes, not numbered objects.")
        numbers = [level if isinstance(level, int) else i + 1 for i, level in enumerate(self.levels)]
        if self.levels and isinstance(self.levels[0], str):
            numbers[0 if self.levels[0] == "#000000" else int(np.argmax(self.counts))] = 0
        if max(numbers, default=0) >= 2**31:
            numbers = [i + 1 if number else 0 for i, number in enumerate(numbers)]
        objects = np.array([*numbers, 0], np.int32)[self.indices]
        if np.count_nonzero(numbers) == 1 and not self.numbered:
            from skimage.measure import label

            parts, count = label(objects, return_num=True)
            return parts.astype(np.int32) if count > 1 else objects
        return objects


def read_mask(path: str | Path) -> Mask:
    path = Path(path)
    raster = read_raster(path)
    if raster.lossy:
        raise CytosegError(f"The mask {path} is a JPEG, which blurs its values: save it as PNG or TIFF.")
    values, is_color = _whole_numbers(path, raster)
    found, indices, counts = _distinct(values)
    levels: list[Level] = [f"#{level:06x}" for level in found] if is_color else list(found)
    colors: list[str | None] = [str(level) if is_color else None for level in levels]
    if raster.palette is not None:
        shown = raster.palette[found, :3]
        colors = ["#" + color.tobytes().hex() for color in shown]
        # An optimiser turns 0/128/255 into a palette, in any order.
        is_grey = set(colors) <= {"#000000", "#7f7f7f", "#808080", "#ffffff"}
        if is_grey and found[-1] < NUCLEUS and len(set(colors)) == len(colors):
            found, indices, counts = _distinct(shown[:, 0][indices])
            levels, colors = list(found), [None] * len(found)
    return Mask(path, indices, levels, colors, counts, numbered=raster.software == _OBJECTS_WRITER)


def read_labels(path: str | Path, meaning: MaskMeaning | str | None = None) -> np.ndarray:
    """(H, W) uint8 class values: 0 unknown, 1 background, 2 cytoplasm, 3 nucleus.

    A mask that could be read in several ways needs a `meaning`, such as "0=background,1=nucleus".
    """
    return read_mask(path).classes(meaning)


def read_objects(path: str | Path) -> np.ndarray:
    """(H, W) int32 numbers of nuclei or cells, 0 where there is none."""
    return read_mask(path).objects()


def check_size(path: Path, mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if mask.shape != shape[:2]:
        raise CytosegError(
            f"{path} is {mask.shape[1]}×{mask.shape[0]} pixels, but its image is {shape[1]}×{shape[0]}."
        )
    return mask


def write_classes(path: str | Path, classes: np.ndarray) -> None:
    """A palette PNG whose indices are the class values, so that it looks right in any viewer."""
    image = Image.fromarray(np.ascontiguousarray(classes, np.uint8))
    image.putpalette([channel for color in _PALETTE.values() for channel in color])
    with atomic_write(path) as file:
        image.save(file, "PNG", compress_level=1, bits=8)


def write_objects(path: str | Path, objects: np.ndarray, pixel_size: float | None = None) -> None:
    """A 16-bit TIFF of object numbers, or a 32-bit one if they need it."""
    highest = int(objects.max(initial=1))
    per_centimetre = None if pixel_size is None else (1e4 / pixel_size,) * 2
    with atomic_write(path) as file:
        tifffile.imwrite(
            file,
            objects.astype(np.uint16 if highest < 2**16 else np.uint32),
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            resolution=per_centimetre,
            resolutionunit=None if pixel_size is None else "centimeter",
            # ImageJ and QuPath take their display range from here, and would otherwise show black.
            description=f"ImageJ=1.11a\nmin=0\nmax={highest}\n" if highest < 2**16 else None,
            metadata=None,
            software=_OBJECTS_WRITER,
        )


def _whole_numbers(path: Path, raster: Raster) -> tuple[np.ndarray, bool]:
    """One integer a pixel, negative where it is transparent, and whether those are packed colours."""
    values = raster.values
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, nan=-1, posinf=-1, neginf=-1)
        if (values % 1).any():
            raise CytosegError(f"{path} is not a mask: it holds fractions, not whole numbers.")
        values = values.astype(np.int64)
    if values.ndim == 2:
        return values.astype(np.uint8) if values.dtype == bool else values, False
    has_alpha = values.shape[2] in (2, 4)
    colors = values[..., :-1] if has_alpha else values
    is_color = any((colors[..., i] != colors[..., 0]).any() for i in range(1, colors.shape[2]))
    packed = colors[..., 0]
    if is_color:
        red, green, blue = np.moveaxis(colors >> 8 if colors.max() > 255 else colors, 2, 0).astype(np.int32)
        packed = red << 16 | green << 8 | blue
    if has_alpha and values[..., -1].any():
        packed = np.where(values[..., -1] == 0, np.int64(-1), packed)
    return packed, is_color


def _distinct(values: np.ndarray) -> tuple[list[int], np.ndarray, list[int]]:
    """The sorted values that are not negative, each pixel's position among them, and their counts."""
    if values.dtype.kind == "u" and values.itemsize <= 2:
        counts = np.bincount(values.ravel())
        found = np.flatnonzero(counts)
        positions = (np.cumsum(counts > 0) - 1).astype(values.dtype)
        return found.tolist(), positions[values], counts[found].tolist()
    found, counts = np.unique_counts(values[values >= 0])
    order = np.argsort(found)
    indices = np.where(values < 0, len(found), np.searchsorted(found[order], values)).astype(np.int32)
    return found[order].tolist(), indices, counts[order].tolist()
