"""Masks in and out: strokes, truth and numbered objects, ours or another program's."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

from napari_cytoseg.core.classes import BACKGROUND, CLASS_COLORS, CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import size_of
from napari_cytoseg.formats import mask_looks
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.decoding import open_with_pillow, read_raster
from napari_cytoseg.formats.layout import Layout, MaskOrientation
from napari_cytoseg.formats.mask_meaning import CLASS_VALUES, NUMBERED_NUCLEI, Level, MaskMeaning
from napari_cytoseg.formats.raster import Raster, upright
from napari_cytoseg.formats.reading import AmbiguousError, TurnedMaskError, reading

_PALETTE = {UNPAINTED: (0, 0, 0), **CLASS_COLORS}
_CLASS_BY_COLOR = {"#" + bytes(color).hex(): value for value, color in _PALETTE.items()}
_OBJECTS_WRITER = "napari-cytoseg numbered objects"
_MIDDLE_GREYS = {127: 255, 128: 255, 32767: 65535, 32768: 65535, 32896: 65535}
_MOST_CLASS_LEVELS = 4
_LAYOUT_KEY = "napari-cytoseg layout"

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


def read_mask(path: str | Path, layout: Layout | None = None) -> Mask:
    """With the `layout` of its image, a mask is turned as that image is."""
    path = Path(path)
    raster = read_raster(path)
    if raster.lossy:
        raise CytosegError(f"The mask {path} is a JPEG, which blurs its values: save it as PNG or TIFF.")
    values, is_color = _whole_numbers(path, raster)
    found, indices, counts = _distinct(values)
    numbered = raster.software == _OBJECTS_WRITER
    blurred = not numbered and len(found) > _MOST_CLASS_LEVELS and mask_looks.is_blurred(indices, counts)
    if blurred and not is_color and raster.palette is None:
        sharp = mask_looks.sharpened(values, found[0], found[-1])
        if sharp is not None:
            (found, indices, counts), blurred = _distinct(sharp), False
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
    mask = Mask(path, indices, levels, colors, counts, numbered)
    if numbered or mask.has_our_colors:
        return mask
    mask = replace(mask, appearance="blurred" if blurred else _appearance_of(mask, raster))
    if layout is None or raster.orientation != 1:
        return mask
    return replace(mask, indices=_turned(path, indices, layout))


def read_labels(
    path: str | Path,
    meaning: MaskMeaning | str | None = None,
    *,
    image: str | Path | None = None,
    orientation: MaskOrientation | None = None,
) -> np.ndarray:
    """Read strokes or a mask as class values.

    Parameters
    ----------
    path : str or Path
    meaning : str, optional
        Such as "0=background,1=nucleus". A mask that could be read in several ways needs one.
    image : str or Path, optional
        The mask's image. The mask is then turned as `read_image` turns that.
    orientation : {"stored", "upright"}, optional
        Which picture the mask was drawn on, if it fits either.

    Returns
    -------
    labels : (H, W) ndarray of uint8
        0 unknown, 1 background, 2 cytoplasm, 3 nucleus.
    """
    if orientation not in (None, "stored", "upright") or (orientation and image is None):
        raise CytosegError('A mask\'s orientation is "stored" or "upright", and needs its image.')
    if image is None:
        return read_mask(path).classes(meaning)
    layout = Layout.of(Path(image), read_raster(Path(image), 0).values.shape, masks=orientation)
    return check_size(Path(path), read_mask(path, layout).classes(meaning), layout.shape)


def read_objects(path: str | Path, layout: Layout | None = None, kind: str = "nuclei") -> np.ndarray:
    """(H, W) int32 numbers of nuclei or cells, 0 where there is none."""
    return read_mask(path, layout).objects(kind)


def noted_layout(path: Path) -> Layout | None:
    """The layout of the image that `write_classes` made this file for, if that was turned or a stack."""
    if path.suffix.lower() != ".png":
        return None
    with reading(path, "an image"), open_with_pillow(path) as image:
        if _LAYOUT_KEY not in image.info:
            return None
        orientation, plane, axes, lengths = json.loads(image.info[_LAYOUT_KEY])
        return Layout((image.height, image.width), orientation, plane, axes, tuple(lengths))


def check_size(path: Path, mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if mask.shape != shape[:2]:
        raise CytosegError(f"{path} is {size_of(mask.shape)} pixels, but its image is {size_of(shape[:2])}.")
    return mask


def write_classes(path: str | Path, classes: np.ndarray, layout: Layout | None = None) -> None:
    """A palette PNG whose indices are the class values, so that it looks right in any viewer.

    It notes its image's `layout`, so that other programs' truth can be laid on it without the image.
    """
    notes = PngImagePlugin.PngInfo()
    if layout is not None and (layout.orientation != 1 or layout.plane is not None):
        notes.add_text(
            _LAYOUT_KEY, json.dumps([layout.orientation, layout.plane, layout.axes, layout.lengths])
        )
    image = Image.fromarray(np.ascontiguousarray(classes, np.uint8))
    image.putpalette([channel for color in _PALETTE.values() for channel in color])
    with atomic_write(path) as file:
        image.save(file, "PNG", compress_level=1, bits=8, pnginfo=notes)


def write_objects(path: str | Path, objects: np.ndarray, pixel_size: float | None = None) -> None:
    """A 16-bit TIFF of object numbers, or a 32-bit one if they need it."""
    highest = int(objects.max(initial=1))
    per_centimetre = None if pixel_size is None else (1e4 / pixel_size,) * 2
    # ImageJ keeps a calibration only if this names a unit, and converts centimetres only to "um".
    unit = "" if pixel_size is None else "unit=um\n"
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
            description=f"ImageJ=1.11a\n{unit}min=0\nmax={highest}\n",
            metadata=None,
            software=_OBJECTS_WRITER,
        )


def _appearance_of(mask: Mask, raster: Raster) -> Appearance:
    levels = mask.levels
    if len(levels) == 2 and mask_looks.is_inverted(mask.indices):
        # 0 beside 2 or 3 is unpainted, and 1 beside 3 is our background.
        return "" if levels[1] == NUCLEUS or levels == [UNPAINTED, CYTOPLASM] else "inverted"
    if len(levels) < 2 or levels[0] != 0 or levels[-1] not in (CYTOPLASM, NUCLEUS):
        return ""
    # Programs that number objects write 16 bits or more, and painting programs 8.
    could_be_painted = raster.values.itemsize == 1
    is_few = mask.path.stem.endswith("_cp_masks") or mask_looks.are_single_objects(
        mask.indices, len(levels), plump=could_be_painted
    )
    return "objects" if is_few else ""


def _turned(path: Path, indices: np.ndarray, layout: Layout) -> np.ndarray:
    """Some programs obey a photograph's orientation tag and others do not, and a mask does not say which."""
    turned = upright(indices, layout.orientation)
    if layout.orientation == 1 or turned.shape != layout.shape[:2]:
        return indices
    if indices.shape != turned.shape or layout.masks == "stored":
        return np.ascontiguousarray(turned)
    if layout.masks is None and not np.array_equal(turned, indices):
        raise TurnedMaskError(
            f"The mask {path} is ambiguous, as its image has an orientation tag and it fits either way: give "
            "--mask-orientation stored if it was made in ImageJ or QuPath, which ignore the tag, or "
            "--mask-orientation upright if it was made on the picture as a photo viewer shows it."
        )
    return indices


def _parts(objects: np.ndarray) -> np.ndarray:
    from skimage.measure import label

    return label(objects).astype(np.int32)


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
