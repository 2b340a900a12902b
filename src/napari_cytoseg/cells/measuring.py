"""The table: a row of measurements for each cell."""

from collections.abc import Collection
from typing import Any

import numpy as np

from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.classes import CYTOPLASM, NUCLEUS
from napari_cytoseg.core.inputs import checked_pixel_size
from napari_cytoseg.core.threads import in_parallel, kernel
from napari_cytoseg.imaging.glass import density_table
from napari_cytoseg.imaging.labels import consecutive
from napari_cytoseg.imaging.shape import measure_shapes


@kernel
def _density(image: np.ndarray, table: np.ndarray, y: int, x: int) -> float:
    return (table[image[y, x, 0], 0] + table[image[y, x, 1], 1] + table[image[y, x, 2], 2]) / 3


@kernel
def _stain_sums(
    image: np.ndarray,
    table: np.ndarray,
    cells: np.ndarray,
    nuclei: np.ndarray,
    shared: np.ndarray,
    count: int,
) -> np.ndarray:
    """For each cell: density of its own cytoplasm and of its nucleus, the latter's square, steps within the
    nucleus and their number, and the areas of its own cytoplasm and of all that it shares.
    """
    sums = np.zeros((count, 7))
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            cell = cells[y, x]
            if cell <= 0:
                continue
            density = _density(image, table, y, x)
            sums[cell, 6] += shared[y, x]
            if nuclei[y, x] == 0:
                if not shared[y, x]:
                    sums[cell, 0] += density
                    sums[cell, 5] += 1
                continue
            sums[cell, 1] += density
            sums[cell, 2] += density * density
            for v, u in ((y - 1, x), (y, x - 1)):
                if min(v, u) >= 0 and nuclei[v, u] == nuclei[y, x]:
                    sums[cell, 3] += abs(density - _density(image, table, v, u))
                    sums[cell, 4] += 1
    return sums


def _as_indices(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels that can index an array, and the number that each stands for."""
    if (highest := int(cells.max())) <= cells.size:
        return np.ascontiguousarray(cells, np.int32), np.arange(highest + 1)
    return consecutive(cells)


def _nuclei_in_each(cells: np.ndarray, nuclei: np.ndarray, count: int) -> np.ndarray:
    starts = nuclei > 0
    starts[:, 1:] &= (nuclei[:, 1:] != nuclei[:, :-1]) | (cells[:, 1:] != cells[:, :-1])
    return np.bincount(
        np.unique(nuclei[starts].astype(np.int64) * count + cells[starts]) % count, minlength=count
    )


def measure_cells(
    image: np.ndarray,
    cells: np.ndarray,
    nuclei: np.ndarray,
    shared: np.ndarray,
    pixel_size: float | None,
    glass: np.ndarray,
    classes: Collection[int],
) -> "pd.DataFrame":
    """Measure numbered cells, nuclei included, on the original uint8 RGB pixels.

    `shared` marks the pixels that lie in several cells, whose stain is not one cytoplasm's.
    Lengths and areas are in µm where `pixel_size` is given, and each column's name says so. `glass` is the
    colour of the empty slide. `classes` are those that were looked for: with no cytoplasm, say, a nucleus
    tells nothing of its cell.
    """
    unit, length = ("px", 1.0) if pixel_size is None else ("um", checked_pixel_size(pixel_size))
    cells, numbers = _as_indices(cells)
    nuclei, count = np.ascontiguousarray(nuclei, np.int32), len(numbers)
    cell, nucleus = in_parallel(lambda labels: measure_shapes(labels, count), (cells, cells * (nuclei > 0)))
    sums = _stain_sums(image, density_table(glass), cells, nuclei, shared, count)
    outer, inner, squares, steps, pairs, own, overlapped = sums.T
    cytoplasm = cell.area - nucleus.area
    frame = np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]])
    with np.errstate(invalid="ignore"):  # a part that a cell lacks has no mean
        columns = {
            "cell": numbers,
            f"x_{unit}": cell.x * length,
            f"y_{unit}": cell.y * length,
            "nuclei": _nuclei_in_each(cells, nuclei, count),
            f"cell_area_{unit}2": cell.area * length**2,
            f"nucleus_area_{unit}2": nucleus.area * length**2,
            f"cytoplasm_area_{unit}2": cytoplasm * length**2,
            "nc_ratio": np.where(cytoplasm > 0, nucleus.area / cell.area, np.nan),
        }
        for part, shapes in (("cell", cell), ("nucleus", nucleus)):
            columns[f"{part}_perimeter_{unit}"] = shapes.perimeter * length
            for name in ("circularity", "eccentricity", "solidity"):
                columns[f"{part}_{name}"] = getattr(shapes, name)
        columns |= {
            "nucleus_mean_od": inner / nucleus.area,
            f"nucleus_integrated_od_{unit}2": inner * length**2,
            "cytoplasm_mean_od": outer / own,
            f"cytoplasm_integrated_od_{unit}2": np.where(cytoplasm > 0, outer / own, 0)
            * cytoplasm
            * length**2,
            "chromatin_od_sd": np.sqrt(np.maximum(squares / nucleus.area - (inner / nucleus.area) ** 2, 0)),
            "chromatin_contrast": steps / pairs,
            "overlapped": overlapped / cell.area,
            "touches_edge": np.isin(np.arange(count), frame),
        }
    for value, area, about in (
        (CYTOPLASM, cytoplasm, ("cell_", "cytoplasm_", "nc_")),
        (NUCLEUS, nucleus.area, ("nucle", "cytoplasm_", "nc_")),
    ):
        if value not in classes:  # A hand may still have drawn it in some cells.
            columns |= {n: np.where(area > 0, v, np.nan) for n, v in columns.items() if n.startswith(about)}
    return pd.DataFrame({name: values[cell.area > 0] for name, values in columns.items()})


def placed(table: "pd.DataFrame", top: Any, left: Any, pixel_size: float | None) -> "pd.DataFrame":
    """A table with its cells' centres moved by so many pixels, which may differ from row to row."""
    x, y = table.filter(regex="^[xy]_").columns
    length = pixel_size or 1
    return table.assign(**{x: table[x] + left * length, y: table[y] + top * length})
