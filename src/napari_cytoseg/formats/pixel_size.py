"""The size of a pixel on the specimen, where the file really knows it."""

import math
import re
from pathlib import Path

import tifffile

from napari_cytoseg.formats.decoding import open_with_pillow
from napari_cytoseg.formats.reading import reading
from napari_cytoseg.formats.tiffs import is_tiff, is_trestle

MICROMETRES = {
    **dict.fromkeys(["µm", "μm", "um", "micron", "microns", "micrometer", "\\u00b5m"], 1.0),
    "nm": 1e-3,
    "mm": 1e3,
    "cm": 1e4,
    "m": 1e6,
    "inch": 25_400.0,
}
_TIFF_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}
# A plain resolution coarser than this (2,540 dpi) describes a screen or a printer, not a microscope.
_COARSEST_RESOLUTION = 10.0
# Converters also write 72 or 96 dpi as a calibration, of 353 or 265 µm.
_COARSEST_CALIBRATION = 80.0
_SQUARE_TOLERANCE = 0.02

Sides = tuple[float, float]


def read_pixel_size(path: str | Path) -> float | None:
    """Read the side of a pixel from an image file's header.

    Returns
    -------
    pixel_size : float or None
        In µm. None if the file does not know it, or its pixels are not square.
    """
    return side_of_square(read_pixel_sides(Path(path)))


def read_pixel_sides(path: Path) -> Sides | None:
    """A pixel's width and height in µm, if they are those of a microscope."""
    with reading(path, "an image"):
        if is_tiff(path):
            with tifffile.TiffFile(path) as tiff:
                sides = _tiff_sides(tiff)
        else:
            with open_with_pillow(path) as image:
                sides = _from_resolution(image.info.get("dpi", (0, 0)), "inch")
    return sides if sides and all(0 < side < _COARSEST_CALIBRATION for side in sides) else None


def side_of_square(sides: Sides | None) -> float | None:
    """One side in µm, if this width and height are those of a microscope's square pixel."""
    if sides is None or not all(0 < side < _COARSEST_CALIBRATION for side in sides):
        return None
    if not math.isclose(*sides, rel_tol=_SQUARE_TOLERANCE):
        return None
    return float(f"{math.sqrt(sides[0] * sides[1]):.7g}")


def _tiff_sides(tiff: tifffile.TiffFile) -> Sides | None:
    page = tiff.pages.first
    if tiff.is_ome and (width := _ome_side(page.description, "X")):
        return width, _ome_side(page.description, "Y") or width
    if tiff.is_svs and (
        found := re.search(r"\|\s*MPP\s*=\s*(\d*[.,]?\d+(?:[eE][-+]?\d+)?)", page.description)
    ):
        return _decimal(found[1]), _decimal(found[1])
    if is_trestle(page):  # It puts µm a pixel where pixels a unit belong.
        return page.resolution if "XResolution" in page.tags else None
    unit = str((tiff.imagej_metadata or {}).get("unit", "")).lower()
    # Beside a centimetre tag, ImageJ's µm are only the unit to show, unless that makes no sense.
    if MICROMETRES.get(unit) == 1 and _TIFF_UNITS.get(page.resolutionunit) == "cm":
        return _from_resolution(page.resolution, "cm", _COARSEST_CALIBRATION) or _from_resolution(
            page.resolution, unit
        )
    # ImageJ also takes over a print resolution, in inches or centimetres, as a calibration.
    if unit in MICROMETRES and unit not in ("inch", "cm"):
        return _from_resolution(page.resolution, unit, coarsest=math.inf)
    unit = unit if unit in MICROMETRES else _TIFF_UNITS.get(page.resolutionunit, "")
    return _from_resolution(page.resolution, unit) if unit else None


def _decimal(text: str) -> float:
    """Scanners write numbers as their computer's language does."""
    return float(text.replace(",", "."))


def _ome_side(xml: str, axis: str) -> float | None:
    from xml.etree import ElementTree

    try:
        pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
        attributes = {} if pixels is None else pixels.attrib
        unit = attributes.get(f"PhysicalSize{axis}Unit", "µm")
        return _decimal(attributes[f"PhysicalSize{axis}"]) * MICROMETRES[unit]
    except (ElementTree.ParseError, KeyError, ValueError):
        return None


def _from_resolution(per_unit: Sides, unit: str, coarsest: float = _COARSEST_RESOLUTION) -> Sides | None:
    if not min(per_unit) > 0:
        return None
    width, height = (MICROMETRES[unit] / float(count) for count in per_unit)
    return (width, height) if width < coarsest else None
