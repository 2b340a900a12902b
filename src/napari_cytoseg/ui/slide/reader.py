"""The manifest's reader of slides."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
from napari.utils.notifications import show_error
from napari_builtins.io import napari_get_reader

from napari_cytoseg.formats.slides.opening import is_slide, open_slide
from napari_cytoseg.formats.slides.planes import MIDDLE
from napari_cytoseg.project.source import MOST_PIXELS_LAZY
from napari_cytoseg.ui.runner import Runner, Workers
from napari_cytoseg.ui.slide.pictures import Pyramid, slide_style
from napari_cytoseg.ui.status import Status


def get_reader(path: str | list[str]) -> Callable[..., Any] | None:
    """Someone who makes this their reader of TIFF files still gets napari's own for all but slides."""
    is_ours = isinstance(path, str) and Path(path).exists() and is_slide(Path(path), MOST_PIXELS_LAZY)
    return _read if is_ours else napari_get_reader(path)


def _read(path: str) -> list[tuple[Any, dict[str, Any], str]]:
    slide = open_slide(path, MIDDLE)
    pyramid = Pyramid(slide)
    if (viewer := napari.current_viewer()) is None:
        pyramid.read_overview()
    else:
        Runner(Workers(), Status()).submit(
            pyramid.read_overview, lambda _: _redraw(viewer, pyramid), failed=show_error
        )
    return [(pyramid.levels, {"name": Path(path).name, **slide_style(slide.pixel_size)}, "image")]


def _redraw(viewer: napari.Viewer, pyramid: Pyramid) -> None:
    for layer in viewer.layers:
        if layer.multiscale and layer.data[-1] is pyramid.levels[-1]:
            layer.data = pyramid.levels  # A refresh would keep napari's copy of the smallest.
