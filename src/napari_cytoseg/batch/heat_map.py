"""How dense a slide's cells are, or their mean of a measurement, in squares."""

import math
from dataclasses import dataclass

import numpy as np

from napari_cytoseg.batch.slides import SlideResult
from napari_cytoseg.core import lazy_pandas as pd

DENSITY = "Cell density"

_CELLS_A_SQUARE = 12
_SIDES = 64, 4096
_NOT_MEASUREMENTS = r"cell|[xy]_(um|px)|top|left|bottom|right|touches_edge"


@dataclass(frozen=True)
class HeatMap:
    name: str
    values: np.ndarray
    """NaN where there is no cell."""
    sides: tuple[float, float]
    """The height and width of a square in the slide's pixels. They differ a little, to fit the slide."""


def mappable(table: "pd.DataFrame") -> list[str]:
    return [DENSITY, *table.columns[~table.columns.str.fullmatch(_NOT_MEASUREMENTS)]]


def heat_map(
    table: "pd.DataFrame", slide: SlideResult, name: str = DENSITY, side: int | None = None
) -> HeatMap:
    """By default the squares are just large enough that a typical cell has a dozen others in its own."""
    y, x = (
        (table[low] + table[high]).to_numpy(float) / 2 for low, high in (("top", "bottom"), ("left", "right"))
    )
    side = side or _fitting_side(y, x)
    edges = [np.linspace(0, length, math.ceil(length / side) + 1) for length in (slide.height, slide.width)]
    if name == DENSITY:
        unit, name = (
            (slide.pixel_size**2, "Cells per mm²") if slide.pixel_size else (1, "Cells per megapixel")
        )
        sums = np.histogram2d(y, x, edges)[0]
        shares = np.outer(*map(np.diff, edges)) * unit / 1e6 * (sums > 0)
    else:
        values = table[name].to_numpy(float)
        known = np.isfinite(values)
        sums, shares = (
            np.histogram2d(y[known], x[known], edges, weights=w)[0] for w in (values[known], None)
        )
    with np.errstate(invalid="ignore"):
        return HeatMap(name, (sums / shares).astype(np.float32), (edges[0][1], edges[1][1]))


def _fitting_side(y: np.ndarray, x: np.ndarray) -> int:
    side, largest = _SIDES
    # No more than about 4 million squares.
    side = max(side, math.ceil(math.sqrt(y.max(initial=0) * x.max(initial=0) / 4e6)))
    while side < largest and len(y) > 0:
        counts = np.unique(
            (y // side).astype(np.int64) << 32 | (x // side).astype(np.int64), return_counts=True
        )[1]
        if counts @ counts / len(y) >= min(_CELLS_A_SQUARE, len(y)):
            break
        side *= 2
    return side
