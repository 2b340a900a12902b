"""Checks on what callers hand to the pipelines."""

import math

import numpy as np

from napari_cytoseg.core.classes import NUCLEUS
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.core.wording import size_of

_WIDEST_ZOOM = 16


def are_class_values(values: np.ndarray) -> bool:
    whole = values.dtype.kind in "biu" or (values.dtype.kind == "f" and (values == np.rint(values)).all())
    return bool(whole and values.min() >= 0 and values.max() <= NUCLEUS)


def checked_strokes(strokes: np.ndarray, image: np.ndarray, name: str = "the image") -> np.ndarray:
    """`strokes` as uint8 class values of the image's size."""
    strokes = np.asarray(strokes)
    if strokes.shape != image.shape[:2]:
        size = size_of(image.shape[:2])
        raise CytosegError(f"The strokes are {size_of(strokes.shape)} pixels, but {name} is {size}.")
    if not are_class_values(strokes):
        raise CytosegError(
            f"The strokes of {name} hold values other than 0 (unpainted), 1 (background), 2 (cytoplasm) "
            "and 3 (nucleus)."
        )
    return np.ascontiguousarray(strokes, np.uint8)


def checked_pixel_size(pixel_size: float) -> float:
    if not (math.isfinite(pixel_size) and pixel_size > 0):
        raise CytosegError(f"The pixel size must be a positive number of µm, not {pixel_size}.")
    return float(pixel_size)


def magnification(model_size: float | None, pixel_size: float | None) -> float:
    """How much larger things are in an image than in those that were painted. 1 if either size is unknown."""
    pixel_size = None if pixel_size is None else checked_pixel_size(pixel_size)
    if model_size is None or pixel_size is None:
        return 1.0
    if not 1 / _WIDEST_ZOOM <= model_size / pixel_size <= _WIDEST_ZOOM:
        raise CytosegError(
            f"Pixels of {pixel_size:g} µm and of {model_size:g} µm differ more than {_WIDEST_ZOOM} times, "
            "which one model cannot span: check the pixel sizes."
        )
    return model_size / pixel_size
