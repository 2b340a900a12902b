"""What tells cells apart, as a row of numbers for each.

A row depends on the cell's outlines and the pixels around it, and not on where it lies. Amounts are
logarithms, so that their spread is about the same in every type.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from napari_cytoseg.cell_types.view_sums import (
    BANDS,
    COLORS,
    INNER_CYTOPLASM,
    MAPS,
    NUCLEUS,
    PAIRS,
    PALE,
    PARTS,
    ZONES,
    ShapeSums,
    ZoneMeans,
    view_sums,
)
from napari_cytoseg.cell_types.views import Viewer
from napari_cytoseg.cells.cells import Cells
from napari_cytoseg.core.threads import in_parallel

Named = dict[str, np.ndarray]


class CellFeatures(NamedTuple):
    """Of the cells of one image, in the order of their ids, which is the table's."""

    ids: np.ndarray
    values: np.ndarray
    """(cells, features) float32, all finite."""

    def of(self, ids: Iterable[int]) -> np.ndarray:
        """The rows of these cells."""
        row_of = {cell: row for row, cell in enumerate(self.ids.tolist())}
        return self.values[[row_of[cell] for cell in ids]]


def _log(values: np.ndarray, floor: float) -> np.ndarray:
    return np.log(np.maximum(values, 0) + floor)


def _for_each(places: Iterable[str], features: Named) -> Named:
    return {
        f"{name} of {place}": rows[n] for n, place in enumerate(places) for name, rows in features.items()
    }


def _shape(sums: ShapeSums, step: np.ndarray) -> Named:
    area, scale = sums.area + 0.5, 2 * np.log(step)
    y, x = sums.y / area, sums.x / area
    yy, xx, xy = sums.yy / area - y * y, sums.xx / area - x * x, sums.xy / area - x * y
    major, minor = (_log((xx + yy + sign * np.hypot(xx - yy, 2 * xy)) / 2, 0.1) for sign in (1, -1))
    each = {
        "area": np.log(area) + scale,
        "length": major + scale,
        "width": minor + scale,
        "elongation": major - minor,
        "spread": _log(4 * np.pi * np.exp((major + minor) / 2) / area - 1, 0.02),
        "border": np.log((sums.border + 4) ** 2 / area),
        "thinness": _log(1 - sums.kept / area, 0.01),
        "bays": _log(sums.spilt / area, 0.01),
        "shallowness": _log(1 - sums.depth, 0.01),
    }
    return _for_each(PARTS, each) | {
        "offset of nucleus": np.hypot(y[0] - y[1], x[0] - x[1]) / np.sqrt(area[1]),
        "N:C ratio in view": area[0] / area[1],
    }


def _color(means: ZoneMeans) -> Named:
    colors, features = dict(zip(COLORS, means.powers[0], strict=False)), {}
    for name, values in colors.items():
        for zone in ("cytoplasm", "inner cytoplasm", "surroundings", "membrane"):
            features[f"{name} of nucleus against {zone}"] = values[NUCLEUS] - values[ZONES.index(zone)]
    density = _log(colors["density"], PALE)
    return (
        _for_each(ZONES, colors) | features | {"density ratio": density[NUCLEUS] - density[INNER_CYTOPLASM]}
    )


def _texture(means: ZoneMeans) -> Named:
    (mean, square, cube), each = means.powers, {}
    variance = np.maximum(square - mean * mean, 0)
    sd, density = np.sqrt(variance) + 0.01, _log(mean[0], PALE)
    for n, name in enumerate(COLORS):
        each[f"{name} spread"] = np.log(sd[n])
        each[f"{name} skew"] = np.arcsinh((cube[n] - mean[n] * (3 * variance[n] + mean[n] ** 2)) / sd[n] ** 3)
    for (one, other), product in zip(PAIRS, means.products, strict=True):
        each[f"{COLORS[one]} with {COLORS[other]}"] = (
            (product - mean[one] * mean[other]) / sd[one] / sd[other]
        )
    for n, name in enumerate(BANDS, len(COLORS)):
        grain, root = _log(mean[n], 0.001), np.sqrt(square[n]) + 0.001
        each[f"{name} grain"], each[f"relative {name} grain"] = grain, grain - density
        each[f"{name} sparseness"] = np.log(root) - grain
        each[f"{name} skew"] = np.arcsinh(cube[n] / root**3)
    for name, grain in zip(COLORS[1:], means.color_grain, strict=True):
        each[f"{name} grain"] = _log(grain, 0.001)
    gradient = each["gradient"] = _log(means.gradient[0], 0.002)
    each["gradient sparseness"] = _log(np.sqrt(means.gradient[1]), 0.002) - gradient
    each["fineness"] = gradient - np.log(sd[0])
    return _for_each(ZONES, each)


def _described(cell: np.ndarray, nucleus: np.ndarray, step: np.ndarray, *sums: np.ndarray) -> Named:
    """Each name starts with its family."""
    shape, means = _shape(ShapeSums(*sums[0]), step), ZoneMeans.of(sums[1])
    inner, outer = means.powers[0, 0, [NUCLEUS, INNER_CYTOPLASM]]
    size = {
        "cell": np.log(cell),
        "nucleus": np.log(nucleus),
        "width of nucleus": shape.pop("width of nucleus"),
        "cytoplasm": np.log(np.maximum(cell - nucleus, 0) + 0.05 * nucleus),
        "N:C ratio": nucleus / cell,
        "log N:C ratio": np.log(nucleus / cell),
        "stain in nucleus": np.log(nucleus) + _log(inner, PALE),
        "stain in nucleus over cytoplasm": np.log(nucleus) + _log(inner - outer, 0.1),
    }
    families = {"size": size, "shape": shape, "color": _color(means), "texture": _texture(means)}
    return {f"{family}: {name}": row for family, own in families.items() for name, row in own.items()}


def _no_sums(count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros((len(ShapeSums._fields), len(PARTS), count)), np.zeros((MAPS, len(ZONES), count))


FEATURE_NAMES = tuple(_described(*np.ones((3, 0)), *_no_sums(0)))
FAMILIES = np.array([name.partition(":")[0] for name in FEATURE_NAMES])


def cell_features(cells: Cells, image: np.ndarray, zoom: float = 1.0) -> CellFeatures:
    """`image` is the uint8 RGB of the cells' window, `zoom` times as large as those that teach."""
    viewer = Viewer(cells, image, zoom)
    shapes, means = _no_sums(len(viewer.ids))

    def add(rows: np.ndarray) -> None:
        shapes[..., rows], means[..., rows] = view_sums(viewer.views(rows))

    in_parallel(add, viewer.stacks())
    areas = (part.area / zoom**2 for part in (viewer.cell, viewer.nucleus))
    described = _described(next(areas), next(areas), viewer.steps, shapes, means)
    return CellFeatures(viewer.ids, np.array(list(described.values()), np.float32).T.copy())
