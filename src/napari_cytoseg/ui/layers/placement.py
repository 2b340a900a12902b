"""Where an image layer's pixels lie in napari's world."""

import math
from typing import Any

import numpy as np
from napari.components import Dims
from napari.layers import Image, Layer
from numpy.typing import ArrayLike

from napari_cytoseg.core.window import Window
from napari_cytoseg.project.entry import Entry

PIXEL_SIZE_KEY = "pixel_size_um"


def plane_affine(layer: Image, window: Window | None = None) -> np.ndarray:
    """The 3×3 matrix from (row, column, 1) in a window of the layer's picture to the world."""
    top, left = (0, 0) if window is None else window[:2]
    leading = (0,) * (layer.ndim - 2)
    origin, down, right = (
        np.array(layer.data_to_world((*leading, top + row, left + column))[-2:])
        for row, column in ((0, 0), (1, 0), (0, 1))
    )
    return np.vstack([np.column_stack([down - origin, right - origin, origin]), (0, 0, 1)])


def from_world(affine: np.ndarray, positions: ArrayLike) -> np.ndarray:
    """The (row, column) of one position in the world, or of each of several."""
    return (np.asarray(positions)[..., -2:] - affine[:2, 2]) @ np.linalg.inv(affine[:2, :2]).T


def layer_arguments(affine: np.ndarray, units: Any) -> dict[str, Any]:
    """The transforms of a 2-D layer. napari sizes its brush by `scale`, so that is used where it can be."""
    scale = np.linalg.norm(affine[:2, :2], axis=0)
    if np.allclose(affine[:2, :2], np.diag(scale)):
        return {"scale": scale, "translate": affine[:2, 2], "affine": np.eye(3), "units": units}
    rest = affine @ np.diag([*(1 / scale), 1])
    return {"scale": scale, "translate": np.zeros(2), "affine": rest, "units": units}


def move(layer: Layer, arguments: dict[str, Any]) -> None:
    """Each assignment makes napari slice the layer again, so only what differs is assigned."""
    for name, value in arguments.items():
        if not np.array_equal(getattr(layer, name), value):
            setattr(layer, name, value)


def pixel_size_of(layer: Image) -> float | None:
    """The side in µm of a square of a pixel's area. A scale with no unit is taken to be in µm."""
    side = math.sqrt(abs(np.linalg.det(plane_affine(layer))))
    unit = layer.units[-1]
    if unit.is_compatible_with("micrometer"):
        side = (side * unit).m_as("micrometer")
    elif math.isclose(side, 1):
        return layer.metadata.get(PIXEL_SIZE_KEY)
    return float(f"{side:.7g}") or None


def overlap(one: Image, other: Image) -> bool:
    first, second = one.extent.world[:, -2:], other.extent.world[:, -2:]
    return bool(((first[0] <= second[1]) & (second[0] <= first[1])).all())


def plane_in_view(dims: Dims, layer: Image, entry: Entry) -> int:
    if entry.source is None or not (stack := entry.source.stack_shape):
        return 0
    position = np.rint(layer.world_to_data(dims.point)[: len(stack)]).astype(int)
    return int(np.ravel_multi_index(tuple(position), stack, mode="clip"))


def go_to_plane(dims: Dims, layer: Image, entry: Entry) -> None:
    if entry.source is not None and (stack := entry.source.stack_shape):
        position = (*np.unravel_index(entry.record.plane, stack), *(0,) * (layer.ndim - len(stack)))
        first = dims.ndim - layer.ndim
        dims.set_point(range(first, first + len(stack)), layer.data_to_world(position)[: len(stack)])
