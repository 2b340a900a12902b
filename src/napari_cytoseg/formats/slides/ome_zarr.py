"""Reading OME-Zarr images, versions 0.3 to 0.5."""

from pathlib import Path
from typing import Any

import zarr

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.pixel_size import MICROMETRES, side_of_square
from napari_cytoseg.formats.slides.planes import plane_levels
from napari_cytoseg.formats.slides.slide import Slide, in_rgb8

_VERSIONS = ("0.3", "0.4", "0.5")
_UNITS = MICROMETRES | {"nanometer": 1e-3, "millimeter": 1e3, "centimeter": 1e4, "meter": 1e6}


def open_ome_zarr(path: Path, plane: int | None) -> Slide:
    group: Any = zarr.open_group(path, mode="r")
    if "plate" in _metadata(group):
        raise CytosegError(f"{path} is a plate of wells: name the folder of one image in it, such as A/1/0.")
    # bioformats2raw puts the slide in "0", and its label and macro pictures after it.
    if "bioformats2raw.layout" in _metadata(group):
        group = group["0"]
    if "image-label" in _metadata(group):
        raise CytosegError(f"{path} holds labels, and is not a picture of a slide.")
    pyramid = _metadata(group)["multiscales"][0]
    version = str(_metadata(group).get("version", pyramid.get("version", _VERSIONS[-1])))
    # Earlier ones may not say how their chunks are named, and would read as all black.
    if not version.startswith(_VERSIONS):
        raise CytosegError(f"{path} is OME-Zarr {version}: convert it to version 0.4 or 0.5.")
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in pyramid["axes"]]
    # The last two spatial axes are the picture's, whatever they are called.
    kinds = [axis.get("type", {"c": "channel", "t": "time"}.get(axis["name"], "space")) for axis in axes]
    letters = ["C" if kind == "channel" else "Z" for kind in kinds]
    y, x = [i for i, kind in enumerate(kinds) if kind == "space"][-2:]
    if axes[y]["name"] == "x":
        y, x = x, y
    letters[y], letters[x] = "Y", "X"
    arrays = [group[dataset["path"]] for dataset in pyramid["datasets"]]
    levels, plane = plane_levels(path, arrays, "".join(letters), plane)

    sides = [_UNITS.get(axes[i].get("unit", ""), 0) for i in (x, y)]
    for owner in (pyramid["datasets"][0], pyramid):
        for step in owner.get("coordinateTransformations", ()):
            if "scale" in step:
                sides = [sides[0] * step["scale"][x], sides[1] * step["scale"][y]]
    return Slide(in_rgb8(levels), side_of_square((sides[0], sides[1])), path, (path,), plane)


def _metadata(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)
