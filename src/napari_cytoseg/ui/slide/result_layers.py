"""A segmented slide's cells and heat map, as layers."""

from dataclasses import replace

import numpy as np
from napari.layers import Image, Labels

from napari_cytoseg.batch.heat_map import HeatMap
from napari_cytoseg.batch.slide_cells import SlideCells
from napari_cytoseg.formats.slides.slide import Level
from napari_cytoseg.ui.layers.overlays import FILL, PICTURE, Overlays
from napari_cytoseg.ui.layers.placement import layer_arguments, plane_affine

CELLS, HEAT = "slide cells", "slide heat map"

_OUTLIERS = 0.01


def show_cells(overlays: Overlays, cells: SlideCells, slide: Image) -> None:
    # For wider labels napari compiles a kernel on the GUI thread.
    levels = list(map(_in_16_bits, cells.levels)) if cells.result.cells < 1 << 16 else cells.levels
    placement = layer_arguments(plane_affine(slide), slide.units[-2:])
    layer = Labels(levels, multiscale=True, name="Slide cells", opacity=0.4, **placement)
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


def _in_16_bits(level: Level) -> Level:
    return replace(
        level,
        read=lambda rows, columns: level.read(rows, columns).astype(np.uint16),
        dtype=np.dtype(np.uint16),
    )
