"""A row of measurements for each nucleus or lobe."""

import numpy as np

from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.cells.measuring import placed
from napari_cytoseg.cells.overlaps import Patch, measure_patches
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.classes import NUCLEUS
from napari_cytoseg.core.window import Window
from napari_cytoseg.imaging.labels import boxes_of


def _each_nucleus(whole: Patch) -> list[Patch]:
    """In the order of their first pixels."""
    inner = whole.nuclei * whole.cell
    numbers, firsts = np.unique(inner[inner > 0], return_index=True)
    masks = [inner == number for number in numbers[np.argsort(firsts)]]
    return [Patch(whole.window, mask, mask.astype(np.int32)) for mask in masks]


def measure_nuclei(cells: Cells, image: np.ndarray, pixel_size: float | None = None) -> "pd.DataFrame":
    """The nuclear columns of `Cells.measure`, for each nucleus by itself.

    `cell` is its cell's id, `nucleus` counts from 1 in each cell, and the cell's attributes follow.
    """
    wholes = {
        cell: Patch(Window.around(box), cells.cells[box] == cell, cells.nuclei[box])
        for cell, box in boxes_of(cells.cells).items()
    } | dict(cells.overlapping)
    owners: list[int] = []
    places: list[int] = []
    patches: list[Patch] = []
    for cell in sorted(wholes):
        own = _each_nucleus(wholes[cell])
        owners += [cell] * len(own)
        places += range(1, len(own) + 1)
        patches += own
    image, glass = cells.evenly_lit(image)
    nothing = np.zeros((1, 1), np.int32)
    tables = measure_patches(dict(enumerate(patches)), image, cells.shared, pixel_size, glass, [NUCLEUS]) or [
        Cells.from_labels(nothing, nothing).measure(image[:1, :1].copy(), pixel_size)
    ]
    table = placed(pd.concat(tables).sort_values("cell", ignore_index=True), *cells.window[:2], pixel_size)
    table = table.filter(regex="^([xy]_|nucleus_|chromatin_|touches_edge)")
    table.insert(0, "cell", np.array(owners, np.int64))
    table.insert(1, "nucleus", np.array(places, np.int64))
    return table.assign(
        **{name: [values.get(cell, "") for cell in owners] for name, values in cells.attributes.items()}
    )
