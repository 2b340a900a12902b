"""Masks in and out: strokes, truth and numbered objects, ours or another program's."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image, PngImagePlugin

from napari_cytoseg.core.classes import CYTOPLASM, NUCLEUS, UNPAINTED
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import size_of
from napari_cytoseg.formats import mask_looks
from napari_cytoseg.formats.atomic import atomic_write
from napari_cytoseg.formats.decoding import open_with_pillow, read_raster
from napari_cytoseg.formats.layout import Layout, MaskOrientation
from napari_cytoseg.formats.mask_meaning import Level, MaskMeaning
from napari_cytoseg.formats.mask_values import distinct, whole_numbers
from napari_cytoseg.formats.raster import Raster, upright
from napari_cytoseg.formats.reading import TurnedMaskError, reading
from napari_cytoseg.formats.stored_mask import PALETTE, Appearance, Mask

_OBJECTS_WRITER = "napari-cytoseg numbered objects"
_MOST_CLASS_LEVELS = 4
_LAYOUT_KEY = "napari-cytoseg layout"


def read_mask(path: str | Path, layout: Layout | None = None) -> Mask:
    """With the `layout` of its image, a mask is turned as that image is."""
    path = Path(path)
    raster = read_raster(path)
    if raster.lossy:
        raise CytosegError(f"The mask {path} is a JPEG, which blurs its values: save it as PNG or TIFF.")
    values, is_color = whole_numbers(path, raster)
    found, indices, counts = distinct(values)
    numbered = raster.software == _OBJECTS_WRITER
    blurred = not numbered and len(found) > _MOST_CLASS_LEVELS and mask_looks.is_blurred(indices, counts)
    if blurred and not is_color and raster.palette is None:
        sharp = mask_looks.sharpened(values, found[0], found[-1])
        if sharp is not None:
            (found, indices, counts), blurred = distinct(sharp), False
    levels: list[Level] = [f"#{level:06x}" for level in found] if is_color else list(found)
    colors: list[str | None] = [str(level) if is_color else None for level in levels]
    if raster.palette is not None:
        shown = raster.palette[found, :3]
        colors = ["#" + color.tobytes().hex() for color in shown]
        # An optimiser turns 0/128/255 into a palette, in any order.
        is_grey = set(colors) <= {"#000000", "#7f7f7f", "#808080", "#ffffff"}
        if is_grey and found[-1] < NUCLEUS and len(set(colors)) == len(colors):
            found, indices, counts = distinct(shown[:, 0][indices])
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
    image.putpalette([channel for color in PALETTE.values() for channel in color])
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
