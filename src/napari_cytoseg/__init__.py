"""Segment stained cells from a few painted strokes."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that importing the package and `cytoseg --help` answer at once.
_HOMES = {
    "CytosegError": "errors",
    "Model": "pipeline.model",
    "Result": "pipeline.result",
    "Settings": "settings",
    "cluster": "pipeline.clustering",
    "evaluate": "evaluation.scores",
    "read_image": "formats.images",
    "read_labels": "formats.masks",
    "read_pixel_size": "formats.pixel_size",
    "segment_slide": "scale.slides",
    "train": "pipeline.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
