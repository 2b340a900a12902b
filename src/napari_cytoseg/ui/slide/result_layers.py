"""A segmented slide's cells and heat map, as layers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from napari.layers import Image, Labels

from napari_cytoseg.batch.heat_map import HeatMap
from napari_cytoseg.batch.slide_cells import SlideCells
from napari_cytoseg.cells.type_colors import type_colors
from napari_cytoseg.formats.slides.slide import Level
from napari_cytoseg.ui.layers.overlays import FILL, PICTURE, Overlays, label_colormap
from napari_cytoseg.ui.layers.placement import layer_arguments, plane_affine

CELLS, HEAT = "slide cells", "slide heat map"

_OUTLIERS = 0.01
# Faint enough for the stain to show through.
_TINT = 0.2
_NO_TYPE = 255, 255, 255


def show_cells(overlays: Overlays, cells: SlideCells, slide: Image, names: Sequence[str]) -> None:
    """In the colours of their types, if they have any. The layer keeps what the user set on it."""
    numbers, types = cells.table["cell"].to_numpy(int), cells.table.get("type")
    values, colormap = np.arange(numbers.max(initial=0) + 1), None
    if types is None:
        # For wider labels napari compiles a kernel on the GUI thread.
        values = values.astype(np.uint16 if len(values) <= 1 << 16 else np.uint32)
    else:
        colors = {"": _NO_TYPE} | type_colors([*names, *sorted(set(types) - {""})])
        values, colormap = (
            np.zeros(len(values), np.uint8),
            label_colormap(dict(enumerate(colors.values(), 1))),
        )
        values[numbers] = types.map({name: value for value, name in enumerate(colors, 1)})
    levels, old = [_looked_up(level, values) for level in cells.levels], overlays.get(CELLS)
    if old is not None and old.data.dtype == values.dtype:
        old.data, old.editable = levels, False
        if colormap is not None:
            old.colormap = colormap
        return
    style = {"opacity": old.opacity, "visible": old.visible} if old is not None else {"opacity": _TINT}
    placement = layer_arguments(plane_affine(slide), slide.units[-2:])
    layer = Labels(levels, multiscale=True, name="Slide cells", colormap=colormap, **style, **placement)
    layer.editable = False
    overlays.show_fixed(CELLS, layer, FILL)


def show_heat_map(overlays: Overlays, heat: HeatMap, slide: Image) -> tuple[float, float]:
    """Returns the values at the two ends of the colours."""
    known = heat.values[np.isfinite(heat.values)]
    low, high = np.quantile(known, (_OUTLIERS, 1 - _OUTLIERS)).tolist() if len(known) else (0.0, 0.0)
    layer = Image(
        heat.values,
        name=f"Heat map: {heat.name}",
        colormap="viridis",
        contrast_limits=(low, high if high > low else low + 1),
        opacity=0.6,
        **layer_arguments(plane_affine(slide) @ squares_affine(heat.sides), slide.units[-2:]),
    )
    overlays.show_fixed(HEAT, layer, PICTURE)
    return low, high


def squares_affine(sides: tuple[float, float], top: int = 0, left: int = 0) -> np.ndarray:
    """From a coarse picture, each pixel of which covers this much of a slide, to the slide's pixels."""
    height, width = sides
    return np.array([[height, 0, top + height / 2 - 0.5], [0, width, left + width / 2 - 0.5], [0, 0, 1]])


def _looked_up(level: Level, values: np.ndarray) -> Level:
    """While the files are replaced, a level may have numbers that `values` lacks."""
    return replace(level, read=lambda *part: values.take(level.read(*part), mode="clip"), dtype=values.dtype)
