"""The table: a row of measurements for each cell."""

from collections.abc import Collection
from typing import Any

import numpy as np

from napari_cytoseg.cells.densities import measure_densities
from napari_cytoseg.cells.diameters import diameters
from napari_cytoseg.cells.membrane import irregularity
from napari_cytoseg.cells.runs import Runs
from napari_cytoseg.cells.stains import color_columns
from napari_cytoseg.core import lazy_pandas as pd
from napari_cytoseg.core.classes import CYTOPLASM, NUCLEUS
from napari_cytoseg.core.inputs import checked_pixel_size
from napari_cytoseg.core.threads import in_parallel
from napari_cytoseg.imaging.labels import consecutive
from napari_cytoseg.imaging.shape import measure_shapes


def _as_indices(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels that can index an array, and the number that each stands for."""
    if (highest := int(cells.max())) <= cells.size:
        return np.ascontiguousarray(cells, np.int32), np.arange(highest + 1)
    return consecutive(cells)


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
    cytoplasm = cell.area - nucleus.area
    densities, runs = measure_densities(image, glass, cells, nuclei, shared, count), Runs.of(cells, nuclei)
    outer, inner = densities.cytoplasm.mean(1), densities.nucleus.mean(1)
    largest, nuclei_in_each = runs.largest_nuclei(count)
    frame = np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]])
    with np.errstate(invalid="ignore"):  # a part that a cell lacks has no mean
        columns = {
            "cell": numbers,
            f"x_{unit}": cell.x * length,
            f"y_{unit}": cell.y * length,
            "nuclei": nuclei_in_each,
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
            "nucleus_mean_od": inner,
            f"nucleus_integrated_od_{unit}2": np.nan_to_num(inner) * nucleus.area * length**2,
            "cytoplasm_mean_od": outer,
            f"cytoplasm_integrated_od_{unit}2": np.where(cytoplasm > 0, outer, 0) * cytoplasm * length**2,
            "chromatin_od_sd": densities.sd,
            "chromatin_contrast": densities.contrast,
            "overlapped": densities.shared / cell.area,
            "touches_edge": np.isin(np.arange(count), frame),
            f"chromatin_coarseness_{unit}": densities.coarseness * length,
            f"largest_nucleus_area_{unit}2": largest.sums(largest.length, count) * length**2,
            "nucleus_irregularity": irregularity(largest, count),
        }
        for part, outlined in (("cell", runs), ("nucleus", largest)):
            for end, diameter in zip(("max", "min"), diameters(outlined, count), strict=True):
                columns[f"{part}_{end}_diameter_{unit}"] = diameter * length
        columns |= color_columns("nucleus", densities.nucleus)
        columns |= color_columns("cytoplasm", densities.cytoplasm)
    for value, area, about in (
        (CYTOPLASM, cytoplasm, ("cell_", "cytoplasm_", "nc_")),
        (NUCLEUS, nucleus.area, ("nucle", "largest_", "cytoplasm_", "nc_")),
    ):
        if value not in classes:  # A hand may still have drawn it in some cells.
            columns |= {n: np.where(area > 0, v, np.nan) for n, v in columns.items() if n.startswith(about)}
    return pd.DataFrame({name: values[cell.area > 0] for name, values in columns.items()})


def placed(table: "pd.DataFrame", top: Any, left: Any, pixel_size: float | None) -> "pd.DataFrame":
    """A table with its cells' centres moved by so many pixels, which may differ from row to row."""
    x, y = (name for name in table.columns.tolist() if name.startswith(("x_", "y_")))
    length = pixel_size or 1
    return table.assign(**{x: table[x] + left * length, y: table[y] + top * length})
