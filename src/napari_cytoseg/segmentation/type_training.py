"""Teaching a model cell types from outlines that have them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from napari_cytoseg.cell_types.typed_outlines import typed_cells
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.segmentation.model import Model

TypedImage = tuple[np.ndarray, Cells, float | None]
"""An image, its cells with the types that they were given, and its pixel size."""


def type_examples(model: Model, images: Iterable[TypedImage]) -> tuple[np.ndarray, list[str]]:
    """Features and types for `TypeClassifier.fit`.

    An example is measured in the model's own outline, as all later cells will be. The given outline serves
    where the model misses the cell, or joins it with another.
    """
    model, rows, types = replace(model, types=None), [], []
    for image, given, pixel_size in images:
        result = model.segment(image, pixel_size=pixel_size)
        cells = typed_cells(given, result.found)
        claims = Counter(cell.found for cell in cells)
        found = [cell for cell in cells if cell.found and claims[cell.found] == 1]
        rows += list(result.features.of([cell.found for cell in found]))
        if missed := [cell for cell in cells if not cell.found or claims[cell.found] > 1]:
            lit_alike = replace(given, glass=result.found.glass, shading=result.found.shading)
            rows += list(model.cell_features(lit_alike, image, pixel_size).of([cell.id for cell in missed]))
        types += [cell.type for cell in (*found, *missed)]
    return np.array(rows), types
