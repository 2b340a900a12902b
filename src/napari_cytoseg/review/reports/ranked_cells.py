"""A sheet of the cells that rank highest for a type, all at one magnification."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from napari_cytoseg.cell_types.counts import PROBABILITY_OF, ExaminedImage
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.scaling import fitted

Pixels = Callable[[ExaminedImage, Window], np.ndarray]
"""Gives the uint8 RGB pixels of a window that lies inside an image."""

_SHOWN, _SIDE = 20, 208
# A picture's side in cell diameters, and its limits in the image's pixels.
_ROOM, _LEAST_SPAN, _MOST_SPAN = 1.7, 32, 4096


class RankedCell(NamedTuple):
    picture: np.ndarray
    probability: float
    type: str
    place: str
    bar: str
    bar_share: float
    """The scale bar's length, as a share of the picture's side."""


def ranked_sheet(
    cells: "pd.DataFrame", name: str, images: Sequence[ExaminedImage], pixels: Pixels
) -> list[RankedCell]:
    """`cells` has each row's place in `images` as `source`."""
    if "type" not in cells:
        return []
    if PROBABILITY_OF + name in cells:
        score = cells[PROBABILITY_OF + name]
    else:
        cells = cells[cells["type"] == name]
        score = pd.to_numeric(cells.get("type_probability", pd.Series(np.nan, cells.index)), errors="coerce")
    best = cells.assign(score=score).sort_values("score", ascending=False, kind="stable").head(_SHOWN)
    rows = best.to_dict("records")
    spans: dict[str, list[float]] = {}
    for row in rows:
        unit = _unit(images[row["source"]])
        area = np.nanmax([row.get(f"{part}_area_{unit}2", 0) for part in ("cell", "nucleus")])
        spans.setdefault(unit, []).append(_ROOM * 2 * math.sqrt(area / math.pi))
    # One huge clump should not make all the others tiny.
    span = {unit: float(np.quantile(own, 0.9)) for unit, own in spans.items()}
    in_order = sorted(range(len(rows)), key=lambda rank: rows[rank]["source"])  # Each image is read once.
    shown = {rank: _shown(rows[rank], images[rows[rank]["source"]], span, pixels) for rank in in_order}
    return [shown[rank] for rank in range(len(rows))]


def _unit(image: ExaminedImage) -> str:
    return "um" if image.pixel_size else "px"


def _shown(row: dict[str, Any], image: ExaminedImage, spans: dict[str, float], pixels: Pixels) -> RankedCell:
    assert image.shape is not None
    unit, length = _unit(image), image.pixel_size or 1
    side = int(np.clip(round(spans[unit] / length), _LEAST_SPAN, _MOST_SPAN))
    x, y = (round(row[f"{axis}_{unit}"] / length) for axis in "xy")
    square = Window(y - side // 2, x - side // 2, side, side)
    window = square.overlap(Window.of(image.shape))
    crop = np.full((side, side, 3), 255, np.uint8)
    crop[window.within(square)] = pixels(image, window)
    picture = fitted(crop, 2 * _SIDE)
    for ends in ([(0, _SIDE), (16, _SIDE)], [(_SIDE, 0), (_SIDE, 16)]):  # Ticks that point at the cell.
        for start, stop in (ends, [(2 * _SIDE - a, 2 * _SIDE - b) for a, b in ends]):
            cv2.line(picture, start, stop, (0, 0, 0), 2)
    bar = _round_length(side * length / 3)
    plane = "" if image.plane is None else f", plane {image.plane}"
    return RankedCell(
        picture,
        row["score"],
        row["type"],
        f"{image.name}{plane}, cell {row['cell']:.0f}\nx {x}, y {y}",
        f"{bar:g} {'µm' if image.pixel_size else 'px'}",
        bar / (side * length),
    )


def _round_length(most: float) -> float:
    power = 10.0 ** math.floor(math.log10(most))
    return max(step * power for step in (1, 2, 5) if step * power <= most * (1 + 1e-9))
