"""From clicks to the cells that they mean."""

import math
from collections.abc import Iterable

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.errors import CytosegError

Click = tuple[float, float, str]
"""A row, a column and a type."""

NO_CELL_THERE = "There is no cell here: click inside an outline, or paint this cell's nucleus first."


def cell_at(cells: Cells, y: float, x: float) -> int:
    """The id of the cell that is on top at a pixel of the whole image, or 0."""
    window = cells.window
    return int(cells.cells[int(y - window.top), int(x - window.left)]) if window.holds(y, x) else 0


def clicked_types(cells: Cells, clicks: Iterable[Click]) -> dict[int, str]:
    """By cell id. A click on no cell is left out, and of two on one cell the later counts."""
    types = {}
    for click in clicks:
        try:
            y, x, name = click
            is_click = math.isfinite(y + x) and isinstance(name, str) and name.strip()
        except (TypeError, ValueError):
            is_click = False
        if not is_click:
            raise CytosegError(
                f'A click is a row, a column and a name, like (40, 75, "LSIL"), not {click!r}.'
            )
        if cell := cell_at(cells, y, x):
            types[cell] = str(name)
    return types
