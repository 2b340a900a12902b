"""The manifest's readers and writers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.utils.notifications import show_warning

from napari_cytoseg.cells.outlines import Outlines, outlines_from_labels
from napari_cytoseg.core.classes import NUCLEUS
from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.geojson import write_geojson
from napari_cytoseg.formats.imagej import write_rois
from napari_cytoseg.formats.masks import write_classes
from napari_cytoseg.project.folder import INDEX
from napari_cytoseg.ui.launch import show_dock
from napari_cytoseg.ui.layers.outline_layer import CELLS_KEY
from napari_cytoseg.ui.session import session_of, shown_entry
from napari_cytoseg.ui.state.workspace import FRAME_ONLY

_Layers = list[tuple[Any, dict[str, Any], str]]


def get_reader(path: str | list[str]) -> Callable[[str], list[tuple[None]]] | None:
    is_ours = isinstance(path, str) and (Path(path).name == INDEX or Path(path).suffix.lower() == ".cytoseg")
    return _open if is_ours else None


def _open(path: str) -> list[tuple[None]]:
    viewer = napari.current_viewer()
    if viewer is None:
        raise CytosegError(f"{path} can be opened only in a napari window.")
    if Path(path).name == INDEX:
        show_dock(viewer, "Project")
        session_of(viewer).open.project(Path(path))
    else:
        show_dock(viewer, "Segment cells")
        session_of(viewer).open.model(Path(path))
    return [(None,)]  # napari's sign for a file that was read and gives no layer.


def write_layer(path: str, layers: _Layers) -> list[str]:
    """Cells as GeoJSON or ROIs, or class values as a PNG that shows their colours."""
    try:
        _write(path, layers)
    except ValueError as error:  # Ours are such, and napari takes any for the lack of a writer.
        raise OSError(str(error)) from error
    return [path]


def _write(path: str, layers: _Layers) -> None:
    data, attributes, _ = next(layer for layer in layers if layer[2] == "labels")
    if len(data.shape) != 2 or attributes.get("multiscale"):
        raise CytosegError(f"Cannot write {path}: only a 2-D labels layer of one resolution can be.")
    labels, cells = np.asarray(data), attributes.get("metadata", {}).get(CELLS_KEY)
    suffix = Path(path).suffix.lower()
    entry = shown_entry(napari.current_viewer())
    is_on_entry = entry is not None and (cells is not None or entry.record.shape == labels.shape)
    layout = entry.layout() if entry is not None and is_on_entry else None
    if suffix == ".png":
        classes = labels if cells is None else cells.classes
        if classes.min() < 0 or classes.max() > NUCLEUS:
            raise CytosegError(f"Cannot write {path}: this layer numbers objects, and holds no class values.")
        write_classes(path, classes, layout)
    else:
        outlines = Outlines(outlines_from_labels(labels, None)) if cells is None else cells.outlines
        (write_rois if suffix == ".zip" else write_geojson)(path, outlines, layout=layout)
    if entry is not None and entry.is_windowed and cells is not None:
        show_warning(f"Saved {Path(path).name}. {FRAME_ONLY}")
