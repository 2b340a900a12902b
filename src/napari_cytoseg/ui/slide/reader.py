"""The manifest's reader of slides."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
from napari.utils.notifications import show_error
from napari_builtins.io import napari_get_reader

from napari_cytoseg.batch.recipes import LABELS
from napari_cytoseg.core.errors import CytosegError, needing_extra
from napari_cytoseg.formats.slides.opening import is_slide, open_slide
from napari_cytoseg.formats.slides.planes import MIDDLE
from napari_cytoseg.project.source import MOST_PIXELS_LAZY
from napari_cytoseg.ui import internals
from napari_cytoseg.ui.layers.detail import draw_without_waiting
from napari_cytoseg.ui.layers.pyramid import Pyramid, slide_style
from napari_cytoseg.ui.state.runner import Runner
from napari_cytoseg.ui.state.status import Status
from napari_cytoseg.ui.state.workers import Workers


def get_reader(path: str | list[str]) -> Callable[..., Any] | None:
    """A file that is small enough to be read whole goes to napari's own reader."""
    if isinstance(path, str) and is_labels(Path(path)):
        return read_labels
    is_ours = isinstance(path, str) and Path(path).exists() and is_slide(Path(path), MOST_PIXELS_LAZY)
    return _read if is_ours else napari_get_reader(path)


def read_if_ours(path: str) -> list[tuple[Any, dict[str, Any], str]] | None:
    """For files that the manifest cannot claim: napari would ask for a reader at every small TIFF."""
    try:
        return _read(path) if Path(path).is_file() and is_slide(Path(path), MOST_PIXELS_LAZY) else None
    except CytosegError:  # It may be another reader's kind of TIFF or DICOM.
        return None


def is_labels(path: Path) -> bool:
    """Whether these are the cells and nuclei that segmenting a slide wrote."""
    return path.name == LABELS and path.is_dir()


def read_labels(path: str) -> list[tuple[Any, dict[str, Any], str]]:
    with needing_extra("slide", "Opening a slide's labels"):
        from napari_cytoseg.formats.slides.label_pyramid import GROUPS, read_label_pyramid, read_label_scale

    size = read_label_scale(Path(path))
    style = {"multiscale": True} | ({"scale": (size,) * 2, "units": ("um",) * 2} if size else {})
    return [
        (read_label_pyramid(Path(path), name), {"name": name.title(), **style}, "labels") for name in GROUPS
    ]


def _read(path: str) -> list[tuple[Any, dict[str, Any], str]]:
    slide = open_slide(path, MIDDLE)
    pyramid = Pyramid(slide)
    if (viewer := napari.current_viewer()) is None:
        pyramid.read_overview()
    else:
        internals.unwrapped(viewer).layers.events.inserted.connect(draw_without_waiting)
        Runner(Status(Workers())).submit(
            pyramid.read_overview, lambda _: _redraw(viewer, pyramid), failed=show_error
        )
    return [(pyramid.levels, {"name": Path(path).name, **slide_style(slide.pixel_size)}, "image")]


def _redraw(viewer: napari.Viewer, pyramid: Pyramid) -> None:
    for layer in viewer.layers:
        if layer.multiscale and layer.data[-1] is pyramid.levels[-1]:
            internals.reload_levels(layer)
