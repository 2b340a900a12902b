"""The parts of a slide that somebody drew around."""

from pathlib import Path

import shapely

from napari_cytoseg.core.errors import CytosegError
from napari_cytoseg.formats.annotations import read_shapes
from napari_cytoseg.formats.layout import Layout


def read_regions(path: Path, layout: Layout) -> shapely.Geometry:
    """All that the shapes in a GeoJSON or ROI file cover on any plane, less what it says to ignore."""
    outlines = read_shapes(path, "cells").moved(layout.to_upright)
    areas = [*(cell.extent for cell in outlines.cells), *outlines.searched]
    if not areas:
        raise CytosegError(f"{path} has no shape that encloses anything.")
    return shapely.union_all(areas) - shapely.union_all(outlines.ignored)
